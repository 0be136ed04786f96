// Answers each experiment that it is sent with its view.

import { parentPort } from "node:worker_threads";
import { RiglineError } from "../../core/errors.js";
import { experimentView } from "./experiment.js";

parentPort?.on("message", async (found) => {
  try {
    parentPort?.postMessage({ view: await experimentView(found) });
  } catch (error) {
    const { code, message } = RiglineError.from(error);
    parentPort?.postMessage({ code, message });
  }
});
