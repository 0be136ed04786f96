import { type Command, InvalidArgumentError } from "commander";
import { RiglineError } from "../../core/errors.js";
import { computeMetrics, METRICS_FORMAT } from "../../experiments/metrics/index.js";
import { MIN_IMPROVEMENT } from "../../experiments/metrics/seagym.js";
import { readRecords } from "../../experiments/records/read.js";
import type { ReadRow } from "../../experiments/records/rows.js";
import { reportOf } from "../../reporting/experiment/data.js";
import { writeReport } from "../../reporting/experiment/index.js";
import { protectNamedFiles } from "../../store/output.js";
import { at } from "../../util/arrays.js";
import { printableJson } from "../../util/printable.js";
import { type JsonFlag, print, printError } from "../output.js";
import { withProgress } from "../progress.js";

interface Options extends JsonFlag {
  readonly report?: string;
  readonly minImprovement: number;
}

function toNumber(text: string): number {
  if (text.trim() === "" || !Number.isFinite(Number(text)))
    throw new InvalidArgumentError("Give a number, such as 0.02.");
  return Number(text);
}

async function read(path: string) {
  const { rows, warnings } = await readRecords(path);
  for (const warning of warnings) printError(`rigline: ${warning}`);
  if (rows.length === 0) throw new RiglineError("invalid_argument", `${path} holds no records.`);
  return { path, rows, warnings };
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

async function showMetrics(paths: string[], options: Options): Promise<void> {
  protectNamedFiles(paths);
  const distinct = [...new Set(paths)];
  const files: Awaited<ReturnType<typeof read>>[] = [];
  const each: object[] = [];
  await withProgress(async (show) => {
    for (const path of distinct) {
      show({ name: "metrics", done: files.length, total: distinct.length, unit: "run" });
      const file = await read(path);
      const metrics = computeMetrics(file.rows, options);
      files.push(file);
      each.push({ ...metrics, notes: [...file.warnings, ...metrics.notes] });
    }
  });
  const all = keepApart(files);
  let result: object = at(each, 0);
  if (files.length > 1) {
    const { between_arms, notes } = reportOf(all);
    const runs = Object.fromEntries(files.map(({ path }, index) => [path, each[index]]));
    result = { metrics_format: METRICS_FORMAT, between_arms, notes, runs };
  }
  if (options.report !== undefined)
    printError(`Wrote ${at(await writeReport(all, options.report), 0)}`);
  print(printableJson(JSON.stringify(result, null, options.json ? undefined : 2)));
}

export function addMetrics(program: Command): void {
  program
    .command("metrics")
    .description("print an experiment's metrics, as JSON, from its records alone")
    .argument("<records...>", "a metric_inputs.jsonl or a run's folder; several are compared")
    .option("--report <dir>", "also write report.html, summary.md and CSV files there")
    .option(
      "--min-improvement <gain>",
      "SEAGym's threshold for a supported update",
      toNumber,
      MIN_IMPROVEMENT,
    )
    .action(showMetrics);
}
