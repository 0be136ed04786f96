import { DEFAULT_SYSTEM_PROMPT } from "../../policies/llm-agent/prompts.js";
import { numbered } from "./experiences.js";
import { type Bullet, showPlaybook } from "./playbook.js";
import type { Skill } from "./skill-bank.js";
import { ASK_AGENT, type Described, LOAD_SKILL, type Workspace } from "./workspace.js";

/** Everything that any method may have put in the harness, as it stands for one task. */
export interface Knowledge {
  readonly workspace: Workspace;
  readonly bullets: readonly Bullet[];
  readonly reflection: string | undefined;
  readonly experiences: readonly string[];
  readonly retrieved: readonly Skill[];
}

const CITE =
  "The counts say how often a bullet has helped and harmed. When you rely on one, write its id in " +
  "square brackets in your reply, before the action.";

export function section(title: string, body: string | undefined, lead?: string): string {
  return body ? `\n\n## ${title}\n${lead ? `${lead}\n` : ""}${body}` : "";
}

function listed(entries: ReadonlyMap<string, Described>): string {
  return [...entries].map(([name, { description }]) => `- ${name}: ${description}`).join("\n");
}

/** With an empty harness, this is the plain LLM agent's prompt. */
export function systemPromptFor(knowledge: Knowledge): string {
  const { workspace, bullets, reflection, experiences, retrieved } = knowledge;
  const lessons = [...numbered(experiences)].map(([id, text]) => `${id}: ${text}`);
  const skills = retrieved.map(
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
}
