import { z } from "zod";
import { quote } from "../../../rigger/designers/llm/quote.js";
import { at } from "../../../util/arrays.js";
import type { Trajectory } from "../../adapters.js";
import { oneOf } from "../asker.js";
import { quoteReply, showOutcome, showTask } from "../transcript.js";

const LESSON =
  "A lesson has at most 32 words: when it applies, then what to do. It names nothing that belongs to one task.";

export const SUMMARISER = {
  name: "summariser",
  instructions: `You summarise one attempt by an agent at a task, whose outcome you are told.
Go step by step, briefly: what it did and why. Point out each detour and error, and what it cost.`,
};

export const CRITIC = {
  name: "critic",
  instructions: `You compare several attempts at one task, some won and some lost, to improve a library of lessons that the agent reads before every task.
Find what the winners did that the losers did not, and whether the library already says so.
${LESSON}
Answer with one JSON object, {"advantage": that difference in a few words, "operations": [...]}.
The list may be empty. Each item is {"op": "add", "text"} or {"op": "modify", "id", "text"}.`,
  schema: z.object({
    advantage: z.string(),
    operations: z.array(
      z.object({ op: oneOf("add", "modify"), id: z.string().optional(), text: z.string() }),
    ),
  }),
};

export const CONSOLIDATOR = {
  name: "consolidator",
  instructions: `You settle a library of lessons after a batch of tasks. Ids that start with C are new lessons.
Decide which of the proposed rewordings to make, and merge lessons that overlap. What you do not name is kept.
${LESSON}
Answer with one JSON object, {"operations": [...]}.
The list may be empty. Each item is {"op": "modify", "id", "text"} or {"op": "merge", "ids": [two or more], "text"}.`,
  schema: z.object({
    operations: z.array(
      z.object({
        op: oneOf("modify", "merge"),
        id: z.string().optional(),
        ids: z.array(z.string()).optional(),
        text: z.string(),
      }),
    ),
  }),
};

export type Library = Map<string, string>;

export interface Summarised {
  readonly attempt: Trajectory;
  readonly summary: string;
}

function showLessons(lessons: Iterable<readonly [string, string]>): string {
  return [...lessons].map(([id, text]) => `${id}: ${quote(text, Infinity)}`).join("\n") || "(none)";
}

export function criticPrompt(group: readonly Summarised[], library: Library, most: number): string {
  return [
    showTask(at(group, 0).attempt),
    ...group.map(
      ({ attempt, summary }, index) =>
        `Attempt ${index + 1}. ${showOutcome(attempt)}\n${quoteReply(summary)}`,
    ),
    `Library:\n${showLessons(library)}`,
    `The most operations that you may give: ${most}.`,
  ].join("\n\n");
}

export function consolidatorPrompt(staged: Library, queue: readonly (readonly [string, string])[]) {
  return `Library:\n${showLessons(staged)}\n\nProposed rewordings:\n${showLessons(queue)}`;
}
