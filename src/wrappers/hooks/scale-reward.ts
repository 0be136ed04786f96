import { z } from "zod";
import { eachLane, stockHook } from "../hook.js";

export const scaleReward = stockHook({
  name: "scale_reward",
  description: "Multiplies each reward.",
  options: z.strictObject({ factor: z.number().describe("What each reward is multiplied by.") }),
  prepare: ({ factor }) => factor,
}).runs({
  onTransition: eachLane(({ frame: { rewards } }, lane, { settings: factor }) => {
    rewards[lane] = (rewards[lane] as number) * factor;
  }),
});
