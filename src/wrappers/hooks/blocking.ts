// The hooks that keep some actions from the environment.

import { mergeMap } from "rxjs";
import { z } from "zod";
import type { Space } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { eachLane, type HookBatch, type HookBehaviour, stockHook } from "../hook.js";
import { anyValue, badWrapper, chance } from "../options.js";
import {
  type ActionMatcher,
  ANY_ACTION,
  choiceOptions,
  keyAt,
  keyOf,
  matchActions,
  matchChosen,
  matchPattern,
  matchRequired,
  matchTools,
  requireChoice,
  tookEffect,
} from "./matching.js";
import { patternText } from "./pattern.js";

/** The options that every blocking hook has. */
const blockOptions = {
  reason: z.string().optional().describe("What the agent is told."),
  reward: z.number().optional().describe("The reward for a blocked step; 0 by default."),
};

/** For a hook whose `onAction` blocks some actions and changes none. */
const BLOCKS = { blocks: true, keepsActions: true } as const;

/** What a hook answers a blocked action with. */
interface Refusal {
  readonly reason: string;
  readonly reward: number | undefined;
}

type Blocking = Refusal & { readonly matches: ActionMatcher };

const blockMatches: HookBehaviour<Blocking, never> = {
  ...BLOCKS,
  onAction: eachLane((batch, lane, { settings: { matches, reason, reward } }) => {
    if (matches(batch.actions, lane)) batch.block(lane, reason, reward);
  }),
};

export const blockActions = stockHook({
  name: "block_actions",
  description: "Blocks actions by value.",
  options: z.strictObject({
    actions: z.array(anyValue).describe("The actions to block."),
    ...blockOptions,
  }),
  prepare: ({ actions, reason = "this action is not allowed", reward }, description): Blocking => ({
    matches: matchActions(actions, description, ["actions"]),
    reason,
    reward,
  }),
}).runs(blockMatches);

export const blockPattern = stockHook({
  name: "block_pattern",
  description: "Blocks text actions and tool calls that hold a pattern.",
  options: z.strictObject({ pattern: patternText.describe("An RE2 pattern."), ...blockOptions }),
  prepare: ({ pattern, reason = "this action is not allowed", reward }, description): Blocking => ({
    matches: matchPattern(pattern, description),
    reason,
    reward,
  }),
}).runs(blockMatches);

export const blockTools = stockHook({
  name: "block_tools",
  description: "Blocks the calls of some tools, and text commands that start with their names.",
  options: z.strictObject({
    tools: z.array(z.string()).describe("The tools' names."),
    ...blockOptions,
  }),
  prepare: ({ tools, reason = "this tool is not available", reward }, description): Blocking => ({
    matches: matchTools(tools, description),
    reason,
    reward,
  }),
}).runs(blockMatches);

type BlockInvalid = Refusal & { readonly space: Space };

export const blockInvalid = stockHook({
  name: "block_invalid",
  description: "Blocks actions that the environment does not list as valid now.",
  options: z.strictObject(blockOptions),
  // The reason lists no valid action, since those could name what another hook redacts.
  prepare({ reason = "this action is not valid now", reward }, description): BlockInvalid {
    if (description.hasValidActions) return { reason, reward, space: description.actionSpace };
    throw badWrapper([], `${description.name} does not list its valid actions.`);
  },
}).runs({
  ...BLOCKS,
  onAction: mergeMap(async (batch: HookBatch<BlockInvalid, never>) => {
    const lists = await batch.validActions(batch.lanes);
    for (const [row, lane] of batch.lanes.entries()) {
      const valid = lists[row];
      if (!valid) continue;
      const { reason, reward, space } = at(batch.episodes, lane).settings;
      const key = keyAt(space, batch.actions, lane);
      if (!valid.some((action) => keyOf(space, action) === key)) batch.block(lane, reason, reward);
    }
    return batch;
  }),
});

export const requireBefore = stockHook({
  name: "require_before",
  description: "Blocks the chosen actions until another has been carried out.",
  options: z.strictObject({
    first: z.strictObject(choiceOptions).describe("The actions, one of which must come first."),
    ...choiceOptions,
    ...blockOptions,
  }),
  check({ first, ...then }) {
    requireChoice(first, ["first"]);
    requireChoice(then);
  },
  prepare: (
    { first, reason = "something else must be done first", reward, ...then },
    description,
  ) => ({
    unlocks: matchRequired(first, description, ["first"]),
    waits: matchRequired(then, description),
    reason,
    reward,
  }),
}).runs<"unlocked">({
  ...BLOCKS,
  onAction: eachLane((batch, lane, { settings: { waits, unlocks, reason, reward }, memory }) => {
    // An action of both kinds passes, or nothing could ever unlock the rest.
    if (!memory && waits(batch.actions, lane) && !unlocks(batch.actions, lane)) {
      batch.block(lane, reason, reward);
    }
  }),
  onTransition: eachLane(({ actions, frame }, lane, episode) => {
    if (episode.memory || !tookEffect(frame, lane)) return;
    if (episode.settings.unlocks(actions, lane)) episode.memory = "unlocked";
  }),
});

export const limitUses = stockHook({
  name: "limit_uses",
  description: "Blocks the chosen actions once they have been carried out a number of times.",
  options: z.strictObject({
    uses: z.int().min(0).describe("How often, all together; a Stage's uses do not count."),
    ...choiceOptions,
    ...blockOptions,
  }),
  check: (options) => requireChoice(options),
  prepare: ({ uses, reason = "this action has no uses left", reward, ...choice }, description) => ({
    matches: matchRequired(choice, description),
    uses,
    reason,
    reward,
  }),
}).runs<number>({
  ...BLOCKS,
  onAction: eachLane((batch, lane, { settings, memory: used = 0 }) => {
    if (batch.staging || used < settings.uses || !settings.matches(batch.actions, lane)) return;
    batch.block(lane, settings.reason, settings.reward);
  }),
  onTransition: eachLane(({ actions, frame, staging }, lane, episode) => {
    if (staging || !tookEffect(frame, lane) || !episode.settings.matches(actions, lane)) return;
    episode.memory = (episode.memory ?? 0) + 1;
  }),
});

export const transientFailure = stockHook({
  name: "transient_failure",
  description:
    "Sometimes keeps an action from the environment; any action, unless some are chosen.",
  options: z.strictObject({
    probability: chance.describe("The chance that a chosen action fails."),
    ...choiceOptions,
    ...blockOptions,
  }),
  prepare: (
    { probability, reason = "a temporary failure, try again", reward, ...choice },
    description,
  ) => ({
    matches: matchChosen(choice, description) ?? ANY_ACTION,
    probability,
    reason,
    reward,
  }),
}).runs({
  ...BLOCKS,
  onAction: eachLane((batch, lane, { settings, random }) => {
    if (settings.matches(batch.actions, lane) && random.next() < settings.probability) {
      batch.block(lane, settings.reason, settings.reward);
    }
  }),
});
