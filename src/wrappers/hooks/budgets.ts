// The hooks that truncate an episode once the agent has used up an allowance.
import { z } from "zod";
import { eachLane, stockHook } from "../hook.js";
import { positiveInteger } from "../options.js";
import { choiceOptions, matchRequired, requireChoice } from "./matching.js";

export const maxSteps = stockHook({
  name: "max_steps",
  description: "Truncates the episode after a number of steps.",
  options: z.strictObject({
    steps: positiveInteger.describe("The agent's steps; a Stage's do not count."),
  }),
  prepare: ({ steps }) => steps,
}).runs({
  stepBudget: (steps) => steps,
  isDeadline: true,
  onTransition: eachLane(({ frame, staging }, lane, { settings: steps, step }) => {
    if (!staging && step + 1 >= steps) frame.truncated[lane] = 1;
  }),
});

const cost = z.number().min(0);

/** Ten costs of 0.1 add up to a little less than 1. */
const ROUNDING = 1e-9;

export const actionBudget = stockHook({
  name: "action_budget",
  description: "Truncates the episode once the costs of its actions reach a budget.",
  options: z.strictObject({
    budget: z.number().positive().describe("What the agent may spend; a Stage spends nothing."),
    costs: z
      .array(z.strictObject({ cost: cost.describe("What each one costs."), ...choiceOptions }))
      .describe("The cost of some actions. The first entry that matches applies."),
    default_cost: cost.optional().describe("The cost of any other action; 1 by default."),
  }),
  check({ costs }) {
    for (const [index, choice] of costs.entries()) requireChoice(choice, ["costs", index]);
  },
  prepare: ({ budget, costs, default_cost = 1 }, description) => ({
    budget,
    defaultCost: default_cost,
    prices: costs.map(({ cost, ...choice }, index) => ({
      cost,
      matches: matchRequired(choice, description, ["costs", index]),
    })),
  }),
}).runs<number>({
  stepBudget: ({ budget, prices, defaultCost }) =>
    Math.ceil(budget / prices.reduce((least, { cost }) => Math.min(least, cost), defaultCost)),
  onTransition: eachLane(({ actions, frame, staging }, lane, episode) => {
    if (staging) return;
    const { budget, prices, defaultCost } = episode.settings;
    const price = prices.find(({ matches }) => matches(actions, lane));
    episode.memory = (episode.memory ?? 0) + (price?.cost ?? defaultCost);
    if (episode.memory >= budget * (1 - ROUNDING)) frame.truncated[lane] = 1;
  }),
});
