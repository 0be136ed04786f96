import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { invalid, messageOf } from "../../core/errors.js";
import { parseWith } from "../../core/input/located.js";
import {
  contentHash,
  isObject,
  type Json,
  type JsonObject,
  jsonChunks,
  parseJson,
} from "../../core/json.js";
import { decode } from "../../envs/benchmarks/tables/decode.js";
import type { Transcript } from "../../lanes/traces/atif.js";
import { parseTrace, TRACE_FORMAT, type Trace } from "../../lanes/traces/trace.js";
import { readBytes, writing } from "../../store/files.js";
import { checkOutput, protectInput, withFile } from "../../store/output.js";

const WIN_FORMAT = "rigline.trajectory";

const values = z.array(z.custom<Json>());
const winSchema = z.object({
  env: z.string(),
  task: z.string().nullable(),
  seed: z.union([z.int(), z.bigint()]),
  wrappers: values,
  observations: values,
  actions: values,
  rewards: z.array(z.number()),
});

/** Makes the folder at once, so that a bad path costs no episode. Equal episodes share a file. */
export function episodeWriter(folder: string) {
  const target = checkOutput(folder);
  writing(folder, () => mkdirSync(target, { recursive: true }));
  return ({ task, seed }: Pick<Trace, "task" | "seed">, data: JsonObject): void => {
    const name = (task ?? `seed-${seed}`).replace(/^\.|[^\w.-]+/g, "_").slice(0, 100);
    // A trace's steps hold the hashes of its arrays.
    const { arrays: _, ...hashed } = data;
    const path = join(target, `${name}-${contentHash(hashed).slice(0, 12)}.json`);
    writing(path, () => writeJson(checkOutput(path), data));
  };
}

/** In pieces, since a trace of images may be longer than a string can be. */
function writeJson(path: string, data: Json): void {
  withFile(path, "w", (file) => {
    for (const chunk of jsonChunks(data)) writeFileSync(file, chunk);
    writeFileSync(file, "\n");
  });
}

export function traceWriter(folder: string): (trace: Trace) => void {
  const write = episodeWriter(folder);
  return (trace) => write(trace, trace as JsonObject);
}

/** The episodes in traces, in the trajectories.jsonl of `rigline rig`, and in folders of either. */
export function* readEpisodes(
  paths: readonly string[],
  onProgress: (files: number, total: number) => void,
): Generator<Transcript> {
  const files = paths.flatMap((path) => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return { path, isNamed: true };
    const names = readdirSync(path).filter((name) => /\.jsonl?$/.test(name));
    return names.sort().map((name) => ({ path: join(path, name), isNamed: false }));
  });
  for (const [done, { path, isNamed }] of files.entries()) {
    onProgress(done, files.length);
    let isInput = false;
    for (const episode of episodesIn(path, isNamed)) {
      if (!isInput) protectInput(path);
      isInput = true;
      yield episode;
    }
  }
}

export function holdsEpisode(path: string): boolean {
  try {
    return statSync(path).isFile() && !episodesIn(path, false).next().done;
  } catch {
    return false;
  }
}

/** A folder may hold other files too. */
function* episodesIn(path: string, isNamed: boolean): Generator<Transcript> {
  const text = decode(readBytes(path), path);
  const isByLine = path.endsWith(".jsonl");
  for (const [index, part] of (isByLine ? text.split("\n") : [text]).entries()) {
    if (isByLine && part.trim() === "") continue;
    try {
      const data = parseJson(part);
      const format = isObject(data) ? data.format : undefined;
      if (format === TRACE_FORMAT) yield parseTrace(data);
      else if (format === WIN_FORMAT) yield transcriptOf(data);
      else if (isNamed) throw new Error("this is neither a trace nor an exported trajectory.");
    } catch (error) {
      const place = isByLine ? `${path}, line ${index + 1}` : path;
      throw invalid(`${place}: ${messageOf(error)}`);
    }
  }
}

function transcriptOf(data: Json): Transcript {
  const win = parseWith(winSchema, data, "invalid_argument");
  const { task, observations, actions, rewards, ...rest } = win;
  return {
    ...rest,
    task: task ?? undefined,
    start: { observation: observations[0] ?? "" },
    steps: actions.map((action, index) => ({
      action,
      reward: rewards[index] ?? 0,
      observation: observations[index + 1],
    })),
    result: { success: true },
  };
}
