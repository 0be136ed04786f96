import type { Json } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import type { LanguageModel, ModelRequest } from "../../llm/model.js";

export interface Opening {
  readonly task: string;
  /** The environment's. Empty when the agent acts by text. */
  readonly tools: readonly Tool[];
  readonly model: LanguageModel;
  /** The episode's own seed. */
  readonly draw: bigint;
  readonly signal: AbortSignal;
}

export type Prompt = Pick<ModelRequest, "system" | "messages">;

/** An action for the environment, or an answer for the model, which then chooses again. */
export type HarnessOutcome = { readonly action: Json } | { readonly answer: string };

/** What stands between the model and the environment, for one episode or one leg of a Chain. */
export interface EpisodeHarness {
  readonly systemPrompt: string;
  readonly tools: readonly Tool[];
  /** What the model is shown of the observation after so many steps. */
  see(observation: string, step: number): Promise<string>;
  prepare(prompt: Prompt): Promise<Prompt>;
  carryOut(action: Json, signal: AbortSignal): Promise<HarnessOutcome>;
}

export type AgentHarness = (opening: Opening) => Promise<EpisodeHarness>;

export function plainHarness(systemPrompt: string): AgentHarness {
  return async ({ tools }) => ({
    systemPrompt,
    tools,
    see: async (observation) => observation,
    prepare: async (prompt) => prompt,
    carryOut: async (action) => ({ action }),
  });
}
