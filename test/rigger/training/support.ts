import { Random } from "../../../src/core/random.js";
import { planFor } from "../../../src/lanes/episode.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { rollOut } from "../../../src/lanes/play-policy.js";
import { randomPolicy } from "../../../src/policies/random.js";
import { endEpoch } from "../../../src/rigger/rigger.js";
import { sum } from "../../../src/util/arrays.js";
import { openCurricula } from "../../support/rig.js";
import { source } from "../environments.js";

export const open = (settings = {}, id = "easy", from = source) =>
  openCurricula({ source: from }).open({
    name: "c",
    ref: { id },
    settings: { tasks_per_round: 4, held_out_episodes: 0, ...settings },
  });
export const round = (curriculum, options = {}) =>
  endEpoch(curriculum, { policy: randomPolicy, ...options });
export const steps = ({ cost }) => cost.observe + cost.search + cost.validate;
export const ended = (plan, success, steps = 10) => ({
  plan,
  steps,
  result: { verdict: { success, score: Number(success) } },
});

/** Tells the curriculum that its trainer won this share of each lesson, and of 100 fresh tasks. */
export function train(curriculum, { lessons, fresh, each = 20, plainSteps = 10 }) {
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

/** Really plays the epoch's lessons with a policy, as a trainer would, until it has taken these steps. */
export async function play(curriculum, policy, steps) {
  const { environments, ref } = curriculum.target;
  const lanes = await Lanes.open(environments, ref, 1);
  const random = new Random(BigInt(curriculum.epoch.number));
  const played = [];
  for (let count = 0, spent = 0; spent < steps; count++) {
    const plan = curriculum.planner({ laneSeed: random.seed(), count });
    const job = { task: { seed: plan.seed, id: plan.task }, set: plan.set, random };
    const [rollout] = await rollOut(lanes, policy, [job]);
    played.push({ ...rollout, plan });
    spent += rollout.steps + rollout.replayed;
  }
  await lanes.close();
  curriculum.journal.record(played);
  return sum(played.map((each) => each.steps + each.replayed));
}

/** The mean number of actions that the epoch's lessons leave to the policy. */
export function actionsLeft({ accepted, onTrial }) {
  const lessons = [...accepted, ...onTrial];
  return (
    sum(lessons.map(({ witness, weight }) => witness.length * weight)) /
    sum(lessons.map(({ weight }) => weight))
  );
}
