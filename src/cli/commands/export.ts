import { type Command, Option } from "commander";
import { invalid } from "../../core/errors.js";
import {
  type ExportRequest,
  encodingOf,
  exportPaths,
  FORMATS,
} from "../../reporting/export/index.js";
import { ENCODINGS } from "../../reporting/export/table.js";
import { addRuntimeOptions } from "../options/environment.js";
import { type JsonFlag, printResult, warn, withProgress, writeText } from "../output.js";

export function define(command: Command): void {
  const format = new Option("--format <name>", "what to write").choices(Object.keys(FORMATS));
  const as = new Option(
    "--as <encoding>",
    "for episodes, metrics and evaluations: the file format (default: csv if --out ends in .csv, else jsonl)",
  );
  command
    .description(
      "write episodes, metrics, evaluations, winning trajectories or a curriculum, even while a server runs",
    )
    .argument(
      "<paths...>",
      "one data folder, some experiment folders, or some trace files and folders",
    )
    .addOption(format.makeOptionMandatory())
    .option(
      "--out <path>",
      "the file to write (default: stdout), or the folder for trajectories and atif",
    )
    .addOption(as.choices(ENCODINGS))
    .option("--curriculum <name>", "export only this curriculum of a data folder")
    .option("--traces", "for episodes: include each episode's full trace")
    .option(
      "--assisted",
      "for trajectories: include wins from lessons that give hints or rewrite actions",
    )
    .option(
      "--env <id-or-glob...>",
      "for trajectories: allow these environments to be loaded, to replay the wins",
    )
    .option("--model <name>", "for atif and swebench: the model name to write in the output");
  addRuntimeOptions(command).action(run);
}

async function run(paths: string[], flags: ExportRequest & JsonFlag): Promise<void> {
  const { format, out } = flags;
  if (flags.json && out === undefined && encodingOf(flags) === "csv") {
    throw invalid("With --json, CSV needs --out FILE.");
  }
  const [counts, text] = await withProgress((show) =>
    exportPaths(paths, flags, { show, warn, write: (chunks) => writeText(chunks, out) }),
  );
  if (out !== undefined) printResult(flags, { format, out, ...counts }, `Wrote ${text} to ${out}.`);
}
