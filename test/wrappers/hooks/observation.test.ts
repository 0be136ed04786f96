import { describe, expect, test } from "vitest";
import * as w from "../../../src/wrappers/config/builders.js";
import { corridorWith, play, RIGHT, STAY } from "../small-environments.js";

const seen = async (...how) => (await play(...how)).map((row) => row.observation);
const texts = async (...how) => (await seen(...how)).map(({ text }) => text);

test("truncate_observation keeps one side, in whole characters", async () => {
  const cut = async (options) => (await texts("parrot", [w.truncateObservation(options)], []))[0];
  expect(await cut({ characters: 5 })).toBe("Say 🙂");
  expect(await cut({ characters: 11, keep: "end" })).toBe("🙂 anything.");
});

describe("redact_observation", () => {
  const redact = w.redactObservation({ find: "key|7" });

  test("covers the text, and the data's strings, keys and numbers", async () => {
    const action = { name: "copy_file", arguments: { from: ["a Key", 7, 8], to: { key: true } } };
    const [, { text, data }] = await seen("parrot", [redact], [action]);
    expect(text).not.toMatch(/key|7/i);
    expect(data.arguments).toEqual({
      from: ["a [redacted]", "[redacted]", 8],
      to: { "[redacted]": true },
    });
  });

  test.each(["inside", "outside"])(
    "%s a block is not undone by the blocked step",
    async (where) => {
      const pair = [w.redactObservation({ find: "kitchen" }), w.blockInvalid()];
      const options = { task: "train-heat-0" };
      const actions = ["dance"];
      expect(JSON.stringify(await seen("household", [], actions, options))).toMatch(/kitchen/);
      const rows = await play(
        "household",
        where === "inside" ? pair : pair.reverse(),
        actions,
        options,
      );
      expect(rows[1].observation.text).toMatch(/^Action blocked/);
      expect(JSON.stringify(rows.map((row) => row.observation))).not.toMatch(/kitchen/);
    },
  );

  test("covers the reason of a block inside it", async () => {
    const block = w.blockActions({ actions: ["go"], reason: "find the key" });
    const [, row] = await play("parrot", [block, redact, w.delayObservation({ steps: 1 })], ["go"]);
    expect(row.blocked).toBe("find the [redacted]");
    expect(row.observation.text).toMatch(/^Action blocked: find the \[redacted\]\n/);
  });

  test("leaves alone the places where a pattern matches nothing", async () => {
    const wrappers = [w.redactObservation({ find: "y*", replacement: "_" })];
    expect(await texts("parrot", wrappers, [])).toEqual(["Sa_ 🙂🙂 an_thing."]);
  });
});

test.each([
  [w.redactObservation({ find: "north" }), "go redacted"],
  [w.redactObservation({ find: "o north", replacement: "" }), "g   "],
  [w.addHint({ text: "quickly" }), "go north qui"],
  [w.truncateObservation({ characters: 4 }), "go n"],
  [w.rewriteResponse({ replacement: "no" }), "no  "],
  [w.maskObservation({ key: "sign" }), "    "],
])("%j keeps a constrained Text in its space", async (wrapper, sign) => {
  expect((await seen("signpost", [wrapper], [[0, 0]]))[1]).toEqual({ sign, pixels: [0, 250] });
});

test("mask_observation hides the chosen elements, with a value that is in bounds", async () => {
  const pixel = w.maskObservation({ key: "pixels", indices: [0], value: 999 });
  expect(await seen("signpost", [pixel], [])).toEqual([{ sign: "go north", pixels: [255, 250] }]);
  expect((await seen("game24", [w.maskObservation({ key: "data" })], []))[0].data).toBeNull();
});

test("observation_noise has its deviation, and is clipped to the bounds", async () => {
  const noise = [w.observationNoise({ std: 20 })];
  const lengths = (await seen(corridorWith({ length: 500 }), noise, Array(500).fill(STAY))).map(
    ([, length]) => (length - 500) / 20,
  );
  expect(Math.hypot(...lengths) / Math.sqrt(lengths.length)).toBeCloseTo(1, 1);
  const pixels = (await seen("signpost", noise, Array(50).fill([0, 0]))).map((each) => each.pixels);
  expect(pixels.every(([dark, light]) => dark < 100 && light > 150)).toBe(true);
  expect(pixels.some(([, light]) => light === 255)).toBe(true);
});

describe("delay_observation", () => {
  test("shows the first observation until the others arrive", async () => {
    const wrappers = [w.delayObservation({ steps: 2 })];
    const all = await seen(corridorWith({ length: 9 }), wrappers, Array(6).fill(RIGHT));
    expect(all.map(([position]) => position)).toEqual([0, 0, 0, 1, 2, 3, 4]);
  });

  test("gives a block's reason at once, and nothing newer with it", async () => {
    const pair = [
      w.blockActions({ actions: ["x"], reason: "no" }),
      w.delayObservation({ steps: 1 }),
    ];
    for (const wrappers of [pair, pair.toReversed()]) {
      expect((await texts("parrot", wrappers, ["a", "b", "x", "c"])).slice(2)).toEqual([
        'You said "a".',
        'Action blocked: no\n\nYou said "a".',
        'You said "b".',
      ]);
    }
  });
});

test.each([
  [{}, [true, true, true]],
  [{ once: true }, [true, false, false]],
  [{ after_steps: 1 }, [false, true, true]],
  [{ after_steps: 1, once: true }, [false, true, false]],
])("add_hint with %j counts the agent's steps, not a Stage's", async (options, shown) => {
  const wrappers = [w.addHint({ text: "Try b.", ...options }), w.stage({ actions: ["x", "y"] })];
  const all = await texts("parrot", wrappers, ["a", "b"]);
  expect(all.map((text) => text.endsWith(".\n\nTry b."))).toEqual(shown);
});
