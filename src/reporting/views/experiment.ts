import type { ScoreChange } from "../../experiments/metrics/changes.js";
import { seriesOf, type ViewSeries } from "../../experiments/metrics/series.js";
import type { ExperimentSpend } from "../../experiments/metrics/spend.js";
import type { Values } from "../../experiments/metrics/values.js";
import { changedTasks } from "../../experiments/records/compare.js";
import { readRecords } from "../../experiments/records/read.js";
import type { ReadRow } from "../../experiments/records/rows.js";
import { at } from "../../util/arrays.js";
import { type Arm, type ReportedRun, reportOf } from "../experiment/data.js";

export type ExperimentView = Awaited<ReturnType<typeof experimentView>>;

/** A paired comparison of mean scores on one view. */
export type Gain = ReturnType<typeof gainOf>;

export interface FoundExperiment {
  readonly name: string;
  /** It changes with the records. */
  readonly stamp: string;
  readonly runs: readonly { readonly name: string; readonly records: string }[];
  /** The runs that have begun, and have no records yet. */
  readonly waiting: readonly string[];
}

/** Its figures are those of the experiment's own report. */
export async function experimentView({ name, runs, waiting }: FoundExperiment) {
  const records = await Promise.all(runs.map((run) => readRecords(run.records)));
  const rows = records.flatMap((each) => each.rows);
  const { arms = [], between_arms = [], notes = [] } = rows.length > 0 ? reportOf(rows) : {};
  return {
    name,
    waiting,
    runs: arms.flatMap((arm) => arm.runs.map((run) => runView(arm, run, rows))),
    /** `from` and `to` name arms. */
    betweenArms: between_arms.map(gainOf),
    notes: [...records.flatMap(({ warnings }) => warnings), ...notes],
  };
}

function runView(
  { method, model }: Arm,
  { name, run_id, metrics }: ReportedRun,
  rows: readonly ReadRow[],
) {
  const series = seriesOf(rows.filter((row) => (row.run_id ?? null) === run_id));
  const between = (view: string | null, from: string | null, to: string | null) =>
    metrics.changes.find((each) => each.view === view && each.from === from && each.to === to);
  const overAll = ({ view, sittings }: ViewSeries) => {
    const [first, last] = [at(sittings, 0), at(sittings, sittings.length - 1)];
    const change = between(view, first.name, last.name);
    if (!change) return [];
    const { fixed, lost } = changedTasks(first.rows, last.rows);
    return [{ ...gainOf(change), fixed, forgotten: lost }];
  };
  const verdict = between(metrics.verdict.view, metrics.verdict.from, metrics.verdict.to);
  return {
    name,
    method,
    model,
    /** The comparison that was named in advance. Null until it can be made. */
    verdict: verdict ? gainOf(verdict) : null,
    views: series.map(({ view, kind }) => ({
      view,
      kind,
      snapshots: (metrics.snapshots[view] ?? []).map(snapshotOf),
    })),
    /** For each view but train, its first snapshot against its last, with the ids of the tasks that changed. */
    gains: series.flatMap(overAll),
    /** Training is all that made the last snapshot, so set it against `verdict`. */
    spent: {
      training: spentOf(metrics.spend.training),
      evaluation: spentOf(metrics.spend.evaluation),
    },
  };
}

function gainOf(change: ScoreChange) {
  const { view, from, to, label, tasks, runs, faults, difference, interval } = change;
  return { view, from, to, label, tasks, runs, faults, difference, interval };
}

function snapshotOf(values: Values) {
  const { point, tasks, episodes, faults } = values;
  return {
    point,
    trainTasksSeen: values.train_tasks_seen,
    tasks,
    episodes,
    faults,
    rate: values.success_rate,
    interval: values.success_interval,
    score: values.mean_score,
  };
}

/** `money` is null unless every token has a price. */
function spentOf({ episodes, steps, tokens, cost_usd, unpriced_rows }: ExperimentSpend) {
  return { episodes, steps, tokens, money: unpriced_rows > 0 ? null : cost_usd };
}
