import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../../src/core/json.js";
import { expandArrays, lookupIn } from "../../../src/lanes/traces/arrays.js";
import { readTrace } from "../../../src/lanes/traces/read.js";
import { replayTrace } from "../../../src/lanes/traces/replay.js";
import { parseTrace } from "../../../src/lanes/traces/trace.js";
import * as w from "../../../src/wrappers/config/builders.js";
import { catalog, drive } from "../../support/drive.js";

const CAMERA = "js:test/lanes/camera.mjs";

async function recorded(wrappers = []) {
  const env = await drive(CAMERA, { record: true, wrappers, lanes: 2 });
  const rows = [await env.reset([1, 2]), await env.step([0, 0]), await env.step([0, 0])];
  return { seen: rows.map(([, row]) => row.observation), trace: rows[2][1].episode.trace };
}

const throughFile = (trace) => parseTrace(parseJson(stringifyJson(trace)));

test("each large array is held once, as its bytes, and small ones stay lists", async () => {
  const { trace } = await recorded();
  const sizes = Object.values(trace.arrays).map((bytes: Uint8Array) => bytes.buffer.byteLength);
  expect(sizes.sort()).toEqual([4 * 588, 588, 588, 588]);
  expect(trace.version).toBe(2);
  expect(trace.steps[0].observation).toEqual({
    picture: { array: expect.any(String), dtype: "uint8", shape: [14, 14, 3] },
    depth: { array: expect.any(String), dtype: "float32", shape: [14, 14, 3] },
    heading: [1, 1],
  });
});

test("a file holds what the agent saw and what the environment showed, and replays", async () => {
  const plain = await recorded();
  const noisy = await recorded([w.observationNoise({ std: 0.1 })]);
  const { start, steps, arrays } = throughFile(noisy.trace);
  const expanded = ({ observation }) => expandArrays(observation, lookupIn(arrays));
  expect([start, ...steps].map(expanded)).toEqual(noisy.seen);
  expect([start, ...steps].flatMap((step) => step.environment).map(expanded)).toEqual(plain.seen);
  expect((await replayTrace(catalog, throughFile(noisy.trace))).difference).toBeUndefined();
});

test("an image in an info is held as bytes too", async () => {
  const data = Buffer.alloc(600, 7).toString("base64");
  const source = {
    describe: (ref) => catalog.describe(ref),
    async open(ref, count) {
      const environment = await catalog.open(ref, count);
      const step = environment.step.bind(environment);
      environment.step = async (lanes, actions, frame) => {
        await step(lanes, actions, frame);
        frame.infos[0] = `{"view":{"$array":{"dtype":"uint8","shape":[20,30],"data":"${data}"}}}`;
      };
      return environment;
    },
  };
  const env = await drive("cartpole", { record: true, source });
  await env.reset([0]);
  await env.step([0]);
  const { steps, arrays } = throughFile(env.lanes.traceSoFar(0));
  const [[hash, held]] = Object.entries(arrays);
  expect(held).toBe(data);
  expect(steps[0].info).toEqual({ view: { array: hash, dtype: "uint8", shape: [20, 30] } });
});

test("a trace with no large array is version 1", async () => {
  const env = await drive("cartpole", { record: true });
  await env.reset([0]);
  const trace = throughFile(env.lanes.traceSoFar(0));
  expect(trace.version).toBe(1);
  expect(trace).not.toHaveProperty("arrays");
});

/** Release 0.2.0 wrote it, with `rigline play js:test/lanes/camera.mjs --seed 2 --record`. */
const VERSION_1 = readFileSync("test/lanes/trace-v1.json", "utf8");

test("a trace of version 1 with images opens and replays", async () => {
  const trace = await readTrace(VERSION_1);
  expect(trace).toEqual(JSON.parse(VERSION_1));
  expect(trace.steps[1].observation).toHaveProperty("picture.3.4.1", 100);
  expect((await replayTrace(catalog, trace)).difference).toBeUndefined();
});

test("the committed trace of version 2 holds the same images, and replays", async () => {
  const trace = await readTrace(readFileSync("test/lanes/trace-v2.json", "utf8"));
  expect(trace.version).toBe(2);
  const seen = expandArrays(trace.steps[1].observation, lookupIn(trace.arrays));
  expect(seen).toEqual(JSON.parse(VERSION_1).steps[1].observation);
  expect((await replayTrace(catalog, trace)).difference).toBeUndefined();
});

test("a replay names the element that differs, wherever the record holds it", async () => {
  const { trace } = await recorded();
  const differenceFrom = async (record) =>
    (await replayTrace(catalog, { ...record, env_kwargs: '{"tint":1}' })).difference;
  const element = `At step 2, the agent's "observation" at picture[3][4][1] was 100 in the record, but is 101 in the replay.`;
  expect(await differenceFrom(await readTrace(VERSION_1))).toBe(element);
  expect(await differenceFrom(throughFile(trace))).toBe(element);
  expect(await differenceFrom({ ...trace, arrays: undefined })).toMatch(
    /^At step 2, the agent's "observation" at picture.array was "\w{16}" in the record, but is "\w{16}"/,
  );
});

test("a trace that is read a step at a time is what JSON says, whatever its texts hold", async () => {
  const trace = JSON.parse(VERSION_1);
  trace.start.info = { steps: [1, 2] };
  trace.task = "steps";
  trace.steps[0].info = { text: 'a "], {[ \\', steps: [[], {}] };
  for (const data of [trace, { ...trace, steps: [] }])
    for (const indent of [0, 2])
      expect(await readTrace(JSON.stringify(data, null, indent))).toEqual(data);
  const broken = { ...trace, steps: [trace.steps[0], { ...trace.steps[1], reward: "1" }] };
  await expect(readTrace(JSON.stringify(broken))).rejects.toThrow(/^steps\[1\]\.reward: /);
  await expect(readTrace(VERSION_1.slice(0, -400))).rejects.toThrow("cannot be read");
});
