import { describe, expect, test } from "vitest";
import { inlineDocument } from "../../src/core/input/document.js";
import { evaluate } from "../../src/evaluation/evaluate.js";
import { randomPolicy, withActionNoise } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { compileWrappers } from "../../src/wrappers/config/compile.js";
import { drive } from "../support/drive.js";
import { openCurricula, policyOf } from "../support/rig.js";
import { log, source } from "./environments.js";

const open = (id, request = {}) =>
  openCurricula({ source }).open({ name: "c", ref: { id }, ...request });
const kinds = (report) => report.diagnosis.findings.map(({ kind }) => kind);
const totalCost = ({ cost }) => cost.observe + cost.search + cost.validate + cost.heldOut;

async function measureAgain(curriculum, candidate, policy) {
  const set = await compileWrappers(candidate.wrappers, curriculum.target);
  const tasks = { seeds: [[BigInt(candidate.seed), BigInt(candidate.seed)]] };
  return (await evaluate(curriculum.target, set, policy, { tasks, episodes: 100, seed: 99n }))
    .successRate;
}

async function winsWhenBare(id, { wrappers, seed, task, witness }) {
  const bare = await drive(id, { source });
  await bare.reset([seed], { options: task && { task } });
  const rows = [];
  for (const action of [...wrappers.flatMap(({ stage }) => stage.actions), ...witness]) {
    rows.push(...(await bare.step([action])));
  }
  return rows.at(-1).episode?.result.verdict.success;
}

describe.each([
  ["gates", randomPolicy],
  ["slippery", randomPolicy],
  ["puck", randomPolicy],
  ["gates", policyOf((place) => place % 3)],
])("with the default settings on %s: case %#", (id, policy) => {
  test("lessons are accepted, their witnesses win, and most lie in the band when measured again", async () => {
    const curriculum = await open(id);
    const report = await endEpoch(curriculum, { policy });
    expect(report.diagnosis.baseline.successRate).toBeLessThan(0.02);
    expect(report.accepted.length).toBeGreaterThanOrEqual(4);
    for (const candidate of [...report.accepted, ...report.rejected].filter(
      ({ witness }) => witness,
    )) {
      expect(await winsWhenBare(id, candidate)).toBe(true);
    }
    const noisy = withActionNoise(policy, report.diagnosis.actionNoise);
    const rates = [];
    for (const candidate of report.accepted)
      rates.push(await measureAgain(curriculum, candidate, noisy));
    expect(rates.filter((rate) => rate >= 0.1 && rate <= 0.9).length).toBeGreaterThanOrEqual(
      0.75 * rates.length,
    );
  });
});

test("search works from an agent environment's valid actions", async () => {
  const settings = { tasks_per_round: 2, band_low: 0.04 };
  const report = await endEpoch(await open("game24", { settings }), {
    policy: randomPolicy,
  });
  expect(report.accepted.length).toBeGreaterThan(0);
  for (const candidate of report.accepted)
    expect(await winsWhenBare("game24", candidate)).toBe(true);
});

describe("a round", () => {
  test("starts an epoch of its accepted lessons, bound to their tasks, and the plain environment", async () => {
    const curriculum = await open("gates");
    const { accepted, rejected, epoch } = await endEpoch(curriculum, { policy: randomPolicy });
    const [plain, ...lessons] = curriculum.epoch.lessons;
    expect([epoch, curriculum.epoch.number]).toEqual([1, 1]);
    expect(plain).toMatchObject({ set: { data: [] }, tasks: undefined });
    expect(lessons.map(({ set }) => set.data)).toEqual(accepted.map(({ wrappers }) => wrappers));
    for (const { wrappers, seed, successRate } of accepted) {
      expect(wrappers).toEqual([
        { stage: { actions: expect.any(Array), seed, reaches: expect.any(String) } },
      ]);
      expect(successRate >= 0.2 && successRate <= 0.8).toBe(true);
    }
    expect(rejected.length).toBeGreaterThan(0);
    for (const { successRate, reason } of rejected) {
      expect(reason).toMatch(successRate < 0.2 ? /^Impossible/ : /^Trivial/);
    }
  });

  test("is the same for the same seed, and differs for another", async () => {
    const run = async (seed) => endEpoch(await open("gates", { seed }), { policy: randomPolicy });
    expect(await run(1n)).toEqual(await run(1n));
    expect((await run(2n)).accepted).not.toEqual((await run(1n)).accepted);
  });

  test.each([1, 150, 1000, 5000, 30_000])(
    "reports every step, and spends at most %i",
    async (maxSteps) => {
      const curriculum = await open("logged");
      log.steps = 0;
      const report = await endEpoch(curriculum, {
        policy: randomPolicy,
        baseline: randomPolicy,
        maxSteps,
      });
      expect(totalCost(report)).toBe(log.steps);
      expect(log.steps).toBeLessThanOrEqual(maxSteps);
    },
  );

  test("plays held-out tasks only to report them, and its lessons do not depend on them", async () => {
    const run = async (first) => {
      log.seeds = [];
      const curriculum = await open("logged", { heldOut: { seeds: [[first, first + 99n]] } });
      return endEpoch(curriculum, { policy: randomPolicy, maxSteps: 20_000 });
    };
    const [other, report] = [await run(500n), await run(0n)];
    expect(report.heldOut.episodes).toBe(20);
    expect(log.seeds.filter((seed) => seed < 100)).toEqual(log.seeds.slice(-20));
    expect(report.accepted).toEqual(other.accepted);
  });

  test("that is cancelled, or whose policy fails, leaves the old epoch in force", async () => {
    const curriculum = await open("gates");
    const cancel = new AbortController();
    const onProgress = ({ phase }) => phase === "design" && cancel.abort();
    const cancelled = endEpoch(curriculum, {
      policy: randomPolicy,
      signal: cancel.signal,
      onProgress,
    });
    await expect(cancelled).rejects.toMatchObject({ code: "cancelled" });
    await expect(endEpoch(curriculum, { policy: policyOf(() => 9) })).rejects.toMatchObject({
      code: "invalid_action",
    });
    expect([curriculum.epoch.number, curriculum.memory]).toEqual([0, null]);
  });

  test("waits for another on the same curriculum", async () => {
    const curriculum = await open("gates", { settings: { tasks_per_round: 2 } });
    const reports = await Promise.all(
      [1, 2].map(() => endEpoch(curriculum, { policy: randomPolicy })),
    );
    expect(reports.map(({ epoch, cost }) => [epoch, cost.search > 0])).toEqual([
      [1, true],
      [2, false],
    ]);
  });

  test("reports a baseline policy on each candidate", async () => {
    const curriculum = await open("easy", { settings: { tasks_per_round: 2 } });
    const { accepted } = await endEpoch(curriculum, {
      policy: randomPolicy,
      baseline: policyOf(() => 0),
    });
    expect(accepted.map(({ baselineSuccessRate }) => baselineSuccessRate)).toEqual([1, 1]);
  });

  test("keeps the curriculum's own wrappers under its lessons, witnesses included", async () => {
    const budget = { contract: { use: "max_steps", steps: 14 } };
    const curriculum = await open("gates", { wrappers: inlineDocument([budget], "wrappers") });
    const { accepted } = await endEpoch(curriculum, { policy: randomPolicy });
    expect(accepted.length).toBeGreaterThan(0);
    for (const { wrappers, witness } of accepted) {
      expect(wrappers[0]).toEqual(budget);
      expect(wrappers[1].stage.actions.length + witness.length).toBeLessThanOrEqual(14);
    }
  });
});

test("a deterministic policy plays each task once, and more often where hooks draw luck", async () => {
  const waits = { ...policyOf(() => 3), isDeterministic: true };
  const observed = async (...wrappers) => {
    const curriculum = await open("gates", {
      wrappers: inlineDocument(wrappers, "wrappers"),
      settings: { tasks_per_round: 2, baseline_rollouts: 4 },
    });
    return (await endEpoch(curriculum, { policy: waits })).cost.observe;
  };
  expect(await observed()).toBe(2 * 40);
  expect(await observed({ contract: { use: "sticky_actions", probability: 0.5 } })).toBe(
    2 * 4 * 40,
  );
});

test("ladders are carried on, climb as the policy improves, and retire once it has mastered them", async () => {
  const curriculum = await open("easy", {
    settings: { search: { harder: false }, tasks_per_round: 4 },
  });
  const skilled = (from) => policyOf((place, random) => (place >= from ? 0 : random.below(4)));
  const meanRung = ({ accepted }) =>
    accepted.reduce((total, { witness }) => total + witness.length, 0) / accepted.length;
  const first = await endEpoch(curriculum, { policy: randomPolicy });
  const second = await endEpoch(curriculum, { policy: skilled(7) });
  expect(second.cost.search).toBe(0);
  expect(meanRung(second)).toBeGreaterThan(meanRung(first) + 3);
  const third = await endEpoch(curriculum, { policy: skilled(0) });
  expect([kinds(third), third.accepted, curriculum.memory.ladders]).toEqual([["mastered"], [], []]);
  expect(curriculum.epoch.lessons).toHaveLength(1);
});

test("on a fixed map one search serves every seed", async () => {
  const searchOn = async (id) => {
    const curriculum = await open(id, { settings: { tasks_per_round: 8 } });
    const { cost } = await endEpoch(curriculum, { policy: randomPolicy });
    return { steps: cost.search, ladders: curriculum.memory.ladders.length };
  };
  const [fixed, varied] = [await searchOn("easy"), await searchOn("gates")];
  expect([fixed.ladders, varied.ladders]).toEqual([8, 8]);
  expect(fixed.steps).toBeLessThan(varied.steps / 2);
});

describe("the diagnosis", () => {
  const diagnose = async (policy) =>
    await endEpoch(await open("easy"), { policy, maxSteps: 20_000 });

  test("tells a policy that stalls from one that loops", async () => {
    expect(kinds(await diagnose(policyOf(() => 3)))).toEqual([
      "never_succeeds",
      "stalls",
      "runs_out_of_time",
    ]);
    expect(kinds(await diagnose(policyOf((place) => place % 2)))).toEqual([
      "never_succeeds",
      "loops",
      "runs_out_of_time",
    ]);
  });

  test("says when a deterministic policy was given noise, and only then", async () => {
    expect((await diagnose(policyOf(() => 3))).diagnosis.summary).toMatch(
      /deterministic.*count once.*noise/,
    );
    expect((await diagnose(randomPolicy)).diagnosis).toMatchObject({ actionNoise: 0 });
  });

  test("names the ways on when search finds no win", async () => {
    const report = await endEpoch(await open("easy", { ref: { id: "easy", maxEpisodeSteps: 5 } }), {
      policy: randomPolicy,
      maxSteps: 10_000,
    });
    expect(report.diagnosis.summary).toMatch(/found no win.*max_steps.*witnesses=.*"llm"/);
    expect([report.accepted, report.rejected]).toEqual([[], []]);
  });

  test("names an environment that ignores its seed, and reports no witness for it", async () => {
    const report = await endEpoch(await open("unseeded"), {
      policy: randomPolicy,
      maxSteps: 30_000,
    });
    expect(report.diagnosis.summary).toContain("does not replay from its seed");
    expect([report.accepted, report.rejected]).toEqual([[], []]);
  });
});

describe("an awkward environment", () => {
  const few = { settings: { tasks_per_round: 4 } };

  test("with no verifier is refused, even when no baseline rollout ends by itself", async () => {
    const curriculum = await open("silent", { ref: { id: "silent", maxEpisodeSteps: 20 } });
    await expect(endEpoch(curriculum, { policy: randomPolicy })).rejects.toMatchObject({
      code: "no_verdict",
    });
    expect(curriculum.epoch.number).toBe(0);
  });

  test("whose goal does not end the episode still gets witnesses", async () => {
    const { accepted } = await endEpoch(await open("absorbing", few), { policy: randomPolicy });
    expect(accepted.length).toBeGreaterThan(0);
    for (const candidate of accepted) expect(await winsWhenBare("absorbing", candidate)).toBe(true);
  });

  test("whose Stages replay only by luck gets none", async () => {
    const report = await endEpoch(await open("leaky"), { policy: randomPolicy, maxSteps: 30_000 });
    expect(report.diagnosis.summary).toContain("no Stage can be trusted");
    expect(report.accepted).toEqual([]);
  });

  test("that declares no limit is told why its held-out score is missing", async () => {
    const curriculum = await open("silent", { ref: { id: "silent", success: "terminated" } });
    const report = await endEpoch(curriculum, { policy: randomPolicy, maxSteps: 900 });
    expect(report.diagnosis.summary).toMatch(/0 of 20 held-out episodes.*max_episode_steps=/);
  });
});

test("a policy that only validation shows to be deterministic gets noise too", async () => {
  const curriculum = await open("easy", { settings: { baseline_rollouts: 1, tasks_per_round: 4 } });
  const report = await endEpoch(curriculum, { policy: policyOf(() => 3) });
  expect(report.diagnosis.actionNoise).toBeGreaterThan(0);
  expect(report.accepted.length).toBeGreaterThan(0);
});

describe("a user's witness", () => {
  test("is used again when the policy loses what it had mastered", async () => {
    const request = {
      witnesses: [{ seed: 5n, actions: new Array(12).fill(0) }],
      settings: { tasks_per_round: 2 },
    };
    const curriculum = await open("hard", request);
    const weak = policyOf((_, random) => random.below(3));
    const seeds = [];
    for (const policy of [weak, policyOf(() => 0), weak]) {
      seeds.push(
        (await endEpoch(curriculum, { policy, maxSteps: 10_000 })).accepted.map(({ seed }) => seed),
      );
    }
    expect(seeds.map((each) => each.includes(5))).toEqual([true, false, true]);
  });

  const withWitness = async (actions) => {
    const request = { witnesses: [{ seed: 5n, actions }], settings: { tasks_per_round: 1 } };
    return endEpoch(await open("easy", request), { policy: randomPolicy });
  };

  test("is shortened, and gives a ladder", async () => {
    const [{ seed, wrappers, witness }] = (await withWitness([3, 0, 1, ...new Array(12).fill(0)]))
      .accepted;
    expect(seed).toBe(5);
    expect([...wrappers[0].stage.actions, ...witness]).toEqual(new Array(12).fill(0));
  });

  test("that does not win is named, and not used", async () => {
    expect((await withWitness([0, 0])).diagnosis.summary).toContain(
      "witness given for seed 5 does not win",
    );
  });
});
