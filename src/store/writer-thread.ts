// The other end of a Writer. It answers each transaction with undefined, or with why it failed.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import Database from "libsql";
import { messageOf } from "../core/errors.js";
import type { Write, WriterData } from "./writer.js";

const { file, pragmas, closed }: WriterData = workerData;
const port = parentPort as MessagePort;
const statements = new Map<string, Database.Statement<unknown[]>>();

process.on("exit", () => {
  Atomics.store(closed, 0, 1);
  Atomics.notify(closed, 0);
});

const database = new Database(file);
database.exec(pragmas);

port.on("message", (writes: readonly Write[] | null) => {
  if (writes) return port.postMessage(commit(writes));
  database.close();
  port.close();
});

function commit(writes: readonly Write[]): string | undefined {
  try {
    database.exec("BEGIN IMMEDIATE");
    for (const [sql, ...values] of writes) {
      const statement = statements.get(sql) ?? database.prepare(sql);
      statements.set(sql, statement);
      statement.run(values);
    }
    database.exec("COMMIT");
    return undefined;
  } catch (error) {
    // After a full disk SQLite has rolled back already, and another try would hide the cause.
    if (database.inTransaction) database.exec("ROLLBACK");
    return messageOf(error);
  }
}
