import type { Provider, ServerFacts } from "../../provider.js";
import type { Loader } from "./benchmark.js";
import type { Image } from "./sandbox.js";

/** The code is imported at first use, so that other servers start no slower for it. */
export function inTerminal<Own extends Image>(
  server: ServerFacts,
  importing: () => Promise<{ loadBenchmark: Loader<Own> }>,
): Provider {
  return async (ref, laneCount) => {
    const { openBenchmark } = await import("./benchmark.js");
    return openBenchmark((await importing()).loadBenchmark, server, ref, laneCount);
  };
}
