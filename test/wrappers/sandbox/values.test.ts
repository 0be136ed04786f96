import { describe, expect, test } from "vitest";
import { readValue, writeValue } from "../../../src/core/batch.js";
import { box, dict, discrete } from "../../../src/core/spaces.js";
import { bareAfter, evaluated, underCode } from "./support.js";

const AWKWARD = {
  name: "awkward",
  observationSpace: dict({
    ids: box(0, 2n ** 63n - 1n, [2], "int64"),
    floats: box(-1, 1, [5], "float64"),
    data: { kind: "json" },
    level: discrete(3),
  }),
  actionSpace: box(-1, 1, [2]),
};
const SEEN = {
  ids: [2n ** 62n + 1n, 1],
  floats: [Number.NaN, Infinity, -0, 7, 0.5],
  data: null,
  level: 1,
};
const ARRAY = '{"$array":{"dtype":"uint8","shape":[2],"data":"AQI="}}';
const INFO = `{"f":1.0,"n":1,"a":${ARRAY},"t":{"$tuple":[1.0,"],\\""]},"m":{"$map":[[1,2.0],[2,3]]},"l":[1.0,2.0]}`;

/** Lanes of an environment whose values are out of bounds, or do not survive plain JSON. */
async function awkwardUnder(code) {
  const received = [];
  const viewed = [];
  const show = (lanes, _, frame) => {
    for (const lane of lanes) {
      writeValue(AWKWARD.observationSpace, frame.observations, lane, SEEN);
      frame.observations[2].texts[lane] = '{"x":1.0,"y":1}';
      frame.infos[lane] = INFO;
    }
  };
  const environment = {
    description: AWKWARD,
    reset: show,
    step(lanes, actions, frame) {
      received.push(readValue(AWKWARD.actionSpace, actions, 0));
      show(lanes, actions, frame);
    },
    stateViews(lanes) {
      viewed.push(...lanes);
      return lanes.map(() => ({ steps: received.length }));
    },
    close() {},
  };
  const source = { describe: async () => AWKWARD, open: async () => environment };
  return { ...(await underCode(code, { env: "awkward", source })), received, viewed };
}

describe("what a hook leaves alone", () => {
  test("is neither checked nor changed", async () => {
    const run = await awkwardUnder(`
      export const onAction = (action) => [...action];
      export const onTransition = (step) => ({ ...step, reward: 2 });
      export const onObservation = ({ level, ...rest }) => ({ level, ...rest });`);
    const [row] = await run.step([[5, -0]]);
    expect(run.received).toEqual([[5, -0]]);
    expect(row.observation).toEqual({ ...SEEN, data: { x: 1, y: 1 } });
    expect(run.lanes.frame.infos[0]).toBe(INFO);
  });

  test("stays exact beside what it changes", async () => {
    const run = await awkwardUnder(`
      export const onAction = ([a]) => [a, 0.25];
      export function onTransition(step) {
        const { observation: seen, info } = step;
        seen.ids[1] = seen.ids[0] + 2n;
        seen.floats[4] = 0.1;
        seen.data.y = 2;
        info.m[2] = 4;
        info.l[1] = 3;
        delete info.n;
        info.added = 1;
        return step;
      }`);
    const [{ observation }] = await run.step([[5, 0]]);
    expect(run.received).toEqual([[5, 0.25]]);
    expect(observation.ids).toEqual([2n ** 62n + 1n, 2n ** 62n + 3n]);
    expect(observation.floats).toEqual([Number.NaN, Infinity, -0, 7, 0.1]);
    expect(run.lanes.observations[2].texts[0]).toBe('{"x":1.0,"y":2}');
    expect(run.lanes.frame.infos[0]).toBe(
      INFO.replace('"n":1,', "").replace("[2,3]", "[2,4]").replace("2.0]}", '3.0],"added":1}'),
    );
  });

  test.each([
    ["onAction", "[value[0], 2]", "2 is out of range"],
    ["onTransition", "(value.observation.level = 3, value)", 'takes 0 to 2, at "level"'],
    ["onTransition", "(value.observation.ids[1] = 0.5, value)", "0.5 is not an integer"],
    ["onTransition", "(value.observation.extra = 1, value)", "an object with the keys ids"],
  ])("does not excuse %s from returning %s", async (hook, body, cause) => {
    const run = await awkwardUnder(`export const ${hook} = (value) => ${body};`);
    expect((await run.step([[5, 0]]))[0].fault).toContain(cause);
  });

  test("a hook cannot write a tag of typed JSON", async () => {
    const run = await awkwardUnder(
      'export const onTransition = (s) => ({ ...s, info: { a: { $object: { pickle: "" } } } })',
    );
    await run.step([[0, 0]]);
    expect(run.lanes.frame.infos[0]).toBe('{"a":{"$map":[["$object",{"pickle":""}]]}}');
  });
});

describe("ctx.state", () => {
  test("is fetched only once code reads it, however it does", async () => {
    const run = await awkwardUnder(`export function onTransition(step, ctx) {
      ctx.memory.calls = (ctx.memory.calls ?? 0) + 1;
      if (ctx.step === 0) return step;
      try { step.info = { ...ctx }["sta" + "te"]; } catch { step.info = { caught: true }; }
      return { ...step, reward: ctx.memory.calls };
    }`);
    await run.step([[0, 0]]);
    expect(run.viewed).toEqual([]);
    expect(await run.step([[0, 0]])).toMatchObject([{ info: { steps: 2 }, reward: 2 }]);
    expect(await run.step([[0, 0]])).toMatchObject([{ info: { steps: 3 }, reward: 3 }]);
    expect(run.viewed).toEqual([0, 0]);
  });

  test("is the environment's view, or null where it has none", async () => {
    expect(await evaluated("ctx.state.angle")).toBeCloseTo((await bareAfter([0]))[2], 6);
    const code = "export const onTransition = (s, ctx) => ({ ...s, info: { view: ctx.state } })";
    const run = await underCode(code, { env: "gym:CartPole-v1" });
    expect((await run.step([0]))[0].info).toEqual({ view: null });
  });
});
