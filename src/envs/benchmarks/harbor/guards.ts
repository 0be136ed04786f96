import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { at } from "../../../util/arrays.js";
import { pack } from "../terminal/archive.js";
import { Guard, type Solved } from "../terminal/planted/guard.js";
import { TestSources } from "../terminal/planted/test-sources.js";
import type { Image } from "../terminal/sandbox.js";
import { isIgnored, packScripts } from "./scripts.js";
import type { HarborTask } from "./task.js";

/** A larger file is data. */
const MAX_SOURCE_BYTES = 2 ** 18;
const CODE_FILE = /\.(sh|py|patch|diff)$|^[^.]+$/;

/** The guard of one step's tests. `solve` plays the task's own solutions up to that step's. */
export function guardOf(
  task: HarborTask,
  image: Image,
  index: number,
  solve: () => Promise<Solved>,
): Guard {
  const step = at(task.steps, index);
  const played = task.steps.slice(0, index + 1);
  const folders = played.flatMap(({ upload }) => upload ?? []);
  return new Guard({
    image,
    instruction: played.map(({ instruction }) => instruction).join("\n"),
    tests: new TestSources(new Map(step.tests.flatMap((folder) => sourcesIn(folder, task)))),
    options: step.verifier,
    uploads: () =>
      Promise.all([
        ...(task.upload ? [pack([task.upload])] : []),
        ...folders.map((folder) => packScripts([folder], task.folder)),
      ]),
    hasSolution: played.every(({ solution }) => solution !== undefined),
    solve,
  });
}

function sourcesIn(folder: string, task: HarborTask): [string, string][] {
  return readdirSync(folder).flatMap((name): [string, string][] => {
    const path = join(folder, name);
    if (isIgnored(path, task.folder)) return [];
    const stats = statSync(path);
    if (stats.isDirectory()) return sourcesIn(path, task);
    const isCode = stats.isFile() && stats.size <= MAX_SOURCE_BYTES && CODE_FILE.test(name);
    return [[path, isCode ? readFileSync(path, "latin1").replaceAll("\r", "") : ""]];
  });
}
