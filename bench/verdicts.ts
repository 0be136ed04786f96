// How often a run's verdict is wrong, on simulated records: `npm run bench:verdicts -- [RUNS]`.
import { range } from "../src/core/arrays.js";
import { percent } from "../src/core/text.js";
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
