// A test whose sample is runs of training as well as tasks.
import { sum } from "../util/arrays.js";
import { studentT95, studentTails } from "./distributions.js";
import { type Interval, scoreInterval } from "./intervals.js";

/**
 * If training works half of the time, two equal methods with n runs in all split cleanly by chance
 * once in 2^(n-1). No test can tell that from a true difference, so it must be rarer than 1 in 20.
 */
export const MIN_RUNS = 6;

/** Whether two groups of runs can be compared. */
export function areRunsEnough(groups: readonly (readonly number[])[]): boolean {
  return groups.every(({ length }) => length > 1) && groups.flat().length >= MIN_RUNS;
}

/**
 * A 95% interval for the mean of one group of runs, whose values lie within `limits`. A few runs
 * often miss an outcome such as a collapse. A t interval is blind to that, and a score interval is not.
 */
export function intervalOverRuns(byRun: readonly number[], [least, most]: Interval): Interval {
  return scoreInterval(byRun, Math.min(least, ...byRun), Math.max(most, ...byRun));
}

function squaredDeviations(values: readonly number[]): number {
  const mean = sum(values) / values.length;
  return sum(values.map((value) => (value - mean) ** 2));
}

/** The variance of a mean, and the degrees of freedom that it was estimated with. */
type Component = { readonly variance: number; readonly degrees: number };

function componentOf(values: readonly number[]): Component {
  const degrees = Math.max(1, values.length - 1);
  return { variance: squaredDeviations(values) / degrees / values.length, degrees };
}

/** Independent components together, with Welch and Satterthwaite's degrees of freedom. */
function combine(parts: readonly Component[]): Component {
  const variance = sum(parts.map((part) => part.variance));
  const shares = sum(parts.map((part) => (part.variance / variance) ** 2 / part.degrees));
  return { variance, degrees: variance > 0 ? 1 / shares : 1 };
}

/** Welch's variance, or the pooled one if that is larger: a small group's runs often agree by chance. */
function betweenRuns(groups: readonly (readonly number[])[]): Component {
  const welch = combine(groups.map(componentOf));
  const pooled = sum(groups.map(squaredDeviations)) / sum(groups.map(({ length }) => length - 1));
  const variance = pooled * sum(groups.map(({ length }) => 1 / length));
  return { ...welch, variance: Math.max(welch.variance, variance) };
}

/**
 * A t test of the mean of `byTask`, with a variance that adds the spread of the runs to that of the
 * tasks. The luck of episodes is in both, which errs on the safe side.
 *
 * @param byTask Each task's value or difference, averaged over the runs.
 * @param byRun Each run's value, averaged over the tasks: one group, or two for a difference between
 *   independent groups. At least one group must have several runs.
 */
export function testOverRuns(
  byTask: readonly number[],
  byRun: readonly (readonly number[])[],
): { interval: Interval; p_value: number } {
  const mean = sum(byTask) / byTask.length;
  const { variance, degrees } = combine([componentOf(byTask), betweenRuns(byRun)]);
  const error = Math.sqrt(variance);
  const reach = studentT95(degrees) * error;
  return {
    interval: [mean - reach, mean + reach],
    p_value: mean === 0 ? 1 : studentTails(mean / error, degrees),
  };
}
