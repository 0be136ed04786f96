import { z } from "zod";

const schema = z.object({
  skills: z.array(z.object({ title: z.string(), when: z.string(), advice: z.string() })),
});

function distiller(most: number, question: string) {
  const instructions = `You distil skills from an agent's experience, for its use on similar tasks.
${question}
Answer with one JSON object, {"skills": [...]}, with at most ${most} skills that do not overlap. Each has:
- "title": a few words.
- "when": one sentence on when it applies.
- "advice": a concrete procedure, in one to three sentences.
Leave out names and values that belong to this one task.`;
  return { name: "distiller", instructions, schema, most };
}

/** By the outcome of a task's attempts. */
export const DISTILLERS = {
  success: distiller(3, "The agent succeeded. What did it do that worked?"),
  failure: distiller(3, "The agent failed. What would have prevented that, or recovered from it?"),
  mixed: distiller(5, "Some attempts succeeded and some failed. What made the difference?"),
};
