import { expect, test } from "vitest";
import { Random } from "../../../src/core/random.js";
import { planFor } from "../../../src/lanes/episode.js";
import { randomPolicy } from "../../../src/policies/random.js";
import { totalSteps } from "../../../src/rigger/report.js";
import { range } from "../../../src/util/arrays.js";
import { Stage } from "../../../src/wrappers/stage.js";
import { Gates, openCurricula, policyOf, sourceWith } from "../../support/rig.js";
import { log, source } from "../environments.js";
import { ended, open, play, round } from "./support.js";

test.each([0.3, 0.05])(
  "beside a trainer, rounds spend at most %f of all steps",
  async (overhead) => {
    // Search never wins here, so it would spend whatever it was given.
    const curriculum = await open({ overhead, held_out_episodes: 20 }, "hard");
    let [trained, rigged] = [0, 0];
    for (const _ of range(6)) {
      trained += await play(curriculum, randomPolicy, 4000);
      rigged += totalSteps((await round(curriculum)).cost);
      expect(rigged - 10_000).toBeLessThanOrEqual((trained * overhead) / (1 - overhead));
    }
    expect(rigged).toBeGreaterThan(5000);
  },
);

test("max_steps overrides the overhead, and a round reports every step", async () => {
  const curriculum = await open({ overhead: 0, tasks_per_round: 200 }, "logged");
  await play(curriculum, randomPolicy, 1000);
  log.steps = 0;
  const { cost } = await round(curriculum, { maxSteps: 30_000 });
  expect(totalSteps(cost)).toBe(log.steps);
  expect(log.steps).toBeGreaterThan(12_000);
});

const tasksTaught = ({ accepted, onTrial }) =>
  new Set([...accepted, ...onTrial].map(({ seed }) => seed)).size;

/** Tells the curriculum that its trainer won this many of 100 fresh tasks, in 10,000 steps. */
function winPlain(curriculum, wins) {
  const random = new Random(BigInt(curriculum.epoch.number));
  const plan = () =>
    planFor(curriculum.drawTask({ set: curriculum.base }, random), curriculum.base);
  curriculum.journal.record(
    range(100).map((index) => ended(plan(), (index * wins) % 100 < wins, 100)),
  );
}

test("lessons wait while the plain task is learnt, come when it stalls, and go if it falls", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  const reports = [];
  for (const wins of [33, 33, 33, 33, 9]) {
    winPlain(curriculum, wins);
    reports.push(await round(curriculum));
  }
  expect(reports.map(tasksTaught)).toEqual([0, 0, 0, 8, 0]);
  expect(reports[0].cost.search).toBe(0);
  expect(reports[0].diagnosis.summary).toMatch(/wait until training stalls/);
  expect(reports[4].mix.plainShare).toBe(1);
});

test("a high partial score is not mastery", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  const result = { verdict: { success: false, score: 0.9 } };
  curriculum.journal.record(
    range(200).map((seed) => ({
      ...ended(planFor({ seed: BigInt(seed) }, curriculum.base)),
      result,
    })),
  );
  expect(tasksTaught(await round(curriculum))).toBe(8);
});

test("a few groups that are all lost do not hide that other tasks are always won", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  for (const isWon of [(seed) => seed % 2 === 0, () => false]) {
    const plan = (seed) => planFor({ seed: BigInt(seed) }, curriculum.base);
    curriculum.journal.record(range(32).map((index) => ended(plan(index % 4), isWon(index), 100)));
    expect(tasksTaught(await round(curriculum))).toBe(8);
  }
});

test("a few groups with mixed outcomes do not outweigh many that were all won or all lost", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  const plan = (seed) => planFor({ seed: BigInt(seed) }, curriculum.base);
  for (const [tasks, isWon] of [
    [40, (index) => index % 2 === 0],
    [4, (index) => index % 8 < 4],
  ]) {
    const episodes = range(8 * tasks).map((index) => ended(plan(index % tasks), isWon(index), 100));
    curriculum.journal.record(episodes);
    expect(tasksTaught(await round(curriculum))).toBe(8);
  }
});

test("lessons that the user set give way to plain training's turn, with no policy too", async () => {
  const curriculum = await open();
  const set = curriculum.base.with([new Stage({ actions: [] })]);
  winPlain(curriculum, 33);
  await curriculum.commit([curriculum.lesson(set, undefined, 1)], "user");
  await round(curriculum, { policy: undefined });
  expect(curriculum.epoch.lessons.map((each) => each.set.hash)).toEqual([curriculum.base.hash]);
});

test("after lessons, plain training has the turn only while its losses are chance", async () => {
  // Action 1 opens every gate, until there are hard tasks. It then loses every other task.
  class Uneven extends Gates {
    static hasHardTasks = false;
    reset(start) {
      this.isHard = Number(start.seed) % 2 === 0;
      return super.reset({ random: { below: () => 0 } });
    }
    step(action) {
      const isLost = this.place === 0 && action === 1 && Uneven.hasHardTasks && this.isHard;
      const step = super.step(action === 1 ? 0 : action);
      return isLost ? { ...step, terminated: true } : step;
    }
  }
  const curriculum = await open({ tasks_per_round: 8 }, "env", sourceWith({ env: Uneven }));
  const hasLessons = async (wins, policy) => {
    winPlain(curriculum, wins);
    return tasksTaught(await round(curriculum, { policy })) > 0;
  };
  const steady = policyOf(() => 1);
  expect(await hasLessons(0, randomPolicy)).toBe(true);
  expect(await hasLessons(0, randomPolicy)).toBe(true);
  expect(await hasLessons(50, steady)).toBe(false);
  Uneven.hasHardTasks = true;
  expect(await hasLessons(50, steady)).toBe(true);
  // The trainer's lost episodes include tasks that the policy now wins, which must not pass for chance.
  expect([await hasLessons(50, steady), await hasLessons(50, steady)]).toEqual([true, true]);
});

test("a round that is given max_steps does not wait", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  winPlain(curriculum, 33);
  expect(tasksTaught(await round(curriculum, { maxSteps: 30_000 }))).toBe(8);
});

test("with no turns, lessons do not wait", async () => {
  const curriculum = await open({ tasks_per_round: 8, scheduler: { turn_length: 0 } });
  winPlain(curriculum, 33);
  expect(tasksTaught(await round(curriculum))).toBe(8);
});

test("a trainer that repeats tasks gets lessons at once on those that it always loses", async () => {
  const curriculum = await open({ tasks_per_round: 8 });
  const episodes = range(200).map((index) =>
    ended(planFor({ seed: BigInt(index % 20) }, curriculum.base), index % 2 === 0),
  );
  curriculum.journal.record(episodes);
  expect(tasksTaught(await round(curriculum))).toBe(8);
});

test("a small budget still gives lessons, and a starved search has not failed", async () => {
  const curriculum = await open();
  const reports = [];
  for (const _ of range(12)) {
    await play(curriculum, randomPolicy, 200);
    reports.push(await round(curriculum, { maxSteps: 200 }));
  }
  expect(reports.map(({ diagnosis }) => diagnosis.summary).join()).not.toMatch(/found no win/);
  expect(curriculum.epoch.lessons.length).toBeGreaterThan(1);
});

test("search waits while the return of plain training rises, and starts when it stalls", async () => {
  /** Action 1 falls. Lasting for 200 steps wins. */
  class Ledge {
    observationSpace = { kind: "discrete", n: 1 };
    actionSpace = { kind: "discrete", n: 2 };
    stepLimit = 200;
    reset() {
      this.steps = 0;
      return { observation: 0 };
    }
    step(action) {
      this.steps++;
      return { observation: 0, reward: 1, terminated: action === 1 };
    }
    verify() {
      return this.steps === 200;
    }
  }
  const curriculum = await open({}, "ledge", sourceWith({ ledge: Ledge }));
  const lasting = (steps) => policyOf((_, random) => Number(random.next() < 1 / steps));
  await play(curriculum, lasting(2), 600);
  const searched = [];
  for (const steps of [4, 8, 16, 16, 16]) {
    await play(curriculum, lasting(steps), steps === 4 ? 400 : 2000);
    const { cost } = await round(curriculum, { policy: lasting(steps) });
    searched.push(cost.search > 0);
  }
  expect([...searched.slice(0, 3), searched.slice(3).includes(true)]).toEqual([
    false,
    false,
    false,
    true,
  ]);
});

test("held-out tasks do not steer the lessons through what they cost", async () => {
  const run = async (held_out_episodes) => {
    const curriculum = await open({ held_out_episodes, tasks_per_round: 100 }, "gates");
    for (const _ of range(3)) {
      await play(curriculum, randomPolicy, 2000);
      await round(curriculum);
    }
    return curriculum.epoch.lessons.map(({ set, weight }) => [set.hash, weight]);
  };
  expect(await run(20)).toEqual(await run(1));
});

test("a mastered task gets only a probe of harder lessons, unless they are asked for", async () => {
  const expert = policyOf((_, random) => (random.next() < 0.7 ? 0 : 3));
  const run = async (search) => {
    const curriculum = await open({ search });
    let [trained, rigged] = [0, 0];
    for (const _ of range(4)) {
      trained += await play(curriculum, expert, 10_000);
      rigged += totalSteps((await round(curriculum, { policy: expert })).cost);
    }
    return { share: rigged / trained, plain: curriculum.epoch.lessons[0].weight };
  };
  const [probe, asked] = [await run({}), await run({ harder: true })];
  expect([probe.share < 0.1, probe.plain > 0.9]).toEqual([true, true]);
  expect(asked.plain).toBeLessThan(0.7);
});

test("search waits while the user's own win still teaches", async () => {
  const curriculum = await openCurricula({ source }).open({
    name: "c",
    ref: { id: "easy" },
    settings: { tasks_per_round: 4, held_out_episodes: 0 },
    witnesses: [{ seed: 5n, actions: Array(12).fill(0) }],
  });
  const taught = [];
  for (const _ of range(12)) {
    winPlain(curriculum, 0);
    await play(
      curriculum,
      policyOf(() => 1),
      2000,
    );
    taught.push(tasksTaught(await round(curriculum)));
  }
  expect(taught.slice(0, 4)).toEqual([1, 1, 1, 1]);
  expect(taught.at(-1)).toBeGreaterThan(1);
});
