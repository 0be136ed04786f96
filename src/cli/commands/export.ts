import { type Command, Option } from "commander";
import { RiglineError } from "../../core/errors.js";
import { exportCurriculum } from "../../curriculum/export-file.js";
import { predictionLines, writeAtif } from "../../reporting/export/benchmarks.js";
import { episodeRows, transcripts } from "../../reporting/export/episodes.js";
import { epochRows, snapshotRows } from "../../reporting/export/metrics.js";
import {
  curriculaIn,
  oneCurriculumIn,
  requireStore,
  type Source,
  withSource,
} from "../../reporting/export/sources.js";
import { ENCODINGS, type Encoding, writeTable, writeText } from "../../reporting/export/table.js";
import { exportTrajectories, type TrajectoryFlags } from "../../reporting/export/trajectories.js";
import { protectNamedFiles } from "../../store/output.js";
import { printableJson } from "../../util/printable.js";
import { counted } from "../../util/text.js";
import { addRuntimeOptions } from "../options/environment.js";
import { type JsonFlag, printResult } from "../output.js";
import { type ShowProgress, withProgress } from "../progress.js";

interface Flags extends JsonFlag, TrajectoryFlags {
  readonly format: keyof typeof FORMATS;
  readonly out?: string;
  readonly as?: Encoding;
  readonly curriculum?: string;
  readonly traces?: boolean;
  readonly model?: string;
}

/** How much was written, for programs and in words. */
type Written = readonly [counts: object, text: string];
type Exporter = (source: Source, flags: Flags, show: ShowProgress) => Promise<Written>;

const FORMATS = { episodes, metrics, trajectories, curriculum, atif, swebench } satisfies Record<
  string,
  Exporter
>;

/** The flags that only some formats take. */
const ONLY_FOR: Partial<Record<keyof Flags, readonly Flags["format"][]>> = {
  as: ["episodes", "metrics"],
  traces: ["episodes"],
  assisted: ["trajectories"],
  env: ["trajectories"],
  model: ["atif", "swebench"],
};

const invalid = (problem: string) => new RiglineError("invalid_argument", problem);

export function addExport(program: Command): void {
  const format = new Option("--format <name>", "what to write").choices(Object.keys(FORMATS));
  const as = new Option(
    "--as <encoding>",
    "for episodes and metrics; jsonl unless --out ends in .csv",
  );
  const command = program
    .command("export")
    .description(
      "write episodes, metrics, winning trajectories or a curriculum, even while a server runs",
    )
    .argument("<paths...>", "a data folder; or experiments' folders; or traces and folders of them")
    .addOption(format.makeOptionMandatory())
    .option("--out <path>", "a folder for trajectories and atif, else a file (default: stdout)")
    .addOption(as.choices(ENCODINGS))
    .option("--curriculum <name>", "only this one, of a data folder's")
    .option("--traces", "for episodes: put each one's steps on its line")
    .option("--assisted", "for trajectories: also wins under lessons that hint or rewrite actions")
    .option("--env <id-or-glob...>", "for trajectories: let the folder load these environments")
    .option("--model <name>", "for atif and swebench: the model that played");
  addRuntimeOptions(command).action(run);
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const { format, out, curriculum: name } = flags;
  for (const [flag, formats] of Object.entries(ONLY_FOR)) {
    if (flag in flags && !formats.includes(format))
      throw invalid(`--${flag} is only for --format ${formats.join(" or ")}.`);
  }
  if (flags.json && out === undefined && encodingOf(flags) === "csv") {
    throw invalid("With --json, CSV needs --out FILE.");
  }
  // A folder may hold an earlier export, so its files are protected as they are read.
  protectNamedFiles([...paths, ...(flags.env ?? [])]);
  const prefersFiles = (format === "atif" || format === "swebench") && name === undefined;
  const [counts, text] = await withSource(paths, prefersFiles, (source) => {
    if (name !== undefined && source.kind !== "store")
      throw invalid("--curriculum is only for a data folder.");
    if (name !== undefined && source.kind === "store") curriculaIn(source, name);
    return withProgress((show) => FORMATS[format](source, flags, show));
  });
  if (out !== undefined) printResult(flags, { format, out, ...counts }, `Wrote ${text} to ${out}.`);
}

function encodingOf({ as, out = "" }: Flags): Encoding {
  return as ?? (/\.csv$/i.test(out) ? "csv" : "jsonl");
}

function requireOut({ format, out }: Flags): string {
  if (out !== undefined) return out;
  throw invalid(`--format ${format} needs --out PATH.`);
}

async function episodes(source: Source, flags: Flags, show: ShowProgress): Promise<Written> {
  const encoding = encodingOf(flags);
  if (flags.traces && (source.kind !== "store" || encoding === "csv")) {
    throw invalid("--traces is only for a data folder's episodes as JSON Lines.");
  }
  const none =
    "There is no episode there yet. Play some with record=True, or train on a curriculum.";
  const count = await writeTable(episodeRows(source, flags, show), encoding, flags.out, none);
  return [{ episodes: count }, counted(count, "episode")];
}

async function metrics(source: Source, flags: Flags, show: ShowProgress): Promise<Written> {
  if (source.kind === "traces")
    throw invalid("--format metrics reads a data folder, or an experiment's.");
  const rows =
    source.kind === "runs"
      ? snapshotRows(source.runs, show)
      : epochRows(source.store, curriculaIn(source, flags.curriculum), show);
  const none = "The experiment has played no episode yet.";
  const count = await writeTable(rows, encodingOf(flags), flags.out, none);
  return [{ rows: count }, counted(count, "row")];
}

async function trajectories(source: Source, flags: Flags, show: ShowProgress): Promise<Written> {
  const stored = requireStore(source, flags.format);
  const name = oneCurriculumIn(stored, flags.curriculum);
  const counts = await exportTrajectories(stored, name, requireOut(flags), flags, show);
  const { policy, witness } = counts;
  return [
    counts,
    `${counted(policy + witness, "win")} (the policy's ${policy}, witnesses ${witness})`,
  ];
}

async function curriculum(source: Source, flags: Flags): Promise<Written> {
  const stored = requireStore(source, flags.format);
  const name = oneCurriculumIn(stored, flags.curriculum);
  const { text, epoch } = await exportCurriculum(stored.store, name);
  await writeText([printableJson(text)], flags.out);
  return [{ name, epoch }, `"${name}", up to epoch ${epoch},`];
}

function recorded(source: Source, flags: Flags, show: ShowProgress) {
  if (source.kind !== "runs") return transcripts(source, flags, show);
  throw invalid(`--format ${flags.format} reads traces, and an experiment's records hold none.`);
}

async function atif(source: Source, flags: Flags, show: ShowProgress): Promise<Written> {
  const count = writeAtif(recorded(source, flags, show), requireOut(flags), flags.model);
  return [{ episodes: count }, counted(count, "episode")];
}

async function swebench(source: Source, flags: Flags, show: ShowProgress): Promise<Written> {
  const lines = predictionLines(recorded(source, flags, show), flags.model);
  await writeText(lines, flags.out);
  return [{ predictions: lines.length }, counted(lines.length, "prediction")];
}
