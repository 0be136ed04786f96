// Where the defaults of V8 do not suit a server.

import { setFlagsFromString } from "node:v8";
import { lazy } from "../../util/lazy.js";

/**
 * A new epoch and a search fill the young heap with objects that last, and copying them all at once
 * stops every stream. This collects it earlier, between requests, and waits for no helper thread.
 * It costs a few percent of a cheap environment's speed, so a server with no curriculum goes without.
 */
export const preferShortPauses = lazy(() => {
  setFlagsFromString("--minor-gc-task-trigger=25");
  setFlagsFromString("--no-parallel-scavenge");
});

/** V8 would let the heap reach four times what is in use, so a shared server's size would swing widely. */
export function preferSteadyMemory(): void {
  setFlagsFromString("--heap-growing-percent=50");
}

/**
 * Most code runs once a request, so V8 11 takes some ten seconds to find it hot. Later versions have
 * a middle tier for such code, and lack this flag.
 */
export function optimiseEarly(): void {
  if (process.versions.v8.startsWith("11.")) setFlagsFromString("--interrupt-budget=15000");
}
