import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { loadOnce, lruCache } from "../../util/cache.js";

/** Tools leave these behind, and no task reads them. */
const LITTER = new Set([".DS_Store", ".git", ".pytest_cache", "__MACOSX", "__pycache__"]);
export const HARBOR_TASK_SIGNS = ["task.toml", "instruction.md"];
const HARBOR_TASK_PARTS = [...HARBOR_TASK_SIGNS, "environment", "solution", "steps", "tests"];

/** Which entries of a folder count, and how to choose within each of them. */
export type Selector = (names: readonly string[]) => { names: readonly string[]; within: Selector };

const everything: Selector = (names) => ({ names, within: everything });

/** Only the tasks' own files, since a script or its results may lie beside them. */
export const harborTasks: Selector = (names) =>
  names.some((name) => HARBOR_TASK_SIGNS.includes(name))
    ? { names: names.filter((name) => HARBOR_TASK_PARTS.includes(name)), within: everything }
    : { names: [], within: harborTasks };

export function filesNamed(pattern: RegExp): Selector {
  const select: Selector = (names) => ({
    names: names.filter((name) => pattern.test(name)),
    within: select,
  });
  return select;
}

const digests = lruCache<Promise<string>>(50_000);

/** Undefined for a folder, and for whatever cannot be read. Other work goes on between chunks. */
export async function fileDigest(path: string): Promise<string | undefined> {
  const status = await stat(path).catch(() => undefined);
  if (!status?.isFile()) return undefined;
  const stamp = JSON.stringify([status.dev, status.ino, status.size, status.ctimeMs]);
  return loadOnce(digests, stamp, async () => {
    const hash = createHash("sha256");
    for await (const chunk of createReadStream(path)) hash.update(chunk);
    return hash.digest("hex").slice(0, 16);
  }).catch(() => undefined);
}

/** The content of a file, or of the chosen files below a folder. Undefined if there is none. */
export async function pathDigest(
  path: string,
  select = everything,
  ancestors: readonly string[] = [],
): Promise<string | undefined> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => undefined);
  if (!entries) return fileDigest(path);
  // A link may lead back to a folder that holds it.
  const real = await realpath(path);
  if (ancestors.includes(real)) return undefined;
  const { names, within } = select(entries.map(({ name }) => name));
  const chosen = new Set(names);
  const lines: string[] = [];
  for (const entry of entries) {
    const [name, child] = [entry.name, join(path, entry.name)];
    // Folders that were not chosen are searched for more, unless they lie inside a task.
    const isSearched = within === select && !name.startsWith(".") && !entry.isFile();
    if (LITTER.has(name) || !(chosen.has(name) || isSearched)) continue;
    const digest = await pathDigest(child, within, [...ancestors, real]);
    if (digest) lines.push(`${name} ${digest}`);
  }
  if (lines.length === 0) return undefined;
  return createHash("sha256").update(lines.sort().join("\n")).digest("hex").slice(0, 16);
}
