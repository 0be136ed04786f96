import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { connect } from "../../../dist/client/index.js";
import { tryOrUndefined } from "../../../src/core/errors.js";
import { failure, serve, tokenOf } from "../../server/support.js";
import { folderWith } from "../../support/commands.js";

const NOTES = new URL("notes.mjs", import.meta.url);
const page = readFileSync(new URL("../../../docs/benchmarks.md", import.meta.url), "utf8");
const EXAMPLE = parse(/```yaml\n(server:.*?)```/s.exec(page)[1]);

/** The manual's task file with some changes, on a server that allows only that file. */
async function setUp(changes = {}, { role = "evaluator", files = {} } = {}) {
  const folder = folderWith({
    "notes.mjs": `import ${JSON.stringify(fileURLToPath(NOTES))};`,
    "notes.yaml": stringify({ ...EXAMPLE, ...changes }),
    ...files,
  });
  const id = `mcp:${join(folder, "notes.yaml")}`;
  const { address } = await serve({ allowed: [id] });
  const rig = await connect(address, { token: tokenOf(role) });
  onTestFinished(() => rig.close());
  return { rig, id, folder };
}

const call = (name, given = {}) => ({ name, arguments: given });
const playing = (...actions) => ({
  async play(episode) {
    for (const action of actions) if (!episode.ended) await episode.step(action);
  },
});
const WIN = [call("remove", { name: "draft" }), call("submit")];

test("the manual's tasks are played under a Contract, and judged by a tool that the agent cannot call", async () => {
  const { rig, id } = await setUp();
  const wrappers = [{ contract: { use: "block_tools", tools: ["list"] } }];
  const env = await rig.make(id, { wrappers });
  expect((await env.reset()).observation.text).toMatch(/^Delete the draft\..*submit/s);
  const said = async (action) => (await env.step(action)).observation.text;
  expect(await said('read(name="draft")')).toBe("Hello");
  expect(await said(call("read", { name: "diary" }))).toContain("ENOENT");
  expect(await said(call("read"))).toContain('"name" is missing');
  expect(await said(call("check", { expected: "" }))).toContain('no tool "check"');
  expect(await said("I am done.")).toContain("Call a tool");
  expect((await env.step("list()")).facts.blocked).toBeTruthy();
  await env.step(WIN[0]);
  expect(await env.step(WIN[1])).toMatchObject({ reward: 1, facts: { success: true } });

  await env.reset();
  expect(await env.step(WIN[1])).toMatchObject({ terminated: true, facts: { success: false } });
});

test("a program judges from the answer, the calls and the folder, even at the step limit", async () => {
  const judge = `import { readdirSync, readFileSync } from "node:fs";
    const { task, expected, answer, calls, folder } = JSON.parse(readFileSync(0));
    console.log("Judging", task);
    if (answer === "garble") process.exit();
    const score = calls.length / 10 + readdirSync(folder).length / 2;
    console.log(JSON.stringify({ success: answer === expected, score }));`;
  const { rig, id } = await setUp(
    {
      verifier: { command: ["node", "./judge.mjs"] },
      step_limit: 2,
      tasks: [{ id: "sum", prompt: "What is 2 + 2?", expected: "4" }],
    },
    { files: { "judge.mjs": judge } },
  );
  const env = await rig.make(id);
  const last = async (...actions) => {
    await env.reset();
    for (const action of actions.slice(0, -1)) await env.step(action);
    return (await env.step(actions.at(-1))).facts;
  };
  const write = call("write", { name: "work", text: "2 + 2" });
  expect(await last(write, 'submit("4")')).toMatchObject({ success: true, score: 0.6 });
  expect(await last(write, write)).toMatchObject({ success: false, score: 0.7 });
  expect((await last('submit("garble")')).fault).toContain("the verifier must give true, false or");
});

test("what a failing verifier prints reaches the user, and not the agent", async () => {
  const files = { "judge.mjs": 'throw new Error("wanted 42");' };
  const { rig, id } = await setUp({ verifier: { command: ["node", "./judge.mjs"] } }, { files });
  const faults = [];
  const play = async (episode) => faults.push((await episode.step(call("submit"))).facts.fault);
  const result = await rig.evaluate(id, { play }, { seeds: [0] }).catch((error) => error.message);
  expect(JSON.stringify(result)).toContain("wanted 42");
  expect(faults[0]).toMatch(/The verifier failed\.$/);
});

test("a server that dies is played again, and loses the episode only if the same call kills it again", async () => {
  const { rig, id, folder } = await setUp();
  const once = call("crash", { mark: join(folder, "crashed") });
  expect(await rig.evaluate(id, playing(WIN[0], once, WIN[1]))).toMatchObject({
    successRate: 1,
    faults: 0,
  });
  expect(existsSync(once.arguments.mark)).toBe(true);
  expect(await rig.evaluate(id, playing(WIN[0], call("crash")))).toMatchObject({
    successRate: 0,
    faultCauses: [expect.stringMatching(/exited with code 3.*Out of ink/s)],
  });
});

test("a server that no longer starts is an outage", async () => {
  const { rig, id, folder } = await setUp(
    { server: ["sh", "./start.sh"] },
    {
      files: { "start.sh": 'cd "$(dirname "$0")" && [ ! -e down ] && exec node notes.mjs' },
    },
  );
  await rig.describe(id);
  writeFileSync(join(folder, "down"), "");
  expect(await failure(rig.evaluate(id, playing(...WIN)))).toMatch(/^unavailable.*with code 1/);
});

test("a server gets no model key, and one that hangs ends with its children and its folder", async () => {
  vi.stubEnv("OPENAI_API_KEY", "secret");
  onTestFinished(() => vi.unstubAllEnvs());
  const { rig, id } = await setUp();
  const env = await rig.make(id);
  await env.reset();
  const { pid, folder, ...seen } = JSON.parse((await env.step("inspect()")).observation.text);
  expect(seen).toEqual({ task: "tidy" });
  void env.step("hang()").catch(() => {});
  await rig.describe(id);
  rig.close();
  const state = () => tryOrUndefined(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? ") Z";
  await expect.poll(() => !existsSync(folder) && state(), { timeout: 60_000 }).toMatch(/\) Z/);
});

test("the allow-list and the roles decide what a client may run and play", async () => {
  const hidden = { id: "exam", prompt: "Wait.", attributes: { split: "test" }, expected: "secret" };
  const { rig, id, folder } = await setUp(
    { tasks: [...EXAMPLE.tasks, hidden] },
    { role: "trainer", files: { "other.yaml": stringify(EXAMPLE) } },
  );
  expect(await failure(rig.describe(`mcp:${folder}/other.yaml`))).toMatch(/^not_allowed/);
  const roundabout = `mcp:${dirname(folder)}/x/../${folder.split("/").at(-1)}/notes.yaml`;
  expect(await rig.tasks(roundabout)).toEqual([{ id: "tidy", attributes: { split: "train" } }]);
  expect(await failure(rig.describe(id, { envKwargs: { server: ["env"] } }))).toMatch(
    /^invalid_argument.*env_kwargs.*server/,
  );
  const exam = rig.evaluate(id, playing(...WIN), { tasks: { ids: ["exam"] } });
  expect(await failure(exam)).toMatch(/^not_allowed.*held/);
  expect(await failure(rig.makeVec(id, 129))).toContain("more than 128 lanes");
});

test("a mistake in the file is named", async () => {
  const { rig, id, folder } = await setUp();
  const refusal = (changes) => {
    writeFileSync(join(folder, "notes.yaml"), stringify({ ...EXAMPLE, ...changes }));
    return failure(rig.describe(id));
  };
  expect(await refusal({ server: "node notes.mjs" })).toMatch(/notes.yaml, line 1.*server/);
  expect(await refusal({ verifier: {} })).toContain("either a tool or a command");
  expect(await refusal({ server: ["./missing"] })).toMatch(/^unavailable.*could not start.*ENOENT/);
  expect(await refusal({ hidden_tools: ["remov"] })).toMatch(/no tool "remov".*"remove"/);
  expect(await refusal({ submit_tool: "list" })).toContain('its own tool "list"');
  expect(await refusal({ tasks: [...EXAMPLE.tasks, ...EXAMPLE.tasks] })).toContain("listed twice");
});
