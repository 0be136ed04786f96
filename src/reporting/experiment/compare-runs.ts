import { invalid } from "../../core/errors.js";
import { computeMetrics, METRICS_FORMAT } from "../../experiments/metrics/index.js";
import { readRecords } from "../../experiments/records/read.js";
import type { ReadRow } from "../../experiments/records/rows.js";
import { at } from "../../util/arrays.js";
import type { Monitor } from "../../util/progress.js";
import { reportOf } from "./data.js";

/** The metrics of one run's records, or of several with a comparison between them. */
export async function metricsOf(
  paths: readonly string[],
  minImprovement: number,
  { show, warn }: Monitor,
) {
  const distinct = [...new Set(paths)];
  const files: { path: string; rows: readonly ReadRow[]; metrics: object }[] = [];
  for (const path of distinct) {
    show({ name: "metrics", done: files.length, total: distinct.length, unit: "run" });
    const { rows, warnings } = await readRecords(path);
    warnings.forEach(warn);
    if (rows.length === 0) throw invalid(`${path} holds no records.`);
    const metrics = computeMetrics(rows, { minImprovement });
    files.push({ path, rows, metrics: { ...metrics, notes: [...warnings, ...metrics.notes] } });
  }
  const rows = keepApart(files);
  if (files.length === 1) return { rows, metrics: at(files, 0).metrics };
  const { between_arms, notes } = reportOf(rows);
  const runs = Object.fromEntries(files.map(({ path, metrics }) => [path, metrics]));
  return { rows, metrics: { metrics_format: METRICS_FORMAT, between_arms, notes, runs } };
}

/** Two runs of one config have the same id, and must not be taken for one run. */
function keepApart(files: readonly { path: string; rows: readonly ReadRow[] }[]): ReadRow[] {
  const owners = new Map<ReadRow["run_id"], string>();
  return files.flatMap(({ path, rows }) =>
    rows.map((row) => {
      if (!owners.has(row.run_id)) owners.set(row.run_id, path);
      return row.run_id && owners.get(row.run_id) === path ? row : { ...row, run_id: path };
    }),
  );
}
