import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/core/input/limits.js";
import { giveWay } from "../../../src/util/turns.js";
import { folderWith } from "../../support/commands.js";
import { failure, http, pushes, serve, tokenOf, wrappersOf } from "../support.js";

const environment = { id: "cartpole" };
const MB = 2 ** 20;
const nested = (depth) => `{"a":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
const chained = (depth) => (depth ? [{ link: { then: [{ wrappers: chained(depth - 1) }] } }] : []);
const check = (client, ...set) => client.call("/CheckWrappers", { wrappers: wrappersOf(...set) });
const HOOK = "export const onAction = (action) => action;";

/** For each limit: a value, and a call of a given size. */
const SIZED = {
  lanes: [8, (client, lanes) => client.lanes({ environment, lanes })],
  total_lanes: [
    8,
    async (client, lanes) => {
      const first = await client.lanes({ environment, lanes: 5 });
      await client.lanes({ environment, lanes: lanes - 5 }).finally(() => first.stream.end());
    },
  ],
  lessons: [
    3,
    async (client, count) => {
      await client.call("/OpenCurriculum", { name: "c", environment });
      await client.call("/SetLessons", { curriculum: "c", lessons: Array(count).fill({}) });
    },
  ],
  wrappers: [3, (client, count) => check(client, { chain: { then: Array(count - 1).fill({}) } })],
  chain_depth: [2, (client, depth) => check(client, ...chained(depth))],
  nesting: [
    9,
    async (client, depth) =>
      (await client.lanes({ environment })).ask({ reset: { optionsJson: nested(depth) } }),
  ],
  stage_actions: [
    4,
    (client, count) => check(client, { setup: { by_task: { 1: Array(count).fill(0) } } }),
  ],
  code_characters: [70_000, (client, size) => check(client, { rule: { code: HOOK.padEnd(size) } })],
  document_mb: [
    1,
    (client, size) => client.call("/CheckWrappers", { wrappers: { json: "[]".padEnd(size * MB) } }),
  ],
};

test.each(Object.entries(SIZED))(
  "%s lets its value in, and refuses more by name",
  async (setting, [most, call]) => {
    const limits = { [setting]: most };
    await call((await serve({ limits })).as("trainer"), most);
    const refusal = await failure(call((await serve({ limits })).as("trainer"), most + 1));
    expect(refusal).toContain(`limits.${setting} `);
  },
);

test("so do the sizes of a request, a batch, an answer and a model", async () => {
  const openenv = { listen: "127.0.0.1:0", env: "cartpole" };
  const limits = { message_mb: 2, model_mb: 1, http_message_mb: 1, lanes: 10 ** 6 };
  const { as, openEnvUrl } = await serve({ limits, openenv });
  const client = as("trainer");
  const upload = (size) => failure(client.call("/UploadPolicy", { onnx: Buffer.alloc(size) }));
  expect(await upload(MB + 1)).toMatch(/^invalid_policy.*limits\.model_mb/);
  expect(await upload(2 * MB)).toMatch(/^invalid_argument: The request.*limits\.message_mb/);
  const open = (lanes) => client.lanes({ environment, lanes });
  expect(await failure(open(10 ** 6))).toMatch(/^invalid_argument: A batch.*limits\.message_mb/);
  const huge = wrappersOf({
    stage: { by_task: { 1: Array(500).fill(1e20) }, task: "x".repeat(2 * MB - 12_000) },
  });
  const grown = {
    json: huge.json.replaceAll("100000000000000000000", "1e15").replace("xxxx", "x".repeat(7000)),
  };
  expect(await failure(client.call("/CheckWrappers", { wrappers: grown }))).toMatch(
    /The answer.*limits\.message_mb/,
  );
  const body = " ".repeat(MB + 1);
  expect((await http(`${openEnvUrl}/mcp`, tokenOf("trainer"), { body })).text).toContain(
    "limits.http_message_mb",
  );
});

test("streams and lanes are given back, however a call ends", async () => {
  const client = (await serve({ limits: { streams: 2, total_lanes: 2 } })).as("trainer");
  const open = () => client.lanes({ environment });
  const [first, second] = [await open(), await open()];
  expect(await failure(open())).toMatch(/^unavailable.*limits\.streams/);
  await client.call("/ListEnvironments");
  first.stream.cancel();
  second.stream.end();
  const third = await vi.waitFor(open, 60_000);
  const failed = await vi.waitFor(async () => {
    const call = client.open("/Lanes");
    const broken = { environment, lanes: 1, resume: { cause: "" } };
    expect(await failure(call.ask({ open: broken }))).toMatch(/^invalid_argument/);
    return call;
  }, 60_000);
  await failed.ask({ open: { environment, lanes: 1 } });
  await third.ask({ reset: {} });
});

test("each token has a rate of its own, over gRPC and HTTP together, and steps are not calls", async () => {
  const { as, metricsUrl } = await serve({
    limits: { calls_per_second: 2 },
    metrics: "127.0.0.1:0",
  });
  const trainer = as("trainer");
  const now = vi.spyOn(performance, "now").mockReturnValue(1000);
  try {
    const { ask } = await trainer.lanes({ environment });
    expect((await http(metricsUrl, tokenOf("trainer"))).status).toBe(200);
    expect(await failure(trainer.call("/ListPolicies"))).toMatch(
      /^unavailable.*limits\.calls_per_second/,
    );
    expect((await http(metricsUrl, tokenOf("trainer"))).status).toBe(503);
    await ask({ reset: {} });
    await as("viewer").call("/ListPolicies");
    now.mockReturnValue(1500);
    await trainer.call("/ListPolicies");
  } finally {
    now.mockRestore();
  }
});

test("the defaults take 4,096 lanes and 1,000 lessons, and are those in the docs", async () => {
  const client = (await serve()).as("trainer");
  await client.call("/OpenCurriculum", { name: "c", environment });
  const lessons = Array.from({ length: 1000 }, (_, index) => ({
    wrappers: wrappersOf({ contract: { use: "max_steps", steps: index + 1 } }),
  }));
  await client.call("/SetLessons", { curriculum: "c", lessons });
  const { ask } = await client.lanes({ curriculum: "c", lanes: 4096 });
  await ask({ reset: {} });
  expect((await ask({ step: { actions: pushes(4096) } })).steps.terminated).toHaveLength(4096);
  const page = readFileSync(new URL("../../../docs/operations.md", import.meta.url), "utf8");
  for (const [setting, value] of Object.entries(DEFAULT_LIMITS)) {
    expect(page).toContain(`| \`${setting}\` | ${value.toLocaleString("en-US")} |`);
  }
});

test("a request that is no protobuf gets a coded error", async () => {
  const client = (await serve()).as("trainer");
  expect(await failure(client.call("/GetEpoch", Buffer.from([10, 200])))).toMatch(
    /^invalid_argument/,
  );
});

test("a client that stops reading gets no more steps, until it reads again", async () => {
  const folder = folderWith({
    steps: "",
    "wide.mjs": `import { appendFileSync } from "node:fs";
    export default class {
      reset() { return { observation: "" }; }
      async step() {
        appendFileSync(new URL("steps", import.meta.url), ".");
        await new Promise(setImmediate);
        return { observation: "x".repeat(30000) };
      }
    }`,
  });
  const stepsPlayed = () => readFileSync(join(folder, "steps")).length;
  const id = `js:${join(folder, "wide.mjs")}`;
  const { ask, stream } = await (await serve({ allowed: [id] }))
    .as("trainer")
    .lanes({ environment: { id } });
  await ask({ reset: {} });
  stream.removeAllListeners("data").pause();
  for (let step = 0; step < 1500; step++)
    stream.write({ step: { actions: { columns: [{ texts: ['""'] }] } } });
  await vi.waitFor(async () => {
    const before = stepsPlayed();
    await setTimeout(200);
    expect([before > 0, stepsPlayed()]).toEqual([true, before]);
  }, 240_000);
  // It may have taken in 1,024 requests before the first answer backed up.
  expect(stepsPlayed()).toBeLessThan(1200);
  stream.resume();
  await vi.waitFor(() => expect(stepsPlayed()).toBe(1500), 240_000);
});

test("a stream is answered all through a round that never has to wait", async () => {
  const client = (await serve()).as("trainer");
  const environment = { id: "cartpole", successJson: '{"return_at_least":400}' };
  await client.call("/OpenCurriculum", { name: "c", environment });
  const { ask } = await client.lanes({ environment });
  const round = client.open("/EndEpoch");
  await round.ask({ start: { curriculum: "c", policy: { random: true }, maxSteps: 10 ** 9 } });
  let hasEnded = false;
  round.stream.on("data", ({ progress }) => (hasEnded ||= !progress));
  for (let step = 0; step < 20; step++) await ask({ reset: {} });
  expect(hasEnded).toBe(false);
});

test("however many jobs take turns, each pass of the event loop runs one of them", async () => {
  const log = [];
  const job = async (name) => {
    for (let turn = 0; turn < 3; turn++) {
      for (const end = performance.now() + 9; performance.now() < end; );
      await giveWay();
      log.push(name);
    }
  };
  const pass = () => log.length < 20 && setImmediate(() => log.push("-") && pass());
  pass();
  await Promise.all([job("a"), job("b")]);
  expect(log.join("")).toMatch(/^(-+a-+b){3}$/);
});
