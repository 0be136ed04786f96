import { ALPHA, compareMeans } from "../../stats/means.js";
import { holm } from "../../stats/significance.js";
import { at } from "../../util/arrays.js";
import {
  comparePaired,
  type Label,
  labelWithoutChange,
  observationsOf,
  type PairedComparison,
  type Pairing,
  scoreRange,
} from "../records/compare.js";
import { faultOf, isWon, type ReadRow } from "../records/rows.js";
import type { Sitting, ViewSeries } from "./series.js";

export type StepChange = NonNullable<ReturnType<typeof compareSteps>>;

export type ScoreChange = ReturnType<typeof changeBetween>;

/** A faulted episode is left out, since a crash is no quick finish. */
function compareSteps(
  before: readonly ReadRow[],
  after: readonly ReadRow[],
  { areRunsPaired = true }: Pairing,
) {
  const stepsOf = (row: ReadRow) => (faultOf(row) ? null : row.steps);
  const [earlier, later] = [observationsOf(before, stepsOf), observationsOf(after, stepsOf)];
  const limits = scoreRange([...earlier, ...later]);
  const change = compareMeans(earlier, later, { limits, areRunsPaired });
  if (!change) return null;
  const { tasks, difference, interval } = change;
  return { tasks, before: change.before, after: change.after, difference, interval };
}

export function changeBetween(view: string, from: Sitting, to: Sitting, pairing: Pairing = {}) {
  return {
    view,
    from: from.name,
    to: to.name,
    ...comparePaired(from.rows, to.rows, pairing),
    /** Over all episodes, and over the wins on tasks that both sides won. Null without steps. */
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

// Many comparisons are many chances to be wrong. These labels allow for that.

export type Judged<T extends PairedComparison> = T & {
  /** What `label` would be if this were the only comparison made. Its interval goes with this. */
  readonly label_alone: Label;
};

/** What a run's other comparisons share when its primary one finds no change. */
const SPARE_ALPHA = 0.01;

export const isFinding = (label: Label) => label === "beneficial" || label === "harmful";

function relabel<T extends PairedComparison>(
  comparisons: readonly T[],
  upheld: ReadonlySet<T>,
): Judged<T>[] {
  return comparisons.map((comparison) => {
    const { label, interval } = comparison;
    const stands = upheld.has(comparison) || !isFinding(label);
    return {
      ...comparison,
      label: stands ? label : labelWithoutChange(interval),
      label_alone: label,
    };
  });
}

/** Holm's correction: the chance that any label is wrongly beneficial or harmful is about 5%. */
export function judgeTogether<T extends PairedComparison>(comparisons: readonly T[]): Judged<T>[] {
  return relabel(comparisons, new Set(holm(comparisons, ALPHA)));
}

/**
 * The primary comparison keeps the whole 5%, and so its power. The others share 1%, or the 5% once
 * the primary has found a change. So the chance that any label is wrong is at most about 6%.
 */
export function judgeAfter<T extends PairedComparison>(
  primary: T | undefined,
  comparisons: readonly T[],
): Judged<T>[] {
  if (!primary) return judgeTogether(comparisons);
  const others = comparisons.filter((comparison) => comparison !== primary);
  const upheld = holm(others, isFinding(primary.label) ? ALPHA : SPARE_ALPHA);
  return relabel(comparisons, new Set([primary, ...upheld]));
}
