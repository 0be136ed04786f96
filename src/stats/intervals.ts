// 95% intervals for a rate and for a mean.
import { groupBy, median, sum } from "../util/arrays.js";
import { bisect, studentT95, Z_95 } from "./distributions.js";

export type Interval = readonly [low: number, high: number];

/** How often one task was played, and how often it was won. */
export type TaskCounts = {
  readonly episodes: number;
  readonly successes: number;
  /** How many tasks have these same counts. 1 by default. */
  readonly copies?: number;
};

function total(tasks: readonly TaskCounts[], of: (task: TaskCounts) => number): number {
  return sum(tasks.map((task) => (task.copies ?? 1) * of(task)));
}

/** Wilson's interval, for independent trials. Use `rateInterval` where a task may be repeated. */
export function wilsonInterval(rate: number, trials: number): [low: number, high: number] {
  const pull = Z_95 ** 2 / trials;
  const middle = (rate + pull / 2) / (1 + pull);
  const reach = (Z_95 * Math.sqrt((rate * (1 - rate)) / trials + pull / (4 * trials))) / (1 + pull);
  return [rate === 0 ? 0 : middle - reach, rate === 1 ? 1 : middle + reach];
}

/** The number of trials that gave this Wilson interval. */
export function trialsBehind(rate: number, [low, high]: Interval): number {
  const end = rate < 0.5 ? high : low;
  return (Z_95 ** 2 * end * (1 - end)) / (rate - end) ** 2;
}

/**
 * How many independent trials the episodes are worth. Episodes on one task tend to end alike, so
 * tasks are treated as the clusters of a sample (Korn and Graubard, 1998). The episodes of a single
 * task all count, since their rate can only be that task's.
 */
export function effectiveTrials(tasks: readonly TaskCounts[]): number {
  const count = total(tasks, ({ episodes }) => episodes);
  if (total(tasks, () => 1) <= 1 || tasks.every(({ episodes }) => episodes === 1)) return count;
  const rate = total(tasks, ({ successes }) => successes) / count;
  // Kish's effective size, which is right if every task always ends the same way.
  const fewest = count ** 2 / total(tasks, ({ episodes }) => episodes ** 2);
  if (rate === 0 || rate === 1) return fewest;
  const squares = total(tasks, ({ episodes, successes }) => (successes - rate * episodes) ** 2);
  const variance = (squares / count ** 2) * (fewest / (fewest - 1));
  const trials = Math.min(count, (rate * (1 - rate)) / variance);
  // A variance from few tasks is itself uncertain.
  return Math.max(fewest, trials * (Z_95 / studentT95(Math.max(1, fewest - 1))) ** 2);
}

/**
 * The interval for all successes over all episodes, with the repeats of a task clustered. It is
 * Wilson's when no task is repeated, and from 0 to 1 when there are no episodes.
 */
export function rateInterval(tasks: readonly TaskCounts[]): [low: number, high: number] {
  const played = tasks.filter(({ episodes }) => episodes > 0);
  if (played.length === 0) return [0, 1];
  const successes = total(played, ({ successes }) => successes);
  const episodes = total(played, ({ episodes }) => episodes);
  return wilsonInterval(successes / episodes, effectiveTrials(played));
}

/**
 * Like `rateInterval`, where only some tasks have counts of their own.
 *
 * @param all The counts over all tasks, with at least one episode.
 * @param poolSize How many tasks the episodes were drawn from, if that is known.
 */
export function partlyTalliedInterval(
  all: TaskCounts,
  tallied: readonly TaskCounts[],
  poolSize: number | undefined,
): Interval {
  const tasks = [...tallied, ...untallied(all, tallied, poolSize)];
  // A task's tally may hold episodes that `all` leaves out, so this can exceed the total.
  const covered = total(tasks, ({ episodes }) => episodes);
  const trials = Math.max(1, (effectiveTrials(tasks) * all.episodes) / covered);
  return wilsonInterval(all.successes / all.episodes, trials);
}

/** Stands in for the tasks that have no tally. To be safe, each is taken always to end the same way. */
function untallied(
  all: TaskCounts,
  tallied: readonly TaskCounts[],
  poolSize: number | undefined,
): TaskCounts[] {
  const rest = all.episodes - sum(tallied.map(({ episodes }) => episodes));
  if (rest <= 0) return [];
  const won = all.successes - sum(tallied.map(({ successes }) => successes));
  const wins = Math.min(rest, Math.max(0, won));
  const repeats =
    poolSize === undefined
      ? (median(tallied.map(({ episodes }) => episodes)) ?? 1)
      : 1 + (rest - 1) / Math.max(1, poolSize - tallied.length);
  return [
    { episodes: repeats, successes: repeats, copies: wins / repeats },
    { episodes: repeats, successes: 0, copies: (rest - wins) / repeats },
  ];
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
    bisect(mean, bound, (guess) => {
      const limit = Z_95 ** 2 / (values.length * (mean - guess));
      if (1 + limit * (bound - guess) <= 0) return true;
      let pull = 0;
      for (const { value, count } of tally)
        pull += (count * (value - guess)) / (1 + limit * (value - guess));
      return pull * limit <= 0;
    });
  return [mean <= least ? least : reach(least), mean >= most ? most : reach(most)];
}
