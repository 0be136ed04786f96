import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LEDGER } from "../../../src/experiments/updaters/ahe/ledger.js";
import { isWin } from "../../../src/lanes/episode.js";
import { DEFAULT_SYSTEM_PROMPT, HOW_TO_ACT } from "../../../src/policies/llm-agent/prompts.js";
import { solveGame24 } from "../../support/game24-solver.js";
import { chatStream } from "../../support/provider-streams.js";
import { call, scripted, stateOf } from "./scripted.js";

const DONE = call("done");
const systemOf = (body) => body.messages[0].content;

test("with an empty state, it is the plain LLM agent", async () => {
  const model = await scripted({ agent: [DONE] });
  await model.play(new Map());
  expect(model.asked("agent").map(systemOf)).toEqual([
    `${DEFAULT_SYSTEM_PROMPT}\n\n${HOW_TO_ACT.tools}`,
  ]);
});

test("the files of version 1 still open, and each method's part is in the prompt", async () => {
  const folder = new URL("harness-v1/", import.meta.url);
  const files = readdirSync(folder).map((name) => [
    name,
    readFileSync(new URL(name, folder), "utf8"),
  ]);
  const written = {
    "system.md": "Be bold.",
    "memory.md": "Four sixes.",
    "reflection.md": "You quit.",
  };
  const state = stateOf({ ...Object.fromEntries(files), ...written });
  const model = await scripted({ agent: [DONE] });
  await model.play(state);
  const system = systemOf(model.asked("agent")[0]);
  expect(system).toMatch(
    /^Be bold\..*Four sixes.*\[b2\] helpful=3 harmful=1: .*G0: .*Factors first.*You quit/s,
  );
  expect(system).not.toContain("c1-1");
  expect(LEDGER.read(state).log[0].changes[0].id).toBe("c1-1");
});

test.each([true, false])(
  "with tools %s, a tool's code answers or acts, and keeps its memory",
  async (tools) => {
    const moves = JSON.stringify(solveGame24(["1", "2", "3", "4"]));
    const state = stateOf({
      "tools/done.json": { description: "Never use this." },
      "tools/next.json": { description: "Play on." },
      "tools/next.js": `export function run(_, ctx) { ctx.memory.n ??= 0; return { action: ${moves}[ctx.memory.n++] }; }`,
      "tools/double.json": {
        description: "Double it.",
        parameters: { type: "object", properties: { n: { type: "number" } } },
      },
      "tools/double.js":
        "export const run = ({ n }, ctx) => [2 * n, ctx.step, Object.keys(ctx.state), typeof process];",
    });
    const agent = tools
      ? [call("double", { n: 21 }), call("next")]
      : ['Action: double {"n": 21}', "Action: next"];
    const model = await scripted({ agent });
    const rollout = await model.play(state, { tools });
    expect([isWin(rollout), rollout.steps]).toEqual([true, 3]);
    expect(model.prompts("agent")[1]).toBe('[42,0,["task","observation"],"undefined"]');
    expect(JSON.stringify(model.asked("agent")[0])).toMatch(/Never use this\..*Double it\./);
  },
);

test("a skill is read on request, and a sub-agent advises from a context of its own", async () => {
  const state = stateOf({
    "skills/sums.md": "For sums.\nAdd them up.",
    "subagents/sage.md": "When stuck.\nYou are wise.",
  });
  const asks = [call("load_skill", { name: "sum" }), call("load_skill", { name: "sums" })];
  const model = await scripted({
    agent: [...asks, call("ask_agent", { name: "sage", request: "Help?" }), "Stop now.", DONE],
  });
  expect((await model.play(state)).steps).toBe(1);
  const [first, , , sage, last] = model.asked("agent");
  expect(systemOf(first)).toMatch(/sums: For sums\..*sage: When stuck\./s);
  expect(systemOf(first)).not.toMatch(/Add them up|You are wise/);
  expect(sage.messages.map(({ content }) => content)).toEqual([
    "You are wise.",
    expect.stringMatching(/Numbers left.*Help\?/s),
  ]);
  const results = last.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  expect(results).toEqual([
    expect.stringContaining('Did you mean "sums"?'),
    "Add them up.",
    "Stop now.",
  ]);
});

test("middleware runs in order on observations, prompts and actions, and a block costs no step", async () => {
  const state = stateOf({
    "middleware/b.js": 'export const onObservation = (text) => text + " B";',
    "middleware/a.js": `
      export const onObservation = (text, ctx) => "A" + ctx.step;
      export const onPrompt = (prompt) => ({ ...prompt, system: "Rewritten." });
      export const onAction = (action, ctx) => (action.name === "done" ? ctx.block("too soon") : "done");`,
  });
  const model = await scripted({ agent: [DONE, "Action: anything"] });
  expect((await model.play(state)).path.actions).toEqual(["done"]);
  expect(model.prompts("agent")).toEqual(["A0 B", "Not played: too soon"]);
  expect(model.asked("agent").map(systemOf)).toEqual(["Rewritten.", "Rewritten."]);
});

test("reasoning goes back to the model past middleware, which never sees it", async () => {
  const seen = "(p) => ({ ...p, system: JSON.stringify(p.messages) })";
  const look = { id: "c1", name: "look", arguments: {} };
  const events = chatStream({ thought: "Look first.", call: look, input: 9, output: 9 });
  const model = await scripted({ agent: [{ events }, DONE] });
  await model.play(stateOf({ "middleware/m.js": `export const onPrompt = ${seen};` }));
  const second = model.asked("agent")[1];
  expect(systemOf(second)).not.toContain("Look first.");
  expect(second.messages[2].reasoning_content).toBe("Look first.");
});

const hook = (code) => ({ "middleware/m.js": `export const ${code};` });

test.each([
  [hook("onPrompt = ("), /middleware\/m.js: on line 1.*syntax error/],
  [hook("onPromt = (p) => p"), /Did you mean "onPrompt"/],
  [hook("onPrompt = () => {}"), /m.js: onPrompt returned nothing\.$/],
  [hook("onPrompt = (p) => ({ ...p, messages: ['hi'] })"), /what onPrompt returned: messages\[0\]/],
  [
    hook("onPrompt = (p) => ({ ...p, messages: p.messages.filter((m) => m.role !== 'tool') })"),
    /followed by its result/,
  ],
  [hook("onObservation = () => fetch('x')"), /onObservation threw ReferenceError/],
  [hook("onObservation = () => { for (;;); }"), /ran too long|ran out of time/],
  [hook("onAction = () => 7"), /what onAction returned: expected an action/],
  [hook("onAction = (_, ctx) => ctx.block('no')"), /no action was played/],
  [{ "tools/t.js": "export const run = () => 1;" }, /needs a description, in tools\/t.json/],
  [{ "tools/t.py": "" }, /tools\/t.py: it would never be used/],
  [{ "skills/s.md": "One line." }, /skills\/s.md: it needs/],
  [{ "playbook.json": { version: 2 } }, /playbook.json: version/],
])("a broken harness throws, and says why: %j", async (files, why) => {
  const model = await scripted({ agent: [call("look"), DONE] });
  await expect(model.play(stateOf(files))).rejects.toThrow(why);
});
