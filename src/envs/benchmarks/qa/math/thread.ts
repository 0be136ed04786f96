// Mathematics is compared on a thread, so that neither loading mathjs nor a costly reply holds up the
// server. The cost is bounded by size and not by time, so a verdict does not depend on the load.

import { Worker } from "node:worker_threads";
import { messageOf } from "../../../../core/errors.js";
import { FaultError } from "../../../../core/frame.js";
import type { Comparison } from "./compare.js";

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const WORKER_FILE = new URL(
  "../../../../../dist/envs/benchmarks/qa/math/worker.js",
  import.meta.url,
);

let running: Worker | undefined;
const waiting: { resolve(isEqual: boolean): void; reject(error: Error): void }[] = [];

export function areEqualByValue(comparison: Comparison): Promise<boolean> {
  running ??= start();
  running.ref();
  running.postMessage(comparison);
  return new Promise((resolve, reject) => waiting.push({ resolve, reject }));
}

function start(): Worker {
  const worker = new Worker(WORKER_FILE, { execArgv: [] });
  return worker
    .on("message", (isEqual: boolean) => {
      waiting.shift()?.resolve(isEqual);
      if (waiting.length === 0) worker.unref();
    })
    .on("error", (error) => {
      running = undefined;
      const cause = `the thread that compares mathematics failed: ${messageOf(error)}`;
      for (const { reject } of waiting.splice(0)) reject(new FaultError("outage", cause));
    });
}
