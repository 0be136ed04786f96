import { join } from "node:path";
import Database from "libsql";
import { messageOf, unavailable } from "../core/errors.js";
import { makePrivateFolder, privateDatabaseFile, watchCommand } from "./data-folder.js";
import { whyStoreFailed } from "./sql.js";

/** Long enough for a server whose parent has just died to finish stopping. */
const WAIT_MS = 4000;
export const IN_USE = "another server is using it, or an experiment.";

/**
 * Keeps other servers out of a data folder until the returned function is called. The lock is an open
 * SQLite transaction, which the system drops however the process ends.
 */
export function lockFolder(folder: string): () => void {
  try {
    makePrivateFolder(folder);
    const lock = new Database(privateDatabaseFile(join(folder, "server.lock")));
    lock.exec(`PRAGMA busy_timeout = ${WAIT_MS}; BEGIN EXCLUSIVE`);
    return () => {
      lock.exec("ROLLBACK");
      lock.close();
    };
  } catch (error) {
    const why = /locked/.test(messageOf(error))
      ? `${IN_USE} To watch it, run: ${watchCommand(folder)}`
      : whyStoreFailed(error);
    throw unavailable(`Cannot use the data folder ${folder}: ${why}`);
  }
}
