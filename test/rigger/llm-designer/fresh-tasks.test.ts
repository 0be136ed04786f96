import { expect, test } from "vitest";
import { Random } from "../../../src/core/random.js";
import { isWin } from "../../../src/lanes/episode.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { rollOut } from "../../../src/lanes/play-policy.js";
import { range } from "../../../src/util/arrays.js";
import {
  code,
  dawdler,
  HURRY,
  hook,
  housekeeper,
  NEAR_THE_END,
  reasons,
  reply,
  rig,
  stage,
} from "./support.js";

const manyTasks = { tasks: { seeds: [[0n, 99n]] }, settings: { tasks_per_round: 1 } };

test("a lesson with no task is in the band on 20 unseen household tasks, and trains on fresh ones", async () => {
  const slip = hook("transient_failure", { probability: 0.5, tools: ["put", "examine"] });
  const { round, curriculum, requests } = await rig([reply([slip])], {
    id: "household",
    tasks: undefined,
    settings: { tasks_per_round: 2, baseline_rollouts: 1 },
  });
  const policy = housekeeper("stopsUnchecked");
  const { accepted, rejected } = await round(policy);
  expect([requests.length, rejected]).toEqual([2, []]);
  expect(accepted).toMatchObject([{ wrappers: [slip], onFreshTasks: true, assisted: false }]);

  const [, lesson] = curriculum.epoch.lessons;
  const random = new Random(1n);
  const drawn = range(50).map(() => curriculum.drawTask(lesson, random).id);
  expect(new Set(drawn).size).toBeGreaterThan(40);
  expect(drawn.filter((id) => !id.startsWith("train-"))).toEqual([]);

  const unseen = random.shuffled(curriculum.split.heldOut.list(Infinity)).slice(0, 20);
  const jobs = unseen.map(({ id }) => ({
    task: { id, seed: random.seed() },
    set: lesson.set,
    random: new Random(random.seed()),
  }));
  const lanes = await Lanes.open(curriculum.target.environments, curriculum.target.ref, 20);
  const wins = (await rollOut(lanes, policy, jobs, {})).filter(isWin).length;
  await lanes.close();
  expect(wins).toBeGreaterThanOrEqual(4);
  expect(wins).toBeLessThanOrEqual(16);
});

test("code that fails on other tasks is rejected, though its faults bring it into the band", async () => {
  const brittle = ({ body }) => {
    const [, type] = /# Task <data>"train-(\w+)-/.exec(body.messages[1].content);
    const others = ["put", "clean", "heat"].filter((each) => each !== type).slice(0, 2);
    const check = `if (${JSON.stringify(others)}.includes(ctx.state.goal.type)) throw new Error("odd");`;
    const lesson = reply([code(`export function onAction(a, ctx) { ${check} return a; }`)]);
    return body.messages.length > 2 ? reply([], { intent: "skip" }) : lesson;
  };
  const settings = { tasks_per_round: 1, baseline_rollouts: 1 };
  const { round } = await rig(brittle, { id: "household", tasks: undefined, settings });
  expect(reasons(await round(housekeeper("flawless")))).toEqual([
    expect.stringMatching(/^A rollout failed. The Contract .*odd/s),
  ]);
});

test("code that makes other tasks impossible is rejected, though that brings it into the band", async () => {
  const narrow = ({ body }) => {
    const [, type] = /# Task <data>"train-(\w+)-/.exec(body.messages[1].content);
    const others = ["put", "clean", "heat"].filter((each) => each !== type).slice(0, 2);
    const isOther = `${JSON.stringify(others)}.includes(ctx.state.goal.type)`;
    const hooks = `export function onAction(a, ctx) { return ${isOther} ? ctx.block("No.") : a; }`;
    return body.messages.length > 2 ? reply([], { intent: "skip" }) : reply([code(hooks)]);
  };
  const settings = { tasks_per_round: 1, baseline_rollouts: 1 };
  const { round } = await rig(narrow, { id: "household", tasks: undefined, settings });
  expect(reasons(await round(housekeeper("flawless"), { maxSteps: 20_000 }))).toEqual([
    expect.stringMatching(/^No win was found on another task/),
  ]);
});

test.each([
  [0.1, manyTasks],
  [0.25, { ...manyTasks, tasks: { seeds: [[0n, 3n]] } }],
  [0.02, { ...manyTasks, settings: { tasks_per_round: 1, scheduler: { task_share: 0.02 } } }],
])("a lesson on one task gets %f of the episodes at most", async (share, request) => {
  const { round } = await rig([reply(NEAR_THE_END)], request);
  for (const report of [await round(), await round()]) {
    expect(report.accepted).toHaveLength(1);
    expect(report.accepted[0].weight).toBeCloseTo(share);
    expect(report.mix.plainShare).toBeCloseTo(1 - share);
  }
});

test("an empty Stage keeps a lesson to its task", async () => {
  const { round, curriculum } = await rig([reply([HURRY, stage([])])], manyTasks);
  const [{ seed, onFreshTasks }] = (await round(dawdler)).accepted;
  expect(onFreshTasks).toBeUndefined();
  expect(curriculum.epoch.lessons[1].tasks).toEqual({ seeds: [[BigInt(seed), BigInt(seed)]] });
});

test("help on fresh tasks fades out, whichever task it is written for", async () => {
  const helped = reply([HURRY, hook("remap_actions", { pairs: [[1, 0]] })]);
  const { round } = await rig([helped], { ...manyTasks, settings: { tasks_per_round: 2 } });
  for (const _ of range(3)) expect((await round(dawdler)).accepted).toHaveLength(1);
  const last = await round(dawdler);
  expect(last.accepted).toEqual([]);
  expect(reasons(last)[0]).toContain("Faded out: the pool of fresh tasks");
});
