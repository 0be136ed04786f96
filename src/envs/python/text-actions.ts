import { emptyBatch, readValue, writeValue } from "../../core/batch.js";
import type { Environment } from "../../core/environment.js";
import type { Json } from "../../core/json.js";
import type { Space } from "../../core/spaces.js";
import { toolsOf, writtenCall } from "../../core/tool-calls.js";
import type { Provider } from "../provider.js";

/** The same environments, which get what `read` makes of each action that is text. */
export function withTextRead(
  provider: Provider,
  read: (text: string, space: Space) => Json,
): Provider {
  return async (ref, laneCount, renderMode) => {
    const environment = await provider(ref, laneCount, renderMode);
    const space = environment.description.actionSpace;
    const passed = emptyBatch(space, laneCount);
    const step = environment.step.bind(environment);
    return Object.assign(environment, {
      step(lanes, actions, frame) {
        for (const lane of lanes) {
          const action = readValue(space, actions, lane);
          writeValue(
            space,
            passed,
            lane,
            typeof action === "string" ? read(action, space) : action,
          );
        }
        return step(lanes, passed, frame);
      },
    } satisfies Partial<Environment>);
  };
}

/** Text such as `click('12')` reaches these environments as the call that Contracts took it for. */
export function withWrittenCalls(provider: Provider): Provider {
  return withTextRead(provider, (text, space) => writtenCall(text, toolsOf(space)) || text);
}
