// The sign-flip test of paired differences, and Holm's correction for many tests.

import { at, sum } from "../util/arrays.js";
import { normalTails } from "./distributions.js";

export type SignFlip = {
  /** The two-sided chance of a total at least this far from 0. */
  readonly exact: number;
  /** The same with ties counted half, which undoes the caution that discrete outcomes force. */
  readonly mid: number;
};

/** Sizes are rounded to this many levels, which is exact for up to six attempts at each task. */
const LEVELS = 60;
const MAX_EXACT_WORK = 3e7;

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** The chance of each sum up to `limit`, when each size is taken on the toss of a coin. */
function subsetSums(sizes: readonly number[], limit: number): Float64Array {
  const chances = new Float64Array(limit + 1);
  chances[0] = 1;
  for (const size of sizes) {
    for (let total = limit; total >= 0; total--) {
      const taken = total >= size ? (chances[total - size] as number) : 0;
      chances[total] = ((chances[total] as number) + taken) / 2;
    }
  }
  return chances;
}

/**
 * If nothing changed, each task's difference was as likely to have the other sign. For
 * differences of 1 and -1 this is McNemar's test.
 */
export function signFlipTest(differences: readonly number[]): SignFlip {
  const largest = differences.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const moved = differences.filter((value) => value !== 0);
  const levels = moved.map((value) => Math.ceil((Math.abs(value) / largest) * LEVELS - 1e-9));
  const unit = levels.reduce(gcd, 0) || 1;
  const sizes = levels.map((level) => level / unit);
  const up = sum(sizes.filter((_, index) => at(moved, index) > 0));
  const down = sum(sizes) - up;
  if (up === down) return { exact: 1, mid: 1 };
  const lesser = Math.min(up, down);
  if (sizes.length * lesser > MAX_EXACT_WORK) {
    const [gap, spread] = [Math.abs(up - down), Math.sqrt(sum(sizes.map((size) => size ** 2)))];
    return { exact: normalTails((gap - 1) / spread), mid: normalTails(gap / spread) };
  }
  const chances = subsetSums(sizes, lesser);
  const exact = Math.min(1, 2 * sum(chances));
  return { exact, mid: exact - at(chances, lesser) };
}

/**
 * The tests that reject under Holm's correction. The chance that any of them is wrong is at most
 * `alpha`.
 */
export function holm<T extends { readonly p_value: number }>(
  tests: readonly T[],
  alpha: number,
): T[] {
  const sorted = tests.toSorted((a, b) => a.p_value - b.p_value);
  const stop = sorted.findIndex(({ p_value }, rank) => p_value > alpha / (sorted.length - rank));
  return stop < 0 ? sorted : sorted.slice(0, stop);
}
