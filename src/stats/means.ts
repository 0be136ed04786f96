// Means and paired differences of episodes. Each task weighs the same, and its repeats count as one.
// The sample is the tasks, and also the runs of training if there are several.
import { at, groupBy, sum } from "../util/arrays.js";
import { type Interval, scoreInterval } from "./intervals.js";
import { areRunsEnough, intervalOverRuns, testOverRuns } from "./runs.js";
import { signFlipTest } from "./significance.js";

/** What was measured in one episode. */
export type Measurement = {
  readonly run: string | null;
  readonly task: string;
  readonly value: number;
};

export const ALPHA = 0.05;
/** With fewer changed tasks than this, no exact test can reach 5%, so ties count in full. */
const MIN_CHANGED_TASKS = 6;
const ROUNDING = 1e-12;

const average = (values: readonly number[]) => sum(values) / values.length;

function meansBy<Key>(observations: readonly Measurement[], keyOf: (one: Measurement) => Key) {
  const groups = [...groupBy(observations, keyOf)];
  return new Map(groups.map(([key, group]) => [key, average(group.map(({ value }) => value))]));
}

export function meansByTask(observations: readonly Measurement[]): Map<string, number> {
  return meansBy(observations, ({ task }) => task);
}

function meansByRun(observations: readonly Measurement[]): Map<string | null, number> {
  const runs = [...groupBy(observations, ({ run }) => run)];
  return new Map(runs.map(([run, own]) => [run, average([...meansByTask(own).values()])]));
}

/** The smallest interval that holds them all, within the limits. */
function join(intervals: readonly Interval[], [least, most]: Interval): Interval {
  const ends = intervals.flat();
  return [Math.max(least, Math.min(...ends)), Math.min(most, Math.max(...ends))];
}

/** The mean of values that lie within `limits`, with its 95% interval. Undefined if there are none. */
export function estimateMean(observations: readonly Measurement[], limits: Interval) {
  if (observations.length === 0) return undefined;
  const byTask = [...meansByTask(observations).values()];
  const byRun = [...meansByRun(observations).values()];
  const overRuns =
    byRun.length > 1
      ? [testOverRuns(byTask, [byRun]).interval, intervalOverRuns(byRun, limits)]
      : [];
  const interval = join([scoreInterval(byTask, ...limits), ...overRuns], limits);
  return { tasks: byTask.length, mean: average(byTask), interval };
}

function testOverTasks(differences: readonly number[], span: number) {
  const { exact, mid } = signFlipTest(differences);
  const changed = differences.filter((value) => value !== 0).length;
  return {
    interval: scoreInterval(differences, -span, span),
    p_value: changed < MIN_CHANGED_TASKS ? exact : mid,
  };
}

/** Each side's observations whose task, or run, the other side has too. */
function shared(sides: readonly (readonly Measurement[])[], field: "task" | "run") {
  const keys = sides.map((side) => new Set(side.map((one) => one[field])));
  return sides.map((side) => side.filter((one) => keys.every((set) => set.has(one[field]))));
}

/**
 * Compares two sides on the tasks that both played. With several runs, a change must pass both the
 * test over tasks and the test over runs. Undefined if the sides share no task.
 *
 * @param limits Every value lies within these.
 * @param areRunsPaired Whether the sides are two moments of the same runs, and not different runs.
 */
export function compareMeans(
  first: readonly Measurement[],
  second: readonly Measurement[],
  { limits, areRunsPaired }: { readonly limits: Interval; readonly areRunsPaired: boolean },
) {
  const sides = shared(areRunsPaired ? shared([first, second], "run") : [first, second], "task");
  if (at(sides, 0).length === 0) return undefined;
  const [least, most] = limits;
  const span = most - least;
  const subtract = <Key>(means: readonly Map<Key, number>[]) =>
    [...at(means, 0)].map(([key, was]) => {
      const change = (at(means, 1).get(key) ?? was) - was;
      return Math.abs(change) < ROUNDING * span ? 0 : change;
    });
  const [tasks, runs] = [sides.map(meansByTask), sides.map(meansByRun)];
  const before = average([...at(tasks, 0).values()]);
  const byTask = subtract(tasks);
  const byRun = areRunsPaired ? [subtract(runs)] : runs.map((means) => [...means.values()]);

  const overTasks = testOverTasks(byTask, span);
  const intervals = [overTasks.interval];
  let { p_value } = overTasks;
  let hasTooFewRuns = false;
  if (byRun.some(({ length }) => length > 1)) {
    const overRuns = testOverRuns(byTask, byRun);
    intervals.push(overRuns.interval);
    p_value = Math.max(p_value, overRuns.p_value);
    if (areRunsPaired) {
      const [low, high] = intervalOverRuns(at(byRun, 0), [least - before, most - before]);
      intervals.push([low, high]);
      hasTooFewRuns = p_value <= ALPHA && low <= 0 && 0 <= high;
    } else hasTooFewRuns = !areRunsEnough(byRun);
  }
  if (hasTooFewRuns) p_value = 1;
  if (p_value > ALPHA) intervals.push([0, 0]);
  return {
    /** Those that both sides played. */
    tasks: byTask.length,
    runs: { before: at(runs, 0).size, after: at(runs, 1).size },
    before,
    after: average([...at(tasks, 1).values()]),
    difference: average(byTask),
    /** It excludes 0 only when the test rejects "no change". */
    interval: join(intervals, [-span, span]),
    p_value,
    /** There are several runs, but too few to rule out the luck of training. The p-value is then 1. */
    hasTooFewRuns,
  };
}
