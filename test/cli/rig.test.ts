import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { Meter } from "../../src/llm/meter.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { isRigFile, loadRigFile } from "../../src/rig-run/file.js";
import { checkRigFile, openPolicies } from "../../src/rig-run/open.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { solveGame24 } from "../support/game24-solver.js";
import { mockModel } from "../support/model-mock.js";

const BIN = join(import.meta.dirname, "../../bin/rigline.js");
const KEY = "sk-not-for-any-file";

/** The model mock runs in this process, so the command must not block it. */
function rig(folder, ...flags) {
  const env = { ...process.env, OPENAI_API_KEY: KEY };
  const args = [BIN, "rig", join(folder, "rig.yaml"), "--json", ...flags];
  const running = promisify(execFile)(process.execPath, args, { env });
  const { child } = running;
  const ended = running
    .catch((failure) => failure)
    .then(({ code = 0, stdout, stderr }) => ({ code, stderr, ...JSON.parse(stdout || "{}") }));
  onTestFinished(() => void child.kill("SIGKILL"));
  return Object.assign(ended, { child });
}

const lines = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

const load = (text) => loadRigFile(join(folderWith({ "rig.yaml": text }), "rig.yaml"));

test("the file's form becomes the curriculum's settings, and its paths are beside it", async () => {
  const file = await load(`name: kitchen
env: household
tasks: {split: train}
policy: {model: openai/qwen, url: "http://localhost:8000/v1"}
designer: {use: llm, model: google/MODEL, band: [0.2, 0.8], tasks_per_round: 3}
epochs: 3
budget: {steps: 50000, tokens: 2000000}
baseline: old.onnx`);
  expect(file).toMatchObject({
    tasks: { filter: { split: "train" } },
    settings: {
      designer: "llm",
      llm: { model: "google/MODEL" },
      band_high: 0.8,
      tasks_per_round: 3,
    },
    baseline: { onnx: join(file.folder, "old.onnx") },
    data: join(file.folder, "runs/kitchen"),
  });
  const models = openLanguageModels({ anyModel: true, env: {} });
  await expect(openPolicies(file, models, new Meter())).rejects.toThrow(
    /line 5: designer: .* needs a key. Set GEMINI_API_KEY/,
  );
  expect([{ env: "cartpole" }, { listen: "x", env: "x" }].map(isRigFile)).toEqual([true, false]);
});

test.each([
  ["epoch: 3", 'epoch: unknown option "epoch". Did you mean "epochs"?'],
  ["budget: {steps: 0}", "budget.steps: "],
  ["designer: serch", 'designer.use: unknown value "serch"'],
  [
    "designer: {use: llm, modle: a/b}",
    'designer.modle: unknown option "modle". Did you mean "model"?',
  ],
  ["designer: {use: search, model: a/b}", 'designer.model: only "use: llm"'],
  ["designer: {band: [0.2, 80]}", "designer.band: "],
  [
    "designer: {tasks_per_rond: 2}",
    'designer.tasks_per_rond: unknown option "tasks_per_rond". Did you mean "tasks_per_round"?',
  ],
  ["tasks: 100", "tasks: expected a range of seeds"],
  ["baseline: openai/qwen", "baseline: There is no ONNX file"],
  ["wrappers: [{stag: {actions: [0]}}]", "wrappers[0]"],
])("%s is refused with its line and key", async (line, message) => {
  const checked = load(`env: cartpole\npolicy: random\n${line}`).then(checkRigFile);
  await expect(checked).rejects.toThrow(`rig.yaml, line 3: ${message}`);
});

test("a key that the file's models name does not reach a Python environment", () => {
  const folder = folderWith({
    "rig.yaml": `env: py:spy:make
policy: random
models: [{model: openai/qwen, api_key_env: QWEN_KEY}]`,
    "spy.py": `import os
def make():
    raise RuntimeError(f"sees {os.getenv('QWEN_KEY')} and {os.getenv('QWEN_HOME')}")`,
  });
  const env = { QWEN_KEY: KEY, QWEN_HOME: "home" };
  const { stderr } = riglineWithInput(["rig", join(folder, "rig.yaml")], [], { env });
  expect(stderr).toContain("sees None and home");
});

/** Solves the puzzle from wherever it stands, except that it gives up on every other fresh start. */
function player() {
  let starts = 0;
  return ({ body: { messages } }) => {
    const numbers = /Numbers left: (.*)/.exec(messages.at(-1).content)[1].split(", ");
    if (messages.length === 2 && starts++ % 2 === 0) return "Action: done";
    const [, left, operator, right] = solveGame24(numbers)[0].split(" ");
    if (numbers.length === 3) return `I see it.\nAction: combine ${left} ${operator} ${right}`;
    return { tool: { name: "combine", arguments: { left, operator, right } } };
  };
}

const HURRY = { contract: { use: "max_steps", steps: 5 } };
const DESIGN = JSON.stringify({
  diagnosis: "It gives up.",
  citations: [{ episode: 1, step: 1 }],
  wrappers: JSON.stringify([HURRY]),
  witness: "",
});

test("a run is interrupted, stopped by its budget, finished and exported", async () => {
  const play = player();
  let onCall = () => undefined;
  const agent = await mockModel((request) => onCall() ?? play(request));
  const designer = await mockModel([DESIGN]);
  const text = (tokens) => `env: game24
tasks: [3-3-4-13]
policy: {model: openai/agent, url: "${agent.url}", effort: low}
designer: {model: openai/designer, url: "${designer.url}", effort: high, held_out_episodes: 2}
budget: {steps: 5000, tokens: ${tokens}}
cache: true
export: out`;
  const folder = folderWith({ "rig.yaml": text(1_000_000) });

  const first = rig(folder);
  onCall = () => {
    if (agent.requests.length <= 5) return undefined;
    if (!first.child.killed) first.child.kill("SIGINT");
    return { hang: true };
  };
  const { spent, ...interrupted } = await first;
  expect(interrupted).toMatchObject({ code: 130, status: "interrupted", epoch: 0 });
  // Five calls were answered, and at least one was cancelled, which counts its worst case.
  expect(spent.tokens).toBeGreaterThan(550 + 32_768);
  expect(existsSync(join(folder, "out"))).toBe(false);
  onCall = () => undefined;

  writeFileSync(join(folder, "rig.yaml"), text(550));
  const calls = agent.requests.length;
  expect(await rig(folder)).toMatchObject({
    code: 0,
    status: "budget_spent",
    epoch: 0,
    spent: { tokens: spent.tokens },
  });
  expect(agent.requests).toHaveLength(calls);

  writeFileSync(join(folder, "rig.yaml"), text(1_000_000));
  const last = await rig(folder);
  expect(last).toMatchObject({ code: 0, status: "done", epoch: 1, reports: [{ accepted: 1 }] });
  const { input_tokens, output_tokens, cache_hits } = last.reports[0].usage;
  expect([last.spent.tokens, cache_hits]).toEqual([spent.tokens + input_tokens + output_tokens, 5]);

  const { lessons } = JSON.parse(readFileSync(join(folder, "out/lessons.json"), "utf8"));
  expect(lessons.map(({ wrappers }) => wrappers[0])).toEqual([undefined, HURRY]);
  const wins = lines(join(folder, "out/trajectories.jsonl"));
  expect(wins.map(({ source, task }) => `${source} ${task}`)).toEqual(
    Array(2).fill("policy 3-3-4-13"),
  );

  const [{ messages, tools }] = lines(join(folder, "out/chat.jsonl"));
  const bare = (list) =>
    list.map(({ role, content, tool_calls }) => [role, content || "", tool_calls?.[0].function]);
  const sent = agent.requests.map(({ body }) => [bare(body.messages), body.tools]);
  expect(messages).toHaveLength(7);
  expect(sent).toContainEqual([bare(messages.slice(0, -1)), tools]);

  const efforts = [agent, designer].map(({ requests }) => requests[0].body.reasoning_effort);
  expect(efforts).toEqual(["low", "high"]);
  expect(agent.requests[0].headers.authorization).toContain(KEY);
  const files = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  const kept = files
    .filter((path) => statSync(path).isFile())
    .map((path) => readFileSync(path, "latin1"));
  expect([...kept, last.stderr].filter((content) => content.includes(KEY))).toEqual([]);
});
