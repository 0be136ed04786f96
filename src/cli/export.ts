import { writeFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { RiglineError } from "../core/errors.js";
import { isObject, type Json, show } from "../core/json.js";
import { counted } from "../core/text.js";
import { atifOf, type Transcript } from "../lanes/atif.js";
import { VERSION } from "../wire/definitions.js";
import { writing } from "./files.js";
import { type JsonFlag, printError, printResult } from "./output.js";
import { episodeWriter, readEpisodes } from "./trace-files.js";

interface Flags extends JsonFlag {
  readonly format: keyof typeof FORMATS;
  readonly out: string;
  readonly model?: string;
}

/** Each says what it wrote. */
const FORMATS = { atif: writeAtif, swebench: writePredictions };

export function addExport(program: Command): void {
  program
    .command("export")
    .description("write recorded episodes in another tool's format")
    .argument("<paths...>", "traces, the trajectories.jsonl of a rig, or folders of those")
    .addOption(
      new Option("--format <name>", "Harbor's trajectories, or SWE-bench's predictions")
        .choices(Object.keys(FORMATS))
        .makeOptionMandatory(),
    )
    .requiredOption("--out <path>", "a folder for atif, and a .jsonl file for swebench")
    .option("--model <name>", "the model that played")
    .action((paths: string[], flags: Flags) => {
      const wrote = FORMATS[flags.format](readEpisodes(paths), flags);
      printResult(
        flags,
        { format: flags.format, out: flags.out },
        `Wrote ${wrote} to ${flags.out}.`,
      );
    });
}

function writeAtif(episodes: Iterable<Transcript>, { out, model }: Flags): string {
  const write = episodeWriter(out);
  let count = 0;
  for (const episode of episodes) {
    write(episode, atifOf(episode, { name: "rigline", version: VERSION, model_name: model }));
    count++;
  }
  if (count === 0) throw new RiglineError("not_found", "Those paths hold no recorded episode.");
  return counted(count, "episode");
}

function writePredictions(
  episodes: Iterable<Transcript>,
  { out, model = "rigline" }: Flags,
): string {
  const patches = new Map<string, string>();
  for (const { task, result } of episodes) {
    const patch = patchIn(result?.info);
    if (task === undefined || patch === undefined) {
      const why = "Only a finished trace of a swebench: environment, with no Chain, has one.";
      printError(
        `Warning: an episode of ${show(task ?? null)} has no patch, and is left out. ${why}`,
      );
    } else if ((patches.get(task) ?? patch) !== patch) {
      const fix = "The harness takes one for each instance, so name the traces to use.";
      throw new RiglineError("conflict", `${show(task)} has two different patches. ${fix}`);
    } else patches.set(task, patch);
  }
  if (patches.size === 0) throw new RiglineError("not_found", "Those paths hold no patch.");
  const lines = [...patches].map(([instance_id, model_patch]) =>
    JSON.stringify({ instance_id, model_name_or_path: model, model_patch }),
  );
  writing(out, () => writeFileSync(out, `${lines.join("\n")}\n`));
  return counted(patches.size, "prediction");
}

function patchIn(info: Json | undefined): string | undefined {
  return isObject(info) && typeof info.model_patch === "string" ? info.model_patch : undefined;
}
