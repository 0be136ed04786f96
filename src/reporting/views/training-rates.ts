// A trainer's success rates in one epoch. A fault is a loss, and the repeats of a task are clustered.

import type { TaskSelection } from "../../core/tasks.js";
import { partlyTalliedInterval, type TaskCounts } from "../../stats/intervals.js";
import type { EpisodeTally } from "../../store/tallies.js";
import { groupBy, sum } from "../../util/arrays.js";
import type { Rate } from "../api/common.js";
import type { EpochSummary } from "../api/curriculum.js";

export type TrainingRates = Pick<EpochSummary, "training" | "trainingPlain">;

/** A tally's `episodes` leaves out the faulted ones, and this does not. */
export function countsOf(tallies: readonly EpisodeTally[]): TaskCounts & { faults: number } {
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
  totals: readonly EpisodeTally[],
  byTask: readonly EpisodeTally[],
  chosen: TaskSelection | undefined,
): TrainingRates {
  // With no verifier in all the epoch, an episode that ended is not known to be a loss.
  if (totals.some(({ episodes }) => episodes > 0) && totals.every(({ judged }) => judged === 0))
    return { training: null, trainingPlain: null };
  const poolSize = poolSizeOf(chosen, byTask);
  const plain = (tallies: readonly EpisodeTally[]) => tallies.filter(({ isWrapped }) => !isWrapped);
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
function poolSizeOf(chosen: TaskSelection | undefined, byTask: readonly EpisodeTally[]) {
  if (chosen && "seeds" in chosen)
    return sum(chosen.seeds.map(([first, last]) => Number(BigInt(last) - BigInt(first)) + 1));
  if (chosen && "ids" in chosen) return chosen.ids.length;
  return byTask.every(({ task }) => /^seed \d+$/.test(task)) ? Infinity : undefined;
}

function clusteredRate(
  totals: readonly EpisodeTally[],
  byTask: readonly EpisodeTally[],
  poolSize: number | undefined,
): Rate | null {
  const all = countsOf(totals);
  if (all.episodes === 0) return null;
  const tallied = [...groupBy(byTask, ({ task }) => task).values()]
    .map(countsOf)
    .filter(({ episodes }) => episodes > 0);
  const interval = partlyTalliedInterval(all, tallied, poolSize);
  return { ...all, rate: all.successes / all.episodes, interval };
}
