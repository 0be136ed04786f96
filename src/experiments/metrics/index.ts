import { counted } from "../../util/text.js";
import { faultOf, isEpisode, type ReadRow, VALIDATION_VIEW } from "../records/rows.js";
import {
  changeBetween,
  changesIn,
  isFinding,
  type Judged,
  judgeAfter,
  type ScoreChange,
} from "./changes.js";
import { seagymMetrics } from "./seagym.js";
import { seriesOf, tabulate } from "./series.js";
import { gainPerCost, spendOf, tokensOf } from "./spend.js";
import { bestSitting, dropFromPeak, selectionOf, valuesOf } from "./values.js";

export const METRICS_FORMAT = 1;

const count = ({ length }: readonly unknown[]) => length;
const isWholeRun = ({ from, to }: ScoreChange) => from === "A_0" && to === "A_T";

/** Chosen by names alone, never by results. */
function primaryOf(
  rows: readonly ReadRow[],
  changes: readonly ScoreChange[],
): ScoreChange | undefined {
  const finals = changes.filter(isWholeRun);
  const on = (name: string | null | undefined) => finals.find(({ view }) => view === name);
  return (
    on(rows.find((row) => row.primary_view)?.primary_view) ??
    on("id_test") ??
    finals.find(({ view }) => view !== "negative_transfer_probe") ??
    finals[0] ??
    changes.findLast(({ view, from }) => view === VALIDATION_VIEW && from === "E_0")
  );
}

function verdictOf(primary: ScoreChange | undefined, changes: readonly Judged<ScoreChange>[]) {
  const findings = changes.filter(({ label }) => isFinding(label));
  return {
    label: primary?.label ?? "inconclusive",
    view: primary?.view ?? null,
    from: primary?.from ?? null,
    to: primary?.to ?? null,
    tasks: primary?.tasks ?? 0,
    episodes: primary?.episodes ?? null,
    faults: primary?.faults ?? null,
    difference: primary?.difference ?? null,
    interval: primary?.interval ?? null,
    p_value: primary?.p_value ?? null,
    findings: findings.map(({ view, from, to, label }) => ({ view, from, to, label })),
  };
}

/** Rigline's own keys: a fault is a loss, and the repeats of a task count as one. */
export function ownMetrics(rows: readonly ReadRow[]) {
  const series = seriesOf(rows);
  const selection = selectionOf(series);
  const spend = spendOf(rows);
  const unjudged = series.flatMap(changesIn);
  const primary = primaryOf(rows, unjudged);
  const changes = judgeAfter(primary, unjudged);
  const points = series.map((one) => ({ ...one, values: one.sittings.map(valuesOf) }));

  const finalViews = series.flatMap((one) => {
    const against = (name: string | undefined) =>
      changes.find(({ view, from, to }) => view === one.view && from === "A_0" && to === name);
    const [last, best] = [against("A_T"), bestSitting(one, selection)];
    if (!last) return [];
    const [unmoved] =
      best?.name === "A_0" ? judgeAfter(undefined, [changeBetween(one.view, best, best)]) : [];
    const entry = {
      last,
      best_validation: unmoved ?? against(best?.name) ?? null,
      gain_per_cost: gainPerCost(last, spend.training),
    };
    return [[one.view, entry] as const];
  });
  const tracked = points.filter(({ kind }) => kind === "tracked");
  const faults = rows.filter((row) => isEpisode(row) && faultOf(row));
  const updates = rows.filter(({ mode }) => mode === "update");
  return {
    metrics_format: METRICS_FORMAT,
    verdict: verdictOf(primary, changes),
    final_views: Object.fromEntries(finalViews),
    selection: selection ?? null,
    snapshots: Object.fromEntries(points.map(({ view, values }) => [view, values])),
    changes,
    drop_from_peak: Object.fromEntries(
      tracked.map(({ view, values }) => [view, dropFromPeak(values)]),
    ),
    spend,
    updates: tabulate(updates, (row) => row.update_summary?.status ?? "unknown", count),
    faults: tabulate(faults, ({ view_name }) => view_name, count),
    notes: notesOn(rows, changes),
  };
}

/** The whole of a metrics.json, from one run's records alone. */
export function computeMetrics(
  rows: readonly ReadRow[],
  { minImprovement }: { readonly minImprovement?: number | undefined } = {},
) {
  return { ...ownMetrics(rows), ...seagymMetrics(rows, minImprovement) };
}

/** A share of tasks, or of episodes. */
const MANY = 0.1;

/** What weakens each of these comparisons. */
export function comparisonNotes(changes: readonly ScoreChange[]): string[] {
  return changes.flatMap(({ view, from, to, tasks, tasks_left_out: out, episodes, faults }) => {
    const hasManyFaults =
      faults.before > MANY * episodes.before || faults.after > MANY * episodes.after;
    return [
      out > MANY * (tasks + out) &&
        `${out} of ${counted(tasks + out, "task")} are left out, since only one side played them.`,
      hasManyFaults &&
        `${faults.before} of ${counted(episodes.before, "episode")} faulted before, and ${faults.after} of ${episodes.after} after. Each counts as a loss.`,
    ].flatMap((note) => (note ? `${view}, ${from} to ${to}: ${note}` : []));
  });
}

/** What a reader should know before trusting the figures. */
function notesOn(rows: readonly ReadRow[], changes: readonly ScoreChange[]): string[] {
  const notes = comparisonNotes(changes);
  const runs = new Set(rows.map(({ run_id }) => run_id)).size;
  if (runs > 1)
    notes.push(`These rows come from ${runs} runs, which are taken as runs of one method.`);
  const errors = rows.filter(
    (row) => row.mode !== "update" && row.fault === undefined && faultOf(row),
  ).length;
  if (errors > 0) {
    notes.push(
      `SEAGym's rows do not tell a fault from an agent's own error, so each error counts as a fault: ${counted(errors, "row")}.`,
    );
  }
  const updates = rows.filter(({ mode }) => mode === "update");
  if (updates.length > 0 && !updates.some(tokensOf) && rows.some(tokensOf))
    notes.push("No update reports tokens, so the cost of training counts only its episodes.");
  return notes;
}
