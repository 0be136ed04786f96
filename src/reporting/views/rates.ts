// The success rates of trainers, evaluations and candidates. A fault is a loss, and the repeats of a task are clustered.

import type { TaskSelection } from "../../core/tasks.js";
import type { EvaluationFigures } from "../../curriculum/evaluate.js";
import type { Candidate } from "../../rigger/report.js";
import { partlyTalliedInterval, type TaskCounts, wilsonInterval } from "../../stats/intervals.js";
import type { EpisodeTally } from "../../store/tallies.js";
import { groupBy, sum } from "../../util/arrays.js";
import type { Rate } from "./api.js";

/** The trainer's episodes: all of them, and those on fresh tasks with no lesson's wrappers. */
export type TrainingRates = Record<"training" | "trainingPlain", Rate | null>;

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

/** The rate on a single task. `trials` is how many independent trials the episodes are worth. */
export function rateOf(
  successes: number,
  episodes: number,
  faults: number | null,
  trials = episodes,
): Rate | null {
  if (episodes === 0) return null;
  const rate = successes / episodes;
  return { episodes, successes, faults, rate, interval: wilsonInterval(rate, trials) };
}

/** It keeps the evaluation's own interval, which allows for repeats of a task. */
export function rateIn(evaluation: EvaluationFigures | undefined): Rate | null {
  const { episodes = 0, successes = 0, faults = 0, successRate: rate, interval } = evaluation ?? {};
  return rate === undefined || !interval ? null : { episodes, successes, faults, rate, interval };
}

export function validationOf(candidate: Candidate): Rate | null {
  const { successRate, rollouts, faults = 0, interval } = candidate;
  if (successRate === undefined) return null;
  const rate = rateOf(Math.round(successRate * rollouts), rollouts, faults);
  return rate && { ...rate, interval: interval ?? rate.interval };
}
