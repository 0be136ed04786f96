import { sum } from "../util/arrays.js";

/** A sample's count, sum and sum of squares, which can be stored and extended. */
export interface Moments {
  readonly count: number;
  readonly sum: number;
  readonly squares: number;
}

export function extend(old: Moments | undefined, values: readonly number[]): Moments {
  return {
    count: (old?.count ?? 0) + values.length,
    sum: (old?.sum ?? 0) + sum(values),
    squares: (old?.squares ?? 0) + sum(values.map((value) => value * value)),
  };
}

export function meanOf({ count, sum }: Moments): number {
  return sum / count;
}

/** The standard error of the difference between two means, as in Welch's test. */
export function errorOfDifference(one: Moments, other: Moments): number {
  const squaredError = (each: Moments) =>
    Math.max(0, each.squares / each.count - meanOf(each) ** 2) / (each.count - 1);
  return Math.sqrt(squaredError(one) + squaredError(other));
}
