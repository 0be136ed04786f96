import type { Interval } from "../../stats/intervals.js";
import { sum, sumOfKnown } from "../../util/arrays.js";
import type { PairedComparison } from "../records/compare.js";
import type { ReadRow } from "../records/rows.js";
import { isGating, isTraining } from "./series.js";

/** The first of these fields of the row's cost that is a number. */
export function costOf({ cost }: ReadRow, ...names: readonly string[]): number | undefined {
  for (const name of names) {
    const value = cost?.[name];
    if (typeof value === "number") return value;
  }
  return undefined;
}

/** Undefined if the row reports no tokens. */
export function tokensOf(row: ReadRow) {
  const input = costOf(row, "input_tokens", "n_input_tokens") ?? 0;
  const cache = costOf(row, "cache_tokens", "n_cache_tokens") ?? 0;
  const output = costOf(row, "output_tokens", "n_output_tokens") ?? 0;
  // Input includes cached tokens. Where it is the smaller of the two, it plainly does not.
  const parts = input + output + (cache > input ? cache : 0);
  const total = costOf(row, "tokens", "total_tokens", "n_total_tokens") ?? (parts || undefined);
  return total === undefined ? undefined : { total, input, cache, output };
}

/** Faulted episodes count, since they were paid for. What no row reported is null. */
export type ExperimentSpend = ReturnType<typeof spentOn>;

/** An update counts those that it played itself. A gate's row that only repeats an earlier one counts none. */
function episodesIn({ mode, update_summary, repeated }: ReadRow): number {
  return mode === "update" ? (update_summary?.episodes ?? 0) : Number(!repeated);
}

function spentOn(rows: readonly ReadRow[]) {
  const isUnpriced = (row: ReadRow) =>
    tokensOf(row)?.total && costOf(row, "cost_usd") === undefined;
  const tokens = rows.map(tokensOf).filter((use) => use !== undefined);
  return {
    episodes: sum(rows.map(episodesIn)),
    steps: sumOfKnown(rows.flatMap((row) => [row.steps, costOf(row, "env_steps")])),
    tokens: sumOfKnown(tokens.map((use) => use.total)),
    cached_tokens: sumOfKnown(tokens.map(({ cache }) => cache)),
    cost_usd: sumOfKnown(rows.map((row) => costOf(row, "cost_usd"))),
    /** Rows that report tokens and no price, and so are missing from `cost_usd`. */
    unpriced_rows: rows.filter(isUnpriced).length,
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
