import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { batchOf } from "../../../src/core/batch.js";
import { box, dict } from "../../../src/core/spaces.js";
import { KeyFrames } from "../../../src/rigger/designers/llm/key-frames.js";
import { picturesIn } from "../../../src/rigger/designers/llm/pictures.js";
import { folderWith } from "../../support/commands.js";
import { PROVIDERS, QWEN_VL, thinkingModel } from "../../support/thinking-mocks.js";
import { dawdler, hook, reply, rig } from "./support.js";

describe("a round on pixels", () => {
  const SKIP = reply([], { intent: "skip" });
  const TRY = reply([], { intent: "try", witness: "[0, 0, 0, 0]" });

  async function design(provider, last = SKIP, folder?: string) {
    const script = [TRY, last];
    const settings = { baseline_rollouts: 3, validation_rollouts: 5, held_out_episodes: 0 };
    const mock = await thinkingModel(provider, () => script.shift() ?? SKIP);
    const { round } = await rig([], { id: "pixels", llm: mock.ref, folder, settings });
    return { ...mock, report: await round(dawdler, { languageModels: mock.models }) };
  }

  /** The image is four times the observation's size. */
  const placeIn = ({ data, width }) =>
    data.subarray(0, 4 * width).filter((value, index) => index % 4 < 3 && value).length / 4 - 1;

  const { claude, gemini, responses, deepseek, qwen } = PROVIDERS;

  test.each(Object.entries({ claude, gemini, responses, QWEN_VL }))(
    "shows %s the frames, and keeps them in its later prompts",
    async (_, provider) => {
      const { images, refusals, requests } = await design(provider);
      expect(refusals.filter((refusal) => !refusal.includes("max_tokens"))).toEqual([]);
      const [first, second] = images.map((pngs) => pngs.map(placeIn));
      expect(images[0][0]).toMatchObject({ width: 224, height: 64 });
      expect([first[0], first[2]]).toEqual([0, 12]);
      expect(second).toEqual([...first, 0, 2, 4]);
      expect(JSON.stringify(requests.at(-1).body)).toContain("Your try, step 2 (halfway)");
    },
  );

  test.each(Object.entries({ deepseek, qwen }))(
    "goes on with text after one refusal by %s",
    async (_, provider) => {
      const { report, refusals } = await design(provider);
      expect(report.usage.calls).toBe(2);
      expect(refusals.filter((refusal) => /image|multimodal/.test(refusal))).toHaveLength(1);
      expect(report.diagnosis.notes.join()).toContain("refused images");
    },
  );

  test("shows the episode that a lesson was rejected for, and stores no image", async () => {
    const folder = folderWith({});
    const { images, requests } = await design(
      claude,
      reply([hook("max_steps", { steps: 12 })]),
      folder,
    );
    expect(images[2].length).toBeGreaterThan(images[1].length);
    expect(JSON.stringify(requests[2].body)).toContain("episodes under it, step 12 (the end)");
    const stored = readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"))
      .join();
    expect(stored).toContain("It picks keys at random.");
    expect(stored).not.toContain("iVBORw0KGgo");
  });
});

describe("an observation", () => {
  const filled = (shape, valueAt, place = []) =>
    shape.length === 0
      ? valueAt(...place)
      : Array.from({ length: shape[0] }, (_, i) => filled(shape.slice(1), valueAt, [...place, i]));

  function seen(space, valueAt) {
    const values = [filled(space.shape, () => 0), filled(space.shape, valueAt)];
    const [first] = picturesIn(space, batchOf(space, values), 1);
    if (!first) return undefined;
    const { pixels, height, width } = first.picture;
    const at = (y, x) => [...pixels.subarray((y * width + x) * 3).subarray(0, 3)];
    return { name: first.name, size: [height, width], at };
  }

  const bytes = (...shape) => box(0, 255, shape, "uint8");
  const shade = (y, x, color = 0, frame = 0) => y + 2 * x + 10 * color + 30 * frame;

  test.each([
    ["HWC", bytes(34, 40, 3), shade, [7, 17, 27]],
    ["CHW", bytes(3, 34, 40), (c, y, x) => shade(y, x, c), [7, 17, 27]],
    ["grey", bytes(34, 40), shade, [7, 7, 7]],
    ["grey with a channel", bytes(34, 40, 1), shade, [7, 7, 7]],
    ["floats", box(0, 1, [34, 40, 3]), (...at) => shade(...at) / 255, [7, 17, 27]],
    ["signed floats", box(-1, 1, [34, 40]), (y, x) => shade(y, x) / 127.5 - 1, [7, 7, 7]],
  ])("that is %s keeps its pixels", (_, space, valueAt, pixel) => {
    const { size, at } = seen(space, valueAt);
    expect([size, at(1, 3)]).toEqual([[34, 40], pixel]);
  });

  test.each([
    ["grey frames first", bytes(4, 34, 40), (t, y, x) => shade(y, x, 0, t), [97, 97, 97]],
    ["grey frames last", bytes(34, 40, 4), (y, x, t) => shade(y, x, 0, t), [97, 97, 97]],
    ["THWC", bytes(4, 34, 40, 3), (t, y, x, c) => shade(y, x, c, t), [97, 107, 117]],
    ["TCHW", bytes(4, 3, 34, 40), (t, c, y, x) => shade(y, x, c, t), [97, 107, 117]],
    ["RGB along the channels", bytes(12, 34, 40), (c, y, x) => shade(y, x, c), [97, 107, 117]],
  ])("that stacks %s is tiled", (_, space, valueAt, newest) => {
    const { name, size, at } = seen(space, valueAt);
    expect([size, at(36 + 1, 42 + 3)]).toEqual([[70, 82], newest]);
    expect(name).toContain("its 4 frames");
  });

  test.each([
    ["no bounds", box(-Infinity, Infinity, [34, 40])],
    ["bounds that are far too wide", box(0, 255, [34, 40])],
  ])("with %s is scaled by its own values", (_, space) => {
    const { name, at } = seen(space, (y) => [0.25, 0.75][y] ?? 0.35);
    expect([at(0, 0)[0], at(1, 0)[0], at(2, 0)[0]]).toEqual([0, 255, 51]);
    expect(name).toContain("scaled");
  });

  test("that is a vector, a narrow table or a grid of a few codes is no image", () => {
    for (const space of [bytes(400), bytes(4, 128), bytes(19, 19, 3)])
      expect(seen(space, (index) => index % 2)).toBeUndefined();
    expect(seen(bytes(28, 28), shade).size).toEqual([28, 28]);
  });

  test("names each image of a Dict", () => {
    const space = dict({ speed: box(0, 1, [2]), front: bytes(34, 40), wrist: bytes(34, 40, 3) });
    const names = picturesIn(space, batchOf(space, [{}]), 0).map(({ name }) => name);
    expect(names).toEqual([expect.stringContaining("front"), expect.stringContaining("wrist")]);
  });

  test.each([
    ["the first drop in reward", [-1, -1, -100, -1, -1, -1, -100, -1, -1, -1], undefined],
    ["the first blocked action", Array(10).fill(0), "blocked"],
  ])("is taken at %s, but not at later ones", async (occasion, rewards, failure) => {
    const observationSpace = bytes(34, 40);
    const frame = { rewards: [0], terminated: [0], truncated: [0] };
    const observations = batchOf(observationSpace, [null]);
    const frames = new KeyFrames({ description: { observationSpace }, observations, frame }, 0, 10);
    for (const [step, reward] of [0, ...rewards].entries()) {
      frame.rewards[0] = reward;
      await frames.consider(step, step >= 3 ? failure : undefined);
    }
    expect(frames.taken.map((each) => `${each.step} ${each.occasion}`)).toEqual([
      "0 the start",
      `3 ${occasion}`,
      "5 halfway",
      "10 the end",
    ]);
  });
});
