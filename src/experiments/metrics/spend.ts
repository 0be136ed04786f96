import type { Interval } from "../../stats/intervals.js";
import { sum } from "../../util/arrays.js";
import type { PairedComparison } from "../records/compare.js";
import type { ReadRow } from "../records/rows.js";
import { costOf, tokensOf } from "./costs.js";
import { isGating, isTraining } from "./series.js";

/** Faulted episodes count, since they were paid for. What no row reported is null. */
export type ExperimentSpend = {
  readonly episodes: number;
  readonly steps: number | null;
  readonly tokens: number | null;
  readonly cached_tokens: number | null;
  readonly cost_usd: number | null;
  /** Rows that report tokens and no price, and so are missing from `cost_usd`. */
  readonly unpriced_rows: number;
};

/** An update counts those that it played itself. A gate's row that only repeats an earlier one counts none. */
function episodesIn({ mode, update_summary, repeated }: ReadRow): number {
  return mode === "update" ? (update_summary?.episodes ?? 0) : Number(!repeated);
}

function spentOn(rows: readonly ReadRow[]): ExperimentSpend {
  const total = (values: readonly (number | null | undefined)[]) => {
    const reported = values.filter((value) => typeof value === "number");
    return reported.length > 0 ? sum(reported) : null;
  };
  const tokens = rows.map(tokensOf).filter((use) => use !== undefined);
  return {
    episodes: sum(rows.map(episodesIn)),
    steps: total(rows.flatMap((row) => [row.steps, costOf(row, "env_steps")])),
    tokens: total(tokens.map((use) => use.total)),
    cached_tokens: total(tokens.map(({ cache }) => cache)),
    cost_usd: total(rows.map((row) => costOf(row, "cost_usd"))),
    unpriced_rows: rows.filter(
      (row) => tokensOf(row)?.total && costOf(row, "cost_usd") === undefined,
    ).length,
  };
}

/** Training is all that made the last state: its three parts follow it. Evaluation only measured. */
export function spendOf(rows: readonly ReadRow[]) {
  const isUpdate = ({ mode }: ReadRow) => mode === "update";
  const shapes = (row: ReadRow) => isTraining(row) || isUpdate(row) || isGating(row);
  return {
    training: spentOn(rows.filter(shapes)),
    train_rollouts: spentOn(rows.filter(isTraining)),
    updates: spentOn(rows.filter(isUpdate)),
    gating: spentOn(rows.filter(isGating)),
    evaluation: spentOn(rows.filter((row) => !shapes(row))),
    total: spentOn(rows),
    /** The part of the total that came from the cache of episodes, and was not paid again. */
    reused: spentOn(rows.filter(({ cached }) => cached)),
  };
}

export function gainPerCost({ difference, interval }: PairedComparison, training: ExperimentSpend) {
  const per = (amount: number | null, unit: number) => {
    if (!amount || difference === null || !interval) return null;
    const scale = (gain: number) => (gain * unit) / amount;
    return {
      gain: scale(difference),
      interval: [scale(interval[0]), scale(interval[1])] as Interval,
    };
  };
  return {
    per_million_tokens: per(training.tokens, 1e6),
    per_dollar: training.unpriced_rows > 0 ? null : per(training.cost_usd, 1),
    per_million_steps: per(training.steps, 1e6),
  };
}
