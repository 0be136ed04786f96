import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Frame } from "../../../src/core/frame.js";
import { applyChanges, takeChanges } from "../../../src/envs/js/frame-changes.js";
import { connect, failure, serve } from "../../server/support.js";
import { folderWith } from "../../support/commands.js";
import { drive } from "../../support/drive.js";
import { catalogWith } from "../support.js";

const UNRULY = "js:test/envs/js/unruly.mjs";
const PATIENCE = 50_000;

const unruly = (kwargs = {}, more = {}) => ({
  id: UNRULY,
  kwargs: JSON.stringify(kwargs),
  ...more,
});
const texts = (rows) => rows.map(({ observation }) => observation.text);
const faults = (rows) => rows.map(({ fault }) => fault);
const saying = (text) => expect.stringContaining(text);

function newMarker() {
  const marker = join(folderWith({ marker: "" }), "marker");
  /** Resolves once the trick has begun, with the process's id. */
  const begun = () =>
    vi.waitUntil(() => Number(readFileSync(marker, "utf8")), { timeout: PATIENCE });
  return { marker, begun };
}

/** A process that has ended may wait to be collected, as a zombie. */
function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

const hasEnded = (pid) => vi.waitUntil(() => !isRunning(Number(pid)), { timeout: PATIENCE });

describe("code that never returns", () => {
  test.each([
    "loop",
    "loop after an await",
    "loop of promises",
    "loop in a timer",
    "block in native code",
  ])("holds up no other stream of the same module: %s", async (trick) => {
    const { marker, begun } = newMarker();
    const stuck = await drive(unruly({ marker }));
    await stuck.reset([0]);
    const answered = vi.fn();
    const stepping = stuck.step([trick]).finally(answered);
    const pid = await begun();

    const other = await drive(unruly());
    await other.reset([0]);
    expect(faults(await other.step(["pid"]))).toEqual([undefined]);
    expect([isRunning(pid), answered.mock.calls]).toEqual([true, []]);

    process.kill(pid, "SIGKILL");
    expect(faults(await stepping)).toEqual([saying("its process was killed by SIGKILL")]);
  });

  test("is killed at the deadline, and its neighbours are told whose fault that was", async () => {
    const env = await drive(unruly({}, { stepTimeout: 2 }), { lanes: 4 });
    const [pid] = texts(await env.reset([0, 0, 0, 0]));
    const late = "step() did not answer within 2 s (step_timeout), so its process was killed.";
    const innocent = expect.stringMatching(/another lane ended the process.*On lane 1, step\(\)/);
    const rows = await env.step(["pid", "loop", "pid"], { only: [0, 1, 2] });
    expect(faults(rows)).toEqual([innocent, `${UNRULY}: ${late}`, innocent]);
    expect(rows.map(({ episode }) => episode.fault.kind)).toEqual(["crash", "crash", "crash"]);
    await hasEnded(pid);

    await env.reset([0, 0, 0], { only: [0, 1, 2] });
    // Lane 3 was between two steps, and its episode is not in the new process.
    const later = await env.step(["pid", "pid", "pid", "pid"]);
    expect(faults(later)).toEqual([undefined, undefined, undefined, innocent]);
  });

  test("is killed in a reset, in a verifier and in a chain of promises", async () => {
    const ref = unruly({ verifying: "loop" }, { stepTimeout: 1, maxEpisodeSteps: 2 });
    const { lanes, set, reset, step } = await drive(ref);
    await lanes.start([0], [{ set, options: '{"trick":"loop"}' }]);
    expect(lanes.frame.faults[0].cause).toContain("reset() did not answer within 1 s");
    await reset([0]);
    expect(faults(await step(["loop of promises"]))).toEqual([saying("after an await")]);
    await reset([0]);
    await step(["pid"]);
    expect(faults(await step(["pid"]))).toEqual([saying("verify() did not answer within 1 s")]);
  });
});

test.each([
  ["exit", /its process exited with code 3 during step\(\)/],
  ["fill the heap", /during step\(\).*heap out of memory/s],
])("a process that dies (%s) faults its lane, and is replaced", async (trick, cause) => {
  vi.stubEnv("NODE_OPTIONS", "--max-old-space-size=96");
  onTestFinished(() => void vi.unstubAllEnvs());
  const env = await drive(unruly(), { source: catalogWith() });
  await env.reset([0]);
  expect(faults(await env.step([trick]))).toEqual([expect.stringMatching(cause)]);
  await env.reset([0]);
  expect(faults(await env.step(["pid"]))).toEqual([undefined]);
});

test("an exception faults only its lane, and one outside a call faults none", async () => {
  const env = await drive(unruly(), { lanes: 2 });
  const [, pid] = texts(await env.reset([0, 0]));
  const rows = await env.step(["throw", "throw later"]);
  expect(faults(rows)).toEqual([saying("step() threw Error: on purpose"), undefined]);
  expect(texts(await env.step(["pid"], { only: [1] }))).toEqual([pid]);
});

test("with ownProcess, lanes share neither a module's state nor a crash", async () => {
  const source = catalogWith();
  const shared = await drive(unruly(), { lanes: 3, source });
  await shared.reset([0, 0, 0]);
  expect(texts(await shared.step(["count", "count", "count"]))).toEqual(["1", "2", "3"]);

  const apart = await drive(unruly({ ownProcess: true }), { lanes: 3, source });
  await apart.reset([0, 0, 0]);
  expect(texts(await apart.step(["count", "count", "count"]))).toEqual(["1", "1", "1"]);
  const rows = await apart.step(["count", "exit", "count"]);
  expect(faults(rows)).toEqual([undefined, saying(`${UNRULY}: its process exited`), undefined]);
  expect([rows[0], rows[2]].map(({ observation }) => observation.text)).toEqual(["2", "2"]);
});

test("a module gets no model key that the operator did not list", async () => {
  for (const name of ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OWN_KEY", "PLAIN"])
    vi.stubEnv(name, `value of ${name}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const source = catalogWith({ keyVariables: ["OWN_KEY"], workerKeys: ["ANTHROPIC_API_KEY"] });
  const env = await drive(unruly(), { source });
  await env.reset([0]);
  const [variables] = texts(await env.step(["variables"]));
  expect(variables.match(/(?<=value of )\w+/g).sort()).toEqual(["ANTHROPIC_API_KEY", "PLAIN"]);
});

test("a process serves one stream after another, unless one leaves something running", async () => {
  const source = catalogWith();
  const play = async (trick) => {
    const env = await drive(unruly(), { source });
    const [pid] = texts(await env.reset([0]));
    const [result] = texts(await env.step([trick]));
    await env.lanes.close();
    return { pid, result };
  };
  const first = await play("count");
  expect(await play("leave a timer")).toMatchObject({ pid: first.pid });
  const daemonic = await play("start a daemon");
  expect(daemonic.pid).not.toBe(first.pid);
  await Promise.all([first.pid, daemonic.pid].map(hasEnded));
  if (process.platform === "linux") await hasEnded(daemonic.result);
});

test("an edit to a file that a module imports reaches the next stream", async () => {
  const folder = folderWith({
    "env.mjs": `import word from "./word.mjs";
      export default class { reset() { return { observation: word }; } step() {} }`,
  });
  for (const word of ["before", "after"]) {
    writeFileSync(join(folder, "word.mjs"), `export default "${word}";`);
    const env = await drive(`js:${join(folder, "env.mjs")}`);
    expect(texts(await env.reset([0]))).toEqual([word]);
    await env.lanes.close();
  }
});

test("a module that was edited to other spaces is not played on an open stream", async () => {
  const code = (n) => `export default class {
    observationSpace = { kind: "discrete", n: ${n} };
    reset() { return { observation: 0 }; }
    step() { process.exit(); }
  }`;
  const path = join(folderWith({ "env.mjs": code(2) }), "env.mjs");
  const { lanes, set, reset, step } = await drive(`js:${path}`);
  await reset([0]);
  writeFileSync(path, code(3));
  await step([""]);
  await lanes.start([0], [{ set }]);
  expect(lanes.frame.faults[0].cause).toContain("declares spaces that differ");
});

test.each(["SIGTERM", "SIGKILL"] as const)(
  "%s ends a server whose module is looping, and the module's process",
  async (signal) => {
    const { marker, begun } = newMarker();
    const config = join(folderWith({ "config.yaml": "drain_timeout: 0.1" }), "config.yaml");
    const args = ["serve", "--listen", "127.0.0.1:0", "--env", "*", "--config", config];
    const server = spawn(process.execPath, ["bin/rigline.js", ...args]);
    onTestFinished(() => void server.kill("SIGKILL"));
    const [line] = await once(createInterface(server.stdout), "line");
    const environment = { id: UNRULY, kwargsJson: JSON.stringify({ marker }) };
    const { stream } = await connect(line.split(" ").at(-1), undefined).lanes({ environment });
    stream.write({ reset: { optionsJson: '{"trick":"loop"}' } });
    const pid = await begun();
    server.kill(signal);
    expect(await once(server, "exit")).toEqual(signal === "SIGTERM" ? [0, null] : [null, signal]);
    await hasEnded(pid);
  },
);

test("a server that is told to stop does not wait for an environment that is loading", async () => {
  const { marker } = newMarker();
  const code = `require("fs").appendFileSync(${JSON.stringify(marker)}, "."); for (;;);`;
  const environment = { id: `js:${join(folderWith({ "env.cjs": code }), "env.cjs")}` };
  const server = await serve({ allowed: ["*"] });
  const client = server.as("trainer");
  void failure(client.call("/DescribeEnvironment", { environment }));
  const opening = failure(client.lanes({ environment }));
  await vi.waitUntil(() => readFileSync(marker, "utf8") !== "", { timeout: PATIENCE });
  await server.drain(3600);
  expect(await opening).toContain("The server is stopping");
});

test("each per-lane field of a frame crosses to another frame's lanes", () => {
  const [inner, outer] = [3, 5].map((count) => new Frame({ kind: "json" }, count));
  inner.rewards[2] = -0.5;
  inner.terminated[2] = 1;
  inner.taskTexts[2] = "Win.";
  inner.fail(0, "It broke.");
  const [fault] = inner.faults;
  outer.taskTexts[4] = "As before.";
  applyChanges(outer, [1, 4], takeChanges(inner, [2, 0]));
  expect([outer.rewards[1], outer.terminated[1], outer.faults[4]]).toEqual([-0.5, 1, fault]);
  expect([outer.taskTexts[1], outer.taskTexts[4]]).toEqual(["Win.", "As before."]);
  expect(takeChanges(inner, [0, 1, 2])).toEqual([]);
});
