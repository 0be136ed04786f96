// What a comparison says of each method: its curve, and the cost of reaching a level. The page imports this file too.

import type { Interval } from "../stats/intervals.js";
import { intervalOverRuns } from "../stats/runs.js";
import { at, range, sum } from "../util/arrays.js";
import { counted } from "../util/text.js";
import type { Point } from "./figures/charts.js";
import type { HeldOutScore, TrainingCost } from "./views/api.js";
import type { ComparedMethod } from "./views/comparison.js";

export type CostUnit = keyof TrainingCost;

export const DEFAULT_LEVEL = 0.9;

/** A round may score a single episode, and one lucky win does not reach a level. */
export const MIN_EPISODES = 10;

/** Of the line through several runs. */
const MAX_POINTS = 100;

type Runs = ComparedMethod["runs"];

/** A mean of success rates. `runs` is 1 for a run's own score, whose interval is over its tasks. */
export interface MeanScore {
  readonly rate: number;
  readonly interval: Interval;
  readonly runs: number;
  readonly episodes: number;
  readonly faults: number;
}

function meanOf(scores: readonly HeldOutScore[]): MeanScore {
  const rates = scores.map(({ rate }) => rate);
  return {
    rate: sum(rates) / rates.length,
    interval: scores.length > 1 ? intervalOverRuns(rates, [0, 1]) : at(scores, 0).interval,
    runs: scores.length,
    episodes: sum(scores.map(({ episodes }) => episodes)),
    faults: sum(scores.map(({ faults }) => faults ?? 0)),
  };
}

/** "3 runs, 300 episodes, 2 faults". */
export function sampleBehind({ runs, episodes, faults }: MeanScore): string {
  const parts = [runs > 1 && counted(runs, "run"), counted(episodes, "episode")];
  return [...parts, faults > 0 && counted(faults, "fault")].filter(Boolean).join(", ");
}

/** The mean of each run's last score. */
export function finalScore(runs: Runs): MeanScore {
  return meanOf(runs.map(({ scores }) => at(scores, scores.length - 1)));
}

/**
 * At each cost, the mean of the runs' latest scores. No score counts before it was measured, so the
 * curve starts when every run has one. A run that has ended keeps its last score.
 */
export function curveOf(runs: Runs, unit: CostUnit): Point[] {
  const sorted = runs.map(({ scores }) => scores.toSorted((a, b) => a[unit] - b[unit]));
  const start = Math.max(...sorted.map((scores) => at(scores, 0)[unit]));
  const costs = [...new Set(sorted.flat().map((score) => score[unit]))]
    .filter((cost) => cost >= start)
    .sort((a, b) => a - b);
  const last = costs.length - 1;
  const shown =
    runs.length > 1 && costs.length > MAX_POINTS
      ? range(MAX_POINTS).map((index) => at(costs, Math.round((index * last) / (MAX_POINTS - 1))))
      : costs;
  return shown.map((x) => {
    const latest = sorted.flatMap((scores) => scores.findLast((score) => score[unit] <= x) ?? []);
    const ended = sorted.filter((scores) => at(scores, scores.length - 1)[unit] < x).length;
    const mean = meanOf(latest);
    const remark =
      runs.length === 1 ? `, epoch ${at(latest, 0).epoch}` : ended > 0 ? `, ${ended} ended` : "";
    return { x, y: mean.rate, interval: mean.interval, sample: sampleBehind(mean) + remark };
  });
}

/** The first score at the level or above. One of few episodes is pooled with those before it. */
export function firstAt(level: number, scores: readonly HeldOutScore[]): HeldOutScore | undefined {
  return scores.find((_, index) => {
    let [episodes, successes] = [0, 0];
    for (let back = index; back >= 0 && episodes < MIN_EPISODES; back--) {
      episodes += at(scores, back).episodes;
      successes += at(scores, back).successes;
    }
    return episodes >= MIN_EPISODES && successes / episodes >= level;
  });
}

export interface CostToLevel {
  /** Of all the runs, with those that never reached the level as the dearest. Null if it is one of those. */
  readonly median: number | null;
  /** Of each run that reached it, cheapest first. */
  readonly costs: readonly number[];
}

export function costToLevel(runs: Runs, level: number, unit: CostUnit): CostToLevel {
  const costs = runs
    .flatMap(({ scores }) => firstAt(level, scores)?.[unit] ?? [])
    .sort((a, b) => a - b);
  const [low, high] = [costs[(runs.length - 1) >> 1], costs[runs.length >> 1]];
  return { median: low === undefined || high === undefined ? null : (low + high) / 2, costs };
}

/** The environment that has the most methods, if any has two. */
export function usualEnvironment(methods: readonly ComparedMethod[]): string | undefined {
  const count = (id: string) => methods.filter(({ environment }) => environment === id).length;
  const [most] = methods.map(({ environment }) => environment).sort((a, b) => count(b) - count(a));
  return most !== undefined && count(most) > 1 ? most : undefined;
}

/** Whether two runs were scored on one environment. */
export function hasRunsToCompare(methods: readonly ComparedMethod[]): boolean {
  return usualEnvironment(methods) !== undefined || methods.some(({ runs }) => runs.length > 1);
}
