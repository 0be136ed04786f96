import type { Interval } from "../../stats/intervals.js";
import { compareMeans } from "../../stats/means.js";
import { at } from "../../util/arrays.js";
import {
  comparePaired,
  observationsOf,
  type PairedComparison,
  type Pairing,
  scoreRange,
} from "../records/compare.js";
import { faultOf, isWon, type ReadRow } from "../records/rows.js";
import type { Sitting, ViewSeries } from "./series.js";

export type StepChange = {
  readonly tasks: number;
  readonly before: number | null;
  readonly after: number | null;
  readonly difference: number | null;
  readonly interval: Interval | null;
};

export type ScoreChange = PairedComparison & {
  readonly view: string;
  readonly from: string;
  readonly to: string;
  /** Over all episodes, and over the wins on tasks that both sides won. Null without steps. */
  readonly steps: StepChange | null;
  readonly steps_to_success: StepChange | null;
};

/** A faulted episode is left out, since a crash is no quick finish. */
function compareSteps(
  before: readonly ReadRow[],
  after: readonly ReadRow[],
  { areRunsPaired = true }: Pairing,
): StepChange | null {
  const stepsOf = (row: ReadRow) => (faultOf(row) ? null : row.steps);
  const [earlier, later] = [observationsOf(before, stepsOf), observationsOf(after, stepsOf)];
  const limits = scoreRange([...earlier, ...later]);
  const change = compareMeans(earlier, later, { limits, areRunsPaired });
  if (!change) return null;
  const { tasks, difference, interval } = change;
  return { tasks, before: change.before, after: change.after, difference, interval };
}

export function changeBetween(
  view: string,
  from: Sitting,
  to: Sitting,
  pairing: Pairing = {},
): ScoreChange {
  return {
    view,
    from: from.name,
    to: to.name,
    ...comparePaired(from.rows, to.rows, pairing),
    steps: compareSteps(from.rows, to.rows, pairing),
    steps_to_success: compareSteps(from.rows.filter(isWon), to.rows.filter(isWon), pairing),
  };
}

/** Each snapshot against the first, and along validation and replay also against the one before. */
export function changesIn({ view, kind, sittings }: ViewSeries): ScoreChange[] {
  if (kind === "train") return [];
  return sittings.slice(1).flatMap((to, previous) => {
    const sources = kind === "tracked" && previous > 0 ? [0, previous] : [0];
    return sources.map((source) => changeBetween(view, at(sittings, source), to));
  });
}
