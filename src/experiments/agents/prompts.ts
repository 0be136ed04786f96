import { DEFAULT_SYSTEM_PROMPT } from "../../policies/llm-agent/prompts.js";
import type { ModelSource } from "../adapters.js";
import { type State, textIn } from "../state.js";
import { EXPERIENCES, numbered, PLAYBOOK, REFLECTION_FILE, showPlaybook } from "./advice.js";
import { retrieverFor, SKILL_BANK } from "./skill-bank.js";
import { ASK_AGENT, type Described, LOAD_SKILL, type Workspace } from "./workspace.js";

const CITE =
  "The counts say how often a bullet has helped and harmed. When you rely on one, write its id in " +
  "square brackets in your reply, before the action.";

export function section(title: string, body: string | undefined, lead?: string): string {
  return body ? `\n\n## ${title}\n${lead ? `${lead}\n` : ""}${body}` : "";
}

function listed(entries: ReadonlyMap<string, Described>): string {
  return [...entries].map(([name, { description }]) => `- ${name}: ${description}`).join("\n");
}

/** Gives the system prompt for a task. */
export type SystemPrompter = (
  task: string,
  model: ModelSource,
  signal: AbortSignal,
) => Promise<string>;

/** From all that any method may have put in the harness. With an empty one, it is the plain LLM agent's prompt. */
export function systemPrompterFor(state: State, workspace: Workspace): SystemPrompter {
  const { bullets } = PLAYBOOK.read(state);
  const { experiences } = EXPERIENCES.read(state);
  const retrieve = retrieverFor(SKILL_BANK.read(state));
  const reflection = textIn(state, REFLECTION_FILE);
  const lessons = [...numbered(experiences)].map(([id, text]) => `${id}: ${text}`);
  return async (task, model, signal) => {
    const skills = (await retrieve(task, model, signal)).map(
      ({ title, when, advice }) => `- ${title}\n  When: ${when}\n  ${advice}`,
    );
    return [
      workspace.system ?? DEFAULT_SYSTEM_PROMPT,
      section("Memory", workspace.memory),
      section("Playbook", showPlaybook(bullets), CITE),
      section("Lessons from earlier tasks", lessons.join("\n")),
      section("Skills from similar tasks", skills.join("\n"), "Use those that fit this task."),
      section("Skills", listed(workspace.skills), `Read one with ${LOAD_SKILL} when it fits.`),
      section("Sub-agents", listed(workspace.subagents), `Consult one with ${ASK_AGENT}.`),
      section("A review of your last attempt at this task, which failed", reflection),
    ].join("");
  };
}
