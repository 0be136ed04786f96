import { type ReadRow, VALIDATION_VIEW } from "../records/rows.js";
import { type Sitting, seriesOf, sittingOf, type ViewSeries } from "./series.js";
import { peakOf, type Values, valuesOf } from "./values.js";

export type Chosen = {
  readonly point: string;
  readonly snapshot: string | null;
  /** On validation. The best one's is biased upward: judge that snapshot by the final views. */
  readonly score: number | null;
};

export type Selection = {
  readonly initial: Chosen;
  readonly best_validation: Chosen;
  readonly last: Chosen;
};

const chosen = ({ point, snapshot, mean_score }: Values): Chosen => ({
  point,
  snapshot,
  score: mean_score,
});

export function selectionOf(series: readonly ViewSeries[]): Selection | undefined {
  const points = series.find(({ view }) => view === VALIDATION_VIEW)?.sittings.map(valuesOf) ?? [];
  const [initial, best, last] = [points[0], peakOf(points), points.at(-1)];
  if (!initial || !best || !last) return undefined;
  return { initial: chosen(initial), best_validation: chosen(best), last: chosen(last) };
}

/** The snapshot with the best mean score on validation, A_0 included. Of equals, the later. */
export function bestValidation(rows: readonly ReadRow[]): Chosen | undefined {
  return selectionOf(seriesOf(rows))?.best_validation;
}

/** What the best-validation snapshot played on a final view, if the records hold that. */
export function bestSitting(
  series: ViewSeries,
  selection: Selection | undefined,
): Sitting | undefined {
  const marked = sittingOf(series, "A_best");
  if (marked || !selection) return marked;
  const { point, snapshot } = selection.best_validation;
  if (snapshot) return series.sittings.findLast(({ rows }) => rows[0]?.snapshot === snapshot);
  if (point === selection.last.point) return sittingOf(series, "A_T");
  return sittingOf(series, point === "E_0" ? "A_0" : point);
}
