import { type Command, Option } from "commander";
import { RiglineError } from "../../core/errors.js";
import {
  type ExportOptions,
  encodingOf,
  exportPaths,
  FORMATS,
} from "../../reporting/export/index.js";
import { ENCODINGS } from "../../reporting/export/table.js";
import { addRuntimeOptions } from "../options/environment.js";
import { type JsonFlag, printResult, warn, writeText } from "../output.js";
import { withProgress } from "../progress.js";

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

async function run(paths: string[], flags: ExportOptions & JsonFlag): Promise<void> {
  const { format, out } = flags;
  if (flags.json && out === undefined && encodingOf(flags) === "csv") {
    throw new RiglineError("invalid_argument", "With --json, CSV needs --out FILE.");
  }
  const [counts, text] = await withProgress((show) =>
    exportPaths(paths, flags, { show, warn, write: (chunks) => writeText(chunks, out) }),
  );
  if (out !== undefined) printResult(flags, { format, out, ...counts }, `Wrote ${text} to ${out}.`);
}
