import { Random } from "../../../src/core/random.js";
import { llmAgent } from "../../../src/experiments/agents/index.js";
import { withFiles } from "../../../src/experiments/state.js";
import { UPDATERS } from "../../../src/experiments/updaters/index.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { rollOut } from "../../../src/lanes/play-policy.js";
import { Meter } from "../../../src/llm/meter.js";
import { openLanguageModels } from "../../../src/llm/models.js";
import { compileWrappers, targetOf } from "../../../src/wrappers/config/compile.js";
import { catalog } from "../../support/drive.js";
import { mockModel } from "../../support/model-mock.js";

const ROLES = {
  reflector: "You review one attempt",
  curator: "You keep the playbook",
  merger: "You merge two bullets",
  summariser: "You summarise one attempt",
  critic: "You compare several attempts",
  consolidator: "You settle a library",
  distiller: "You distil skills",
  debugger: "You debug an agent",
  overview: "You are given a debugger's report",
  editor: "You improve the harness",
};

export function roleOf({ body }) {
  if (body.input) return "embedder";
  const system = body.messages[0].content;
  return Object.keys(ROLES).find((role) => system.startsWith(ROLES[role])) ?? "agent";
}

export const json = (value) => JSON.stringify(value);
export const call = (name, given = {}) => ({ tool: { name, arguments: given } });

/** A value that is not text is stored as JSON. */
export function stateOf(files) {
  const texts = Object.entries(files).map(([name, value]) => [
    name,
    typeof value === "string" ? value : json(value),
  ]);
  return withFiles(new Map(), Object.fromEntries(texts));
}

export function attempt(taskId, success, { said, saw = "Nothing happens.", ...more } = {}) {
  const steps = [{ action: "look", said, observation: { text: saw, data: "HIDDEN" }, reward: 0 }];
  const start = { text: `Start of ${taskId}.`, data: "HIDDEN" };
  const facts = { taskId, taskText: `Do ${taskId}.`, attributes: {}, attempt: 0, seed: 0n };
  return { ...facts, start, steps, success, score: Number(success), ...more };
}

/**
 * A model on a real socket, with a script for each role: a list whose last answer repeats, or a
 * function of the last message. The embedder's is a function of one text.
 */
export async function scripted(scripts) {
  const asked = (role) =>
    requests.filter((request) => roleOf(request) === role).map(({ body }) => body);
  const { ref, requests } = await mockModel((request) => {
    const { body } = request;
    const role = roleOf(request);
    const script = scripts[role];
    if (role === "embedder") {
      const data = body.input.map((text, index) => ({ index, embedding: script(text) }));
      return { body: { data, usage: { prompt_tokens: 7 } } };
    }
    if (typeof script === "function") return script(body.messages.at(-1).content, body);
    return script?.[asked(role).length - 1] ?? script?.at(-1) ?? { status: 404 };
  });
  const meter = new Meter();
  const listed = [ref, { ...ref, model: "openai/vectors" }].map((each) => ({
    ...each,
    retries: 0,
  }));
  const models = openLanguageModels({ env: {}, models: listed });
  const model = (other = ref) => models.open(other, meter);

  return {
    requests,
    meter,
    asked,
    prompts: (role) => asked(role).map(({ messages }) => messages.at(-1).content),

    async update(name, options, given) {
      const updater = await UPDATERS[name](options)({ folder: "." });
      const { signal } = new AbortController();
      const play = () => Promise.reject(new Error("Nothing should be played."));
      const usual = { state: new Map(), index: 1, total: 4, seed: 0n, model, play, signal };
      return updater.update({ ...usual, ...given });
    },

    /** One episode of the LLM agent, with this harness. */
    async play(state, { env = "game24", task = "1-2-3-4", ...options } = {}) {
      const agent = await llmAgent(options)({ folder: "." });
      const policy = (await agent.load(state)).policy(model);
      const target = await targetOf(catalog, { id: env });
      const set = await compileWrappers([], target);
      const lanes = await Lanes.open(catalog, target.ref, 1);
      try {
        const job = { task: { id: task, seed: 0n }, set, random: new Random(0n) };
        const [rollout] = await rollOut(lanes, policy, [job], { keepPaths: true });
        return rollout;
      } finally {
        await lanes.close();
      }
    },
  };
}
