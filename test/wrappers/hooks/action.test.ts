import { describe, expect, test } from "vitest";
import * as w from "../../../src/wrappers/config/builders.js";
import { corridorWith, ofSteps, play, QUIT, RIGHT, STAY } from "../small-environments.js";

const LONG = corridorWith({ length: 1000 });
const call = (name, values = {}) => ({ name, arguments: values });

/** What the environment received at each step; undefined where it received nothing. */
const received = (rows) => ofSteps(rows, "info").map((info) => info.action);
const blocks = (rows) => ofSteps(rows, "blocked").map((reason) => reason !== undefined);

describe("a blocked action", () => {
  test("returns the last observation and the hook's reward, 0 by default", async () => {
    const wrappers = [
      w.blockActions({ actions: [STAY] }),
      w.blockActions({ actions: [QUIT], reward: -3, reason: "keep going" }),
    ];
    const rows = await play(LONG, wrappers, [RIGHT, STAY, QUIT, RIGHT]);
    expect(received(rows)).toEqual([RIGHT, undefined, undefined, RIGHT]);
    expect(ofSteps(rows, "observation").map(([position]) => position)).toEqual([1, 1, 1, 2]);
    expect(ofSteps(rows, "reward")).toEqual([1, 0, -3, 1]);
    expect(rows[3].blocked).toBe("keep going");
  });

  test("tells an agent why, and never repeats an older reason", async () => {
    const wrappers = ["a", "b"].map((word) => w.blockActions({ actions: [word], reason: word }));
    const rows = await play("parrot", wrappers, ["hi", "a", "b", "a"]);
    expect(rows.slice(2).map((row) => row.observation.text)).toEqual(
      ["a", "b", "a"].map((why) => `Action blocked: ${why}\n\nYou said "hi".`),
    );
  });

  test("skips the hooks inside it, and is seen by those outside", async () => {
    const block = w.blockActions({ actions: [STAY], reward: -1 });
    const wrappers = [w.stepPenalty({ penalty: 100 }), block, w.scaleReward({ factor: 2 })];
    expect(ofSteps(await play(LONG, wrappers, [STAY, RIGHT]), "reward")).toEqual([-2, -198]);
  });

  test.each([[[STAY, STAY, STAY]], [[STAY, STAY, RIGHT]], [[RIGHT, RIGHT, STAY]]])(
    "counts against the declared step limit: %j",
    async (actions) => {
      const env = corridorWith({ length: 9, limit: 3 });
      const rows = await play(env, [w.blockActions({ actions: [STAY] })], actions);
      expect(ofSteps(rows, "truncated")).toEqual([false, false, true]);
    },
  );

  test("counts against max_episode_steps, and against no limit that nobody set", async () => {
    const block = [w.blockActions({ actions: [STAY] })];
    const limited = await play(
      corridorWith({}, { maxEpisodeSteps: 7 }),
      block,
      Array(9).fill(STAY),
    );
    expect(limited.at(-1)).toMatchObject({ truncated: true, episode: { steps: 7 } });
    const unlimited = await play(corridorWith({}), block, Array(1100).fill(STAY));
    expect(unlimited.some(({ truncated }) => truncated)).toBe(false);
  });

  test("cannot wait out cartpole's limit for a win", async () => {
    const rows = await play("cartpole", [w.blockActions({ actions: [0] })], Array(500).fill(0));
    expect(rows[500].episode.result).toMatchObject({ verdict: { success: false }, envReturn: 0 });
  });
});

describe("order", () => {
  const swap = (a, b) => w.remapActions({ pairs: [[a, b]] });

  test("actions pass from the outermost wrapper inward", async () => {
    expect(received(await play(LONG, [swap(1, 2), swap(0, 1)], [0]))).toEqual([2]);
    expect(received(await play(LONG, [swap(0, 1), swap(1, 2)], [0]))).toEqual([1]);
  });

  test("transitions pass back out", async () => {
    const [less, twice] = [w.stepPenalty({ penalty: 3 }), w.scaleReward({ factor: 2 })];
    expect((await play(LONG, [less, twice], [STAY]))[1].reward).toBe(-4);
    expect((await play(LONG, [twice, less], [STAY]))[1].reward).toBe(-1);
  });

  test("each hook sees the action as it stood at its own depth", async () => {
    const bonus = (action, bonus) => w.actionBonus({ actions: [action], bonus });
    const wrappers = [bonus(1, 10), bonus(0, 20), swap(0, 1), bonus(1, 400), bonus(0, 800)];
    expect((await play(LONG, wrappers, [0]))[1].reward).toBe(811);
  });
});

test("block_actions matches a Box action in its dtype", async () => {
  const wrappers = [w.blockActions({ actions: [[0.1, 0]] })];
  const actions = [0.1, 0.2].map((first) => [first, 0]);
  expect(blocks(await play("signpost", wrappers, actions))).toEqual([true, false]);
});

test("block_actions ignores case, spacing and the order of a call's arguments", async () => {
  const wrappers = [w.blockActions({ actions: ["copy_file a b"] })];
  const actions = [
    "  COPY_FILE\ta  b ",
    call("copy_file", { to: "b", from: "a" }),
    call("copy_file", { from: "b", to: "a" }),
  ];
  expect(blocks(await play("parrot", wrappers, actions))).toEqual([true, true, false]);
});

test("an accent matches however it was composed", async () => {
  const [joined, apart] = ["NFC", "NFD"].map((form) => "café".normalize(form));
  for (const block of [w.blockActions({ actions: [apart] }), w.blockPattern({ pattern: apart })]) {
    expect(blocks(await play("parrot", [block], [joined, apart]))).toEqual([true, true]);
  }
});

test("block_pattern searches text and tool calls alike", async () => {
  const wrappers = [w.blockPattern({ pattern: "^Copy.* secret\\b" })];
  const actions = ["copy the secret", call("copy_file", { from: "secret" }), "copy secrets"];
  expect(blocks(await play("parrot", wrappers, actions))).toEqual([true, true, false]);
});

test("a pattern that would backtrack for ever is answered", async () => {
  const actions = [`${"a".repeat(20_000)}!`, "aaaa"];
  const rows = await play("parrot", [w.blockPattern({ pattern: "^(a+)+$" })], actions);
  expect(blocks(rows)).toEqual([false, true]);
});

test("block_tools blocks a tool's calls and its commands, and not a longer name", async () => {
  const actions = [call("copy"), "Copy this", call("copy_file"), "copying", call("list")];
  const rows = await play("parrot", [w.blockTools({ tools: ["copy"] })], actions);
  expect(blocks(rows)).toEqual([true, true, false, false, false]);
});

test("block_invalid follows the list as it changes", async () => {
  const rows = await play(LONG, [w.blockInvalid()], [STAY, RIGHT, STAY]);
  expect(blocks(rows)).toEqual([true, false, false]);
});

test("block_invalid judges a tool call as the command that it stands for", async () => {
  const combine = (left) => call("combine", { right: 8, left, operator: "/" });
  const rows = await play("game24", [w.blockInvalid()], [combine(5), combine(3)], {
    task: "3-3-8-8",
  });
  expect(blocks(rows)).toEqual([true, false]);
});

describe("require_before", () => {
  const door = w.requireBefore({ first: { pattern: "^open" }, actions: ["enter"] });

  test("blocks until the first action has been carried out", async () => {
    const rows = await play("parrot", [door], ["enter", "wait", "open door", "enter", "enter"]);
    expect(blocks(rows)).toEqual([true, false, false, false, false]);
  });

  test("is not unlocked by an action that was invalid, or blocked further in", async () => {
    const wrappers = [w.blockActions({ actions: ["open door"] }), door];
    const rows = await play("parrot", wrappers, ["open nothing", "enter", "open door", "enter"]);
    expect(blocks(rows)).toEqual([false, true, true, true]);
  });

  test("is unlocked by a Stage outside it", async () => {
    const rows = await play("parrot", [door, w.stage({ actions: ["open door"] })], ["enter"]);
    expect(blocks(rows)).toEqual([false]);
  });
});

test("limit_uses counts the agent's uses, and not a Stage's", async () => {
  const wrappers = [w.limitUses({ actions: [RIGHT], uses: 2 }), w.stage({ actions: [1, 1, 1] })];
  const rows = await play(LONG, wrappers, [RIGHT, STAY, RIGHT, RIGHT, STAY]);
  expect(blocks(rows)).toEqual([false, false, false, true, false]);
  expect(rows[5].observation[0]).toBe(5);
});

test("remap_actions swaps at once, and leaves other actions alone", async () => {
  const pairs = [STAY, RIGHT].map((action) => [action, 1 - action]);
  expect(received(await play(LONG, [w.remapActions({ pairs })], [0, 1, 2]))).toEqual([1, 0, 2]);
  const said = await play("parrot", [w.remapActions({ pairs: [["ls", call("list")]] })], ["LS"]);
  expect(said[1].observation.data).toEqual(call("list"));
});

describe("sticky_actions", () => {
  const words = Array.from({ length: 400 }, (_, index) => String(index));
  const heard = async (probability, seed) => {
    const rows = await play("parrot", [w.stickyActions({ probability })], words, { seed });
    return ofSteps(rows, "observation").map(({ data }) => data);
  };

  test("repeats what the environment last received, as often as it says", async () => {
    const got = await heard(0.25, 1);
    const stuck = [...got.keys()].filter((index) => got[index] !== words[index]);
    expect(stuck.every((index) => got[index] === got[index - 1])).toBe(true);
    expect(stuck.length / words.length).toBeCloseTo(0.25, 1);
    expect(new Set(await heard(1, 1))).toEqual(new Set(["0"]));
  });

  test("draws from the episode's seed", async () => {
    expect(await heard(0.5, 1)).toEqual(await heard(0.5, 1));
    expect(await heard(0.5, 1)).not.toEqual(await heard(0.5, 2));
  });
});
