// Many comparisons are many chances to be wrong. These labels allow for that.

import { ALPHA } from "../../stats/means.js";
import { holm } from "../../stats/significance.js";
import { type Label, labelWithoutChange, type PairedComparison } from "../records/compare.js";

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
