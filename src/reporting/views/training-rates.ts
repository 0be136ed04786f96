// A trainer's success rates in one epoch. A fault is a loss, and the repeats of a task are clustered.

import type { TaskSelection } from "../../core/tasks.js";
import { effectiveTrials, type TaskCounts, wilsonInterval } from "../../stats/intervals.js";
import type { Tally } from "../../store/tallies.js";
import { groupBy, median, sum } from "../../util/arrays.js";
import type { EpochSummary, Rate } from "../api/routes.js";

export type TrainingRates = Pick<EpochSummary, "training" | "trainingPlain">;

/** A tally's `episodes` leaves out the faulted ones, and this does not. */
export function countsOf(tallies: readonly Tally[]): TaskCounts & { faults: number } {
  const faults = sum(tallies.map((tally) => tally.faults));
  return {
    episodes: sum(tallies.map(({ episodes }) => episodes)) + faults,
    successes: sum(tallies.map(({ wins }) => wins)),
    faults,
  };
}

/**
 * @param totals The epoch's tallies of all tasks.
 * @param byTask Those of single tasks, which the store keeps for a few hundred tasks at most.
 * @param chosen The curriculum's `tasks=`.
 */
export function trainingRates(
  totals: readonly Tally[],
  byTask: readonly Tally[],
  chosen: TaskSelection | undefined,
): TrainingRates {
  // With no verifier in all the epoch, an episode that ended is not known to be a loss.
  if (totals.some(({ episodes }) => episodes > 0) && totals.every(({ judged }) => judged === 0))
    return { training: null, trainingPlain: null };
  const poolSize = poolSizeOf(chosen, byTask);
  const plain = (tallies: readonly Tally[]) => tallies.filter(({ isWrapped }) => !isWrapped);
  return {
    training: clusteredRate(totals, byTask, poolSize),
    // Where every draw is a new seed, a task that has its own tally was named by a lesson.
    trainingPlain: clusteredRate(
      plain(totals),
      poolSize === Infinity ? [] : plain(byTask),
      poolSize,
    ),
  };
}

/** How many tasks the trainer draws from. Undefined for named tasks that only the environment can count. */
function poolSizeOf(chosen: TaskSelection | undefined, byTask: readonly Tally[]) {
  if (chosen && "seeds" in chosen)
    return sum(chosen.seeds.map(([first, last]) => Number(BigInt(last) - BigInt(first)) + 1));
  if (chosen && "ids" in chosen) return chosen.ids.length;
  return byTask.every(({ task }) => /^seed \d+$/.test(task)) ? Infinity : undefined;
}

function clusteredRate(
  totals: readonly Tally[],
  byTask: readonly Tally[],
  poolSize: number | undefined,
): Rate | null {
  const all = countsOf(totals);
  if (all.episodes === 0) return null;
  const tallied = [...groupBy(byTask, ({ task }) => task).values()]
    .map(countsOf)
    .filter(({ episodes }) => episodes > 0);
  const tasks = [...tallied, ...untallied(all, tallied, poolSize)];
  // A task's plain tally also holds episodes that a lesson chose, so these may exceed the total.
  const covered = sum(tasks.map(({ episodes, copies = 1 }) => episodes * copies));
  const rate = all.successes / all.episodes;
  const trials = Math.max(1, (effectiveTrials(tasks) * all.episodes) / covered);
  return { ...all, rate, interval: wilsonInterval(rate, trials) };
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
