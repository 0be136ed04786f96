import { expect, onTestFinished, test } from "vitest";
import { batchOf } from "../../src/core/batch.js";
import { inlineDocument } from "../../src/core/input/document.js";
import { TrainerWins, TrainingJournal } from "../../src/curriculum/journal.js";
import { listenerFor } from "../../src/curriculum/lane-listener.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { TrainerLanes } from "../../src/lanes/trainer-lanes.js";
import { range } from "../../src/util/arrays.js";
import { ActionLog } from "../../src/wire/fast-path/action-log.js";
import { CORRIDOR, play as playOn, start } from "../reporting/support.js";
import { openCurricula, sourceWith } from "../support/rig.js";

/** Action 2 ends the episode, with a quarter of a win for each 1 before it. */
class Count {
  observationSpace = { kind: "discrete", n: 1 };
  actionSpace = { kind: "discrete", n: 3 };
  reset() {
    this.ones = 0;
    return { observation: 0 };
  }
  step(action) {
    if (action === 1) this.ones++;
    return { observation: 0, reward: -1, terminated: action === 2 };
  }
  verify() {
    return { success: this.ones >= 4, score: Math.min(1, this.ones / 4) };
  }
}

async function open(count = 1) {
  const source = sourceWith({ count: Count });
  const curriculum = await openCurricula({ source }).open({ name: "c", ref: { id: "count" } });
  const lanes = await Lanes.open(source, curriculum.target.ref, count);
  onTestFinished(() => lanes.close());
  const trainer = new TrainerLanes(lanes, curriculum.planner, "same_step", listenerFor(curriculum));
  const all = range(count);
  /** Each item has one action for each lane. */
  const play = async (...steps) => {
    for (const actions of steps) {
      const { ended } = await trainer.step(
        all,
        batchOf(lanes.description.actionSpace, [actions].flat()),
      );
      curriculum.journal.record(ended);
    }
  };
  const reset = (options = undefined) => trainer.reset(all, [], options);
  await reset();
  return { curriculum, journal: curriculum.journal, trainer, play, reset };
}

test("an entry has the partial score, the return, and the steps played and replayed", async () => {
  const { curriculum, journal, play, reset } = await open();
  await play(1, 0, 2);
  const wrappers = inlineDocument([{ stage: { actions: [1, 1, 1] } }], "wrappers");
  await curriculum.set([{ wrappers, tasks: { seeds: [[5n, 5n]] } }]);
  await reset();
  await play(1, 2);
  const { entries, wins } = journal.read();
  expect(entries).toMatchObject([
    { won: false, score: 0.25, envReturn: -3, steps: 3, played: 3, isPicked: false },
    { won: true, score: 1, played: 2, isPicked: true },
  ]);
  expect(entries[1].steps).toBeGreaterThanOrEqual(2);
  expect(wins).toEqual([]);

  const reopened = new TrainingJournal();
  reopened.restore([journal.unsaved().batch]);
  expect(reopened.read().entries).toEqual(entries);
});

test("rows that were stored without scores still load", () => {
  const journal = new TrainingJournal();
  journal.restore(['[["7",null,"a",1,12],["8","t","b",0,30]]']);
  expect(journal.read()).toMatchObject({
    steps: 42,
    entries: [
      {
        task: { seed: 7n },
        won: true,
        score: 1,
        envReturn: undefined,
        played: 12,
        isPicked: false,
      },
      { task: { seed: 8n, id: "t" }, won: false, score: 0, steps: 30 },
    ],
  });
});

test("each step is read by one round, whether its episode ends, runs on or is cut off", async () => {
  const { curriculum, journal, trainer, play } = await open(2);
  await play([0, 0], [2, 0], [0, 0]);
  const first = journal.read();
  expect([first.steps, first.entries.length, curriculum.hasOpenLanes]).toEqual([6, 1, true]);
  await play([0, 2]);
  first.forget();
  expect(journal.read().steps).toBe(2);
  await play([0, 0]);
  trainer.close();
  expect([journal.read().steps, curriculum.hasOpenLanes]).toEqual([4, false]);
});

test("outages and dropped entries count as steps", async () => {
  const { curriculum, journal } = await open();
  const episode = { lane: 0, plan: { set: curriculum.base }, steps: 2, terminated: false };
  journal.record([{ ...episode, fault: { kind: "outage", code: "fault", cause: "" } }]);
  journal.record(Array(50_000).fill(episode));
  expect([journal.read().steps, journal.read().entries.length]).toEqual([100_002, 20_000]);
});

test("the trainer's wins are kept with their actions, shortest first, until a round reads them", async () => {
  const { journal, play } = await open(2);
  const long = [...Array(200).fill(0), 1, 1, 1, 1, 2];
  const short = [2, 1, 1, 0, 1, 1, 2];
  await play(...long.map((action, step) => [action, short[step] ?? 0]));
  const { wins, entries, forget } = journal.read();
  expect(wins).toEqual([
    { task: entries[1].task, actions: short.slice(1) },
    { task: entries[2].task, actions: long },
  ]);
  forget();
  expect(journal.read().wins).toEqual([]);
});

test("no win is kept while none is wanted, or from a reset with options", async () => {
  const { curriculum, journal, play, reset } = await open();
  await reset('{"size":3}');
  curriculum.wantsWins = false;
  await play(1, 1, 1, 1, 2, 1, 1, 1, 1, 2);
  expect(journal.read()).toMatchObject({ entries: [{ won: true }, { won: true }], wins: [] });
});

test("sixteen wins are kept, and the shortest of each task", () => {
  const wins = new TrainerWins();
  const offer = (seed, length) => wins.offer({ seed: BigInt(seed) }, length, () => range(length));
  for (const seed of range(40)) offer(seed, 50 - seed);
  offer(39, 12);
  offer(38, 3);
  expect(wins.all.map(({ task }) => Number(task.seed))).toEqual([
    38,
    39,
    ...range(14).map((each) => 37 - each),
  ]);
  expect(wins.all[1].actions).toHaveLength(11);
});

test.each([
  [{ kind: "box", low: 0, high: 1000, shape: [2] }, (step) => [step, 0.5]],
  [{ kind: "text" }, (step) => String(step).repeat(300)],
])(
  "an episode of %j that outgrows the log is dropped, and its neighbour is not",
  async (actionSpace, actionAt) => {
    const source = sourceWith({
      other: class extends Count {
        constructor() {
          super();
          Object.assign(this, { actionSpace });
        }
      },
    });
    const { actionSpace: space } = await source.describe({ id: "other" });
    const log = new ActionLog(space, 2, 4000);
    const append = (lanes, step) =>
      log.append(lanes, batchOf(space, [actionAt(step), actionAt(step)]));
    log.start(0);
    log.start(1);
    for (const step of range(3)) append([0, 1], step);
    for (const step of range(300)) append([0], step % 10);
    expect([log.has(0), log.read(1)]).toEqual([false, range(3).map(actionAt)]);
  },
);

test("the TypeScript client sets overhead and cell, and ends an epoch with no policy", async () => {
  const { rig, as } = await start();
  const curriculum = await rig.curriculum("c", { env: CORRIDOR, overhead: 0.1, cell: [] });
  const { file } = await as("evaluator").call("/ExportCurriculum", { curriculum: "c" });
  expect(JSON.parse(file).settings).toEqual({ overhead: 0.1, cell: [] });
  await expect(rig.curriculum("c", { cell: "goal" as never })).rejects.toThrow("list of strings");
  await expect(curriculum.endEpoch()).rejects.toThrow("policy");
  const env = await curriculum.make();
  await playOn(env, [1]);
  await env.reset();
  expect((await curriculum.endEpoch(undefined, { maxSteps: 100 })).epoch).toBe(1);
});
