import { z } from "zod";
import { isObject } from "../../core/json.js";
import { Meter } from "../../llm/meter.js";
import { LlmAgent } from "../../policies/llm-agent/agent.js";
import type { AgentHarness } from "../../policies/llm-agent/harness.js";
import { OnnxModel } from "../../policies/onnx/model.js";
import { onnxPolicy } from "../../policies/onnx/policy.js";
import { badPolicy } from "../../policies/onnx/signature.js";
import { randomPolicy } from "../../policies/random.js";
import {
  type Adapter,
  type Agent,
  defineAdapter,
  type RolloutAdapter,
  type TrialRunner,
} from "../adapters.js";
import { harborAgent } from "./harbor/index.js";
import { WorkspaceHarness } from "./harness.js";
import { systemPrompterFor } from "./prompts.js";
import { loadWorkspace } from "./workspace.js";

const llmOptions = z.strictObject({
  tools: z.boolean().default(true),
  history: z.int().min(1).optional(),
  deterministic: z.boolean().default(false),
});

/** The LLM agent, with the state as its harness. Every method is judged on this one agent. */
export const llmAgent = defineAdapter(
  llmOptions,
  ({ tools, history, deterministic }): Agent => ({
    needsModel: true,
    async load(state) {
      const workspace = await loadWorkspace(state);
      const promptFor = systemPrompterFor(state, workspace);
      return {
        policy(model) {
          const options = { model: {}, textOnly: !tools, history, deterministic };
          const harness: AgentHarness = async (opening) => {
            const prompt = await promptFor(opening.task, model, opening.signal);
            return new WorkspaceHarness(workspace, prompt, opening);
          };
          return new LlmAgent({ open: () => model() }, new Meter(), { ...options, harness });
        },
      };
    },
  }),
);

/** Ignores the state. */
const randomAgent = defineAdapter(
  z.strictObject({}),
  (): Agent => ({ load: () => ({ policy: () => randomPolicy }) }),
);

/** The state is a policy's weights: its one ONNX file. */
const onnxAgent = defineAdapter(
  z.strictObject({ deterministic: z.boolean().default(false) }),
  ({ deterministic }): Agent => ({
    async load(state) {
      const [file, ...others] = [...state].filter(([name]) => name.endsWith(".onnx"));
      if (!file || others.length > 0) {
        throw badPolicy(
          "The onnx agent needs a state with one .onnx file. Name it with state: FILE.",
        );
      }
      const policy = onnxPolicy(await OnnxModel.load(file[1]), deterministic);
      return { policy: () => policy };
    },
  }),
);

/** SEAGym's "deterministic" back end: the index's canned scores, whatever the state. It tries a config, and shows no learning. */
const fixturesRunner = defineAdapter(
  z.strictObject({}),
  (): TrialRunner => ({
    async run({ trials, view, report }) {
      for (const [index, { task }] of trials.entries()) {
        const { scores, tokens = 0, wall_time: seconds = 0 } = task.fixtures ?? {};
        const found = [view?.name, view?.mode, "default"].map((key = "") =>
          isObject(scores) ? scores[key] : undefined,
        );
        report(index, {
          rewards: {
            [task.rewardKey ?? "reward"]: Number(found.find((score) => score !== undefined) ?? 1),
          },
          tokens: { input: Number(tokens), cachedInput: 0, output: 0 },
          seconds: Number(seconds),
        });
      }
    },
  }),
);

/** What `agent: {use: NAME}` may name. */
export const AGENTS: Readonly<Record<string, Adapter<RolloutAdapter>>> = {
  llm: llmAgent,
  random: randomAgent,
  onnx: onnxAgent,
  fixtures: fixturesRunner,
  harbor: harborAgent,
};
