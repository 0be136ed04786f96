// How often each protocol misjudges a candidate whose true success rate is known.
// Run it with `npm run bench:protocols`.
import { type Errors, simulate } from "./simulated-candidates.js";

const EVENLY = Array.from({ length: 100 }, (_, index) => (index + 0.5) / 100);

const POPULATIONS: [name: string, rates: number[], candidates: number][] = [
  ["Even, from 0 to 1", EVENLY, 20_000],
  ["Far from the ends: 0.05, 0.5, 0.95", [0.05, 0.5, 0.95], 6000],
  ["0.1 from the ends: 0.1, 0.3, 0.7, 0.9", [0.1, 0.3, 0.7, 0.9], 6000],
  ["0.05 from the ends: 0.15, 0.25, 0.75, 0.85", [0.15, 0.25, 0.75, 0.85], 6000],
];

function cells({ falseAccepts, falseRejections, rollouts, coverage }: Errors): string[] {
  const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
  return [percent(falseAccepts), percent(falseRejections), rollouts.toFixed(1), percent(coverage)];
}

console.log(
  "| True rates | Protocol | Outside, accepted | Inside, rejected | Mean rollouts | Interval holds the rate |",
);
console.log("|---|---|---|---|---|---|");
for (const [name, rates, candidates] of POPULATIONS) {
  for (const protocol of ["five_and_five", "sequential"] as const) {
    const row = [name, `\`${protocol}\``, ...cells(await simulate(protocol, rates, candidates))];
    console.log(`| ${row.join(" | ")} |`);
  }
}
