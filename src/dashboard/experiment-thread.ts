// Works out one experiment's view and ends. Its statistics can take seconds, which no stream should wait for.

import { parentPort, workerData } from "node:worker_threads";
import { RiglineError } from "../core/errors.js";
import { experimentView } from "./experiment.js";

try {
  parentPort?.postMessage({ view: await experimentView(workerData) });
} catch (error) {
  const { code, message } = RiglineError.from(error);
  parentPort?.postMessage({ code, message });
}
