// How often a run's verdict, or a comparison of methods, is wrong, on simulated records:
// `npm run bench:verdicts -- [RUNS]`.
import { range } from "../src/util/arrays.js";
import { percent } from "../src/util/text.js";
import { LUCK, type Setting, simulateMethods } from "./simulated-methods.js";
import { simulate, WORLDS } from "./simulated-runs.js";

const runs = Number(process.argv[2] ?? 2000);
console.log(`${runs} runs for each figure\n`);
console.log(
  "| Tasks | Attempts | False verdict | Any false label | Any false label alone | Finds +20 | Finds -20 | Interval covers |",
);
console.log(
  `|---|${range(7)
    .map(() => "--:|")
    .join("")}`,
);
for (const [world, attempts] of [
  ...Object.keys(WORLDS).map((name) => [name, 1] as const),
  ["coin flips", 2] as const,
]) {
  const rates = (change: number) =>
    simulate({ world: world as keyof typeof WORLDS, attempts, change, runs });
  const [still, up, down] = [rates(0), rates(0.2), rates(-0.2)];
  const figures = [
    still.beneficial + still.harmful,
    still.anyLabel,
    still.anyLabelAlone,
    up.beneficial,
    down.harmful,
    up.covered,
  ];
  console.log(`| ${world} | ${attempts} | ${figures.map(percent).join(" | ")} |`);
}

const RUN_COUNTS: Setting["runs"][] = [
  [1, 1],
  [2, 2],
  [2, 4],
  [3, 3],
  [2, 5],
  [3, 5],
  [5, 5],
  [10, 10],
  [3],
  [5],
  [10],
];
const comparisons = Math.ceil(runs / 2);
const MAX_FALSE_FINDINGS = 0.07;
const lucks = Object.keys(LUCK) as Setting["luck"][];

const simulateAll = (change: number) =>
  RUN_COUNTS.map((counts) => ({
    counts,
    byLuck: lucks.map((luck) => simulateMethods({ luck, runs: counts, change, comparisons })),
  }));

function printMethods(
  title: string,
  rows: ReturnType<typeof simulateAll>,
  figure: "different" | "beneficial" | "covered",
) {
  console.log(`\n${title}\n\n| Runs | ${lucks.join(" | ")} |\n|---|${"--:|".repeat(lucks.length)}`);
  for (const { counts, byLuck } of rows) {
    const name = counts.length === 1 ? `Gain over ${counts[0]}` : counts.join(" against ");
    console.log(`| ${name} | ${byLuck.map((shares) => percent(shares[figure])).join(" | ")} |`);
  }
}

console.log(`\n${comparisons} comparisons for each figure below`);
const [equal, unequal] = [simulateAll(0), simulateAll(0.2)];
printMethods(
  "Equal methods that are called different, by the luck of training",
  equal,
  "different",
);
printMethods("A method that is 20 points better is found", unequal, "beneficial");
printMethods("The interval covers those 20 points", unequal, "covered");
// One run each claims nothing about the luck of training.
const tested = equal.filter(({ counts }) => counts[0] > 1).flatMap(({ byLuck }) => byLuck);
if (tested.some(({ different }) => different > MAX_FALSE_FINDINGS)) {
  console.error(`\nOver ${percent(MAX_FALSE_FINDINGS)} of equal methods were called different.`);
  process.exitCode = 1;
}
