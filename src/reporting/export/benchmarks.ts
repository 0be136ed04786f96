// Recorded episodes, in the formats of Harbor and of SWE-bench.

import { conflict, notFound } from "../../core/errors.js";
import { isObject, type Json, show } from "../../core/json.js";
import { atifOf, type Transcript } from "../../lanes/traces/atif.js";
import { printableJson } from "../../util/printable.js";
import type { Monitor } from "../../util/progress.js";
import { VERSION } from "../../wire/definitions.js";
import { episodeWriter } from "./trace-files.js";

/** Returns the number of episodes. */
export function writeAtif(episodes: Iterable<Transcript>, out: string, model?: string): number {
  const write = episodeWriter(out);
  let count = 0;
  for (const episode of episodes) {
    write(episode, atifOf(episode, { name: "rigline", version: VERSION, model_name: model }));
    count++;
  }
  if (count === 0)
    throw notFound(
      "Those paths hold no recorded episode. Record some with --record or record=True.",
    );
  return count;
}

export function predictionLines(
  episodes: Iterable<Transcript>,
  { warn }: Monitor,
  model = "rigline",
): string[] {
  const patches = new Map<string, string>();
  for (const { task, result } of episodes) {
    const patch = patchIn(result?.info);
    if (task === undefined || patch === undefined) {
      const why = "Only a finished trace of a swebench: environment, with no Chain, has one.";
      warn(`an episode of ${show(task ?? null)} has no patch, and is left out. ${why}`);
    } else if ((patches.get(task) ?? patch) !== patch) {
      const fix = "The harness takes one for each instance, so name the traces to use.";
      throw conflict(`${show(task)} has two different patches. ${fix}`);
    } else patches.set(task, patch);
  }
  if (patches.size === 0) throw notFound("Those paths hold no patch.");
  return [...patches].map(([instance_id, model_patch]) =>
    printableJson(`${JSON.stringify({ instance_id, model_name_or_path: model, model_patch })}\n`),
  );
}

function patchIn(info: Json | undefined): string | undefined {
  return isObject(info) && typeof info.model_patch === "string" ? info.model_patch : undefined;
}
