import { Random } from "../src/core/random.js";
import { isFinding } from "../src/experiments/metrics/changes.js";
import { ownMetrics } from "../src/experiments/metrics/index.js";
import type { ReadRow } from "../src/experiments/records/rows.js";
import { range } from "../src/util/arrays.js";

/** A task's chance of success for a weaker agent, which wins 40%, and for a stronger, which wins 60%. */
type World = (random: Random) => readonly [weak: number, strong: number];

export const WORLDS = {
  /** Tasks run from hopeless to sure, and the stronger agent mends a third of each one's failures. */
  varied(random) {
    const weak = random.next() ** 1.5;
    return [weak, weak + (1 - weak) / 3];
  },
  /** An agent always ends a task the same way, and the stronger one loses 5 tasks in 100 as it fixes 25. */
  repeatable(random) {
    const draw = random.next();
    return [Number(draw < 0.4), Number(draw >= 0.05 && draw < 0.65)];
  },
  /** Tasks are all alike, so pairing gains nothing. */
  "coin flips": () => [0.4, 0.6],
} satisfies Record<string, World>;

type Setting = {
  readonly world: keyof typeof WORLDS;
  readonly attempts: number;
  /** 0, 0.2 or -0.2, between the first snapshot and the last. */
  readonly change: number;
  readonly runs: number;
};

const SIX_POINTS = ["E_0", "E_4", "E_8", "E_12", "E_16", "E_20"];
const VIEWS = [
  { view: "id_test", tasks: 100, points: ["A_0", "A_T"] },
  { view: "ood_test", tasks: 80, points: ["A_0", "A_T"] },
  { view: "update_validation", tasks: 35, points: SIX_POINTS },
  { view: "replay", tasks: 80, points: SIX_POINTS },
];

function recordsOf({ world, attempts, change }: Setting, random: Random): ReadRow[] {
  const rows: ReadRow[] = [];
  for (const { view, tasks, points } of VIEWS) {
    for (const task of range(tasks)) {
      const [weak, strong] = WORLDS[world](random);
      for (const [index, point] of points.entries()) {
        const isStrong = index === 0 ? change < 0 : change > 0;
        for (const _ of range(attempts)) {
          const success = random.next() < (isStrong ? strong : weak);
          rows.push({
            view_name: view,
            task_id: String(task),
            evaluation_point_id: point,
            baseline_role: point.startsWith("A") ? point : null,
            score: Number(success),
            success,
          });
        }
      }
    }
  }
  return rows;
}

/** The share of runs with each outcome. A run makes 20 comparisons, on four views. */
export function simulate(setting: Setting) {
  const outcomes = range(setting.runs).map((run) => {
    const { verdict, changes } = ownMetrics(recordsOf(setting, new Random(0n, run)));
    const [low, high] = verdict.interval ?? [1, -1];
    return {
      beneficial: verdict.label === "beneficial",
      harmful: verdict.label === "harmful",
      anyLabel: verdict.findings.length > 0,
      anyLabelAlone: changes.some(({ label_alone }) => isFinding(label_alone)),
      covered: low <= setting.change && setting.change <= high,
    };
  });
  const share = (name: keyof (typeof outcomes)[number]) =>
    outcomes.filter((outcome) => outcome[name]).length / setting.runs;
  return {
    beneficial: share("beneficial"),
    harmful: share("harmful"),
    anyLabel: share("anyLabel"),
    anyLabelAlone: share("anyLabelAlone"),
    covered: share("covered"),
  };
}
