import { z } from "zod";
import { readValue, writeValue } from "../../core/batch.js";
import type { Json } from "../../core/json.js";
import { eachLane, stockHook } from "../hook.js";
import { chance } from "../options.js";

export const stickyActions = stockHook({
  name: "sticky_actions",
  description: "Sometimes repeats the last action in place of the agent's.",
  options: z.strictObject({ probability: chance.describe("The chance of a repeat at each step.") }),
  prepare: ({ probability }) => probability,
}).runs<Json>({
  onAction: eachLane(({ actions, description: { actionSpace } }, lane, episode) => {
    const { memory: last, random, settings: probability } = episode;
    if (last !== undefined && random.next() < probability) {
      writeValue(actionSpace, actions, lane, last);
    } else {
      episode.memory = readValue(actionSpace, actions, lane);
    }
  }),
});
