import { isUtf8 } from "node:buffer";
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import ignore from "ignore";
import { decode } from "../tables/decode.js";
import { pack } from "../terminal/archive.js";
import { readText } from "./config.js";

const INTERPRETER_LINE = /^(\xef\xbb\xbf)?#!/;
const IGNORE_FILE = ".harborignore";
const IGNORE_SCOPES = /^(steps\/[^/]+\/)?(tests|solution)(\/|$)/;

/** A task's own folders, with their scripts as a shell can run them, however they were saved. */
export function packScripts(folders: readonly string[], taskFolder: string): Promise<Uint8Array> {
  const omits = (path: string) => isIgnored(path, taskFolder);
  return pack(folders, { followWithin: taskFolder, omits, edit: asUnixScript });
}

/** As with .gitignore, the nearest file that has a rule for the path decides. */
export function isIgnored(path: string, taskFolder: string): boolean {
  const isInScope = (each: string) => IGNORE_SCOPES.test(relative(taskFolder, each));
  if (basename(path) === IGNORE_FILE) return isInScope(path);
  for (let folder = dirname(path); isInScope(folder); folder = dirname(folder)) {
    const file = join(folder, IGNORE_FILE);
    if (!existsSync(file)) continue;
    const ending = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? "/" : "";
    const rules = ignore({ ignorecase: false }).add(readText(file));
    const { ignored, unignored } = rules.test(relative(folder, path) + ending);
    if (ignored || unignored) return ignored;
  }
  return false;
}

function asUnixScript(path: string, bytes: Buffer): Uint8Array {
  const start = bytes.toString("latin1", 0, 5);
  if (!path.endsWith(".sh") && !INTERPRETER_LINE.test(start)) return bytes;
  const firstLine = bytes.subarray(0, bytes.indexOf("\n") + 1 || undefined);
  // A script with Unix line ends may hold any bytes on purpose, such as an archive.
  const isClean = isUtf8(firstLine) && !/^\xef\xbb\xbf|[\r\0]/.test(firstLine.toString("latin1"));
  return isClean ? bytes : Buffer.from(decode(bytes, path));
}
