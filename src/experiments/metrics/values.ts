import { estimateMean } from "../../stats/means.js";
import { observationsOf, scoreRange } from "../records/compare.js";
import { faultOf, isWon, type ReadRow, scoreOf, VALIDATION_VIEW } from "../records/rows.js";
import { meanOf, type Sitting, seriesOf, sittingOf, type ViewSeries } from "./series.js";

/** One snapshot on one view. A fault is a loss, and each task weighs the same. */
export type Values = ReturnType<typeof valuesOf>;

export function valuesOf({ name, rows }: Sitting) {
  const faultless = rows.filter((row) => !faultOf(row));
  const isUntrained = name === "A_0" || name === "E_0";
  // Before training, runs differ only by the luck of their episodes, so they count as repeats.
  const sample = isUntrained ? rows.map((row) => ({ ...row, run_id: null })) : rows;
  const scores = observationsOf(sample, scoreOf);
  const score = estimateMean(scores, scoreRange(scores));
  const success = estimateMean(observationsOf(sample, isWon), [0, 1]);
  const [snapshot = null, another] = new Set(rows.map((row) => row.snapshot ?? null));
  return {
    point: name,
    /** Null for SEAGym's rows, and where the rows hold more than one. */
    snapshot: another === undefined ? snapshot : null,
    train_tasks_seen: name === "A_0" ? 0 : (rows[0]?.num_train_tasks_seen ?? null),
    runs: new Set(rows.map(({ run_id }) => run_id)).size,
    tasks: score?.tasks ?? 0,
    /** The faulted ones included. */
    episodes: rows.length,
    faults: rows.length - faultless.length,
    success_rate: success?.mean ?? null,
    success_interval: success?.interval ?? null,
    mean_score: score?.mean ?? null,
    score_interval: score?.interval ?? null,
    mean_steps: meanOf(faultless.flatMap(({ steps }) => steps ?? [])),
    steps_to_success: meanOf(
      faultless.flatMap(({ steps, success }) => (success ? (steps ?? []) : [])),
    ),
  };
}

export type Scored = Values & { readonly mean_score: number };

const MIN_COVERAGE = 0.8;

/** The best mean score, and the later of equals. A point that played under 80% as many tasks as another is passed over. */
function peakOf(points: readonly Values[]): Scored | undefined {
  const mostTasks = Math.max(...points.map(({ tasks }) => tasks));
  let peak: Scored | undefined;
  for (const point of points.filter(isScored)) {
    if (point.tasks < MIN_COVERAGE * mostTasks) continue;
    if (!peak || point.mean_score >= peak.mean_score - 1e-12) peak = point;
  }
  return peak;
}

function isScored(point: Values): point is Scored {
  return point.mean_score !== null;
}

/** A description, not a test: the best of several noisy points is too high, so noise alone gives a drop. */
export function dropFromPeak(points: readonly Values[]) {
  const scored = points.filter(isScored);
  const [peak, last] = [peakOf(points), scored.at(-1)];
  if (!peak || !last) return null;
  const below = (top: Scored | undefined, { mean_score }: Scored) =>
    Math.max(0, (top?.mean_score ?? mean_score) - mean_score);
  const falls = scored.map((point, index) => below(peakOf(scored.slice(0, index + 1)), point));
  const deepest = Math.max(...falls);
  return {
    peak_point: peak.point,
    peak: peak.mean_score,
    last: last.mean_score,
    drop: below(peak, last),
    deepest_drop: deepest,
    deepest_point: deepest > 0 ? (scored[falls.indexOf(deepest)]?.point ?? null) : null,
  };
}

const chosen = ({ point, snapshot, mean_score }: Values) => ({
  point,
  snapshot,
  /** On validation. The best one's is biased upward: judge that snapshot by the final views. */
  score: mean_score,
});

export function selectionOf(series: readonly ViewSeries[]) {
  const points = series.find(({ view }) => view === VALIDATION_VIEW)?.sittings.map(valuesOf) ?? [];
  const [initial, best, last] = [points[0], peakOf(points), points.at(-1)];
  if (!initial || !best || !last) return undefined;
  return { initial: chosen(initial), best_validation: chosen(best), last: chosen(last) };
}

/** The snapshot with the best mean score on validation, A_0 included. Of equals, the later. */
export function bestValidation(rows: readonly ReadRow[]) {
  return selectionOf(seriesOf(rows))?.best_validation;
}

/** What the best-validation snapshot played on a final view, if the records hold that. */
export function bestSitting(
  series: ViewSeries,
  selection: ReturnType<typeof selectionOf>,
): Sitting | undefined {
  const marked = sittingOf(series, "A_best");
  if (marked || !selection) return marked;
  const { point, snapshot } = selection.best_validation;
  if (snapshot) return series.sittings.findLast(({ rows }) => rows[0]?.snapshot === snapshot);
  if (point === selection.last.point) return sittingOf(series, "A_T");
  return sittingOf(series, point === "E_0" ? "A_0" : point);
}
