import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Outage } from "../../src/core/errors.js";
import { Random } from "../../src/core/random.js";
import { unlessCancelled } from "../../src/core/signals.js";
import { Budget } from "../../src/lanes/budget.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { randomPolicy } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { range } from "../../src/util/arrays.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { Gates, openCurricula, sourceWith } from "../support/rig.js";

/** It ends after a number of steps that its seed decides, with a win for an even seed. */
class Uneven {
  observationSpace = { kind: "discrete", n: 1 };
  actionSpace = { kind: "discrete", n: 4 };
  stepLimit = 20;
  reset({ seed }) {
    Object.assign(this, { seed, left: 1 + ((seed * 7) % 19) });
    return { observation: 0 };
  }
  step() {
    return { observation: 0, terminated: --this.left === 0 };
  }
  verify() {
    return this.seed % 2 === 0;
  }
}

class SavedGates extends Gates {
  snapshot() {
    return { keys: this.keys, place: this.place };
  }
  restore(state) {
    Object.assign(this, state);
  }
}

async function setUp(kind, count, laneCount) {
  const source = sourceWith({ env: kind });
  const target = await targetOf(source, { id: "env" });
  const set = await compileWrappers([], target);
  const jobs = range(count).map((index) => ({
    task: { seed: BigInt(index) },
    set,
    random: new Random(0n, index),
  }));
  return { lanes: await Lanes.open(source, target.ref, laneCount), jobs };
}

/** Random play that first awaits `think`. */
const thinking = (think, more = {}) => ({
  isSelfPaced: true,
  async act(query) {
    await think(query);
    return randomPolicy.act(query);
  },
  ...more,
});

/** Waits for a few turns of the event loop, in a pattern that `timing` decides. */
function delays(timing) {
  const random = new Random(timing);
  return async () => {
    for (let turns = random.below(3) ** 3; turns > 0; turns--) await nextTurn();
  };
}

test("an episode that is stuck holds up no other, and wins are still told in order", async () => {
  const { lanes, jobs } = await setUp(Uneven, 12, 2);
  let release = () => {};
  const othersEnded = new Promise((resolve) => {
    release = resolve;
  });
  const wins = [];
  const policy = thinking(({ randoms }) => randoms[0] === jobs[0].random && othersEnded, {
    won: ({ task }) => wins.push(Number(task.seed)),
  });
  await rollOut(lanes, policy, jobs, { onProgress: (ended) => ended === 11 && release() });
  expect(wins).toEqual([0, 2, 4, 6, 8, 10]);
});

test.each([60, 150, 1000])(
  "a budget of %i steps buys the same episodes as in lock-step, whatever the timing",
  async (limit) => {
    const play = async (policy) => {
      const { lanes, jobs } = await setUp(Uneven, 30, 4);
      const budget = new Budget(limit);
      const rollouts = await rollOut(lanes, policy, jobs, { budget, keepPaths: true });
      return { rollouts, spent: budget.spent, left: budget.left };
    };
    const expected = await play(randomPolicy);
    expect(expected.rollouts.length).toBeGreaterThan(3);
    for (const timing of [0n, 1n]) expect(await play(thinking(delays(timing)))).toEqual(expected);
  },
);

test("a round's report does not depend on timing, where lessons start from snapshots", async () => {
  const round = async (timing) => {
    const curriculum = await openCurricula({ source: sourceWith({ gates: SavedGates }) }).open({
      name: "gates",
      ref: { id: "gates" },
      seed: 0n,
      settings: { tasks_per_round: 2, held_out_episodes: 4 },
    });
    const policy = thinking(delays(timing), { maxLanes: 5, maxUnlimitedSteps: 2000 });
    return endEpoch(curriculum, { policy, maxSteps: 15_000 });
  };
  const report = await round(0n);
  expect(report.cost.skipped).toBeGreaterThan(0);
  expect(report.accepted.length).toBeGreaterThan(0);
  expect(await round(1n)).toEqual(report);
});

test("a fault is played again while no other lane moves", async () => {
  let [moving, failures, mostBesideReplay] = [0, 0, 0];
  class Fragile extends Uneven {
    async step() {
      moving++;
      await nextTurn();
      moving--;
      if (this.seed !== 3) return super.step();
      if (failures++ > 0) mostBesideReplay = Math.max(mostBesideReplay, moving);
      throw new Error("It snapped.");
    }
  }
  const { lanes, jobs } = await setUp(Fragile, 12, 6);
  const rollouts = await rollOut(lanes, thinking(delays(0n)), jobs);
  expect(rollouts.flatMap(({ fault }, index) => (fault ? index : []))).toEqual([3]);
  expect([failures, mostBesideReplay]).toEqual([2, 0]);
});

test("one episode's outage stops the thinking of the others, and frees their steps", async () => {
  const { lanes, jobs } = await setUp(Uneven, 8, 4);
  const policy = thinking(({ randoms, signal }) =>
    randoms[0] === jobs[2].random
      ? Promise.reject(new Outage("HTTP 503."))
      : unlessCancelled(new Promise(() => {}), signal),
  );
  const budget = new Budget(500);
  await expect(rollOut(lanes, policy, jobs, { budget })).rejects.toThrow("HTTP 503.");
  expect(budget.left).toBe(500);
});

test("a policy that stops keeps only the episodes before the first unfinished one", async () => {
  const { lanes, jobs } = await setUp(Uneven, 8, 1);
  const policy = thinking(({ randoms, stop }) => randoms[0] === jobs[3].random && stop());
  expect(await rollOut(lanes, policy, jobs)).toHaveLength(3);
});

test("with no step limit, long episodes are followed to their end, and endless ones refused", async () => {
  class Long extends Uneven {
    stepLimit = undefined;
    reset({ seed }) {
      Object.assign(this, { seed, left: [1100, 5, 1300, Infinity][seed] });
      return { observation: 0 };
    }
  }
  const { lanes, jobs } = await setUp(Long, 4, 2);
  const policy = thinking(() => {}, { maxUnlimitedSteps: 2000 });
  const rollouts = await rollOut(lanes, policy, jobs.slice(0, 3));
  expect(rollouts.map(({ steps }) => steps)).toEqual([1100, 5, 1300]);
  await expect(rollOut(lanes, policy, jobs.slice(3))).rejects.toThrow("max_episode_steps=");
});
