import { describe, expect, test } from "vitest";
import { nextDeadlineFactor } from "../../../src/rigger/families/starts.js";
import { Assistance } from "../../../src/rigger/scheduler/assistance.js";
import { Gates, policyOf, sourceWith } from "../../support/rig.js";
import { open, play, round, train } from "./support.js";

/** The lessons that hold a policy which never passes one gate at that gate, in the first round that has any. */
async function railsAt(curriculum, gate) {
  const policy = policyOf((place, random) => (place === gate ? 1 + random.below(3) : 0));
  for (let epoch = 0; epoch < 14; epoch++) {
    await play(curriculum, policy, 2000);
    const { onTrial } = await round(curriculum, { policy });
    const railed = onTrial.filter(
      (each) => isRailed(each) && each.wrappers[0].stage.actions.length === gate,
    );
    if (railed.length > 0) return railed;
  }
  return [];
}

const isRailed = ({ wrappers }) => wrappers.some((each) => each.contract?.use === "require_before");
const lessonsOf = ({ accepted, onTrial }) => [...accepted, ...onTrial];

test("a policy that never takes one needed action is held at that very step, at a cost", async () => {
  const [{ wrappers }] = await railsAt(await open({ tasks_per_round: 1 }), 4);
  expect(wrappers[1].contract).toMatchObject({ first: { actions: [0] }, actions: [0, 1, 2, 3] });
  expect(wrappers[1].contract.reward).toBeLessThan(0);
});

test.each([
  [50, true],
  [0, false],
])(
  "with rail_steps of %i, it is %s that stalled starts get rails",
  async (rail_steps, expected) => {
    const curriculum = await open({ tasks_per_round: 1, scheduler: { rail_steps } });
    const railed = [];
    for (let epoch = 0; epoch < 8; epoch++) {
      train(curriculum, { lessons: 0.5, fresh: 0 });
      railed.push(lessonsOf(await round(curriculum)).some(isRailed));
    }
    expect(railed.slice(0, 2)).toEqual([false, false]);
    expect(railed.includes(true)).toBe(expected);
  },
);

test("a deadline can be turned off", async () => {
  const curriculum = await open({ scheduler: { deadline: 0 } });
  train(curriculum, { lessons: 0, fresh: 0 });
  const { onTrial } = await round(curriculum);
  expect(new Set(onTrial.map(({ wrappers }) => wrappers.length))).toEqual(new Set([1]));
});

test("deadlines follow the pace of wins, unless those only ended at their deadline", () => {
  const wins = (played) => Array(10).fill({ played, level: 10 });
  expect([8, 19, 25].map((played) => nextDeadlineFactor(wins(played), 3, 1))).toEqual([1, 1, 2]);
  expect(nextDeadlineFactor(wins(12), 3, 4)).toBe(1);
  expect(nextDeadlineFactor(wins(40), 3, 1)).toBe(1);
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

  const openToll = () => open({}, "toll", sourceWith({ toll: Toll }));

  test("has a rail that never pays the policy to be blocked", async () => {
    const [{ wrappers }] = await railsAt(await openToll(), 8);
    expect(wrappers[1].contract.reward).toBeLessThanOrEqual(-1);
  });

  test("has such a rail in rounds with no policy, too", async () => {
    const curriculum = await openToll();
    const rewards = [];
    for (let epoch = 0; epoch < 8; epoch++) {
      train(curriculum, { lessons: 0.5, fresh: 0 });
      const railed = lessonsOf(await round(curriculum, { policy: undefined })).filter(isRailed);
      rewards.push(...railed.map(({ wrappers }) => wrappers[1].contract.reward));
    }
    expect(new Set(rewards)).toEqual(new Set([-1.05]));
  });

  test("binds a rail at its very start to the seed that the witness wins", async () => {
    const [{ wrappers, seed }] = await railsAt(await openToll(), 0);
    expect(wrappers[0]).toMatchObject({ stage: { actions: [], seed } });
  });
});

test("a deterministic policy is said to get noise only if some candidate's rollouts had it", async () => {
  const curriculum = await open({ tasks_per_round: 2, search: { objective: "failures" } });
  const { diagnosis, accepted, rejected } = await round(curriculum, { policy: policyOf(() => 0) });
  expect([...accepted, ...rejected].some(({ rollouts }) => rollouts > 0)).toBe(true);
  expect(diagnosis).toMatchObject({ actionNoise: 0, notes: [] });
});

describe("an action that wins need, and that is penalised elsewhere", () => {
  /** Key 0 opens the gates, but for the seventh, which needs key 1. */
  class Penalised extends Gates {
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
  class Deadly extends Penalised {
    step(action) {
      const step = super.step(action);
      return { ...step, terminated: step.terminated || (this.place === 2 && action === 3) };
    }
  }
  const openOn = (env) => open({ tasks_per_round: 2 }, "env", sourceWith({ env }));
  const hooksOf = ({ wrappers }) => wrappers.slice(1).map(({ contract }) => contract);

  test("is not penalised in lessons", async () => {
    const curriculum = await openOn(Penalised);
    const first = await round(curriculum);
    expect(first.diagnosis.summary).toMatch(/usually penalised \(1\)/);
    expect(first.accepted.map((each) => hooksOf(each)[0])).toEqual(
      Array(2).fill({ use: "clip_reward", min: -1 }),
    );
    train(curriculum, { lessons: 0.5, fresh: 0 });
    // A policy that has learnt to avoid the penalty no longer shows it.
    const { accepted, onTrial } = await round(curriculum, { policy: policyOf(() => 3) });
    expect(new Set([...accepted, ...onTrial].map((each) => hooksOf(each)[0].min))).toEqual(
      new Set([-1]),
    );
  });

  test("is not looked for in a dense reward", async () => {
    class Dense extends Penalised {
      step(action) {
        return { ...super.step(action), reward: action + this.place / 100 };
      }
    }
    const { accepted } = await round(await openOn(Dense));
    expect(accepted.map(hooksOf)).toEqual([[], []]);
  });

  test("keeps its penalty if the user says so", async () => {
    const settings = { tasks_per_round: 2, scheduler: { clip_penalties: 0 } };
    const { accepted } = await round(await open(settings, "env", sourceWith({ env: Penalised })));
    expect(accepted.map(hooksOf)).toEqual([[], []]);
  });

  test("keeps its penalty where a loss can end the episode", async () => {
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

test("an assisted lesson's weight halves each epoch, and after three its task gets no more", () => {
  const lesson = { task: { seed: 7n }, candidate: { assisted: true } };
  let assistance = new Assistance([]);
  const strengths = [];
  for (let epoch = 0; epoch < 4; epoch++) {
    strengths.push(assistance.strength(lesson));
    assistance = new Assistance(assistance.store([lesson]));
  }
  expect(strengths).toEqual([1, 0.5, 0.25, 0]);
  expect(assistance.refusal(lesson.task)).toMatch(/^Faded out: seed 7/);
});
