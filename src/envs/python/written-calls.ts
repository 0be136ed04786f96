import { emptyBatch, readValue, writeValue } from "../../core/batch.js";
import type { Environment } from "../../core/environment.js";
import { toolsOf, writtenCall } from "../../core/tool-calls.js";
import type { Provider } from "../provider.js";

/** Text such as `click('12')` reaches these environments as the call that Contracts took it for. */
export function withWrittenCalls(provider: Provider): Provider {
  return async (ref, laneCount, renderMode) => {
    const environment = await provider(ref, laneCount, renderMode);
    const space = environment.description.actionSpace;
    const calls = emptyBatch(space, laneCount);
    const step = environment.step.bind(environment);
    return Object.assign(environment, {
      step(lanes, actions, frame) {
        for (const lane of lanes) {
          const action = readValue(space, actions, lane);
          const call = typeof action === "string" && writtenCall(action, toolsOf(space));
          writeValue(space, calls, lane, call || action);
        }
        return step(lanes, calls, frame);
      },
    } satisfies Partial<Environment>);
  };
}
