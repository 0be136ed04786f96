import { describe, expect, test } from "vitest";
import { evaluate } from "../../src/evaluation/evaluate.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { openCurricula, policyOf, sourceWith } from "../support/rig.js";

/** It declares no step limit. Action 1 moves on, and the far end wins. */
class Road {
  observationSpace = { kind: "discrete", n: 2 };
  actionSpace = { kind: "discrete", n: 2 };
  reset({ seed }) {
    this.left = seed % 2 === 0 ? 1500 : 2600;
    return { observation: 0 };
  }
  step(action) {
    this.left -= action;
    return { observation: 0, terminated: this.left === 0, info: { won: this.left === 0 } };
  }
}

const source = sourceWith({ road: Road });

async function round(action, maxSteps) {
  const settings = {
    tasks_per_round: 2,
    baseline_rollouts: 2,
    held_out_episodes: 3,
    search: { harder: false },
  };
  const request = { name: "road", ref: { id: "road" }, seed: 0n, settings };
  const curriculum = await openCurricula({ source }).open(request);
  return endEpoch(curriculum, { policy: policyOf(() => action), maxSteps });
}

describe("an environment with no step limit", () => {
  test("is played to the end in an evaluation, under a Contract too", async () => {
    const target = await targetOf(source, { id: "road" });
    const set = await compileWrappers([{ contract: { use: "scale_reward", factor: 2 } }], target);
    const tasks = { seeds: [[0n, 3n]] };
    const result = await evaluate(
      target,
      set,
      policyOf(() => 1),
      { tasks },
    );
    expect(result).toMatchObject({ successRate: 1, meanSteps: 2050 });
  });

  test("is played to the end in a round", async () => {
    const { diagnosis, heldOut } = await round(1, 100_000);
    expect(diagnosis.findings.map(({ kind }) => kind)).toEqual(["mastered"]);
    expect(heldOut).toMatchObject({ successes: 3, episodes: 3 });
  });

  test("gets no rate from a round whose episodes never end, and the budget holds", async () => {
    const { diagnosis, heldOut, cost } = await round(0, 40_000);
    expect([heldOut.successRate, diagnosis.baseline.successRate]).toEqual([undefined, undefined]);
    expect(diagnosis.summary).toContain("max_episode_steps=");
    expect(cost.observe + cost.search + cost.validate + cost.heldOut).toBeLessThanOrEqual(40_000);
  });
});
