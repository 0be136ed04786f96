import { describe, expect, test } from "vitest";
import { batchOf } from "../../src/core/batch.js";
import { Frame } from "../../src/core/frame.js";
import { showSpace } from "../../src/core/spaces.js";
import { drive } from "../support/drive.js";
import { playAll, sourceOf } from "./support.js";

const ADD = {
  name: "add",
  parameters: {
    type: "object",
    properties: { amount: { type: "integer", minimum: 1 }, unit: { enum: ["g", "kg"] } },
    required: ["amount"],
    additionalProperties: false,
  },
};

/** Adds to a total. `changes` replace its members. */
function adder(changes = {}) {
  return () => ({
    tools: [ADD, { name: "rest" }],
    total: 0,
    reset({ random }) {
      this.total = 0;
      return { observation: { text: "Reach 3.", data: random.below(1e9) } };
    },
    step(action) {
      if (action === "crash") throw new Error("the spring broke");
      this.total += action.arguments?.amount ?? 0;
      return { observation: { text: `Total ${this.total}.`, data: this.total } };
    },
    ...changes,
  });
}

const add = (amount) => ({ name: "add", arguments: { amount } });

async function started(build, options = {}) {
  const game = await drive("mine", { source: sourceOf(build), ...options });
  await game.reset(new Array(options.lanes ?? 1).fill(0));
  return game;
}

describe("a lifted environment", () => {
  test("gives each lane its own copy", async () => {
    const game = await started(adder(), { lanes: 2 });
    await game.step([add(1), add(5)]);
    const rows = await game.step([add(1), add(5)]);
    expect(rows.map((row) => row.observation.text)).toEqual(["Total 2.", "Total 10."]);
  });

  test("hands reset the seed, the task and the options, and keeps the task text apart", async () => {
    const reset = ({ seed, task, options }) => ({
      observation: { text: "Hello.", data: [seed, task, options.level] },
      taskText: "Wave.",
      info: { level: options.level },
    });
    const game = await started(
      adder({ reset, tasks: ["a", { id: "b", attributes: { split: "test" } }] }),
    );
    const [row] = await game.reset([2n ** 60n], { options: { task: "b", level: 2 } });
    expect([row.observation.data, row.info]).toEqual([[2n ** 60n, "b", 2], { level: 2 }]);
    expect(game.lanes.frame.taskTexts).toEqual(["Wave."]);
    expect((await game.reset([7], { options: { level: 1 } }))[0].observation.data).toEqual([
      7,
      "a",
      1,
    ]);
  });

  test("carries the lane's generator on through an unseeded reset", async () => {
    const game = await started(adder());
    const draws = [];
    for (const seed of [5, undefined, 5, undefined]) {
      draws.push((await game.reset([seed]))[0].observation.data);
    }
    expect(draws.slice(2)).toEqual(draws.slice(0, 2));
    expect(draws[1]).not.toBe(draws[0]);
  });

  test("makes no promise when it is synchronous", async () => {
    const environment = await sourceOf(adder()).open({ id: "mine" }, 2);
    const { observationSpace, actionSpace } = environment.description;
    const frame = new Frame(observationSpace, 2);
    expect(environment.reset([0, 1], [{}, {}], frame)).toBeUndefined();
    expect(environment.step([0, 1], batchOf(actionSpace, [add(1), add(2)]), frame)).toBeUndefined();
    expect(frame.observations[0].texts).toEqual(["Total 1.", "Total 2."]);
  });

  test("runs async lanes at the same time", async () => {
    const waiting = [];
    const step = (action) =>
      new Promise((resolve) => {
        waiting.push(() => resolve({ observation: action }));
        if (waiting.length === 3) for (const answer of waiting.reverse()) answer();
      });
    const game = await started(async () => adder({ step, timeoutSeconds: 5 })(), { lanes: 3 });
    const rows = await game.step(["a", "b", "c"]);
    expect(rows.map((row) => row.observation.text)).toEqual(["a", "b", "c"]);
  });

  test("shares no data with its author", async () => {
    const game = await started(
      adder({
        state: { marks: [1] },
        step(action) {
          action.arguments.amount = 99;
          setImmediate(() => this.state.marks.push(2));
          return { observation: { text: "", data: this.state }, truncated: true };
        },
        stateView() {
          return this.state;
        },
      }),
      { record: true },
    );
    (await game.lanes.stateViews([0]))[0].marks.push(7);
    const [row] = await game.step([add(1)]);
    await new Promise(setImmediate);
    expect(await game.lanes.stateViews([0])).toEqual([{ marks: [1, 2] }]);
    expect(row.episode.trace.steps[0].environment).toMatchObject([
      { action: add(1), observation: { data: { marks: [1] } } },
    ]);
  });

  test.each([
    [undefined, undefined],
    [() => true, { success: true, score: 1 }],
    [async () => ({ success: false, score: 0.5 }), { success: false, score: 0.5 }],
  ])(
    "is truncated at its step limit, with its own verdict or none (%#)",
    async (verify, verdict) => {
      const game = await started(adder({ verify, stepLimit: 2 }));
      expect((await game.step([add(1)]))[0].truncated).toBe(false);
      const [last] = await game.step([{ name: "nonsense" }]);
      expect([last.truncated, last.terminated]).toEqual([true, false]);
      expect(last.episode.result.verdict).toEqual(verdict);
    },
  );

  test("closes every copy", async () => {
    let closed = 0;
    const game = await started(adder({ close: async () => closed++ }), { lanes: 3 });
    await game.lanes.close();
    expect(closed).toBe(3);
  });

  test("renders only as ansi, and only if its author does", async () => {
    const open = (changes, mode) => sourceOf(adder(changes)).open({ id: "mine" }, 1, mode);
    expect((await open({})).render).toBeUndefined();
    await expect(open({ render: () => "" }, "human")).rejects.toThrow(/only render_mode is "ansi"/);
    const game = await started(adder({ render: () => [].missing() }));
    await expect(game.lanes.render([0])).rejects.toThrow(/render\(\) threw TypeError/);
  });
});

describe("a tool call", () => {
  test.each([
    [{ name: "ad" }, 'There is no tool "ad". Did you mean "add"?'],
    [{ name: "add" }, 'The call to "add" is refused: "amount" is missing.'],
    [add("1"), 'The call to "add" is refused: "amount" must be integer.'],
    [
      { name: "add", arguments: { amount: 0, unit: "lb" } },
      'The call to "add" is refused: "amount" must be >= 1; "unit" must be one of ["g","kg"].',
    ],
    [
      { name: "rest", arguments: { for: 1 } },
      'The call to "rest" is refused: "for" is not an argument.',
    ],
  ])("%j is an invalid step that says why, and never reaches step", async (call, text) => {
    const game = await started(adder());
    const row = await playAll(game, [add(2), call]);
    expect(row).toMatchObject({ observation: { text, data: 2 }, reward: 0, fault: undefined });
    expect(game.lanes.frame.invalid[0]).toBe(1);
    expect((await game.step([add(1)]))[0].observation.data).toBe(3);
  });

  test("that is refused shows how things stand, where the author can say", async () => {
    const game = await started(adder({ tools: [], observe: () => "All is calm." }));
    expect((await game.step([add(1)]))[0].observation.text).toBe(
      "There are no tools here. Answer in plain text.\n\nAll is calm.",
    );
  });

  test("is checked against a draft-07 schema too", async () => {
    const parameters = { ...ADD.parameters, $schema: "http://json-schema.org/draft-07/schema#" };
    const game = await started(adder({ tools: [{ name: "add", parameters }] }));
    expect((await playAll(game, [add(0), add(2)])).observation.data).toBe(2);
  });

  test("that is refused gets its Stage refused", async () => {
    const wrappers = [{ stage: { actions: [add(1), add(0)] } }];
    await expect(started(adder(), { wrappers })).rejects.toThrow(/action 2 of 2, .*is invalid/);
  });
});

describe("a fault", () => {
  test("carries the stack, spares other lanes, and gets its lane a new copy", async () => {
    const log = [];
    const build = () => adder({ number: log.push("built"), close: () => log.push("closed") })();
    const game = await started(build, { lanes: 2 });
    log.length = 0;
    const [broken, sound] = await game.step(["crash", add(1)]);
    expect(broken.fault).toMatch(
      /^mine: step\(\) threw Error: the spring broke\n.*single\.test\.ts/,
    );
    expect([broken.truncated, broken.episode.result]).toEqual([true, undefined]);
    expect(sound.observation.data).toBe(1);
    await game.reset([0], { only: [0] });
    expect(log).toEqual(["closed", "built"]);
    expect((await game.step([add(1), add(1)])).map((row) => row.observation.data)).toEqual([1, 2]);
  });

  const cycle = {};
  cycle.self = cycle;
  test.each([
    [undefined, /expected \{observation, reward, .*got nothing/],
    [["text", 0, false], /expected \{observation, reward, .*got \["text",0,false\]/],
    [{ observation: "", done: true }, /unknown field "done". Use "terminated"/],
    [{ observation: "", rewards: 1 }, /Did you mean "reward"/],
    [{ observation: "", reward: Number.NaN }, /"reward" must be a finite number, got NaN/],
    [{ observation: "", terminated: 1 }, /"terminated" must be a boolean, got 1/],
    [{ observation: [1, 2] }, /declare observationSpace/],
    [{ observation: "", info: { seen: new Set() } }, /info.seen: a Set is not plain data/],
    [{ observation: "", info: cycle }, /contains itself/],
  ])("names what is malformed in a step's result (%#)", async (result, message) => {
    const game = await started(adder({ step: async () => result }));
    const [row] = await game.step(["go"]);
    expect(row.fault).toMatch(message);
    expect(row.observation.text).toBe("Reach 3.");
  });

  test("in the verifier leaves no verdict", async () => {
    const [row] = await (await started(adder({ stepLimit: 1, verify: () => "yes" }))).step(["go"]);
    expect(row.fault).toMatch(/verify\(\) returned something malformed: expected a boolean or/);
    expect(row.episode.result).toBeUndefined();
  });

  test("in the state view is still a fault at the next step", async () => {
    const game = await started(adder({ stateView: () => Promise.reject(new Error("fog")) }));
    expect(await game.lanes.stateViews([0])).toEqual([null]);
    expect((await game.step(["go"]))[0].fault).toMatch(/stateView\(\) threw Error: fog/);
  });

  test("ends a step that never answers, whose late answer changes nothing", async () => {
    let answer = () => {};
    const step = (action) =>
      action === "hang"
        ? new Promise((resolve) => {
            answer = () => resolve({ observation: "late", reward: 5 });
          })
        : { observation: "prompt" };
    const game = await started(adder({ step, timeoutSeconds: 0.02 }), { lanes: 2 });
    const rows = await game.step(["hang", "go"]);
    expect(rows.map((row) => row.fault)).toEqual([
      "mine: step() did not answer within 0.02 s (timeoutSeconds).",
      undefined,
    ]);
    await game.reset([0, 0]);
    answer();
    await new Promise(setImmediate);
    expect(game.lanes.frame.rewards[0]).toBe(0);
  });
});

describe("a declaration", () => {
  const spaces = {
    position: { kind: "box", low: [-1, 0], high: Infinity, shape: [2] },
    pixels: { kind: "box", low: 0, high: 255, shape: [1, 2], dtype: "uint8" },
    rest: {
      kind: "tuple",
      spaces: [
        { kind: "multi_discrete", nvec: [2, 3] },
        { kind: "multi_binary", n: 2 },
        { kind: "text" },
      ],
    },
  };

  test("gives tensor spaces as plain data", async () => {
    const observe = (x, choice = 2) => ({
      observation: {
        position: Float32Array.of(x, 1),
        pixels: [[0, 255]],
        rest: [[1, choice], [0, 1], "hi"],
      },
    });
    const game = await started(() => ({
      observationSpace: { kind: "dict", spaces },
      actionSpace: { kind: "discrete", n: 3, start: -1 },
      reset: () => observe(0),
      step: (action) => observe(action / 2, action + 3),
    }));
    expect(showSpace(game.description.observationSpace)).toBe(
      "Dict(position: Box([-1, 0], Infinity, (2,), float32), pixels: Box(0, 255, (1, 2), uint8), " +
        "rest: Tuple(MultiDiscrete([2, 3]), MultiBinary((2,)), Text))",
    );
    expect((await game.step([-1]))[0].observation).toEqual({
      ...observe(0).observation,
      position: [-0.5, 1],
    });
    expect((await game.step([0]))[0].fault).toMatch(
      /not in observationSpace: 3 is out of range.*"rest.0"/,
    );
  });

  test.each([
    [
      { actionSpace: { kind: "discreet", n: 2 }, tools: [] },
      /actionSpace: .*Did you mean "discrete"/,
    ],
    [{ observationSpace: 4 }, /observationSpace: expected a space like/],
    [
      { observationSpace: { ...spaces.position, low: [0] } },
      /observationSpace.low: .*shape \(2,\)/,
    ],
    [
      { observationSpace: { ...spaces.position, high: -2 } },
      /observationSpace.low: it is above high/,
    ],
    [{ observationSpace: { ...spaces.pixels, high: 256 } }, /256 does not fit in uint8/],
    [
      { observationSpace: { kind: "dict", spaces: { a: { kind: "discrete" } } } },
      /spaces.a.n: .*required/,
    ],
    [{ actionSpace: { kind: "discrete", n: 2 } }, /tools: .*leave out actionSpace/],
    [{ tools: [ADD, ADD] }, /tools\[1\]: "add" is listed twice/],
    [
      { tools: [{ name: "a", parameters: { type: "text" } }] },
      /tools\[0\].parameters: .*JSON Schema/,
    ],
    [{ tasks: ["a", "a"] }, /tasks\[1\]: "a" is listed twice/],
    [{ stepLimit: 0 }, /stepLimit: .*got 0/],
    [{ verify: true }, /"verify" must be a method/],
  ])("that is wrong is refused, naming the place (%#)", async (changes, message) => {
    await expect(sourceOf(adder(changes)).describe({ id: "mine" })).rejects.toThrow(message);
  });
});
