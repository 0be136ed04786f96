import { describe, expect, test } from "vitest";
import { Random } from "../../../src/core/random.js";
import { planFor } from "../../../src/lanes/episode.js";
import { Gates, policyOf, sourceWith } from "../../support/rig.js";
import { ended, open, round, train } from "./support.js";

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

test("a round that runs out of budget leaves in place the lessons that it did not get to", async () => {
  const curriculum = await open();
  const { accepted } = await round(curriculum);
  await round(curriculum, { maxSteps: 2500 });
  expect(curriculum.epoch.lessons.length).toBeGreaterThan(accepted.length);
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
