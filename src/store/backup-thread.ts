// SQLite copies a store in one blocking call, so it gets a thread, and the command can show progress.

import { parentPort, workerData } from "node:worker_threads";
import { RiglineError } from "../core/errors.js";
import { backUp } from "./backup.js";

try {
  backUp(workerData.data, workerData.destination);
  parentPort?.postMessage(null);
} catch (error) {
  const { code, message } = RiglineError.from(error);
  parentPort?.postMessage({ code, message });
}
