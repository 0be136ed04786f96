import { z } from "zod";
import { eachLane, stockHook } from "../hook.js";

export const stepPenalty = stockHook({
  name: "step_penalty",
  description: "Subtracts a cost from each step's reward.",
  options: z.strictObject({
    penalty: z.number().min(0).describe("What is taken from each reward."),
  }),
  prepare: ({ penalty }) => penalty,
}).runs({
  onTransition: eachLane(({ frame: { rewards } }, lane, { settings: penalty }) => {
    rewards[lane] = (rewards[lane] as number) - penalty;
  }),
});
