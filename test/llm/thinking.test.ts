import { describe, expect, test } from "vitest";
import { ModelJudge } from "../../src/envs/benchmarks/model-judge.js";
import { matchesByJudge } from "../../src/envs/benchmarks/qa/judge.js";
import { evaluate } from "../../src/evaluation/evaluate.js";
import { Asker } from "../../src/experiments/updaters/asker.js";
import { Meter } from "../../src/llm/meter.js";
import { LlmAgent } from "../../src/policies/llm-agent/agent.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { dawdler, HURRY, reply, rig } from "../rigger/llm-designer/support.js";
import { sourceWith } from "../support/rig.js";
import { PROVIDERS, THINKING_TOKENS, thinkingModel } from "../support/thinking-mocks.js";

/** Thirty pages, each of which names the next. Only vLLM takes its tool's name. */
class Book {
  tools = [
    {
      name: "book/turn page",
      description: "Turn to a page.",
      parameters: { type: "object", properties: { to: { type: "integer" } } },
    },
  ];
  stepLimit = 30;
  reset() {
    this.page = 0;
    return { observation: "Turn to page 1." };
  }
  step({ arguments: { to } }) {
    if (to === this.page + 1) this.page = to;
    const observation = `${"Some prose. ".repeat(100)}Turn to page ${this.page + 1}.`;
    return { observation, terminated: this.verify() };
  }
  verify() {
    return this.page === 30;
  }
}

function turnPage(asked, [name]) {
  return { name, arguments: { to: Number(/.*Turn to page (\d+)/s.exec(asked)[1]) } };
}

async function readBook(provider, settings = {}) {
  const mock = await thinkingModel(provider, turnPage);
  const meter = new Meter();
  const agent = new LlmAgent(mock.models, meter, { model: { ...mock.ref, ...settings } });
  const target = await targetOf(sourceWith({ book: Book }), { id: "book" });
  const set = await compileWrappers([], target);
  const result = await evaluate(target, set, agent, { tasks: { seeds: [[0n, 0n]] } });
  return { ...mock, meter, result };
}

describe.each(Object.entries(PROVIDERS))("%s, at default settings", (_, provider) => {
  test("wins a tool episode of 30 steps", async () => {
    const { result, meter, refusals } = await readBook(provider);
    expect(refusals.filter((refusal) => !/context|too long/.test(refusal))).toEqual([]);
    expect(result).toMatchObject({ successes: 1, steps: 30, faults: 0 });
    expect(meter.usage.outputTokens).toBeGreaterThan(30 * THINKING_TOKENS);
  });

  test("judges a question", async () => {
    const verdict = (asked) => {
      const correct = asked.includes("Paris it is") ? "yes" : "no";
      return JSON.stringify({ extracted_final_answer: "A city", reasoning: "</think>", correct });
    };
    const { ref, models } = await thinkingModel(provider, verdict);
    const judge = new ModelJudge(models.open(ref, new Meter()));
    const question = { text: "What is the capital of France?", answers: ["Paris"] };
    expect(await matchesByJudge(judge, question, "Paris it is")).toBe(true);
    expect(await matchesByJudge(judge, question, "Lyon")).toBe(false);
  });

  test("designs a lesson", async () => {
    const { ref, models } = await thinkingModel(provider, () => reply([HURRY]));
    const { round } = await rig([], { llm: ref });
    const report = await round(dawdler, { languageModels: models });
    expect(report.accepted).toHaveLength(1);
  });

  test("advises an updater", async () => {
    const { ref, models } = await thinkingModel(provider, () => "Open the door first.");
    const asker = new Asker({ model: () => models.open(ref, new Meter()) });
    const advice = await asker.text({ name: "critic", instructions: "Advise." }, "It failed.");
    expect(advice).toBe("Open the door first.");
  });

  test("loses the episode if its limit is too low for its thinking", async () => {
    const { result, requests } = await readBook(provider, { max_output_tokens: 4096 });
    expect(result).toMatchObject({ episodes: 1, successRate: 0, faults: 1 });
    expect(requests).toHaveLength(1);
  });
});

test("between trims each prompt extends the last, and the first message never changes", async () => {
  const { requests, refusals } = await readBook(PROVIDERS.deepseek);
  const prompts = requests.map(({ body }) => JSON.stringify(body.messages).slice(0, -1));
  const changes = prompts.filter((prompt, index) => !prompt.startsWith(prompts[index - 1] ?? ""));
  expect(changes).toHaveLength(refusals.length);
  expect(changes.length).toBeLessThanOrEqual(4);
  expect(new Set(requests.map(({ body }) => body.messages[1].content)).size).toBe(1);
});

test("with context_tokens the history is trimmed before the provider refuses it", async () => {
  const { result, requests } = await readBook(PROVIDERS.qwen, { context_tokens: 40_960 });
  expect(result.successes).toBe(1);
  expect(requests.map(({ body }) => body.max_tokens)).toEqual(Array(30).fill(20_480));
});

test("Claude is told to cache the system prompt and the conversation so far", async () => {
  const { system, messages } = (await readBook(PROVIDERS.claude)).requests[3].body;
  const marks = [system, ...messages.map(({ content }) => content)].map(
    (blocks) => blocks.at(-1).cache_control?.type,
  );
  expect(marks).toEqual(["ephemeral", ...Array(6).fill(undefined), "ephemeral"]);
});
