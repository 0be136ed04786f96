import { createHash, randomUUID } from "node:crypto";
import {
  constants,
  copyFileSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { conflict, unavailable } from "../core/errors.js";
import { MEGABYTE } from "../core/input/limits.js";
import {
  CACHE_FOLDER,
  contentsOf,
  DATABASE_NAME,
  JOURNAL_FILE,
  makePrivateFolder,
  PRIVATE_FOLDER,
  privateDatabaseFile,
  requireStoreFile,
  STORE_FILE,
} from "./data-folder.js";
import { checkOutput, withFile } from "./output.js";
import { Sql, whyStoreFailed } from "./sql.js";

/**
 * Copies a data folder's store as it stands at one instant, even while a server writes to it, and
 * its experiments and rig runs. The store keeps its version, and is the last to get its name.
 */
export function backUp(folder: string, destination: string): void {
  const [source, target] = [requireStoreFile(folder), join(destination, STORE_FILE)];
  const runs = contentsOf(folder).own.filter((path) => dirname(path) !== ".");
  const copies = runs.map((run) => join(destination, run));
  // SQLite would apply an old store's log to the copy.
  const taken = [target, `${target}-wal`, ...copies].find((path) => existsSync(path));
  if (taken) throw conflict(`${taken} exists already. Name a new folder.`);
  if (!existsSync(destination)) checkOutput(destination);
  try {
    makePrivateFolder(destination);
    withCheckedCopy(source, target, (draft) => {
      for (const run of runs) copyRun(join(folder, run), join(destination, run));
      putInPlace(draft, target);
    });
  } catch (error) {
    for (const copy of copies.filter(existsSync)) rmSync(copy, { recursive: true });
    const problem = `Cannot back up ${folder} to ${destination}`;
    throw unavailable(`${problem}: ${whyStoreFailed(error)}`);
  }
}

/** Puts a checked copy of a store beside it, and returns its path. It replaces no earlier backup. */
export function backUpVersion(file: string, version: number): string {
  return withCheckedCopy(file, file, (draft) => {
    for (let count = 1; ; count++) {
      const name = `rigline.v${version}.backup${count === 1 ? "" : `-${count}`}.db`;
      const backup = join(dirname(file), name);
      if (!existsSync(backup)) return putInPlace(draft, backup);
      // A migration that fails at every start must not fill the disk with copies.
      if (digestOf(backup) === digestOf(draft)) return backup;
    }
  });
}

/** The copy is a draft beside `target`, and is removed unless `use` has moved it. */
function withCheckedCopy<T>(source: string, target: string, use: (draft: string) => T): T {
  const draft = privateDatabaseFile(`${target}.${randomUUID()}.partial`);
  try {
    withDatabase(source, (database) => database.run("VACUUM INTO ?", draft));
    const verdict = withDatabase(draft, (copy) => copy.value("PRAGMA integrity_check"));
    if (verdict !== "ok") throw new Error(`the copy is damaged: ${verdict}`);
    return use(draft);
  } finally {
    for (const path of [draft, `${draft}-journal`]) rmSync(path, { force: true });
  }
}

/** The databases go first, since a journal names only snapshots that are on disk already. */
function copyRun(from: string, to: string, isSnapshot = false): void {
  mkdirSync(to, { recursive: true, mode: PRIVATE_FOLDER });
  for (const name of isSnapshot ? [] : [JOURNAL_FILE, STORE_FILE]) {
    const [source, target] = [join(from, name), join(to, name)];
    if (existsSync(source)) withCheckedCopy(source, target, (draft) => putInPlace(draft, target));
  }
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const { name } = entry;
    if (!isSnapshot && (DATABASE_NAME.test(name) || name === CACHE_FOLDER)) continue;
    const [source, target] = [join(from, name), join(to, name)];
    try {
      if (entry.isDirectory()) copyRun(source, target, isSnapshot || name === "snapshots");
      if (!entry.isFile()) continue;
      copyFileSync(source, target, constants.COPYFILE_EXCL);
      flush(target);
    } catch (error) {
      // A running experiment removes its drafts and scratch folders as it goes.
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  }
  flush(to);
}

function putInPlace(draft: string, target: string): string {
  flush(draft);
  renameSync(draft, target);
  flush(dirname(target));
  return target;
}

function withDatabase<T>(file: string, work: (database: Sql) => T): T {
  const database = new Sql(file);
  try {
    return work(database);
  } finally {
    database.close();
  }
}

function flush(path: string): void {
  withFile(path, "r", fsyncSync);
}

function digestOf(path: string): string {
  const [hash, chunk] = [createHash("sha256"), Buffer.alloc(MEGABYTE)];
  withFile(path, "r", (file) => {
    for (let size = readSync(file, chunk); size > 0; size = readSync(file, chunk))
      hash.update(chunk.subarray(0, size));
  });
  return hash.digest("hex");
}
