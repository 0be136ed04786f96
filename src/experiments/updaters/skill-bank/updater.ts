import { z } from "zod";
import { allFinished, at } from "../../../util/arrays.js";
import type { Trajectory, Update, UpdateRequest } from "../../adapters.js";
import { keyOf, packed, RETRIEVAL, SKILL_BANK, type Skill } from "../../agents/skill-bank.js";
import { oneLine } from "../../agents/stored.js";
import { type Asker, defineModelUpdater } from "../asker.js";
import { byTask, showAttempts, TRACE_OPTION, taskOf } from "../transcript.js";
import { DISTILLERS } from "./prompts.js";

const optionsSchema = z.strictObject({
  attempts: z.int().min(1).max(64).default(1),
  ...RETRIEVAL,
  ...TRACE_OPTION,
});

type Options = z.output<typeof optionsSchema>;

async function distil(attempts: readonly Trajectory[], asker: Asker, room: number) {
  const wins = attempts.filter(({ success }) => success).length;
  const outcome = wins === 0 ? "failure" : wins === attempts.length ? "success" : "mixed";
  const role = DISTILLERS[outcome];
  const reply = await asker.json(role, showAttempts(attempts, room));
  const first = at(attempts, 0);
  const source = { task_id: first.taskId, task: oneLine(taskOf(first), 2000), outcome } as const;
  const skills: Skill[] = [];
  for (const given of reply?.skills.slice(0, role.most) ?? []) {
    const skill = {
      title: oneLine(given.title, 120),
      when: oneLine(given.when),
      advice: oneLine(given.advice),
    };
    if (skill.title && skill.advice) skills.push({ ...skill, ...source });
    else asker.skip(role, "A skill had no title or no advice.");
  }
  return skills;
}

async function update(request: UpdateRequest, options: Options, asker: Asker): Promise<Update> {
  const { retrieve, diversity, embedding_model: model } = options;
  const bank = SKILL_BANK.read(request.state);
  const groups = byTask(request.trajectories);
  const distilled = groups.map((group) => distil(group, asker, options.trace_characters));
  const added = (await allFinished(distilled)).flat();
  // Vectors of two models cannot be compared.
  const kept =
    bank.embedding_model === model
      ? bank.skills
      : bank.skills.map(({ vector: _, ...skill }) => skill);
  const skills: Skill[] = [...kept, ...added];
  const from = (outcome: Skill["outcome"]) =>
    added.filter((skill) => skill.outcome === outcome).length;
  const summary = {
    added: added.length,
    from_successes: from("success"),
    from_failures: from("failure"),
    from_contrasts: from("mixed"),
    skills: skills.length,
  };
  if (added.length === 0) return { state: request.state, summary };

  if (model !== undefined) {
    const missing = skills.filter(({ vector }) => vector === undefined);
    const vectors = await request.model({ model }).embed(missing.map(keyOf), request.signal);
    for (const [row, skill] of missing.entries()) skill.vector = packed(at(vectors, row));
  }
  const retrieval = { retrieve, diversity, ...(model !== undefined && { embedding_model: model }) };
  return { state: SKILL_BANK.write(request.state, { version: 1, ...retrieval, skills }), summary };
}

/** Appends skills from successes and failures. The agent retrieves those nearest to its task. */
export const skillBank = defineModelUpdater(optionsSchema, update, ({ attempts }) => attempts);
