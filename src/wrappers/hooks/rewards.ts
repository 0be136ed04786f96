// The hooks that change rewards.
import { z } from "zod";
import { at } from "../../util/arrays.js";
import { eachLane, type HookBatch, type HookBehaviour, stockHook } from "../hook.js";
import { positiveInteger } from "../options.js";
import { choiceOptions, matchRequired, requireChoice, tookEffect } from "./matching.js";
import { observedTexts, textAt, textKey } from "./observed.js";
import { Pattern, patternText } from "./pattern.js";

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

const bonusOptions = {
  bonus: z.number().describe("What is added to the reward; below 0 for a penalty."),
  times: positiveInteger.optional().describe("The most times in an episode; no limit by default."),
};

interface Bonus {
  readonly bonus: number;
  readonly times: number;
  earned(step: Pick<HookBatch, "actions" | "frame">, lane: number): boolean;
}

const payBonus: HookBehaviour<Bonus, number> = {
  onTransition: eachLane((batch, lane, episode) => {
    const { settings, memory: paid = 0 } = episode;
    if (batch.staging || paid >= settings.times || !settings.earned(batch, lane)) return;
    episode.memory = paid + 1;
    batch.frame.rewards[lane] = at(batch.frame.rewards, lane) + settings.bonus;
  }),
};

export const actionBonus = stockHook({
  name: "action_bonus",
  description: "Adds to the reward when one of the chosen actions is carried out.",
  options: z.strictObject({ ...bonusOptions, ...choiceOptions }),
  check: (options) => requireChoice(options),
  prepare({ bonus, times = Infinity, ...choice }, description): Bonus {
    const matches = matchRequired(choice, description);
    return {
      bonus,
      times,
      earned: ({ actions, frame }, lane) => tookEffect(frame, lane) && matches(actions, lane),
    };
  },
}).runs(payBonus);

export const textBonus = stockHook({
  name: "text_bonus",
  description: "Adds to the reward when the text that answers an action holds a pattern.",
  options: z.strictObject({
    find: patternText.describe("An RE2 pattern to look for."),
    ...bonusOptions,
    key: textKey,
  }),
  prepare({ find, bonus, times = Infinity, key }, description): Bonus {
    const texts = observedTexts(description, key);
    const pattern = new Pattern(find, ["find"]);
    return {
      bonus,
      times,
      // A blocked step repeats the last text, and an invalid action's answer may quote the agent.
      earned: ({ frame }, lane) =>
        tookEffect(frame, lane) &&
        texts.some(({ column }) => pattern.foundIn(textAt(frame, column, lane))),
    };
  },
}).runs(payBonus);
