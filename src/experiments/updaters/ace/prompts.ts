import { z } from "zod";
import { quote } from "../../../rigger/designers/llm/quote.js";
import type { Trajectory } from "../../adapters.js";
import { type Bullet, SECTIONS } from "../../agents/advice.js";
import { oneOf } from "../asker.js";
import { showTask, showTrajectory } from "../transcript.js";

export const REFLECTOR = {
  name: "reflector",
  instructions: `You review one attempt by an agent that works from a playbook of advice.
Answer with one JSON object:
- "error": what went wrong, or "" if nothing did.
- "cause": why the attempt went as it did.
- "approach": what the agent should do on such a task.
- "lesson": the one thing to remember, in words that fit other tasks too.
- "tags": for each bullet that the agent cited, {"id", "tag"}, where the tag is helpful, harmful or neutral.`,
  schema: z.object({
    error: z.string(),
    cause: z.string(),
    approach: z.string(),
    lesson: z.string(),
    tags: z.array(z.object({ id: z.string(), tag: oneOf("helpful", "harmful", "neutral") })),
  }),
};

export type Reflection = z.output<typeof REFLECTOR.schema>;

export const CURATOR = {
  name: "curator",
  instructions: `You keep the playbook of an agent, which reads it before every task.
From the reviews of its latest attempts, decide on small edits. Add only what the playbook lacks, as
advice that is specific, short, and of use on tasks other than these. Mend or remove a bullet that harms.
Answer with one JSON object, {"operations": [...]}, where the list may be empty and each item is one of:
- {"op": "add", "section", "text"}, with a section from: ${SECTIONS.join(", ")}
- {"op": "update", "id", "text"}
- {"op": "remove", "id"}`,
  schema: z.object({
    operations: z.array(
      z.object({
        op: oneOf("add", "update", "remove"),
        section: oneOf(...SECTIONS).optional(),
        id: z.string().optional(),
        text: z.string().optional(),
      }),
    ),
  }),
};

export type Operation = z.output<typeof CURATOR.schema>["operations"][number];

export const MERGER = {
  name: "merger",
  instructions: `You merge two bullets of a playbook that say nearly the same.
Keep every fact that either holds. Answer with one JSON object: {"text": the one short bullet}.`,
  schema: z.object({ text: z.string().trim().min(1) }),
};

/** One task's last reflection, and what came of it. */
export interface Review {
  readonly trajectory: Trajectory;
  readonly reflection: Reflection;
  /** Undefined where the task was not tried again. */
  readonly helped: boolean | undefined;
}

export function showBullets(bullets: readonly Bullet[]): string {
  return bullets.map((bullet) => quote(bullet, Infinity)).join("\n") || "(none)";
}

export function reflectorPrompt(attempt: Trajectory, cited: readonly Bullet[], room: number) {
  const parts = [showTask(attempt), showTrajectory(attempt, room)];
  return [...parts, `Bullets that the agent cited:\n${showBullets(cited)}`].join("\n\n");
}

export function hintFrom({ error, cause, approach, lesson }: Reflection): string {
  return `What went wrong: ${error}\nWhy: ${cause}\nWhat to do: ${approach}\nLesson: ${lesson}`;
}

function showReview({ trajectory, reflection, helped }: Review): string {
  const { tags: _, ...words } = reflection;
  const first = `The agent ${trajectory.success ? "succeeded" : "failed"}.`;
  const then =
    helped === undefined ? "" : ` Given this review, it ${helped ? "succeeded" : "failed again"}.`;
  return `${showTask(trajectory)}\nReview: ${quote(words, 6000)}\n${first}${then}`;
}

export function curatorPrompt(
  bullets: readonly Bullet[],
  reviews: readonly Review[],
  progress: string,
) {
  return [progress, `Playbook:\n${showBullets(bullets)}`, ...reviews.map(showReview)].join("\n\n");
}
