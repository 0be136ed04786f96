import { faultOf, isEpisode, type ReadRow, VALIDATION_VIEW } from "../records/rows.js";
import { changeBetween, changesIn, type ScoreChange } from "./changes.js";
import { isFinding, type Judged, judgeAfter } from "./family.js";
import { notesOn } from "./notes.js";
import { tabulate } from "./numbers.js";
import { seagymMetrics } from "./seagym.js";
import { bestSitting, selectionOf } from "./selection.js";
import { seriesOf } from "./series.js";
import { gainPerCost, spendOf } from "./spend.js";
import { dropFromPeak, valuesOf } from "./values.js";

export const METRICS_FORMAT = 1;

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
    updates: tabulate(
      updates,
      (row) => row.update_summary?.status ?? "unknown",
      ({ length }) => length,
    ),
    faults: tabulate(
      faults,
      ({ view_name }) => view_name,
      ({ length }) => length,
    ),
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
