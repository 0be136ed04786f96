import { describe, expect, test } from "vitest";
import * as w from "../../src/wrappers/config/builders.js";
import { drive } from "../support/drive.js";
import { solveGame24 } from "../support/game24-solver.js";
import { hideTarget, solveHousehold } from "../support/household-solver.js";
import { corridorWith, ofSteps, play, QUIT, RIGHT, STAY, source } from "./small-environments.js";

/** A corridor whose length tells it from the other legs. */
const leg = (length, more = {}) => ({ env_kwargs: { length }, ...more });
const FIRST = corridorWith({ length: 1 });
const rights = (count) => Array(count).fill(RIGHT);
const resultOf = (rows) => rows.at(-1).episode.result;
const legsOf = (rows) =>
  resultOf(rows).legs.map(({ ran, verdict }) => (ran ? verdict?.success : "-"));

describe("a hand-off", () => {
  test("returns the ending leg's reward with the next leg's first observation", async () => {
    const rows = await play(FIRST, [w.chain({ then: [leg(2), leg(3), leg(1)] })], rights(7));
    expect(ofSteps(rows, "reward")).toEqual([10, 1, 10, 1, 1, 10, 10]);
    expect(ofSteps(rows, "observation").map(([at, length]) => `${at}/${length}`)).toEqual(
      "0/2 1/2 0/3 1/3 2/3 0/1 1/1".split(" "),
    );
    expect(rows[1]).toMatchObject({ terminated: false, truncated: false, handOff: "corridor" });
    expect(rows[1].info).toEqual({ action: RIGHT, opened: 2 });
    expect(rows[7]).toMatchObject({ terminated: true, truncated: false });
    expect(resultOf(rows)).toMatchObject({ envReturn: 43, verdict: { success: true, score: 1 } });
  });

  test("to a leg that cannot start is a fault, with the last good observation", async () => {
    const rows = await play(
      FIRST,
      [w.chain({ then: [{ env_kwargs: { breaks: true } }] })],
      [RIGHT],
    );
    expect(rows[1]).toMatchObject({ reward: 0, truncated: true, observation: rows[0].observation });
    expect(rows[1].fault).toMatch(/the door is stuck/);
    expect(resultOf(rows)).toBeUndefined();
  });

  test("that needs a verdict which the leg cannot give is a fault that says what to do", async () => {
    const env = corridorWith({ length: 1, judged: false });
    const after = (more) => play(env, [w.chain({ then: [more] })], rights(2));
    expect((await after({}))[1].fault).toMatch(/gave no verdict.*when: always/);
    expect(resultOf(await after({ when: "always" })).verdict).toBeUndefined();
  });
});

test.each([
  ["success", [QUIT], [false, "-"], false],
  ["success", [RIGHT, QUIT], [true, false], false],
  ["failure", [RIGHT], [true, "-"], true],
  ["failure", [QUIT, RIGHT], [false, true], true],
  ["failure", [QUIT, QUIT], [false, false], false],
  ["always", [QUIT, RIGHT], [false, true], false],
  ["always", [RIGHT, RIGHT], [true, true], true],
  ["failure success", [RIGHT, RIGHT], [true, "-", true], true],
  ["success failure", [QUIT, RIGHT], [false, "-", true], true],
  ["failure failure", [QUIT, QUIT, RIGHT], [false, false, true], true],
  ["failure failure", [QUIT, RIGHT], [false, true, "-"], true],
  ["always failure", [QUIT, QUIT, RIGHT], [false, false, true], false],
])("legs when %s, played %j, report %j and success %s", async (whens, actions, legs, success) => {
  const then = whens.split(" ").map((when) => ({ when }));
  const rows = await play(FIRST, [w.chain({ then })], actions);
  expect(rows.at(-1).episode.steps).toBe(actions.length);
  expect([legsOf(rows), resultOf(rows).verdict.success]).toEqual([legs, success]);
});

describe("a budget", () => {
  test("counts the agent's steps over all legs, and ends on the true observation", async () => {
    const staged = leg(9, { wrappers: [w.stage({ actions: rights(4) })] });
    const rows = await play(FIRST, [w.chain({ then: [staged], budget: 3 })], rights(9));
    expect(rows.at(-1)).toMatchObject({
      truncated: true,
      terminated: false,
      episode: { steps: 3 },
    });
    expect(rows[3].observation.slice(0, 2)).toEqual([6, 9]);
    expect(resultOf(rows)).toMatchObject({ envReturn: 16, verdict: { success: false } });
  });

  test("that runs out as a leg ends starts no other, and is no win", async () => {
    const rows = await play(FIRST, [w.chain({ then: [leg(2)], budget: 1 })], [RIGHT]);
    expect(rows[1]).toMatchObject({ truncated: true, terminated: false, reward: 10 });
    expect(rows[1].observation).toEqual([1, 1, 1]);
    expect(resultOf(rows).verdict).toEqual({ success: false, score: 0.5 });
  });

  test("that runs out on the winning step leaves the win", async () => {
    const rows = await play(FIRST, [w.chain({ then: [leg(2)], budget: 3 })], rights(3));
    expect(resultOf(rows).verdict.success).toBe(true);
  });

  test.each(["inside", "outside"])("counts the steps that are blocked %s it", async (where) => {
    const pair = [w.blockActions({ actions: [STAY] }), w.chain({ then: [{}], budget: 4 })];
    const rows = await play(FIRST, where === "inside" ? pair : pair.reverse(), Array(9).fill(STAY));
    expect(rows.at(-1)).toMatchObject({ truncated: true, episode: { steps: 4 } });
  });

  test("leaves each leg its own limits", async () => {
    const then = [
      { env_kwargs: { limit: 3 }, when: "failure" },
      { wrappers: [w.maxSteps({ steps: 1 })], when: "failure" },
    ];
    const wrappers = [w.maxSteps({ steps: 2 }), w.chain({ then, budget: 50 })];
    const rows = await play(FIRST, wrappers, Array(9).fill(STAY));
    expect(ofSteps(rows, "handOff").map(Boolean)).toEqual([false, true, false, false, true, false]);
    expect(ofSteps(rows, "truncated")).toEqual([false, false, false, false, false, true]);
  });
});

test("each leg's seed derives from the episode's, and is never held out", async () => {
  const wrappers = [
    w.chain({ then: [{}, { wrappers: [w.chain({ then: [{}] })] }] }),
    w.chain({ then: [{}] }),
  ];
  const seeds = async (seed) =>
    (await play(FIRST, wrappers, rights(4), { seed })).map(({ observation }) => observation[2]);
  // Recorded episodes replay by these.
  expect(await seeds(1)).toEqual([1, 1980854774, 546895945, 625017064, 1142151483]);
  expect(new Set([...(await seeds(1)), ...(await seeds(2))]).size).toBe(10);
  const { set } = await drive(FIRST, { wrappers, source });
  expect(set.legTasks(1n).map(({ task }) => Number(task.seed))).toEqual((await seeds(1)).slice(1));
});

describe("composition", () => {
  test("a Chain in a leg counts as that one leg, and reports each of its own", async () => {
    const inner = { wrappers: [w.chain({ then: [{}] })] };
    const wrappers = [w.chain({ then: [inner, { when: "failure" }] })];
    const rows = await play(FIRST, wrappers, [RIGHT, RIGHT, QUIT, RIGHT]);
    expect([legsOf(rows), resultOf(rows).verdict.success]).toEqual([
      [true, true, false, true],
      true,
    ]);
  });

  test("a Chain around a Chain takes it as its first leg, whose budget ends only that", async () => {
    const wrappers = [
      w.chain({ then: [leg(9)], budget: 2 }),
      w.chain({ then: [{ when: "failure" }] }),
    ];
    const rows = await play(FIRST, wrappers, rights(3));
    expect([legsOf(rows), resultOf(rows).verdict.success]).toEqual([[true, false, true], true]);
  });

  test("a Stage around a Chain replays across a hand-off, outside its budget", async () => {
    const wrappers = [w.chain({ then: [leg(4)], budget: 2 }), w.stage({ actions: rights(3) })];
    const rows = await play(FIRST, wrappers, rights(2));
    expect(rows[0]).toMatchObject({ reward: 0, handOff: undefined });
    expect(rows[0].observation.slice(0, 2)).toEqual([2, 4]);
    expect(resultOf(rows)).toMatchObject({ envReturn: 23, verdict: { success: true } });
  });

  test("a Contract covers the first leg from inside, and every leg from outside", async () => {
    const [double, chain] = [w.scaleReward({ factor: 2 }), w.chain({ then: [{}] })];
    expect(ofSteps(await play(FIRST, [double, chain], rights(2)), "reward")).toEqual([20, 10]);
    expect(ofSteps(await play(FIRST, [chain, double], rights(2)), "reward")).toEqual([20, 20]);
  });

  test("a Contract that ends the episode after a won leg does not win the rest", async () => {
    const wrappers = [w.chain({ then: [{}, {}] }), w.maxSteps({ steps: 1 })];
    const rows = await play(FIRST, wrappers, [RIGHT]);
    expect([legsOf(rows), resultOf(rows).verdict.success]).toEqual([[true, false, "-"], false]);
  });

  test("lanes on different legs step together", async () => {
    const wrappers = [w.chain({ then: [leg(2), leg(3, { when: "failure" })] })];
    const lanes = await drive(FIRST, { wrappers, source, lanes: 3 });
    await lanes.reset([1, 2, 3]);
    await lanes.step([STAY, RIGHT, QUIT]);
    const rows = await lanes.step([STAY, RIGHT, RIGHT]);
    expect(rows.map(({ observation }) => observation.slice(0, 2).join("/"))).toEqual([
      "0/1",
      "1/2",
      "1/3",
    ]);
  });
});

test("legs whose spaces differ are refused, with both named", async () => {
  await expect(play("cartpole", [w.chain({ then: [{ env: "game24" }] })], [])).rejects.toThrow(
    /then\[0\]\.env: .*observation space, but cartpole has Box\(.* and game24 has Dict\(/,
  );
});

describe("agent environments", () => {
  const [puzzle, chore] = ["3-3-8-8", "train-heat-0"];

  test("bring their own tools, state view and valid actions, and can all be won", async () => {
    const house = await drive("household");
    await house.reset([0], { options: { task: chore } });
    const hidden = hideTarget((await house.lanes.stateViews([0]))[0]);
    const second = {
      env: "household",
      task: chore,
      wrappers: [w.stage({ actions: hidden.actions })],
    };
    const both = await drive("game24", {
      wrappers: [w.chain({ then: [second] }), w.blockInvalid()],
    });
    const tools = () => both.lanes.tools(0).map(({ name }) => name);
    const run = async (actions) => {
      const rows = [];
      for (const action of actions) rows.push(...(await both.step([action])));
      return rows;
    };
    await both.reset([0], { options: { task: "1-2-3-4" } });
    expect(tools()).toContain("combine");
    const handOff = (await run(["combine 1 * 2", "combine 2 * 3", "combine 4 * 6"])).at(-1);
    expect(handOff).toMatchObject({ reward: 1, handOff: "household" });
    expect(handOff.observation.text).toMatch(/Task: put a hot/);
    expect(tools()).toContain("heat");
    expect(tools()).not.toContain("combine");
    const rows = await run(solveHousehold((await both.lanes.stateViews([0]))[0]));
    expect(resultOf(rows)).toMatchObject({ envReturn: 2, verdict: { success: true } });
  });

  test("a Contract around the Chain may name a later leg's tool", async () => {
    const wrappers = [w.chain({ then: [{ env: "household" }] }), w.blockTools({ tools: ["look"] })];
    const rows = await play("game24", wrappers, [...solveGame24(puzzle), "look"], { task: puzzle });
    expect(rows[4].blocked).toBe("this tool is not available");
  });
});

describe("a step blocked outside a Chain that spends a leg's limit", () => {
  const block = w.blockActions({ actions: [STAY] });
  const short = (length, more = {}) => ({
    env_kwargs: { length, limit: 2 },
    when: "failure",
    ...more,
  });

  test("ends only that leg, however deep it lies", async () => {
    const then = [short(3, { wrappers: [w.chain({ then: [short(4)] })] }), short(1)];
    const actions = [...Array(6).fill(STAY), RIGHT];
    const rows = await play(corridorWith({ limit: 2 }), [w.chain({ then }), block], actions);
    expect(ofSteps(rows, "observation").map(([, length]) => length)).toEqual([2, 3, 3, 4, 4, 1, 1]);
    expect(ofSteps(rows, "truncated")).not.toContain(true);
    expect(rows[2]).toMatchObject({ handOff: "corridor", blocked: expect.any(String) });
    expect(legsOf(rows)).toEqual([false, false, false, true]);
  });

  test("shows the hooks in between the new leg's observation, and no step", async () => {
    const between = [w.maskObservation({ indices: [2] }), w.stepPenalty({ penalty: 1 })];
    const wrappers = [w.chain({ then: [short(3)] }), ...between, block];
    const rows = await play(corridorWith({ limit: 2 }), wrappers, Array(9).fill(STAY));
    expect(rows[2]).toMatchObject({ observation: [0, 3, 0], reward: 0 });
    expect(ofSteps(rows, "truncated")).toEqual([false, false, false, true]);
  });
});

test("a Stage whose last action is blocked keeps the info so far", async () => {
  const wrappers = [w.blockActions({ actions: [STAY] }), w.stage({ actions: [RIGHT, STAY] })];
  const [start] = await play(corridorWith({}), wrappers, []);
  expect(start.info).toEqual({ opened: 2, action: RIGHT });
});
