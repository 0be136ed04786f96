// Writes the files that users name. No output replaces stored data or what the command reads.
// python-bridge/src/rigline/_output.py has the same rules for the Python package.

import { randomUUID } from "node:crypto";
import {
  accessSync,
  type BigIntStats,
  closeSync,
  constants,
  existsSync,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  statSync,
} from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { conflict, invalid, messageOf, RiglineError, unavailable } from "../core/errors.js";
import { isList, isObject, type Json } from "../core/json.js";
import { DATABASE_NAME } from "./data-folder.js";

export type WriteText = (text: string) => Promise<void>;

/** The ends of the paths of what experiments, rig runs and the model cache keep. */
const RUN_FILES = [
  /\/(metric_inputs|test_access)\.jsonl$/i,
  /\/records\/(task_results|agent_updates|evaluation_points|agent_checkpoints)\.jsonl$/i,
  /\/inputs\/(batch_plan|split_manifest|experiment_config)\.json$/i,
  /\/snapshots\/[\da-f]{16}(\/|$)/i,
  /\/rig\/[^/]+\/(spent|wins-\d+)\.json$/i,
  /\/model-cache\/[\da-f]{2}\//i,
];

/** Environments import these where we cannot see it, and no output is one. */
const CODE_OR_MODEL = /\.(py|[cm]?[jt]s|onnx)$/i;

const SQLITE_HEADER = Buffer.from("SQLite format 3\0");

/** The paths of this process's inputs, by device and inode, which every spelling of a path shares. */
const inputs = new Map<string, string>();

/** Keeps every later output off this file, or off the files in this folder. */
export function protectInput(path: string): void {
  const stats = statOf(path);
  if (stats) inputs.set(identityOf(stats), resolve(path));
}

/** The same for each file that a text in `data` names, alone or in an id such as qa:FILE. */
export function protectNamedFiles(data: Json, folder = "."): void {
  if (isList(data) || isObject(data)) {
    for (const item of Object.values(data)) protectNamedFiles(item, folder);
  } else if (typeof data === "string") {
    const path = resolve(folder, data.replace(/^\w+:/, "").replace(/^~(?=\/)/, homedir));
    if (statOf(path)?.isFile()) protectInput(path);
  }
}

/** Refuses a path where an output would destroy something. Returns the path, with its links followed. */
export function checkOutput(path: string): string {
  try {
    const target = followLinks(path);
    const what = protectedAs(target);
    if (what === undefined) return target;
    const fix = "Nothing was changed. Name another path.";
    throw conflict(`Cannot write ${path}: it is ${what}. ${fix}`);
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** A file appears whole, or the older one stays. A link stays a link, and a pipe is written as it is. */
export async function writeOutput(
  path: string,
  content: string | ((write: WriteText) => Promise<void>),
): Promise<void> {
  const fill = async (name: string, flags: string, mode?: number) => {
    const file = await open(name, flags, mode);
    const write: WriteText = (text) => file.appendFile(text);
    await (typeof content === "string" ? write(content) : content(write)).finally(() =>
      file.close(),
    );
  };
  let draft: string | undefined;
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory())
      throw invalid(`Cannot write ${path}: it is a folder. Name a file.`);
    // /dev/stdout may lead to a temporary file that has no name.
    if (existing && (!existing.isFile() || existing.nlink === 0)) return await fill(path, "w");
    const target = checkOutput(path);
    if (existing) accessSync(target, constants.W_OK);
    await mkdir(dirname(target), { recursive: true });
    draft = join(dirname(target), `.${randomUUID()}.part`);
    await fill(draft, "wx", existing?.mode);
    // An export finds some of its inputs only as it goes.
    await rename(draft, checkOutput(target));
  } catch (error) {
    if (draft) await rm(draft, { force: true });
    throw cannotWrite(path, error);
  }
}

function protectedAs(target: string): string | undefined {
  if (target.split("/").some((name) => DATABASE_NAME.test(name))) return "part of a store";
  const isRunsMetrics =
    basename(target) === "metrics.json" &&
    existsSync(join(target, "../records/metric_inputs.jsonl"));
  if (isRunsMetrics || RUN_FILES.some((pattern) => pattern.test(target)))
    return "part of what a run has stored";
  if (!statOf(target)?.isFile()) return undefined;
  for (let path = target; path !== dirname(path); path = dirname(path)) {
    if (isInput(path)) return path === target ? "an input of this command" : `in the input ${path}`;
  }
  if (CODE_OR_MODEL.test(target)) return "a module or a model";
  return isDatabase(target) ? "a SQLite database" : undefined;
}

/** A deleted file's inode is used again, so the input must still be the file that has it. */
function isInput(path: string): boolean {
  const identity = identityOf(statSync(path, { bigint: true }));
  const input = inputs.get(identity);
  const stats = input === undefined ? undefined : statOf(input);
  return stats !== undefined && identityOf(stats) === identity;
}

function isDatabase(path: string): boolean {
  const start = Buffer.alloc(SQLITE_HEADER.length);
  withFile(path, "r", (file) => readSync(file, start));
  return start.equals(SQLITE_HEADER);
}

export function withFile(path: string, flags: "r" | "w", work: (descriptor: number) => void): void {
  const descriptor = openSync(path, flags);
  try {
    work(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Like realpath, but the path, or what a link in it names, need not exist. */
function followLinks(path: string): string {
  if (dirname(path) === path) return realpathSync(path);
  const folder = followLinks(dirname(path));
  const joined = join(folder, basename(path));
  if (!lstatSync(joined, { throwIfNoEntry: false })?.isSymbolicLink()) return joined;
  // It throws for links that form a loop.
  statSync(joined, { throwIfNoEntry: false });
  const link = readlinkSync(joined);
  return followLinks(isAbsolute(link) ? link : `${folder}/${link}`);
}

function statOf(path: string): BigIntStats | undefined {
  return existsSync(path) ? statSync(path, { bigint: true, throwIfNoEntry: false }) : undefined;
}

function identityOf({ dev, ino }: BigIntStats): string {
  return `${dev}:${ino}`;
}

function cannotWrite(path: string, error: unknown): RiglineError {
  if (error instanceof RiglineError) return error;
  return unavailable(`Cannot write ${path}: ${messageOf(error)}`);
}
