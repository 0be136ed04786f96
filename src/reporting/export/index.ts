// The formats of `rigline export`.

import { invalid } from "../../core/errors.js";
import { exportCurriculum } from "../../curriculum/export-file.js";
import { protectNamedFiles } from "../../store/output.js";
import { printableJson } from "../../util/printable.js";
import type { Monitor } from "../../util/progress.js";
import { counted } from "../../util/text.js";
import { predictionLines, writeAtif } from "./benchmarks.js";
import { episodeRows, epochRows, evaluationRows, snapshotRows, transcripts } from "./rows.js";
import {
  curriculaIn,
  type ExportSource,
  oneCurriculumIn,
  requireStore,
  withSource,
} from "./sources.js";
import { type Encoding, type WriteChunks, writeTable } from "./table.js";
import { exportTrajectories, type TrajectoryOptions } from "./trajectories.js";

export interface ExportRequest extends TrajectoryOptions {
  readonly format: keyof typeof FORMATS;
  readonly out?: string;
  readonly as?: Encoding;
  readonly curriculum?: string;
  readonly traces?: boolean;
  readonly model?: string;
}

/** `write` takes the text of a format that is one file. The others write to the folder `out`. */
type ExportIo = Monitor & { readonly write: WriteChunks };

/** What each format is given. */
type Job = {
  readonly source: ExportSource;
  readonly options: ExportRequest;
  readonly io: ExportIo;
};

/** How much was written, for programs and in words. */
type Written = readonly [counts: object, text: string];

export const FORMATS = { episodes, metrics, evaluations, trajectories, curriculum, atif, swebench };

/** The flags that only some formats take. */
const ONLY_FOR: Partial<Record<keyof ExportRequest, readonly ExportRequest["format"][]>> = {
  as: ["episodes", "metrics", "evaluations"],
  traces: ["episodes"],
  assisted: ["trajectories"],
  env: ["trajectories"],
  model: ["atif", "swebench"],
};

export async function exportPaths(
  paths: readonly string[],
  options: ExportRequest,
  io: ExportIo,
): Promise<Written> {
  const { format, curriculum: name } = options;
  for (const [flag, formats] of Object.entries(ONLY_FOR)) {
    if (flag in options && !formats.includes(format))
      throw invalid(`--${flag} is only for --format ${formats.join(" or ")}.`);
  }
  // A folder may hold an earlier export, so its files are protected as they are read.
  protectNamedFiles([...paths, ...(options.env ?? [])]);
  const prefersFiles = (format === "atif" || format === "swebench") && name === undefined;
  return withSource(paths, prefersFiles, (source) => {
    if (name !== undefined) {
      if (source.kind !== "store") throw invalid("--curriculum is only for a data folder.");
      curriculaIn(source, name);
    }
    return FORMATS[format]({ source, options, io });
  });
}

export function encodingOf({ as, out = "" }: ExportRequest): Encoding {
  return as ?? (/\.csv$/i.test(out) ? "csv" : "jsonl");
}

function requireOut({ format, out }: ExportRequest): string {
  if (out !== undefined) return out;
  throw invalid(`--format ${format} needs --out PATH.`);
}

async function episodes({ source, options, io }: Job): Promise<Written> {
  const encoding = encodingOf(options);
  if (options.traces && (source.kind !== "store" || encoding === "csv")) {
    throw invalid("--traces is only for a data folder's episodes as JSON Lines.");
  }
  const none =
    "There is no episode there yet. Play some with record=True, or train on a curriculum.";
  const count = await writeTable(episodeRows(source, options, io), encoding, io.write, none);
  return [{ episodes: count }, counted(count, "episode")];
}

async function metrics({ source, options, io }: Job): Promise<Written> {
  if (source.kind === "traces")
    throw invalid("--format metrics reads a data folder, or an experiment's.");
  const rows =
    source.kind === "runs"
      ? snapshotRows(source.runs, io)
      : epochRows(source.store, curriculaIn(source, options.curriculum), io);
  const none = "The experiment has played no episode yet.";
  const count = await writeTable(rows, encodingOf(options), io.write, none);
  return [{ rows: count }, counted(count, "row")];
}

async function evaluations({ source, options, io }: Job): Promise<Written> {
  const stored = requireStore(source, options.format);
  const rows = evaluationRows(stored.store, curriculaIn(stored, options.curriculum), io);
  const none = "There is no evaluation there yet. Make one with curriculum.evaluate(policy).";
  const count = await writeTable(rows, encodingOf(options), io.write, none);
  return [{ rows: count }, counted(count, "row")];
}

async function trajectories({ source, options, io }: Job): Promise<Written> {
  const stored = requireStore(source, options.format);
  const name = oneCurriculumIn(stored, options.curriculum);
  const counts = await exportTrajectories(stored, name, requireOut(options), options, io);
  const { policy, witness } = counts;
  const wins = counted(policy + witness, "win");
  return [counts, `${wins} (the policy's ${policy}, witnesses ${witness})`];
}

async function curriculum({ source, options, io }: Job): Promise<Written> {
  const stored = requireStore(source, options.format);
  const name = oneCurriculumIn(stored, options.curriculum);
  const { text, epoch } = await exportCurriculum(stored.store, name);
  await io.write([printableJson(text)]);
  return [{ name, epoch }, `"${name}", up to epoch ${epoch},`];
}

function recorded({ source, options, io }: Job) {
  if (source.kind !== "runs") return transcripts(source, options, io);
  throw invalid(`--format ${options.format} reads traces, and an experiment's records hold none.`);
}

async function atif({ source, options, io }: Job): Promise<Written> {
  const count = writeAtif(recorded({ source, options, io }), requireOut(options), options.model);
  return [{ episodes: count }, counted(count, "episode")];
}

async function swebench({ source, options, io }: Job): Promise<Written> {
  const lines = predictionLines(recorded({ source, options, io }), io, options.model);
  await io.write(lines);
  return [{ predictions: lines.length }, counted(lines.length, "prediction")];
}
