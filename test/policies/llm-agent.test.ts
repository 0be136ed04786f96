import { describe, expect, test } from "vitest";
import { Random } from "../../src/core/random.js";
import { evaluate } from "../../src/evaluation/evaluate.js";
import { Budget } from "../../src/lanes/budget.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { Meter } from "../../src/llm/meter.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { LlmAgent, readMove } from "../../src/policies/llm-agent/agent.js";
import { AgentHistory } from "../../src/policies/llm-agent/history.js";
import { range } from "../../src/util/arrays.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { folderWith } from "../support/commands.js";
import { catalog } from "../support/drive.js";
import { solveGame24 } from "../support/game24-solver.js";
import { mockModel } from "../support/model-mock.js";

const DOWN = { status: 503, headers: { "retry-after": "0" } };

/** Plays game24 well, from the last message alone. */
function solver({ body }) {
  const numbers = /Numbers left: (.*)/.exec(body.messages.at(-1).content)?.[1].split(", ");
  const move = numbers ? solveGame24(numbers)[0] : "done";
  if (!body.tools || !numbers) return `Let me see.\nAction: ${move}`;
  const [name, left, operator, right] = move.split(" ");
  return { tool: { name, arguments: { left, operator, right } } };
}

async function setUp(script, { env = "game24", wrappers = [], caps = {}, data, ...options } = {}) {
  const { ref, requests } = await mockModel(script);
  const meter = new Meter(caps);
  const models = openLanguageModels({ anyModel: true, env: {}, data });
  const agent = new LlmAgent(models, meter, { model: ref, ...options });
  const target = await targetOf(catalog, { id: env });
  const set = await compileWrappers(wrappers, target);
  const play = (ids = ["1-2-3-4"], more = {}) =>
    evaluate(target, set, agent, { tasks: { ids }, ...more });
  return { play, requests, meter, agent, target, set };
}

describe("playing", () => {
  test.each([
    [false, "tool"],
    [true, "user"],
  ])("with textOnly %s it wins, and sees results as %s messages", async (textOnly, role) => {
    const { play, requests, meter } = await setUp(solver, { textOnly, systemPrompt: "Be bold." });
    const result = await play(["1-2-3-4", "3-3-8-8"], { episodes: 2 });
    expect(result).toMatchObject({ episodes: 4, successes: 4, meanSteps: 3, faults: 0 });
    expect(meter.usage).toMatchObject({ calls: 12, inputTokens: 1200, outputTokens: 120 });
    const { messages, tools } = requests.at(-1).body;
    expect(messages.map((each) => each.role).join(" ")).toBe(
      `system user assistant ${role} assistant ${role}`,
    );
    expect(messages[0].content).toMatch(/^Be bold\./);
    expect(tools?.length).toBe(textOnly ? undefined : 3);
  });

  test("a slow reply holds up no other episode", async () => {
    let release = () => {};
    const lastStep = new Promise((resolve) => {
      release = resolve;
    });
    const { play } = await setUp(async (request) => {
      const { messages } = request.body;
      if (messages[1].content.includes("3, 3, 8, 8")) await lastStep;
      else if (messages.length === 6) release();
      return solver(request);
    });
    expect(await play(["3-3-8-8", "1-2-3-4"])).toMatchObject({ episodes: 2, successes: 2 });
  });

  test("nonsense is the policy's failure, and the history keeps the task and the last steps", async () => {
    const { play, requests } = await setUp((_, index) => `guess ${index}`, { history: 2 });
    expect(await play()).toMatchObject({ episodes: 1, successes: 0, faults: 0, steps: 12 });
    const texts = requests.at(-1).body.messages.map(({ content }) => content);
    expect(texts).toHaveLength(6);
    expect(texts[1]).toBe(requests[0].body.messages[1].content);
    expect(texts[3]).toContain("your first 9 steps");
    expect([texts[2], texts[4]]).toEqual(["guess 9", "guess 10"]);
  });

  test("the history keeps every step until a trim halves it, and always keeps the latest", () => {
    const history = new AgentHistory("Task");
    for (const step of range(25)) history.add({ text: `${step}` }, "x".repeat(16_000));
    const firstKept = () => history.messages[1].text;
    expect(firstKept()).toBe("0");
    history.trim();
    expect(firstKept()).toBe("13");
    for (const _ of range(5)) history.trim();
    expect([firstKept(), history.canTrim]).toEqual(["24", false]);
  });

  test("a Chain's next leg brings its own task and tools", async () => {
    const wrappers = [{ chain: { then: [{ env: "household" }] } }];
    const { play, requests } = await setUp(solver, { wrappers });
    await play();
    const { messages, tools } = requests[3].body;
    expect(messages).toHaveLength(2);
    expect(messages[1].content).toContain("Doors lead to");
    expect(tools.map((tool) => tool.function.name)).toContain("open");
  });

  const quiz = () => {
    const rows = JSON.stringify({ question: "Name the colours.", answer: "red\ngreen" });
    return `qa:${folderWith({ "q.jsonl": rows })}/q.jsonl`;
  };
  const REPLY = "Action: use Bayes\n<answer>red\ngreen</answer>\nConfidence: 80%";

  test("a question gets the whole reply, and the model is not asked for an Action line", async () => {
    const { play, requests } = await setUp([REPLY], { env: quiz() });
    expect(await play(["1"])).toMatchObject({ episodes: 1, successes: 1 });
    expect(requests[0].body.messages[0].content).not.toContain("Action:");
  });

  test("the grader reads the confidence that follows the answer", async () => {
    const { agent, target, set } = await setUp([REPLY], { env: quiz() });
    const job = { task: { seed: 0n, id: "1" }, set, random: new Random(0n) };
    const lanes = await Lanes.open(catalog, target.ref, 1, { record: true });
    const traces = [];
    await rollOut(lanes, agent, [job], { budget: new Budget(10), record: (it) => traces.push(it) });
    expect(traces).toMatchObject([{ steps: [{ action: REPLY, info: { confidence: 80 } }] }]);
  });

  test("each leg of a Chain is answered in its own way", async () => {
    const wrappers = [{ chain: { then: [{ env: quiz() }] } }];
    const isQuestion = ({ body }) => body.messages[1].content.includes("Name the colours.");
    const script = (request) => (isQuestion(request) ? REPLY : solver(request));
    const { play } = await setUp(script, { wrappers, textOnly: true });
    expect(await play()).toMatchObject({ episodes: 1, successes: 1 });
  });

  test("episodes on one task are separate draws, which the cache repeats", async () => {
    const { play, meter } = await setUp(["done"], { data: folderWith({}), cache: true });
    await play(undefined, { episodes: 3 });
    await play(undefined, { episodes: 4 });
    await play(undefined, { seed: 1n });
    expect(meter.usage).toMatchObject({ calls: 5, cacheHits: 3 });
  });

  test.each([
    ["undo", "undo"],
    ["Action: no\nOn second thoughts:\naction: `undo`\nThanks", "undo"],
    ["**Action:** combine 2 * 3", "combine 2 * 3"],
    ["So: <action>\nls\npwd\n</action>", "ls\npwd"],
    ["transaction: 5", "transaction: 5"],
    ["Thought: it is stuck. Next action: undo\nThanks", "undo"],
    ["I take this action: undo", "undo"],
    ["Action: undo\nThat is my course of action: go back.\nThanks", "undo"],
    ["My course of action: use Bayes\nAnswer: 4", "My course of action: use Bayes\nAnswer: 4"],
  ])("the reply %j means %j", (text, action) => {
    expect(readMove({ text, toolCalls: [], finish: "stop" }).action).toBe(action);
  });
});

describe("trouble", () => {
  test("an environment of tensors is refused before any call", async () => {
    const { agent, target, set, requests } = await setUp(["0"], { env: "cartpole" });
    await expect(evaluate(target, set, agent, {})).rejects.toMatchObject({
      code: "invalid_policy",
    });
    expect(requests).toEqual([]);
  });

  test("an outage that outlasts the retries is played again, and costs no win", async () => {
    let calls = 0;
    const { play } = await setUp((request) => (++calls > 1 && calls <= 8 ? DOWN : solver(request)));
    expect(await play()).toMatchObject({ successRate: 1, episodes: 1, faults: 0, steps: 3 });
  });

  test("an outage that persists fails the evaluation", async () => {
    const { play } = await setUp((request) => {
      const [, task, step] = request.body.messages;
      return step && task.content.includes("3, 3, 8, 8") ? DOWN : solver(request);
    });
    await expect(play(["1-2-3-4", "3-3-8-8"])).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("HTTP 503"),
    });
  });

  test("a server with no room for the usual output limit is asked for less", async () => {
    const { play, requests } = await setUp([
      { status: 400, body: { error: { message: "max_tokens is too large" } } },
      "done",
    ]);
    expect(await play()).toMatchObject({ episodes: 1, steps: 1, faults: 0 });
    expect(requests.map(({ body }) => body.max_tokens)).toEqual([32_768, 16_384]);
  });

  test.each([
    ["refused", { text: "No.", finish: "content_filter" }],
    ["empty", ""],
    [
      "empty, with no reason",
      { body: { choices: [{ index: 0, message: { role: "assistant" } }] } },
    ],
    [
      "an unreadable call",
      {
        body: {
          choices: [{ index: 0, message: { tool_calls: [{ function: { arguments: null } }] } }],
        },
      },
    ],
    [
      "a call that the provider found malformed",
      { text: "done", finish: "MALFORMED_FUNCTION_CALL" },
    ],
    ["cut off", { text: "Action: un", finish: "length" }],
    ["too long for the context", { status: 400 }],
  ])("a reply that is %s loses its episode", async (_, bad) => {
    const { play } = await setUp((request) =>
      request.body.messages[1].content.includes("3, 3, 8, 8") ? bad : solver(request),
    );
    expect(await play(["1-2-3-4", "3-3-8-8"])).toMatchObject({ successRate: 0.5, faults: 1 });
  });

  test.each(["content_filter", "length"])(
    "a reply that ends by %s gets no second draw",
    async (finish) => {
      const { play, requests } = await setUp([{ text: "No.", finish }, "done"]);
      expect(await play()).toMatchObject({ faults: 1, steps: 0 });
      expect(requests).toHaveLength(1);
    },
  );

  test.each(['"{}"', "[1]", '{"left": '])(
    "tool arguments of %s are an invalid step",
    async (written) => {
      const { play, requests } = await setUp([
        { tool: { name: "done", arguments: written } },
        "done",
      ]);
      expect(await play()).toMatchObject({ faults: 0, steps: 2 });
      expect(requests[1].body.messages.at(-1).content).toContain("must be one JSON object");
    },
  );

  test("a prompt that overflows is trimmed once, and then the episode is lost", async () => {
    const full = { status: 400, body: { error: { message: "prompt is too long" } } };
    const { agent, target, set, requests } = await setUp([...Array(6).fill("guess"), full]);
    const job = { task: { seed: 0n, id: "1-2-3-4" }, set, random: new Random(0n) };
    const lanes = await Lanes.open(catalog, target.ref, 1);
    const [{ fault }] = await rollOut(lanes, agent, [job], { budget: new Budget(100) });
    expect(fault.cause).toContain("context_tokens");
    const [whole, trimmed, ...more] = requests.slice(6).map(({ body }) => body.messages.length);
    expect([whole, trimmed < whole, more]).toEqual([14, true, []]);
  });

  test("a wrong model name stops the evaluation", async () => {
    const { play } = await setUp([{ status: 404 }]);
    await expect(play(undefined, { episodes: 3 })).rejects.toThrow(/HTTP 404/);
  });

  test("a spent cap leaves out the unfinished episodes, and still charges their steps", async () => {
    const { agent, target, set, meter } = await setUp(solver, {
      textOnly: true,
      caps: { tokens: 5700 },
    });
    const jobs = range(30).map((index) => {
      return { task: { seed: 0n, id: "1-2-3-4" }, set, random: new Random(0n, index) };
    });
    const [lanes, budget] = [await Lanes.open(catalog, target.ref, 32), new Budget(1000)];
    const rollouts = await rollOut(lanes, agent, jobs, { budget });
    expect(rollouts.map(({ result }) => result.verdict.success)).toEqual(Array(8).fill(true));
    expect(meter.tokens).toBeLessThanOrEqual(5700);
    expect([budget.spent, budget.left]).toEqual([32, 968]);
    expect(await rollOut(lanes, agent, jobs, { budget })).toEqual([]);
  });
});
