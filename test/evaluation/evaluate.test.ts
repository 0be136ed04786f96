import { describe, expect, test } from "vitest";
import { Random } from "../../src/core/random.js";
import { evaluate } from "../../src/evaluation/evaluate.js";
import { summarise } from "../../src/evaluation/summary.js";
import { Budget } from "../../src/lanes/budget.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { randomPolicy } from "../../src/policies/random.js";
import { wilsonInterval } from "../../src/stats/intervals.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { Gates, policyOf, sourceWith } from "../support/rig.js";

/** One step: even seeds are won by action 1, and seeds that end in 5 break. */
class Coin {
  observationSpace = { kind: "discrete", n: 1 };
  actionSpace = { kind: "discrete", n: 2 };
  reset({ seed }) {
    this.seed = seed;
    return { observation: 0 };
  }
  step(action) {
    if (this.seed % 10 === 5) throw new Error("the coin rolled away");
    return { observation: 0, terminated: true, info: { won: action === 1 && this.seed % 2 === 0 } };
  }
}

class Endless extends Coin {
  step() {
    return { observation: 0 };
  }
}

const source = sourceWith({ coin: Coin, endless: Endless, gates: Gates });

async function score(id, policy, options, wrappers = []) {
  const target = await targetOf(source, { id });
  return evaluate(target, await compileWrappers(wrappers, target), policy, options);
}

const seeds = (first, last) => ({ seeds: [[BigInt(first), BigInt(last)]] });

test("the Wilson interval has its textbook values", () => {
  expect(wilsonInterval(0.5, 100).map((end) => end.toFixed(4))).toEqual(["0.4038", "0.5962"]);
  expect(wilsonInterval(0, 10)).toEqual([0, expect.closeTo(0.2775, 4)]);
});

describe("an evaluation", () => {
  test("counts an episode that faults every time as not won", async () => {
    const result = await score(
      "coin",
      policyOf(() => 1),
      { tasks: seeds(0, 19) },
    );
    expect(result).toMatchObject({
      episodes: 20,
      successes: 10,
      successRate: 0.5,
      meanScore: 0.5,
      faults: 2,
    });
    expect(result.faultCauses).toEqual([expect.stringContaining("the coin rolled away")]);
  });

  test("counts identical rollouts once in its interval, and says so", async () => {
    const result = await score(
      "coin",
      policyOf(() => 1),
      { tasks: seeds(0, 3), episodes: 50 },
    );
    expect(result.interval).toEqual(wilsonInterval(0.5, 4));
    expect(result.notes.join()).toContain("identical");
  });

  test("counts every rollout of a policy that samples on one task", async () => {
    const result = await score("coin", randomPolicy, { tasks: seeds(0, 0), episodes: 200 });
    expect(result.interval).toEqual(wilsonInterval(result.successRate, 200));
  });

  test("asks for a step limit when an episode never ends", async () => {
    const policy = { ...randomPolicy, maxUnlimitedSteps: 3000 };
    await expect(score("endless", policy, { tasks: seeds(0, 9) })).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringMatching(/3,000 steps.*max_episode_steps=/),
    });
  });

  test("has no success rate when the only verdicts are losses by default", async () => {
    const cutOrUnjudged = [
      { verdict: { success: false }, isLostByDefault: true },
      { verdict: undefined },
    ];
    const rollouts = cutOrUnjudged.map((result, seed) => ({
      task: { seed },
      steps: 1,
      replayed: 0,
      result,
    }));
    expect(summarise(rollouts)).toMatchObject({
      successRate: undefined,
      notes: [expect.stringContaining("success=")],
    });
  });

  test("refuses a Stage that starts no episode", async () => {
    const wrappers = [{ stage: { actions: [0] } }];
    await expect(
      score("coin", randomPolicy, { tasks: seeds(0, 3) }, wrappers),
    ).rejects.toMatchObject({ code: "stage_refused" });
  });
});

test("intervals cover the true rate about 95% of the time when episodes share tasks", () => {
  const random = new Random(0n);
  let covered = 0;
  for (let run = 0; run < 500; run++) {
    const rollouts = Array.from({ length: 30 }, (_, seed) => [BigInt(seed), random.next()]).flatMap(
      ([seed, chance]) =>
        Array.from({ length: 10 }, (_, actionsPrint) => {
          const result = {
            verdict: { success: random.next() < chance },
            envReturn: 0,
            hasJudge: true,
          };
          return { task: { seed }, steps: 1, replayed: 0, actionsPrint, result };
        }),
    );
    const [low, high] = summarise(rollouts).interval;
    if (low <= 0.5 && 0.5 <= high) covered++;
  }
  expect(covered / 500).toBeGreaterThan(0.92);
  expect(covered / 500).toBeLessThan(0.98);
});

describe("rollouts", () => {
  async function play(laneCount, budget) {
    const target = await targetOf(source, { id: "gates" });
    const set = await compileWrappers([], target);
    const jobs = Array.from({ length: 12 }, (_, index) => ({
      task: { seed: 1n },
      set,
      random: new Random(0n, index),
    }));
    return rollOut(await Lanes.open(source, target.ref, laneCount), randomPolicy, jobs, { budget });
  }

  test("do not depend on how many lanes run them", async () => {
    expect(await play(5)).toEqual(await play(1));
  });

  test("stay within a budget without cutting an episode short", async () => {
    const budget = new Budget(199);
    expect((await play(3, budget)).map(({ steps }) => steps)).toEqual([40, 40, 40, 40]);
    expect(budget.spent).toBe(160);
  });
});

test("a named task's episodes are one cluster under any seed, and a fault gets the worst score", () => {
  const rollouts = Array.from({ length: 400 }, (_, seed) => ({
    task: { id: `task ${seed % 4}`, seed: BigInt(seed) },
    actionsPrint: seed,
    ...(seed % 2
      ? { fault: { cause: "It broke." } }
      : { result: { verdict: { success: true, score: -5 }, envReturn: -9, hasJudge: true } }),
  }));
  expect(summarise(rollouts)).toMatchObject({
    interval: wilsonInterval(0.5, 4),
    meanScore: -5,
    meanReturn: -9,
  });
});
