import { groupBy, sum } from "../../core/arrays.js";

export type Interval = readonly [low: number, high: number];

const CHI_SQUARED_95 = 3.841458820694124;
const HALVINGS = 36;

/** The point between `inside` and `outside` where `holds` stops being true. */
function edge(inside: number, outside: number, holds: (value: number) => boolean): number {
  for (let i = 0; i < HALVINGS; i++) {
    const middle = (inside + outside) / 2;
    if (holds(middle)) inside = middle;
    else outside = middle;
  }
  return inside;
}

/**
 * A 95% score interval for the mean of values that lie between `least` and `most`. A mean is
 * tested with the variance of the likeliest distribution that has it, so the interval has width
 * even when all values agree. It is Wilson's for 0 and 1, and Tango's for -1, 0 and 1.
 */
export function scoreInterval(values: readonly number[], least: number, most: number): Interval {
  const mean = sum(values) / values.length;
  const tally = [...groupBy(values, (value) => value)].map(([value, same]) => ({
    value,
    count: same.length,
  }));
  // That distribution weighs a value by 1 / (1 + tilt * (value - guess)). Its variance works out
  // as (mean - guess) / tilt, so the test accepts a guess if its tilt is below `limit`.
  const reach = (bound: number) =>
    edge(mean, bound, (guess) => {
      const limit = CHI_SQUARED_95 / (values.length * (mean - guess));
      if (1 + limit * (bound - guess) <= 0) return true;
      let pull = 0;
      for (const { value, count } of tally)
        pull += (count * (value - guess)) / (1 + limit * (value - guess));
      return pull * limit <= 0;
    });
  return [mean <= least ? least : reach(least), mean >= most ? most : reach(most)];
}
