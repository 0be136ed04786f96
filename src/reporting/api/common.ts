// In every view, rates are from 0 to 1, intervals are 95%, times are ISO 8601, and seeds are
// decimal text. Null means "not measured", never 0.

import type { Interval } from "../../stats/intervals.js";

export type PlainValue =
  null | boolean | number | string | readonly PlainValue[] | { [key: string]: PlainValue };

/** A faulted episode is among `episodes`, as a loss. The interval clusters the repeats of a task. */
export type Rate = {
  readonly episodes: number;
  readonly successes: number;
  /** Null for one task of a round's evidence, whose faults are counted only with the others'. */
  readonly faults: number | null;
  readonly rate: number;
  readonly interval: Interval;
};
