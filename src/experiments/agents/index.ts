import type { Adapter, RolloutAdapter } from "../adapters.js";
import { fixturesRunner } from "./fixtures.js";
import { harborAgent } from "./harbor/index.js";
import { llmAgent } from "./llm.js";
import { onnxAgent } from "./onnx.js";
import { randomAgent } from "./random.js";

/** What `agent: {use: NAME}` may name. */
export const AGENTS: Readonly<Record<string, Adapter<RolloutAdapter>>> = {
  llm: llmAgent,
  random: randomAgent,
  onnx: onnxAgent,
  fixtures: fixturesRunner,
  harbor: harborAgent,
};
