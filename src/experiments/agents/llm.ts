import { z } from "zod";
import { Meter } from "../../llm/meter.js";
import { LlmAgent } from "../../policies/llm-agent/agent.js";
import type { AgentHarness } from "../../policies/llm-agent/harness.js";
import { type Agent, defineAdapter, type ModelSource } from "../adapters.js";
import { type State, textIn } from "../state.js";
import { EXPERIENCES } from "./experiences.js";
import { WorkspaceHarness } from "./harness.js";
import { PLAYBOOK, REFLECTION_FILE } from "./playbook.js";
import { systemPromptFor } from "./prompts.js";
import { retrieverFor, SKILL_BANK } from "./skill-bank.js";
import { loadWorkspace } from "./workspace.js";

const optionsSchema = z.strictObject({
  tools: z.boolean().default(true),
  history: z.int().min(1).optional(),
  deterministic: z.boolean().default(false),
});

async function loadHarness(state: State): Promise<(model: ModelSource) => AgentHarness> {
  const workspace = await loadWorkspace(state);
  const { bullets } = PLAYBOOK.read(state);
  const { experiences } = EXPERIENCES.read(state);
  const retrieve = retrieverFor(SKILL_BANK.read(state));
  const known = { workspace, bullets, experiences, reflection: textIn(state, REFLECTION_FILE) };
  return (model) => async (opening) => {
    const retrieved = await retrieve(opening.task, model, opening.signal);
    return new WorkspaceHarness(workspace, systemPromptFor({ ...known, retrieved }), opening);
  };
}

/** The LLM agent, with the state as its harness. Every method is judged on this one agent. */
export const llmAgent = defineAdapter(
  optionsSchema,
  ({ tools, history, deterministic }): Agent => ({
    needsModel: true,
    async load(state) {
      const harnessOn = await loadHarness(state);
      return {
        policy(model) {
          const options = { model: {}, textOnly: !tools, history, deterministic };
          const harness = harnessOn(model);
          return new LlmAgent({ open: () => model() }, new Meter(), { ...options, harness });
        },
      };
    },
  }),
);
