// What Rigline keeps in a data folder, and who can read it.

import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { notFound } from "../core/errors.js";
import { shellQuoted } from "../util/text.js";

export const STORE_FILE = "rigline.db";
export const JOURNAL_FILE = "journal.db";
export const CACHE_FOLDER = "model-cache";

export const PRIVATE_FOLDER = 0o700;
export const PRIVATE_FILE = 0o600;

/** A store, its backups, an experiment's journal, the lock, and the files that SQLite keeps beside each. */
export const DATABASE_NAME =
  /^((rigline(\.v\d+\.backup(-\d+)?)?|journal)\.db|server\.lock)(-wal|-shm|-journal)?$/i;

/** These hold a folder for each run, which is known by a file in it. */
const RUN_MARKERS = new Map([
  ["experiments", JOURNAL_FILE],
  ["rig", "spent.json"],
]);
const BESIDE_JOURNAL = ["snapshots", "reports", "test_access.jsonl"];
const DEFAULT_REPORT = "report.html";
const STICKY = 0o1000;

export function requireStoreFile(folder: string): string {
  const file = join(folder, STORE_FILE);
  if (existsSync(file)) return file;
  throw notFound(`${folder} is not a server's data folder: it has no ${STORE_FILE}.`);
}

/** The command that opens a folder's dashboard. */
export function watchCommand(folder: string): string {
  return `rigline dashboard ${shellQuoted(folder)}`;
}

/**
 * Makes a data folder, or closes an existing one to other users. A folder that has another use too,
 * such as the working folder, keeps its mode, and only what Rigline keeps in it is closed.
 */
export function makePrivateFolder(folder: string): void {
  mkdirSync(dirname(folder), { recursive: true });
  mkdirSync(folder, { recursive: true, mode: PRIVATE_FOLDER });
  const { own, hasOthers } = contentsOf(folder);
  for (const entry of own) closeToOthers(join(folder, entry));
  const isWorkingFolder = realpathSync(folder) === process.cwd();
  if (!hasOthers && !isWorkingFolder && !(statSync(folder).mode & STICKY)) closeToOthers(folder);
}

/** Creates a database's file, if it is new, for its owner alone. SQLite gives its logs the same mode. */
export function privateDatabaseFile(file: string): string {
  // Closing a file would drop the locks that this process holds on it, so an old one is not opened.
  if (!existsSync(file)) writeFileSync(file, "", { flag: "a", mode: PRIVATE_FILE });
  return file;
}

/** `own` holds the relative paths of Rigline's files and folders. */
export function contentsOf(folder: string): { own: string[]; hasOthers: boolean } {
  const has = (...parts: string[]) => existsSync(join(folder, ...parts));
  const isOwn = (name: string) =>
    DATABASE_NAME.test(name) ||
    name === CACHE_FOLDER ||
    (has(JOURNAL_FILE) &&
      (BESIDE_JOURNAL.includes(name) ||
        has(name, "inputs", "batch_plan.json") ||
        has(name, "evaluations")));
  const entries = readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const { name } = entry;
    const marker = RUN_MARKERS.get(name);
    if (marker === undefined || !entry.isDirectory()) return { path: name, isOwn: isOwn(name) };
    return readdirSync(join(folder, name)).map((run) => ({
      path: join(name, run),
      isOwn: has(name, run, marker),
    }));
  });
  return {
    own: entries.filter((entry) => entry.isOwn).map(({ path }) => path),
    hasOthers: entries.some((entry) => !entry.isOwn && entry.path !== DEFAULT_REPORT),
  };
}

function closeToOthers(path: string): void {
  try {
    const { mode } = statSync(path);
    if (mode & 0o077) chmodSync(path, mode & 0o7700);
  } catch (error) {
    // It has just gone, or it is another user's, or its file system has no modes.
    const { code = "" } = error as NodeJS.ErrnoException;
    if (!["ENOENT", "EPERM", "ENOTSUP"].includes(code)) throw error;
  }
}
