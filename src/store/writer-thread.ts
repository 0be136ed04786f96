// The other end of a Writer. It answers each transaction with undefined, or with why it failed.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../core/errors.js";
import { Sql } from "./sql.js";
import type { Write, WriterData } from "./writer.js";

const { file, pragmas, closed }: WriterData = workerData;
const port = parentPort as MessagePort;

process.on("exit", () => {
  Atomics.store(closed, 0, 1);
  Atomics.notify(closed, 0);
});

const database = new Sql(file);
database.exec(pragmas);

port.on("message", (writes: readonly Write[] | null) => {
  if (writes) return port.postMessage(commit(writes));
  database.close();
  port.close();
});

function commit(writes: readonly Write[]): string | undefined {
  try {
    database.transaction(() => writes.map((write) => database.run(...write)));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
