import { describe, expect, test } from "vitest";
import { sum } from "../../src/core/arrays.js";
import { inlineDocument } from "../../src/core/document.js";
import { Random } from "../../src/core/random.js";
import { Journal } from "../../src/curriculum/journal.js";
import { planFor } from "../../src/lanes/episode.js";
import { randomPolicy } from "../../src/policies/random.js";
import { Coevolution } from "../../src/rigger/coevolution.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { trustSchema, updateTrust } from "../../src/rigger/trust.js";
import { compileWrappers } from "../../src/wrappers/compile.js";
import { Gates, openCurricula, policyOf, sourceWith } from "../support/rig.js";
import { source } from "./environments.js";

const open = (settings = {}, id = "easy", from = source) =>
  openCurricula({ source: from }).open({
    name: "c",
    ref: { id },
    settings: { tasks_per_round: 4, held_out_episodes: 0, ...settings },
  });
const round = (curriculum, options = {}) =>
  endEpoch(curriculum, { policy: randomPolicy, ...options });
const steps = ({ cost }) => cost.observe + cost.search + cost.validate;
const ended = (plan, success, steps = 10) => ({ plan, steps, result: { verdict: { success } } });

/** Tells the curriculum that its trainer won this share of each lesson, and of 100 fresh tasks. */
function train(curriculum, { lessons, fresh, each = 20, plainSteps = 10 }) {
  const random = new Random(BigInt(curriculum.epoch.number));
  for (const lesson of curriculum.epoch.lessons) {
    const [count, rate, steps] = lesson.tasks
      ? [each, lessons, 20 - lesson.set.bounds.replayed]
      : [100, fresh, plainSteps];
    const plan = () => planFor(curriculum.drawTask(lesson, random), lesson.set);
    curriculum.journal.record(
      Array.from({ length: count }, (_, n) => ended(plan(), n < rate * count, steps)),
    );
  }
}

describe("the trainer's own episodes", () => {
  async function secondRound(rates, settings) {
    const curriculum = await open(settings);
    const first = await round(curriculum);
    if (rates) train(curriculum, rates);
    return { curriculum, first, second: await round(curriculum) };
  }

  test("keep the lessons that they show in the band, and the round costs less than half", async () => {
    const { first, second } = await secondRound({ lessons: 0.5, fresh: 0 });
    const kept = second.accepted.filter((candidate) => candidate.kept);
    expect(kept).toHaveLength(first.accepted.length);
    for (const candidate of kept) {
      const { wrappers, witness } = first.accepted.find(({ seed }) => seed === candidate.seed);
      expect(candidate).toMatchObject({ wrappers, witness, successRate: 0.5, rollouts: 20 });
    }
    expect(steps(second)).toBeLessThan(steps((await secondRound()).second) / 2);
  });

  test("keep no lesson that they show mastered, and none under five-and-five", async () => {
    const mastered = await secondRound({ lessons: 1, fresh: 0 });
    const plain = await secondRound({ lessons: 0.5, fresh: 0 }, { protocol: "five_and_five" });
    for (const { second } of [mastered, plain])
      expect(second.accepted.filter(({ kept }) => kept)).toEqual([]);
    const { accepted, rejected } = plain.second;
    expect(new Set([...accepted, ...rejected].map(({ rollouts }) => rollouts))).toEqual(
      new Set([5]),
    );
  });

  test("do not spare a lesson from fresh rollouts for ever", async () => {
    const curriculum = await open();
    const never = new Set((await round(curriculum)).accepted.map(({ seed }) => seed));
    for (let epoch = 0; epoch < 8; epoch++) {
      train(curriculum, { lessons: 0.5, fresh: 0.02 * epoch * epoch });
      const kept = (await round(curriculum)).accepted.filter((candidate) => candidate.kept);
      for (const seed of never) if (!kept.some((each) => each.seed === seed)) never.delete(seed);
    }
    expect(never).toEqual(new Set());
  });

  test("put no Stage on trial once the environment has stopped replaying", async () => {
    const clock = { time: 0, runs: false };
    class Drifting extends Gates {
      observationSpace = { kind: "discrete", n: 2 ** 30 };
      reset() {
        if (clock.runs) clock.time += 13;
        this.offset = clock.time;
        return super.reset({ random: { below: () => 0 } });
      }
      step(action) {
        const result = super.step(action);
        return { ...result, observation: result.observation + this.offset };
      }
    }
    const curriculum = await open({}, "drifting", sourceWith({ drifting: Drifting }));
    expect((await round(curriculum)).accepted).not.toEqual([]);
    train(curriculum, { lessons: 1, fresh: 0 });
    clock.runs = true;
    const { onTrial, diagnosis } = await round(curriculum);
    expect(onTrial).toEqual([]);
    expect(diagnosis.summary).toContain("does not replay from its seed");
  });

  test("put a higher or a lower rung on trial, with a witness, a deadline and no rollouts", async () => {
    for (const [lessons, sign] of [
      [1, 1],
      [0, -1],
    ]) {
      const { curriculum, first, second } = await secondRound({ lessons, fresh: 0 });
      expect([second.accepted, second.onTrial.length]).toEqual([[], first.accepted.length]);
      expect(curriculum.epoch.lessons.slice(1).map(({ set }) => set.data)).toEqual(
        second.onTrial.map(({ wrappers }) => wrappers),
      );
      let moved = 0;
      for (const { seed, witness, wrappers, rollouts, successRate } of second.onTrial) {
        const before = first.accepted.find((each) => each.seed === seed).witness.length;
        moved += Math.sign(witness.length - before);
        expect([rollouts, successRate]).toEqual([0, undefined]);
        expect(wrappers[0].stage).toMatchObject({ seed, reaches: expect.any(String) });
        expect(wrappers.at(-1).contract.steps).toBeGreaterThan(witness.length);
      }
      expect(Math.sign(moved)).toBe(sign);
    }
  });

  test("add up over epochs until they are enough to judge by", async () => {
    const curriculum = await open();
    await round(curriculum);
    const reasons = [];
    for (let epoch = 0; epoch < 2; epoch++) {
      train(curriculum, { lessons: 1, fresh: 0, each: 3, plainSteps: 1 });
      reasons.push(new Set((await round(curriculum)).onTrial.map(({ reason }) => reason)));
    }
    expect(reasons).toEqual([
      new Set(["On trial: the trainer won 3 of its last 3 episodes on it."]),
      new Set(["On trial: the trainer won the last lesson too often."]),
    ]);
  });

  test("give short lessons more of the episodes, so that long plain ones do not take the steps", async () => {
    const plainShare = async (plainSteps) =>
      (await secondRound({ lessons: 0.5, fresh: 0, plainSteps })).second.mix.plainShare;
    const shares = [await plainShare(10), await plainShare(40), await plainShare(1000)];
    expect(shares).toEqual([0.15, 0.075 / 0.925, 0.05].map((share) => expect.closeTo(share)));
  });

  test("count once, but survive a round that fails", async () => {
    const curriculum = await open();
    await round(curriculum);
    train(curriculum, { lessons: 0.5, fresh: 0 });
    await expect(round(curriculum, { policy: policyOf(() => 9) })).rejects.toThrow();
    expect((await round(curriculum)).mix.trainingEpisodes).toBeGreaterThan(100);
    expect((await round(curriculum)).mix.trainingEpisodes).toBe(0);
  });

  test("bring back no lesson that the user has replaced", async () => {
    const curriculum = await open();
    await round(curriculum);
    train(curriculum, { lessons: 0.5, fresh: 0 });
    await curriculum.set([{ wrappers: inlineDocument([], "wrappers") }]);
    expect((await round(curriculum)).accepted.filter(({ kept }) => kept)).toEqual([]);
  });

  test("leave out faults, and those that end during a round wait for the next", async () => {
    const [journal, plan] = [new Journal(), planFor({ seed: 1n }, (await open()).base)];
    journal.record([ended(plan, true), { plan, fault: { code: "fault", cause: "crash" } }]);
    const { entries, forget } = journal.read();
    journal.record([ended(plan, false)]);
    forget();
    expect([entries, journal.read().entries].map((each) => each.map(({ won }) => won))).toEqual([
      [true],
      [false],
    ]);
  });
});

test("a policy that never takes one needed action is held at that step, until it does", async () => {
  const curriculum = await open({ tasks_per_round: 1 });
  // It opens every gate but the ninth, where it waits or goes back.
  const policy = policyOf((place, random) => (place === 8 ? 1 + random.below(3) : 0));
  train(curriculum, { fresh: 0 });
  const held = await round(curriculum, { policy });
  const [lesson] = held.onTrial;
  expect(lesson.wrappers[0].stage.actions).toHaveLength(8);
  expect(lesson.wrappers[1].contract).toMatchObject({
    use: "require_before",
    first: { actions: [0] },
    actions: [0, 1, 2, 3],
  });
  train(curriculum, { lessons: 1, fresh: 0, plainSteps: 1 });
  const [free] = (await round(curriculum, { policy })).onTrial;
  expect(free.wrappers).toEqual([
    lesson.wrappers[0],
    { contract: { use: "max_steps", steps: 17 } },
  ]);
});

test("a baseline is scored on lessons that are kept or on trial too", async () => {
  const baseline = policyOf(() => 0);
  for (const [lessons, list] of [
    [0.5, "accepted"],
    [1, "onTrial"],
  ]) {
    const curriculum = await open({ tasks_per_round: 2 });
    await round(curriculum);
    train(curriculum, { lessons, fresh: 0, plainSteps: 1 });
    const report = await round(curriculum, { baseline });
    expect(report[list].map(({ baselineSuccessRate }) => baselineSuccessRate)).toEqual([1, 1]);
  }
});

describe("a curriculum of one named task, whose steps cost reward", () => {
  class Toll extends Gates {
    tasks = [{ id: "only", attributes: { split: "train" } }];
    reset() {
      return super.reset({ random: { below: () => 0 } });
    }
    step(action) {
      return { ...super.step(action), reward: -1 };
    }
  }

  /** The round after the trainer has lost a rail, for a policy that never passes one gate. */
  async function afterLosingAt(gate) {
    const curriculum = await open({}, "toll", sourceWith({ toll: Toll }));
    const policy = policyOf((place, random) => (place === gate ? 1 + random.below(3) : 0));
    const train = (lesson) => {
      const plan = planFor(curriculum.drawTask(lesson, new Random(0n)), lesson.set);
      curriculum.journal.record(Array.from({ length: 10 }, () => ended(plan, false)));
    };
    train(curriculum.epoch.lessons[0]);
    await round(curriculum, { policy });
    train(curriculum.epoch.lessons[1]);
    return round(curriculum, { policy });
  }

  test("is still diagnosed, and its rail never pays the policy to be blocked", async () => {
    const { diagnosis, onTrial } = await afterLosingAt(8);
    expect(diagnosis).toMatchObject({ notes: [], baseline: { successRate: 0 } });
    expect(onTrial[0].wrappers[1].contract).toMatchObject({ use: "require_before", reward: -1 });
  });

  test("binds a rail at its very start to the seed that the witness wins", async () => {
    const [{ wrappers, seed }] = (await afterLosingAt(0)).onTrial;
    expect(wrappers).toMatchObject([
      { stage: { actions: [], seed } },
      { contract: { use: "require_before" } },
    ]);
  });
});

test("a deterministic policy is said to get noise only if some candidate's rollouts had it", async () => {
  const curriculum = await open({ tasks_per_round: 2, search: { objective: "failures" } });
  const { diagnosis, accepted, rejected } = await round(curriculum, { policy: policyOf(() => 0) });
  expect([...accepted, ...rejected].some(({ rollouts }) => rollouts > 0)).toBe(true);
  expect(diagnosis).toMatchObject({ actionNoise: 0, notes: [] });
});

describe("an action that wins need, and that is fined elsewhere", () => {
  /** Key 0 opens the gates, but for the seventh, which needs key 1. */
  class Fined extends Gates {
    reset(start) {
      const first = super.reset(start);
      this.keys = this.keys.map((_, gate) => Number(gate === 6));
      return first;
    }
    step(action) {
      const reward = action === 1 && this.place !== 6 ? -10 : -1;
      return { ...super.step(action), reward };
    }
  }
  class Deadly extends Fined {
    step(action) {
      const step = super.step(action);
      return { ...step, terminated: step.terminated || (this.place === 2 && action === 3) };
    }
  }
  const openOn = (env) => open({ tasks_per_round: 2 }, "env", sourceWith({ env }));
  const hooksOf = ({ wrappers }) => wrappers.slice(1).map(({ contract }) => contract);

  test("is not fined in lessons, and is drilled once there is a trainer", async () => {
    const curriculum = await openOn(Fined);
    const first = await round(curriculum);
    expect(first.diagnosis.summary).toMatch(/fined in most places \(1\)/);
    expect([first.mix.plainShare, first.onTrial]).toEqual([expect.closeTo(0.05), []]);
    expect(first.accepted.map((each) => hooksOf(each).at(-1))).toEqual(
      Array(2).fill({ use: "clip_reward", min: -1 }),
    );
    train(curriculum, { lessons: 0.5, fresh: 0 });
    // A policy that has learnt to avoid the fine no longer shows it.
    const { onTrial } = await round(curriculum, { policy: policyOf(() => 3) });
    const drills = onTrial.filter(({ reason }) => /drills/.test(reason));
    expect(drills.map((each) => [each.witness.length, hooksOf(each)[0].first])).toEqual(
      Array(2).fill([6, { actions: [1] }]),
    );
  });

  test("keeps its fine where a loss can end the episode", async () => {
    const { accepted } = await round(await openOn(Deadly));
    expect(accepted.map(hooksOf)).toEqual([[], []]);
  });
});

test("a lesson's weight follows its learning potential, and some episodes stay plain", async () => {
  const curriculum = await open();
  const { accepted, mix } = await round(curriculum);
  const [plain, ...lessons] = curriculum.epoch.lessons;
  expect([plain.set.data, plain.weight]).toEqual([[], expect.closeTo(mix.plainShare)]);
  expect(plain.weight).toBeGreaterThan(0.149);
  const byDistance = accepted
    .map(({ successRate }, index) => [Math.abs(successRate - 0.5), lessons[index].weight])
    .sort(([a], [b]) => a - b);
  expect(byDistance[0][1]).toBeGreaterThan(byDistance.at(-1)[1]);
});

test("a round that runs out of budget leaves in place the lessons that it did not get to", async () => {
  const curriculum = await open();
  const { accepted } = await round(curriculum);
  await round(curriculum, { maxSteps: 2500 });
  expect(curriculum.epoch.lessons.length).toBeGreaterThan(accepted.length);
});

describe("doing no harm", () => {
  async function mixesAfter(freshRates) {
    const curriculum = await open();
    await round(curriculum);
    const reports = [];
    for (const fresh of freshRates) {
      train(curriculum, { lessons: 0.5, fresh });
      reports.push(await round(curriculum));
    }
    return reports;
  }

  test("weight goes back to plain tasks while their success stalls, and returns when it rises", async () => {
    const reports = await mixesAfter([0.25, 0.25, 0.25, 0.25, 0.6]);
    expect(reports.map(({ mix }) => mix.trust)).toEqual([1, 1, 0.5, 0.25, 0.5]);
    const lessonShare = ({ mix }) => 1 - mix.plainShare;
    expect(lessonShare(reports[3])).toBeLessThan(lessonShare(reports[0]) / 2);
    expect(reports[3].diagnosis.summary).toMatch(
      /have not raised success on fresh tasks \(25% now/,
    );
  });

  test.each([
    ["slippery", [0.5, 0.9]],
    ["easy", [0.15, 0.2]],
  ])("on %s gates, plain tasks get %j before and after a first win", async (id, least) => {
    const curriculum = await open({ tasks_per_round: 8 }, id);
    const first = await round(curriculum, { maxSteps: 30_000 });
    train(curriculum, { lessons: 0.5, fresh: 0.01 });
    const shares = [first, await round(curriculum, { maxSteps: 3000 })].map(
      ({ mix }) => mix.plainShare,
    );
    expect(shares).toEqual(least.map((share) => expect.closeTo(share, 0.7)));
  });

  test("lessons that nobody trained on lose nothing", async () => {
    const curriculum = await open({ tasks_per_round: 2 });
    for (let epoch = 0; epoch < 4; epoch++) expect((await round(curriculum)).mix.trust).toBe(1);
  });

  const levelsAfter = (
    rates,
    { lessonsAdvanced = false, count = 200, plainPotential = 1 } = {},
  ) => {
    let trust = trustSchema.parse({});
    return rates.map((rate) => {
      const reading = { fresh: { wins: rate * count, count }, lessonsAdvanced, plainPotential };
      ({ trust } = updateTrust(trust, reading, { band_low: 0.2, band_high: 0.8 }));
      return trust.level;
    });
  };

  test.each([
    ["a fall counts at once", [0.6, 0.3], {}, [1, 0.5]],
    ["a mastered task need not rise", [0.98, 0.98, 0.98], {}, [1, 1, 1]],
    ["a long climb is waited for", [0, 0, 0, 0], { lessonsAdvanced: true }, [1, 1, 1, 1]],
    [
      "tasks that teach nothing get little",
      [0, 0, 0, 0],
      { plainPotential: 0 },
      [1, 1, 0.75, 0.75],
    ],
    ["a few episodes prove nothing", [0.6, 0.2, 0.2], { count: 5 }, [1, 1, 1]],
  ])("%s", (_, rates, options, levels) => {
    expect(levelsAfter(rates, options)).toEqual(levels);
  });
});

test("an assisted lesson's weight halves each epoch, and after three its task gets no more", async () => {
  const curriculum = await open({ tasks_per_round: 1 });
  const task = { seed: 7n };
  const wrappers = [{ contract: { use: "sticky_actions", probability: 0.1 } }];
  const set = await compileWrappers(wrappers, curriculum.target);
  const candidate = {
    wrapperSet: set.hash,
    seed: 7,
    successRate: 0.5,
    rollouts: 8,
    assisted: true,
  };
  const weights = [];
  for (let epoch = 0; epoch < 3; epoch++) {
    const coevolution = new Coevolution(curriculum, []);
    expect(coevolution.assistance.refusal(task)).toBeUndefined();
    const judgements = [{ fate: "accepted", task, set, candidate }];
    const next = coevolution.conclude({ evidence: [], judgements, wasCutShort: false, note() {} });
    curriculum.commit(next.lessons, "rigger", next.memory);
    expect(sum(next.lessons.map(({ weight }) => weight))).toBeCloseTo(1);
    weights.push(next.lessons[1].weight);
  }
  expect(weights.map((weight) => weight / weights[0])).toEqual([1, 0.5, 0.25]);
  const after = new Coevolution(curriculum, []);
  expect(after.assistance.refusal(task)).toMatch(/^Faded out: seed 7/);
  const stuck = after.conclude({ evidence: [], judgements: [], wasCutShort: true, note() {} });
  expect(stuck.lessons.map((lesson) => lesson.set.data)).toEqual([[]]);
});

test("search offers no rung that a random policy wins more often than the band allows", async () => {
  /** Any key opens the last three gates, where only waiting can lose. */
  class OpenEnd extends Gates {
    step(action) {
      return super.step(this.place >= 9 && action !== 3 ? this.keys[this.place] : action);
    }
  }
  const curriculum = await open({ tasks_per_round: 2 }, "end", sourceWith({ end: OpenEnd }));
  const idler = policyOf((place, random) =>
    place < 9 ? random.below(4) : random.next() < 0.06 ? 0 : 3,
  );
  const { accepted, rejected } = await round(curriculum, { policy: idler });
  expect(rejected.map(({ reason }) => reason)).toContainEqual(
    expect.stringMatching(/^It plays itself/),
  );
  expect(accepted.filter(({ witness }) => witness.length <= 3)).toEqual([]);
});
