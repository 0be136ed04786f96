import { on, once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { inlineDocument } from "../../../src/core/input/document.js";
import { readPlainJson } from "../../../src/core/input/plain-json.js";
import { openContext } from "../../../src/server/context.js";
import { startOpenEnv } from "../../../src/server/openenv/endpoint.js";
import { openEnvSchema, openEnvSettings } from "../../../src/server/openenv/settings.js";

const folder = mkdtempSync(join(tmpdir(), "rigline-"));
const ECHO = `js:${join(folder, "echo.mjs")}`;
writeFileSync(
  join(folder, "echo.mjs"),
  `import { writeFileSync } from "node:fs";
  export default class {
    reset({ options }) {
      this.name = options?.name;
      return { observation: "ready", info: { options } };
    }
    async step(action) {
      if (action === "crash") throw new Error("the disk is full");
      if (action === "wait") await new Promise((resolve) => setTimeout(resolve, 30));
      return { observation: action };
    }
    close() { writeFileSync(new URL("closed " + this.name, import.meta.url), ""); }
  }`,
);
const context = await openContext({ allowed: [ECHO] });
const events = [];
context.events.subscribe((event) => events.push(event));

afterAll(async () => {
  await context.close();
  rmSync(folder, { recursive: true });
});

async function serve(settings = {}, access = {}) {
  const endpoint = await startOpenEnv(context, { listen: "127.0.0.1:0", ...settings }, access);
  onTestFinished(() => endpoint.close());
  return endpoint.url;
}

async function connect(base, options = {}, query = "") {
  const socket = new WebSocket(`${base.replace("http", "ws")}/ws${query}`, options);
  const messages = on(socket, "message");
  await once(socket, "open");
  const nextText = async () => String((await messages.next()).value[0]);
  const next = async () => JSON.parse(await nextText()).data;
  const ask = (type, data = undefined) => {
    socket.send(JSON.stringify({ type, data }));
    return next();
  };
  return { socket, nextText, next, ask };
}

async function http(url, headers = {}, body = undefined) {
  const sent = request(url, { headers, method: body ? "POST" : "GET" }).end(JSON.stringify(body));
  const [response] = await once(sent, "response");
  return { status: response.statusCode, ...JSON.parse((await response.toArray()).join("")) };
}

const FOURS = { task: "4-4-4-4" };
const combine = (left, operator, right) => ({
  type: "call_tool",
  tool_name: "combine",
  arguments: { left, operator, right },
});

test("text and tool calls win an episode, whose verdict reaches the client and watchers", async () => {
  const { ask } = await connect(await serve({ env: "game24" }));
  const { tools } = (await ask("step", { type: "list_tools" })).observation;
  expect(tools.map(({ name }) => name)).toEqual(["combine", "undo", "done"]);
  expect(tools[0].input_schema.required).toEqual(["left", "operator", "right"]);
  const start = await ask("reset", { ...FOURS, episode_id: "mine" });
  expect(start).toMatchObject({ reward: null, done: false, metadata: { rigline: FOURS } });
  const missing = await ask("step", { type: "call_tool", tool_name: "fly" });
  expect(missing.observation.error.error_type).toBe("tool_not_found");
  await ask("step", { action: "combine 4 * 4", metadata: {} });
  await ask("step", combine(16, "+", 4));
  expect(await ask("step", combine(20, "+", 4))).toMatchObject({
    observation: { tool_name: "combine", result: expect.stringContaining("You win"), error: null },
    reward: 1,
    done: true,
    metadata: { rigline: { success: true, terminated: true, truncated: false } },
  });
  expect(await ask("state")).toMatchObject({ episode_id: "mine", step_count: 4, done: true });
  expect(events.at(-1)).toMatchObject({ environment: "game24", episodes: [{ steps: 4 }] });
  expect(await ask("step", { action: "undo" })).toMatchObject({ rigline_code: "needs_reset" });
});

test("a new epoch reaches an open session, and a group keeps its episode across it", async () => {
  const curriculum = await context.curricula.open({ name: "a/b", ref: { id: "cartpole" } });
  const base = `${await serve()}/curricula/a%2Fb`;
  const [one, other] = [await connect(base), await connect(base)];
  const before = await one.ask("reset", { group: 7 });
  const wrappers = inlineDocument([{ contract: { use: "max_steps", steps: 1 } }], "wrappers");
  await curriculum.set([{ wrappers }]);
  expect(await other.ask("reset", { group: "7" })).toEqual(before);
  expect((await one.ask("reset")).metadata.rigline.epoch).toBe(1);
  expect(await one.ask("step", { action: 0 })).toMatchObject({
    done: true,
    metadata: { rigline: { truncated: true } },
  });
  expect(events.at(-1)).toMatchObject({ type: "episodes", curriculum: "a/b" });
});

test.each([
  ["cartpole", 1, 2],
  ["game24", { name: "undo", arguments: {} }, { name: "fly", arguments: {} }],
])("the schemas of %s describe what is sent and received", async (env, good, bad) => {
  const base = `${await serve()}/envs/${env}`;
  const schemas = await http(`${base}/schema`);
  const fits = (name, value) => new Ajv2020({ strict: false }).validate(schemas[name], value);
  expect([good, bad].map((action) => fits("action", { action }))).toEqual([true, false]);
  const { ask } = await connect(base);
  await ask("reset");
  expect(fits("observation", (await ask("step", { action: good })).observation)).toBe(true);
  expect(fits("observation", {})).toBe(false);
  expect(fits("state", await ask("state"))).toBe(true);
});

test("a fault is an error with no score, and the session goes on after a reset", async () => {
  const { ask } = await connect(`${await serve()}/envs/${ECHO}`);
  await ask("reset");
  expect(await ask("step", { action: "crash" })).toEqual({
    code: "EXECUTION_ERROR",
    rigline_code: "fault",
    message: expect.stringContaining("the disk is full"),
  });
  expect(events.at(-1).episodes).toMatchObject([{ fault: { code: "fault" }, result: undefined }]);
  await ask("reset");
  expect((await ask("step", { action: 42 })).observation.text).toBe("42");
});

test("64-bit integers keep their digits, and digits in text stay text", async () => {
  const { socket, nextText } = await connect(await serve({ env: ECHO }));
  const options = '"big":-9007199254740993,"text":"\\" 9007199254740993 NaN"';
  socket.send(`{"type":"reset","data":{"seed":18446744073709551615,${options}}}`);
  expect(await nextText()).toContain(`{${options}},"rigline":{"seed":18446744073709551615}`);
  expect(readPlainJson("[0.12345678901234567890, -Infinity]")).toEqual([
    0.12345678901234568,
    -Infinity,
  ]);
});

test("bad messages get OpenEnv's codes, and step nothing", async () => {
  const { socket, next, ask } = await connect(await serve({ env: "cartpole" }));
  await ask("reset");
  const refusals = {
    "{": "INVALID_JSON",
    "[]": "VALIDATION_ERROR",
    '{"type":"dance"}': "UNKNOWN_TYPE",
    '{"type":"reset","data":{"seed":-1}}': "VALIDATION_ERROR",
    '{"type":"reset","data":{"group":[1]}}': "VALIDATION_ERROR",
    '{"type":"step","data":{"action":2}}': "VALIDATION_ERROR",
    '{"type":"step","data":{"action":NaN}}': "VALIDATION_ERROR",
    '{"type":"step","data":{"action":0,"force":1}}': "VALIDATION_ERROR",
    '{"type":"step","data":{"type":"call_tool","tool_name":"push"}}': "VALIDATION_ERROR",
  };
  for (const [text, code] of Object.entries(refusals)) {
    socket.send(text);
    expect((await next()).code, text).toBe(code);
  }
  expect((await ask("state")).step_count).toBe(0);
  expect((await ask("step", { action: 0 })).reward).toBe(1);
});

test("many sessions run at once, and each is answered in order", async () => {
  const base = await serve({ env: ECHO });
  const play = async (_, index) => {
    const { socket, next, ask } = await connect(base);
    await ask("reset");
    const actions = ["wait", ...Array.from({ length: 17 }, (_, step) => `${index}.${step}`)];
    for (const action of actions) socket.send(JSON.stringify({ type: "step", data: { action } }));
    for (const action of actions) expect((await next()).observation.text).toBe(action);
  };
  await Promise.all(Array.from({ length: 32 }, play));
});

describe("a session's lane and slot are freed", () => {
  const ways = {
    "when it says close": ({ socket }) => socket.send('{"type":"close"}'),
    "when its connection drops": ({ socket }) => socket.terminate(),
    "when it stops answering pings": ({ socket }) => socket.pause(),
  };
  test.each(Object.keys(ways))("%s", async (name) => {
    const timeout = name.includes("pings") ? 3 : 900;
    const base = await serve({ env: ECHO, max_sessions: 1, timeout });
    const first = await connect(base);
    await first.ask("reset", { name });
    expect(await (await connect(base)).next()).toMatchObject({ code: "CAPACITY_REACHED" });
    ways[name](first);
    await vi.waitFor(() => expect(readdirSync(folder)).toContain(`closed ${name}`), 60_000);
    expect((await (await connect(base)).ask("reset")).done).toBe(false);
  });
});

test("an idle client that answers pings outlives the timeout", async () => {
  const { socket, ask } = await connect(await serve({ env: "cartpole", timeout: 2 }));
  await ask("reset");
  for (let pings = 0; pings < 5; pings++) await once(socket, "ping");
  expect((await ask("step", { action: 0 })).reward).toBe(1);
});

test("JSON-RPC calls and a WebSocket share one session", async () => {
  const base = await serve({ env: "game24" });
  const call = (method, params) =>
    http(`${base}/mcp`, {}, { jsonrpc: "2.0", id: 1, method, params });
  const session = (await call("openenv/session/create", {})).result;
  const { ask } = await connect(base, {}, `?session_id=${session.session_id}`);
  await ask("reset", FOURS);
  expect((await call("tools/list", session)).result.tools).toHaveLength(3);
  const { result } = await call("tools/call", { ...session, name: "done" });
  expect(result).toMatchObject({ data: expect.stringContaining("give up"), done: true });
  expect((await ask("state")).done).toBe(true);
  await call("openenv/session/close", session);
  expect((await call("tools/list", session)).error.message).toContain("No session");
  expect((await call("constructor", {})).error.code).toBe(-32601);
});

test("what is not served is refused by name", async () => {
  const base = await serve();
  for (const [path, status, words] of [
    ["/schema", 404, "/curricula/NAME"],
    ["/curricula/absent/schema", 404, "absent"],
    ["/envs/gym:CartPole-v1/metadata", 403, "--env"],
    ["/reset", 404, "WebSocket /ws"],
  ]) {
    expect(await http(base + path)).toMatchObject({
      status,
      message: expect.stringContaining(words),
    });
  }
  const { ask } = await connect(`${base}/envs/gym:CartPole-v1`);
  expect(await ask("reset")).toMatchObject({ code: "FACTORY_ERROR", rigline_code: "not_allowed" });
  await expect(serve({ env: "cartpol" })).rejects.toThrow("cartpole");
  await expect(serve({ listen: base.slice("http://".length) })).rejects.toThrow("Cannot listen");
});

describe("access", () => {
  test("a token guards all but /health, as a header or a URL's password", async () => {
    const base = await serve({ env: "cartpole" }, { token: "sesame" });
    const withPassword = (password) => base.replace("//", `//rigline:${password}@`);
    expect(await http(`${base}/health`)).toEqual({ status: "healthy" });
    for (const url of [base, withPassword("wrong")]) {
      expect((await http(`${url}/schema`)).status).toBe(401);
      await expect(connect(url)).rejects.toThrow("401");
    }
    await connect(base, { headers: { authorization: "Bearer sesame" } });
    expect((await http(`${withPassword("sesame")}/metadata`)).name).toBe("cartpole");
  });

  test("a browser on another site is refused", async () => {
    const base = await serve({ env: "cartpole" });
    for (const headers of [
      { origin: "http://other.test" },
      { origin: "null" },
      { origin: "http://127.0.0.1:1" },
      { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" },
      { host: "rebound.test", origin: "http://rebound.test" },
    ]) {
      expect((await http(`${base}/schema`, headers)).status).toBe(403);
      await expect(connect(base, { headers })).rejects.toThrow("403");
    }
    await connect(base, { origin: base });
  });

  test("only a shared server with a token listens beyond loopback", async () => {
    const everywhere = { listen: "0.0.0.0:0" };
    await expect(serve(everywhere)).rejects.toThrow("--token-file");
    await expect(serve(everywhere, { acceptsCallables: true })).rejects.toThrow("loopback only");
  });
});

test("flags override the config, and a private server listens only when asked", () => {
  const config = { openenv: openEnvSchema.parse({ listen: "127.0.0.1:1", env: "cartpole" }) };
  expect(openEnvSettings({}, {})).toBeUndefined();
  expect(openEnvSettings({ private: true }, config)).toBeUndefined();
  expect(openEnvSettings({ openenvCurriculum: "a" }, config)).toEqual({
    listen: "127.0.0.1:1",
    curriculum: "a",
  });
  expect(openEnvSchema.parse("127.0.0.1:2")).toEqual({ listen: "127.0.0.1:2" });
  expect(() => openEnvSchema.parse({ env: "a", curriculum: "b" })).toThrow("not both");
});
