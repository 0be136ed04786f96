import { z } from "zod";
import { at } from "../../util/arrays.js";
import { eachLane, stockHook } from "../hook.js";

export const clipReward = stockHook({
  name: "clip_reward",
  description: "Keeps each reward within bounds.",
  options: z
    .strictObject({
      min: z.number().optional().describe("The lowest reward; none by default."),
      max: z.number().optional().describe("The highest reward; none by default."),
    })
    .refine(({ min, max }) => (min ?? max) !== undefined, 'give "min", "max" or both')
    .refine(({ min = -Infinity, max = Infinity }) => min <= max, '"min" is above "max"'),
  prepare: ({ min = -Infinity, max = Infinity }) => ({ min, max }),
}).runs({
  onTransition: eachLane(({ frame: { rewards } }, lane, { settings: { min, max } }) => {
    rewards[lane] = Math.min(max, Math.max(min, at(rewards, lane)));
  }),
});
