// The hook that starts a reply for the agent, as a Stage starts an episode.

import { mergeMap } from "rxjs";
import { z } from "zod";
import { readValue, type TextColumn, writeValue } from "../../core/batch.js";
import type { Description } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { mergeObjectTexts } from "../../core/json.js";
import { asContinuationOrWhole } from "../../core/prefixed-reply.js";
import { prefixOf, type Solution } from "../../core/solution.js";
import { agentTextColumn, leavesOf } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";
import { wellFormed } from "../../util/text.js";
import { Contract } from "../contract.js";
import { eachLane, stockHook } from "../hook.js";
import { badWrapper, chance, checkTask, writtenSeed } from "../options.js";
import type { WrapperSet } from "../wrapper-set.js";

const INTRODUCTION = "Your reply already begins as follows. Write only the rest of it.";

const optionsSchema = z.strictObject({
  share: chance.describe(
    "How much of the solution to give. 1 is all that comes before the answer.",
  ),
  text: z.string().min(1).optional().describe("The prefix, if the environment has no solution."),
  seed: writtenSeed.optional().describe("Binds the prefix to this seed."),
  task: z.string().optional().describe("Binds the prefix to this named task."),
});

export type PrefixOptions = z.output<typeof optionsSchema>;

export const givePrefix = stockHook({
  name: "give_prefix",
  description: "Shows the first part of the task's solution, and puts it before the agent's reply.",
  options: optionsSchema,
  prepare(options, description) {
    const { observationSpace, name } = description;
    const textColumn = agentTextColumn(observationSpace);
    if (!takesPrefixes(description) || textColumn === undefined)
      throw badWrapper([], `a prefix needs an agent environment, and ${name} is not one.`);
    checkTask(options.task, name, description);
    const dataColumn = leavesOf(observationSpace).findIndex(
      ({ path, space }) => path === "data" && space.kind === "json",
    );
    return { ...options, textColumn, dataColumn };
  },
}).runs<"given">({
  boundTo: ({ seed, task }) => ({ seed: seed === undefined ? seed : BigInt(seed), id: task }),
  onObservation: eachLane(({ frame }, lane, { settings, memory }) => {
    const prefix = memory ? "" : prefixFor(settings, frame.solutions[lane]);
    if (prefix === "") return;
    const texts = textsOf(frame, settings.textColumn);
    texts[lane] = `${texts[lane]}\n\n${INTRODUCTION}\n\n${prefix}`;
    if (settings.dataColumn < 0) return;
    const rows = textsOf(frame, settings.dataColumn);
    const data = rows[lane] === "null" ? "" : at(rows, lane);
    if (data === "" || data.startsWith("{"))
      rows[lane] = mergeObjectTexts(data, JSON.stringify({ prefix }));
  }),
  onAction: mergeMap(async (batch) => {
    const { actions, frame, lanes, description } = batch;
    const lists = description.hasValidActions ? await batch.validActions(lanes) : [];
    for (const [row, lane] of lanes.entries()) {
      const { memory, settings } = at(batch.episodes, lane);
      const reply = readValue(description.actionSpace, actions, lane);
      if (memory || typeof reply !== "string") continue;
      const solution = frame.solutions[lane];
      const action = await asContinuationOrWhole(prefixFor(settings, solution), reply, solution);
      // A choice's letter must stay a valid action for the hooks further in.
      const isListed = lists[row]?.includes(reply) && !lists[row].includes(action);
      if (!isListed) writeValue(description.actionSpace, actions, lane, action);
    }
    return batch;
  }),
  onTransition: eachLane(({ actions, frame, description: { actionSpace } }, lane, episode) => {
    const isReply = typeof readValue(actionSpace, actions, lane) === "string";
    if (isReply && frame.blocked[lane] === undefined) episode.memory = "given";
  }),
});

function textsOf({ observations }: Frame, column: number): string[] {
  return (at(observations, column) as TextColumn).texts;
}

export function takesPrefixes({ actionSpace, observationSpace }: Description): boolean {
  return actionSpace.kind === "agent_action" && agentTextColumn(observationSpace) !== undefined;
}

export function prefixFor({ share, text }: PrefixOptions, solution: Solution | undefined): string {
  return wellFormed(text ?? prefixOf(solution, share));
}

/** A set whose outermost wrapper may be a prefix, taken apart. */
export interface PrefixedSet {
  readonly unaided: WrapperSet;
  readonly prefix: PrefixOptions | undefined;
}

const splitSets = new WeakMap<WrapperSet, PrefixedSet>();

export function splitPrefix(whole: WrapperSet): PrefixedSet {
  return getOrSet(splitSets, whole, (set) => {
    const outermost = set.wrappers.at(-1);
    return outermost instanceof Contract && outermost.hook === givePrefix
      ? { unaided: set.withoutOutermost(), prefix: outermost.settings as PrefixOptions }
      : { unaided: set, prefix: undefined };
  });
}

export function hasPrefix({ wrappers }: WrapperSet): boolean {
  return wrappers.some((each) => each instanceof Contract && each.hook === givePrefix);
}
