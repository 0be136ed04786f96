// The hooks that replace the agent's action with another.
import { z } from "zod";
import { maskAllows } from "../../core/action-masks.js";
import { readValue, writeValue } from "../../core/batch.js";
import { numberAt } from "../../core/dtypes.js";
import { type Json, show } from "../../core/json.js";
import { eachLane, stockHook } from "../hook.js";
import { anyValue, badWrapper, chance, checkAction } from "../options.js";
import { type ActionKey, keyAt, keyOf } from "./matching.js";

export const remapActions = stockHook({
  name: "remap_actions",
  description: "Replaces some actions with others.",
  options: z.strictObject({
    pairs: z
      .array(z.tuple([anyValue, anyValue], "expected a pair, [sent, received]"))
      .describe("Pairs of what the agent sends and what the environment then receives."),
  }),
  prepare({ pairs }, description) {
    const space = description.actionSpace;
    const replacements = new Map<ActionKey, Json>();
    for (const [index, [sent, received]] of pairs.entries()) {
      checkAction(description, sent, ["pairs", index, 0]);
      checkAction(description, received, ["pairs", index, 1], "checked");
      const key = keyOf(space, sent);
      if (replacements.has(key))
        throw badWrapper(["pairs", index], `${show(sent)} is mapped twice.`);
      replacements.set(key, received);
    }
    return { space, replacements };
  },
}).runs({
  actionMask({ space, replacements }, inner) {
    // A mask of several elements cannot single out one combination of their values.
    if (space.kind !== "discrete") return inner;
    const mask = inner.map((isAllowed, choice) => {
      const received = replacements.get(keyOf(space, numberAt(space.low, 0) + choice));
      return received === undefined ? isAllowed : Number(maskAllows(space, inner, received));
    });
    return mask.includes(1) ? mask : undefined;
  },
  onAction: eachLane(({ actions }, lane, { settings: { space, replacements } }) => {
    const replacement = replacements.get(keyAt(space, actions, lane));
    if (replacement !== undefined) writeValue(space, actions, lane, replacement);
  }),
});

export const stickyActions = stockHook({
  name: "sticky_actions",
  description: "Sometimes repeats the last action in place of the agent's.",
  options: z.strictObject({ probability: chance.describe("The chance of a repeat at each step.") }),
  prepare: ({ probability }) => probability,
}).runs<Json>({
  onAction: eachLane((batch, lane, episode) => {
    const {
      actions,
      description: { actionSpace },
    } = batch;
    const { memory: last, random, settings: probability } = episode;
    const repeats = last !== undefined && random.next() < probability;
    if (repeats && maskAllows(actionSpace, batch.actionMask(lane), last)) {
      writeValue(actionSpace, actions, lane, last);
    } else {
      episode.memory = readValue(actionSpace, actions, lane);
    }
  }),
});
