import { readFileSync } from "node:fs";
import { tryOrUndefined } from "../../core/errors.js";

export function processCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The time that a thread has run, by default the caller's. Only Linux counts it. */
export function threadCpuMs(thread?: number): number | undefined {
  // Asking for the process's time brings the caller's own count up to date.
  process.cpuUsage();
  const folder = thread === undefined ? "thread-self" : `self/task/${thread}`;
  const counts = tryOrUndefined(() => readFileSync(`/proc/${folder}/schedstat`, "utf8"));
  return Number.parseInt(counts ?? "", 10) / 1e6 || undefined;
}
