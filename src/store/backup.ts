import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { RiglineError } from "../core/errors.js";
import { requireStoreFile, STORE_FILE } from "./store.js";
import { whyStoreFailed } from "./trouble.js";

/**
 * Copies a data folder's store as it stands at one instant, even while a server writes to it. The
 * copy keeps its version, and gets its name only once it is whole, checked and on disk.
 */
export function backUp(folder: string, destination: string): void {
  const [source, target] = [requireStoreFile(folder), join(destination, STORE_FILE)];
  // SQLite would apply an old store's log to the copy.
  const taken = [target, `${target}-wal`].find((path) => existsSync(path));
  if (taken) throw new RiglineError("conflict", `${taken} exists already. Name a new folder.`);
  const draft = `${target}.${randomUUID()}.partial`;
  try {
    mkdirSync(destination, { recursive: true });
    withDatabase(source, (database) => database.prepare("VACUUM INTO ?").run(draft));
    const [verdict] = withDatabase(draft, (copy) =>
      copy.prepare("PRAGMA integrity_check").pluck().all(),
    );
    if (verdict !== "ok") throw new Error(`the copy is damaged: ${verdict}`);
    flush(draft);
    renameSync(draft, target);
    flush(destination);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    const problem = `Cannot back up ${folder} to ${destination}`;
    throw new RiglineError("unavailable", `${problem}: ${whyStoreFailed(error)}`);
  }
}

function withDatabase<T>(file: string, work: (database: Database.Database) => T): T {
  const database = new Database(file);
  try {
    database.exec("PRAGMA busy_timeout = 5000");
    return work(database);
  } finally {
    database.close();
  }
}

function flush(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
