import type { Adapter, RolloutAdapter } from "../adapters.js";
import { llmAgent } from "./llm.js";
import { randomAgent } from "./random.js";

/** What `agent: {use: NAME}` may name. */
export const AGENTS: Readonly<Record<string, Adapter<RolloutAdapter>>> = {
  llm: llmAgent,
  random: randomAgent,
};
