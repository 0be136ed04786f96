import type { ModelSource } from "../../adapters.js";
import { type State, textIn } from "../../state.js";
import { EXPERIENCES } from "../experiences.js";
import { PLAYBOOK, REFLECTION_FILE } from "../playbook.js";
import { systemPromptFor } from "../prompts.js";
import { retrieverFor, SKILL_BANK } from "../skill-bank.js";
import { loadWorkspace } from "../workspace.js";

export type Adviser = (
  instruction: string,
  model: ModelSource,
  signal: AbortSignal,
) => Promise<string>;

/** The part of a harness that is text, which any of Harbor's agents can be given. An empty state has none. */
export async function adviceIn(state: State): Promise<Adviser> {
  const loaded = await loadWorkspace(state);
  // Another's agent has no tool with which to open these.
  const workspace = {
    ...loaded,
    system: loaded.system ?? "",
    skills: new Map(),
    subagents: new Map(),
  };
  const known = {
    ...PLAYBOOK.read(state),
    ...EXPERIENCES.read(state),
    workspace,
    reflection: textIn(state, REFLECTION_FILE),
  };
  const retrieve = retrieverFor(SKILL_BANK.read(state));
  return async (instruction, model, signal) =>
    systemPromptFor({ ...known, retrieved: await retrieve(instruction, model, signal) }).trim();
}
