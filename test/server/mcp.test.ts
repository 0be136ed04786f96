import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { inlineDocument } from "../../src/core/input/document.js";
import { openContext } from "../../src/server/context.js";
import { startOpenEnv } from "../../src/server/openenv/endpoint.js";
import { folderWith } from "../support/commands.js";
import { TOKENS, tokenOf } from "./support.js";

const NOTES = fileURLToPath(new URL("../envs/mcp/notes.mjs", import.meta.url));
const RIDDLE = `export default class {
  reset() { return { observation: { text: "Say the word.", data: "secret" }, info: { word: "secret" } }; }
  step() { return { observation: "Heard.", terminated: true, info: { word: "secret" } }; }
  verify() { throw new Error("expected secret"); }
}`;
const WAIT = { timeout: 60_000 };

const context = await openContext({ allowed: ["js:*", "mcp:*"] });
afterAll(() => context.close());

async function serve(settings = {}) {
  const listen = "127.0.0.1:0";
  const endpoint = await startOpenEnv(context, { listen, ...settings }, { token: TOKENS });
  onTestFinished(() => endpoint.close());
  return endpoint.url;
}

async function cards(name, settings = {}, wrappers = []) {
  const curriculum = await context.curricula.open({ name, ref: { id: "game24" } });
  const tasks = { ids: ["1-2-3-4"] };
  await curriculum.set([{ wrappers: inlineDocument(wrappers, "wrappers"), tasks }]);
  const url = `${await serve(settings)}/curricula/${name}/mcp`;
  return { curriculum, url, entries: () => curriculum.journal.read().entries };
}

const headersOf = (role) => ({ authorization: `Bearer ${tokenOf(role)}` });

async function connect(url, role = "trainer", options = {}) {
  const client = new Client({ name: "test", version: "1" }, options);
  const opened = [];
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: headersOf(role) },
    fetch: (to, init) => fetch(to, init).finally(() => opened.push(init.method)),
  });
  onTestFinished(() => client.close());
  await client.connect(transport);
  const call = async (name, given = {}) => {
    const result = await client.callTool({ name, arguments: given });
    return { ...result, text: result.content[0].text, facts: result._meta?.rigline };
  };
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  return { client, transport, opened, call, names };
}

const finish = async (url, role = "trainer") =>
  (await fetch(url, { method: "DELETE", headers: headersOf(role) })).json();

async function win(call) {
  await call("combine", { left: 1, operator: "*", right: 2 });
  await call("rigline_act", { action: "combine 2 * 3" });
  return call("combine", { left: 6, operator: "*", right: 4 });
}

test("the SDK's client wins an episode under a Contract, and the curriculum counts it", async () => {
  const rule = { use: "block_pattern", pattern: "^undo", reason: "No going back." };
  const { url, entries, curriculum } = await cards("won", { max_sessions: 1 }, [
    { contract: rule },
  ]);
  const { client, call, names } = await connect(url);
  expect(await names()).toEqual(["rigline_get_task", "combine", "undo", "done", "rigline_act"]);
  expect((await call("done")).text).toContain("Call rigline_get_task first");
  const task = await call("rigline_get_task");
  expect(task.text).toContain("1, 2, 3, 4");
  expect(await call("undo")).toMatchObject({
    isError: true,
    text: expect.stringContaining("No going back."),
  });
  expect((await call("rigline_get_task")).text).toBe(task.text);
  expect(await win(call)).toMatchObject({
    isError: false,
    text: expect.stringMatching(/You win.*episode has ended/s),
    facts: { reward: 1, done: true, success: true, steps: 4, epoch: 1 },
  });
  expect(await call("rigline_get_task")).toMatchObject({ isError: true });
  // The only session is free again, although its client is still connected.
  expect(await (await connect(url)).call("rigline_get_task")).toEqual(task);
  await client.close();
  expect(entries()).toMatchObject([{ won: true, played: 4, task: { id: "1-2-3-4" } }]);
  expect(entries()[0].wrapperSet).not.toBe(curriculum.base.hash);
});

test.each([
  ["ends its session", {}, ({ transport }) => transport.terminateSession()],
  ["drops its connection", {}, ({ client }) => client.close()],
  ["falls silent", { timeout: 1 }, () => {}],
])("a client that has seen its task and %s loses", async (how, settings, leave) => {
  const { url, entries } = await cards(how.replaceAll(" ", "-"), settings);
  const [onlooker, player] = [await connect(url), await connect(url)];
  await onlooker.names();
  await onlooker.transport.terminateSession();
  await vi.waitFor(() => expect(player.opened).toContain("GET"), WAIT);
  expect((await player.call("rigline_get_task")).text).toContain("1, 2, 3, 4");
  await leave(player);
  await vi.waitFor(() => expect(entries()).toMatchObject([{ won: false, played: 0 }]), WAIT);
});

test.each([
  ["legacy", "legacy"],
  ["auto", "modern"],
])("a named episode outlives its %s connections, and is its token's alone", async (mode, era) => {
  const { url, entries } = await cards(`named-${mode}`);
  const call = async (name, given = {}, episode = "one", role = "trainer") => {
    const options = { versionNegotiation: { mode } };
    const { client, call } = await connect(`${url}?episode=${episode}`, role, options);
    expect(client.getProtocolEra()).toBe(era);
    return call(name, given).finally(() => client.close());
  };
  await call("rigline_get_task");
  expect((await call("done", {}, "one", "evaluator")).text).toContain("No episode is running");
  await win(call);
  expect(await finish(`${url}?episode=one`)).toMatchObject({ success: true, steps: 3 });
  await call("rigline_get_task", {}, "two");
  expect(await finish(`${url}?episode=two`)).toMatchObject({ success: false, abandoned: true });
  expect((await call("rigline_get_task", {}, "two")).text).toContain("has ended");
  expect(await finish(`${url}?episode=three`)).toEqual({ started: false });
  expect(entries().map(({ won }) => won)).toEqual([true, false]);
});

test("episodes with one group key get the same task", async () => {
  const url = `${await serve()}/envs/game24/mcp?group=7`;
  const [one, other] = [await connect(url), await connect(url)];
  const task = await one.call("rigline_get_task");
  expect(task.text).toContain("make 24");
  expect(await other.call("rigline_get_task")).toEqual(task);
});

test("with no name, a client that prefers the revision without sessions falls back", async () => {
  const { url } = await cards("fallback");
  const { call } = await connect(url, "trainer", { versionNegotiation: { mode: "auto" } });
  await call("rigline_get_task");
  expect((await win(call)).facts.success).toBe(true);
});

test("a Chain's next leg announces its own tools", async () => {
  const { url } = await cards("chain", {}, [{ chain: { then: [{ env: "household" }] } }]);
  const { client, call, names } = await connect(url);
  const announced = new Promise((resolve) =>
    client.setNotificationHandler("notifications/tools/list_changed", resolve),
  );
  await call("rigline_get_task");
  expect((await win(call)).facts.done).toBe(false);
  await announced;
  expect(await names()).toContain("open");
});

test("an environment with no tools takes its actions as JSON, and a bad one costs no step", async () => {
  const url = `${await serve()}/envs/cartpole/mcp?episode=pole`;
  const { client, call } = await connect(url);
  const { tools } = await client.listTools();
  expect(tools[1].inputSchema.properties.action).toMatchObject({ type: "integer", maximum: 1 });
  expect(JSON.parse((await call("rigline_get_task")).text).value).toHaveLength(4);
  expect((await call("rigline_act", { action: 7 })).text).toContain("The action is refused");
  expect((await call("rigline_act", { move: 1 })).text).toContain('takes the argument "action"');
  expect((await call("push")).text).toContain('no tool "push"');
  expect((await call("rigline_act", { action: 1 })).facts).toEqual({ reward: 1, done: false });
  expect((await finish(url)).steps).toBe(1);
});

test("the agent gets no data, info or fault's cause, and cannot call a verifier", async () => {
  const tasks = [{ id: "a", prompt: "Tidy up.", expected: "secret" }];
  const file = { server: [process.execPath, NOTES], verifier: { tool: "check" }, tasks };
  const folder = folderWith({ "riddle.mjs": RIDDLE, "notes.json": JSON.stringify(file) });
  const base = await serve();
  const open = (id) => connect(`${base}/envs/${encodeURIComponent(id)}/mcp`);
  const riddle = await open(`js:${folder}/riddle.mjs`);
  const notes = await open(`mcp:${folder}/notes.json`);
  const results = [
    await riddle.call("rigline_get_task"),
    await riddle.call("rigline_act", { action: "please" }),
    await notes.call("rigline_get_task"),
    await notes.call("check", { expected: "" }),
    await notes.call("submit"),
  ];
  expect(results.slice(1)).toMatchObject([
    { isError: true, facts: { faulted: true } },
    { text: expect.stringContaining("Tidy up.") },
    { isError: true },
    { facts: { success: false } },
  ]);
  expect(JSON.stringify(results)).not.toContain("secret");
  expect(await notes.names()).not.toContain("check");
});

test("the agent is not told why an episode failed to start", async () => {
  const tasks = [
    { id: "a", prompt: "Hi.", setup: [{ name: "read", arguments: { name: "secret" } }] },
  ];
  const file = { server: [process.execPath, NOTES], verifier: { tool: "check" }, tasks };
  const id = `mcp:${folderWith({ "notes.json": JSON.stringify(file) })}/notes.json`;
  const notes = await connect(`${await serve()}/envs/${encodeURIComponent(id)}/mcp`);
  expect(await notes.call("rigline_get_task")).toMatchObject({
    isError: true,
    text: "The environment failed to start. Call rigline_get_task to try again.",
  });
});

test("roles, held-out tasks and the allow-list hold, and a wrong URL is named", async () => {
  const base = await serve();
  const { tasks } = await context.catalog.describe({ id: "game24" });
  const heldOut = tasks.all.find(({ id }) => !tasks.isTraining(id)).id;
  const url = `${base}/envs/game24/mcp?task=${heldOut}`;
  await expect(connect(url, "viewer")).rejects.toThrow(/trainer/);
  expect(await (await connect(url)).call("rigline_get_task")).toMatchObject({
    isError: true,
    text: expect.stringContaining("held out"),
  });
  const shown = await (await connect(url, "evaluator")).call("rigline_get_task");
  expect(shown.text).toContain(heldOut.replaceAll("-", ", "));
  await expect(connect(`${base}/envs/gym:CartPole-v1/mcp`)).rejects.toThrow("--env");
  await expect(connect(`${base}/envs/game24/mcp?epsode=1`)).rejects.toThrow("epsode");
  expect((await finish(`${base}/envs/game24/mcp`)).message).toContain("?episode=NAME");
});
