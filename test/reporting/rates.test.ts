import { expect, test } from "vitest";
import { trendOf } from "../../src/dashboard/page/trend.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { trainingRates } from "../../src/reporting/views/rates.js";
import { columnOf } from "../../src/reporting/views/task-map.js";
import { withFaultsAsLosses } from "../../src/rigger/stored-report.js";
import { rateInterval, trialsBehind, wilsonInterval } from "../../src/stats/intervals.js";
import { range } from "../../src/util/arrays.js";
import { CORRIDOR, play, soon, start } from "./support.js";

const [WIN, LOSS] = [Array(4).fill(1), Array(8).fill(0)];
const near = (interval) => interval.map((end) => expect.closeTo(end, 2));

test("a trainer that goes from one task of four to three is not yet learning, however often it plays them", async () => {
  const { rig, get } = await start();
  const curriculum = await rig.curriculum("c", { env: CORRIDOR, tasks: { seeds: [0, 1, 2, 3] } });
  const env = await curriculum.make();
  for (const solved of [1, 3]) {
    for (const _ of range(60)) {
      const { facts } = await env.reset();
      for (const action of Number(facts.seed) < solved ? WIN : LOSS) await env.step(action);
    }
    await curriculum.set([{ weight: solved }]);
  }
  await soon(async () => (await get(ROUTES.curriculum("c"))).epochs[1].training?.episodes).toBe(60);
  const { epochs, scores } = await get(ROUTES.curriculum("c"));
  const [first, last] = epochs.map(({ trainingPlain }) => trainingPlain);
  expect(wilsonInterval(first.rate, 60)[1]).toBeLessThan(wilsonInterval(last.rate, 60)[0]);
  expect(last.interval[0]).toBeLessThan(wilsonInterval(last.rate, 5)[0]);
  expect(trendOf({ epochs, scores }).answer).toBe("No clear change");
});

test("a trainer's faults are losses on the task map and in the list", async () => {
  const { rig, get } = await start();
  const env = await (await rig.curriculum("c", { env: CORRIDOR, tasks: { seeds: [7] } })).make();
  for (const actions of [[2], WIN, [2], [2]]) await play(env, actions);
  await soon(async () => (await get(ROUTES.index())).curricula[0].training?.episodes).toBe(4);
  const { epochs, tasks } = await get(ROUTES.curriculum("c"));
  for (const rate of [epochs[0].training, epochs[0].trainingPlain, tasks[0].cells[0].plain])
    expect(rate).toMatchObject({ rate: 0.25, episodes: 4, faults: 3 });
});

const tally = (task, wins, episodes) => ({
  task,
  wins,
  episodes,
  judged: episodes,
  faults: 0,
  isWrapped: false,
});

test("tasks beyond those that the store tallies are clustered too", () => {
  const totals = [tally("", 50_000, 100_000)];
  const intervalOf = (byTask, chosen) => trainingRates(totals, byTask, chosen).training.interval;
  const named = range(200).map((task) => tally(`task-${task}`, 100 * (task % 2), 100));
  const byThousand = near(wilsonInterval(0.5, 1000));
  expect(intervalOf([], { seeds: [[0n, 999n]] })).toEqual(byThousand);
  expect(intervalOf(named, undefined)).toEqual(byThousand);
  expect(intervalOf([], undefined)).toEqual(wilsonInterval(0.5, 100_000));
});

test("a round of version 0.2.0, which left faults out, shows them as losses", () => {
  const figures = { successRate: 1, interval: wilsonInterval(1, 6), faults: 94 };
  const evaluation = { ...figures, episodes: 6, successes: 6 };
  const report = {
    diagnosis: { baseline: evaluation, tasks: [{ seed: 1, wins: 6, rollouts: 6 }] },
    heldOut: { episodes: 0, successes: 0, faults: 20 },
    accepted: [{ ...figures, rollouts: 6 }],
    rejected: [],
  };
  const honest = { successRate: 0.06, interval: near(wilsonInterval(0.06, 100)), faults: 94 };
  expect(withFaultsAsLosses(report)).toMatchObject({
    diagnosis: { baseline: { ...honest, episodes: 100 }, tasks: [] },
    heldOut: { episodes: 20, successRate: 0 },
    accepted: [{ ...honest, rollouts: 100 }],
  });
});

test("a cell of the task map is no surer than the validation that it shows", () => {
  const interval = rateInterval([
    { episodes: 8, successes: 8 },
    { episodes: 8, successes: 0 },
  ]);
  const counts = { task: "a", wins: 8, episodes: 16, faults: 0 };
  const validated = [{ ...counts, trials: trialsBehind(0.5, interval) }];
  const { lesson } = columnOf(0, { trained: [], validated, observed: [] }).get("a");
  expect(lesson.interval).toEqual(interval.map((end) => expect.closeTo(end)));
  expect(lesson.interval[0]).toBeLessThan(wilsonInterval(0.5, 16)[0] - 0.1);
});
