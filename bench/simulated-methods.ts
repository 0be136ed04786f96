// Comparisons of methods whose runs vary, on simulated records.

import { Random } from "../src/core/random.js";
import { comparePaired } from "../src/experiments/records/compare.js";
import type { RecordOutcome } from "../src/experiments/records/rows.js";
import { range } from "../src/util/arrays.js";

/** What the luck of training adds to one run's chance of success. Each has a mean of 0. */
export const LUCK = {
  none: () => 0,
  slight: (random) => 0.05 * random.normal(),
  normal: (random) => 0.1 * random.normal(),
  uniform: (random) => 0.6 * (random.next() - 0.5),
  bimodal: (random) => (random.next() < 0.5 ? -0.3 : 0.3),
  "one in five collapses": (random) => (random.next() < 0.2 ? -0.28 : 0.07),
} satisfies Record<string, (random: Random) => number>;

export type Setting = {
  readonly luck: keyof typeof LUCK;
  /** The runs of each of two methods, or of one method, whose gain over its first snapshot is tested. */
  readonly runs: readonly [number, number] | readonly [number];
  /** The true difference in success rates. */
  readonly change: number;
  readonly comparisons: number;
};

const TASKS = 100;

function compareOnce({ luck, runs, change }: Setting, random: Random) {
  const ease = range(TASKS).map(() => 0.2 * (random.next() - 0.5));
  const play = (count: number, skillOf: () => number): RecordOutcome[] => {
    // Each method also suits some tasks better than others.
    const suits = ease.map((value) => value + 0.1 * (random.next() - 0.5));
    return range(count).flatMap((run) => {
      const skill = skillOf();
      return suits.map((value, task) => {
        const success = random.next() < skill + value;
        return { run_id: `${run}`, task_id: `${task}`, success, score: Number(success) };
      });
    });
  };
  const [first, second = first] = runs;
  const areRunsPaired = runs.length === 1;
  const before = play(first, () => 0.5 - change / 2 + (areRunsPaired ? 0 : LUCK[luck](random)));
  const after = play(second, () => 0.5 + change / 2 + LUCK[luck](random));
  return comparePaired(before, after, { areRunsPaired });
}

/** The share of comparisons that are called beneficial, that are called different, and whose interval holds the truth. */
export function simulateMethods(setting: Setting) {
  const { comparisons, change } = setting;
  const all = range(comparisons).map((index) => compareOnce(setting, new Random(0n, index)));
  const share = (holds: (one: (typeof all)[number]) => unknown) =>
    all.filter(holds).length / comparisons;
  return {
    beneficial: share(({ label }) => label === "beneficial"),
    different: share(({ label }) => label === "beneficial" || label === "harmful"),
    covered: share(({ interval }) => interval && interval[0] <= change && change <= interval[1]),
  };
}
