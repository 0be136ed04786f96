// Answers each comparison in turn.

import { parentPort } from "node:worker_threads";
import { areEqual, type Comparison } from "./compare.js";

parentPort?.on("message", (comparison: Comparison) =>
  parentPort?.postMessage(areEqual(comparison)),
);
