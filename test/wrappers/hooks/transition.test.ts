import { describe, expect, test } from "vitest";
import * as w from "../../../src/wrappers/config/builders.js";
import { solveGame24 } from "../../support/game24-solver.js";
import { corridorWith, ofSteps, play, RIGHT, STAY } from "../small-environments.js";

const LONG = corridorWith({ length: 1000 });
const texts = (rows) => rows.map((row) => row.observation.text);

describe("rewrite_response", () => {
  test("replaces the answer to the chosen actions, and not the first observation", async () => {
    const wrappers = [w.rewriteResponse({ pattern: "^a", replacement: "Nothing happens." })];
    expect(texts(await play("parrot", wrappers, ["a", "b"]))).toEqual([
      "Say 🙂🙂 anything.",
      "Nothing happens.",
      'You said "b".',
    ]);
  });

  test("takes its replacement literally", async () => {
    const wrappers = [w.rewriteResponse({ find: "(x+)", replacement: "$1$&\\0" })];
    expect(texts(await play("parrot", wrappers, ["xx X"]))[1]).toBe('You said "$1$&\\0 $1$&\\0".');
  });

  test("leaves a block's reason, and the next leg's task, to be read", async () => {
    const wrappers = [
      w.chain({ then: [{ env: "household", when: "always" }] }),
      w.blockActions({ actions: ["undo"] }),
      w.rewriteResponse({ replacement: "..." }),
    ];
    const [, blocked, handOff, later] = texts(
      await play("game24", wrappers, ["undo", "done", "look"]),
    );
    expect(blocked).toMatch(/^Action blocked/);
    expect(handOff).toMatch(/^Task: .*\nYou are in the/);
    expect(later).toBe("...");
  });

  test("that grows a text without end faults its episode", async () => {
    const grow = w.rewriteResponse({ find: ".", replacement: "x".repeat(1000) });
    const [, row] = await play("parrot", [grow, grow], ["hello"]);
    expect(row.fault).toMatch(/wrappers\[1\] \(rewrite_response\).*over a million characters/);
  });
});

test("transient_failure keeps some of the chosen actions from the environment", async () => {
  const wrappers = [w.transientFailure({ probability: 0.3, actions: [RIGHT], reward: -1 })];
  const actions = Array.from({ length: 800 }, (_, index) => index % 2);
  const rows = await play(LONG, wrappers, actions);
  const failed = actions.filter((_, index) => rows[index + 1].reward === -1);
  expect(new Set(failed)).toEqual(new Set([RIGHT]));
  expect(failed.length / 400).toBeCloseTo(0.3, 1);
  expect(rows[800].observation[0]).toBe(400 - failed.length);
});

test.each([
  [w.scaleReward({ factor: -2 }), [-2, -2, -20]],
  [w.stepPenalty({ penalty: 0.25 }), [0.75, 0.75, 9.75]],
  [w.clipReward({ max: 5 }), [1, 1, 5]],
  [w.clipReward({ min: 2, max: 3 }), [2, 2, 3]],
  [w.actionBonus({ actions: [RIGHT], bonus: -4 }), [-3, 1, 6]],
  [w.actionBonus({ actions: [RIGHT], bonus: 4, times: 1 }), [5, 1, 10]],
])("%j changes the rewards, and not the environment's return", async (wrapper, rewards) => {
  const rows = await play("corridor", [wrapper], [RIGHT, STAY, RIGHT]);
  expect(ofSteps(rows, "reward")).toEqual(rewards);
  expect(rows[3].episode.result).toMatchObject({ envReturn: 12, verdict: { success: true } });
});

test("a reward that a hook makes infinite is a fault that names the hook", async () => {
  const huge = w.scaleReward({ factor: 1e300 });
  const [, row] = await play("corridor", [huge, huge], [STAY]);
  expect(row).toMatchObject({ reward: 0, truncated: true, episode: { result: undefined } });
  expect(row.fault).toMatch(/wrappers\[1\] \(scale_reward\) failed on corridor at step 1/);
});

test("text_bonus pays for real answers only, and a Stage uses up none of its times", async () => {
  const wrappers = [
    w.blockActions({ actions: ["again"] }),
    w.textBonus({ find: "OPEN", bonus: 2, times: 2 }),
    w.stage({ actions: ["open a"] }),
  ];
  const actions = ["open b", "again", "open nothing", "shut", "open c", "open d"];
  expect(ofSteps(await play("parrot", wrappers, actions), "reward")).toEqual([2, 0, 0, 0, 2, 0]);
});

describe("action_budget", () => {
  test("truncates on the true observation once the agent's costs reach it", async () => {
    const costs = [
      { actions: [RIGHT], cost: 2 },
      { actions: [RIGHT], cost: 99 },
    ];
    const wrappers = [w.actionBudget({ budget: 5, costs }), w.stage({ actions: [1, 1, 1] })];
    const rows = await play(LONG, wrappers, [RIGHT, STAY, RIGHT]);
    expect(ofSteps(rows, "truncated")).toEqual([false, false, true]);
    expect(rows[3]).toMatchObject({ terminated: false, observation: [5, 1000, 1] });
  });

  test("is spent by ten tenths", async () => {
    const wrappers = [w.actionBudget({ budget: 1, costs: [], default_cost: 0.1 })];
    expect((await play(LONG, wrappers, Array(20).fill(STAY))).at(-1).episode.steps).toBe(10);
  });
});

describe("when a wrapper ends the episode first", () => {
  const oneStep = [w.maxSteps({ steps: 1 })];
  const verdictOf = async (...how) => (await play(...how)).at(-1).episode.result.verdict;

  test.each(["cartpole", "gym:CartPole-v1"])(
    "it never counts as the truncation of %s",
    async (id) => {
      expect((await verdictOf({ id, success: "truncated" }, oneStep, [0])).success).toBe(false);
    },
  );

  test("the environment's own truncation still counts", async () => {
    const env = corridorWith({ limit: 1 }, { success: "truncated" });
    expect((await verdictOf(env, oneStep, [STAY])).success).toBe(true);
  });

  test("the verifier is asked", async () => {
    const task = "3-3-8-8";
    const within = (steps) =>
      verdictOf("game24", [w.maxSteps({ steps })], solveGame24(task), { task });
    expect([(await within(2)).success, (await within(3)).success]).toEqual([false, true]);
  });

  test("with no verifier, success is false", async () => {
    const env = corridorWith({ judged: false });
    expect(await verdictOf(env, oneStep, [STAY])).toEqual({ success: false, score: 0 });
  });

  test("return_at_least reads the environment's rewards, a Stage's included", async () => {
    const wrappers = [w.stage({ actions: [RIGHT] }), w.scaleReward({ factor: 100 })];
    const reaches = (least) =>
      verdictOf(corridorWith({}, { success: { return_at_least: least } }), wrappers, [RIGHT]);
    expect([(await reaches(11)).success, (await reaches(12)).success]).toEqual([true, false]);
  });
});
