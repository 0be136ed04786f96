import { z } from "zod";
import { eachLane, stockHook } from "../hook.js";
import { positiveInteger } from "../options.js";

export const maxSteps = stockHook({
  name: "max_steps",
  description: "Truncates the episode after a number of steps.",
  options: z.strictObject({
    steps: positiveInteger.describe("The agent's steps; a Stage's do not count."),
  }),
  prepare: ({ steps }) => steps,
}).runs({
  stepBudget: (steps) => steps,
  onTransition: eachLane(({ frame, staging }, lane, { settings: steps, step }) => {
    if (!staging && step + 1 >= steps) frame.truncated[lane] = 1;
  }),
});
