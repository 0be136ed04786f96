// The keys of SEAGym's metrics.json, with its meanings: rows are pooled, and a fault scores 0.
// The one difference is that cached tokens count once.
import { at, groupBy, sum } from "../../util/arrays.js";
import { isEpisode, isWon, type ReadRow, scoreOf, VALIDATION_VIEW } from "../records/rows.js";
import { comparePoints, meanOf, tabulate } from "./series.js";
import { costOf, tokensOf } from "./spend.js";

export const MIN_IMPROVEMENT = 0.02;

type Rows = readonly ReadRow[];

const meanScore = (rows: Rows) => meanOf(rows.map(scoreOf)) ?? 0;
const successRate = (rows: Rows) => rows.filter(isWon).length / rows.length;
const viewAndRole = ({ view_name: view, baseline_role: role }: ReadRow) =>
  role ? `${view}.${role}` : view;

function domainMacroRate(rows: Rows): number {
  const domains = groupBy(rows, ({ attributes }) => {
    const { domain = "unknown" } = attributes ?? {};
    return typeof domain === "object" ? JSON.stringify(domain) : String(domain);
  });
  return meanOf([...domains.values()].map(successRate)) ?? 0;
}

function validationGains(episodes: Rows) {
  const points = groupBy(episodes, (row) =>
    row.view_name === VALIDATION_VIEW ? row.evaluation_point_id || undefined : undefined,
  );
  const names = [...points.keys()].sort(comparePoints);
  const scores = names.map((name) => meanScore(points.get(name) ?? []));
  const gains = (from: (index: number) => number) =>
    Object.fromEntries(
      names.slice(1).map((name, i) => [name, at(scores, i + 1) - at(scores, from(i))]),
    );
  return { prev: gains((index) => index), base: gains(() => 0) };
}

function finalGains(episodes: Rows): [view: string, gain: number][] {
  const byRole = (rows: Rows) => groupBy(rows, (row) => row.baseline_role);
  const byView = tabulate(episodes, ({ view_name }) => view_name, byRole);
  return Object.entries(byView).flatMap(([view, roles]) => {
    const [first, last] = [roles.get("A_0"), roles.get("A_T")];
    return first && last ? [[view, meanScore(last) - meanScore(first)]] : [];
  });
}

function tokenStats(rows: Rows) {
  const counted = rows.flatMap((row) => {
    const tokens = tokensOf(row);
    return tokens ? [{ ...tokens, usd: costOf(row, "cost_usd") ?? 0 }] : [];
  });
  const column = (name: keyof (typeof counted)[number]) => counted.map((use) => use[name]);
  return {
    num_records: rows.length,
    num_records_with_tokens: counted.length,
    total_tokens: sum(column("total")),
    input_tokens: sum(column("input")),
    cache_tokens: sum(column("cache")),
    output_tokens: sum(column("output")),
    cost_usd: sum(column("usd")),
    mean_tokens: meanOf(column("total")),
    mean_cost_usd: meanOf(column("usd")),
  };
}

const fieldStats = (field: string) => (rows: Rows) => {
  const values = rows.flatMap((row) => costOf(row, field) ?? []);
  return {
    num_records: rows.length,
    num_records_with_value: values.length,
    total: sum(values),
    mean: meanOf(values),
  };
};

function split<Stats>(rows: Rows, stats: (rows: Rows) => Stats) {
  return {
    rollout: stats(rows.filter(({ mode }) => mode !== "update")),
    update: stats(rows.filter(({ mode }) => mode === "update")),
    overall: stats(rows),
    by_view: tabulate(rows, ({ view_name }) => view_name, stats),
  };
}

export function seagymMetrics(rows: Rows, threshold = MIN_IMPROVEMENT) {
  const episodes = rows.filter(isEpisode);
  const validation = validationGains(episodes);
  const steps = Object.values(validation.prev);
  const gains = finalGains(episodes);
  const tokens = split(rows, tokenStats);
  return {
    success_rate: tabulate(episodes, viewAndRole, successRate),
    mean_score: tabulate(episodes, viewAndRole, meanScore),
    domain_macro_success_rate: tabulate(episodes, viewAndRole, domainMacroRate),
    update_validation_gain: validation,
    validation_supported_update_rate: {
      value: meanOf(steps.map((gain) => Number(gain >= threshold))) ?? 0,
      num_updates: steps.length,
      threshold,
    },
    final_gain: Object.fromEntries(gains),
    forgetting_rate: Object.fromEntries(gains.map(([view, gain]) => [view, Math.max(0, -gain)])),
    tokens,
    token_usage: tokens,
    tool_calls: split(rows, fieldStats("tool_calls")),
    wall_time: split(rows, fieldStats("wall_time")),
    cost_usd: split(rows, fieldStats("cost_usd")),
  };
}
