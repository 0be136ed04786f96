import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROUTES } from "../../src/reporting/views/api.js";
import { openFolder } from "../../src/reporting/views/reader.js";
import { STORE_FILE } from "../../src/store/data-folder.js";
import { WORKED } from "../experiments/worked-records.js";
import { folderWith } from "../support/commands.js";
import { CORRIDOR, play, soon, start } from "./support.js";

const [WIN, LOSS] = [Array(4).fill(1), Array(8).fill(0)];
const stage = (...actions) => ({ stage: { actions } });
const SHORT = { contract: { use: "max_steps", steps: 6 } };
const counts = (successes, episodes) => ({ successes, episodes });

test("a curriculum's view counts what the trainer played, by the epoch in which it started", async () => {
  const data = folderWith({});
  const { rig, get, close } = await start({ data });
  const name = "<b>/../?&";
  const curriculum = await rig.curriculum(name, { env: CORRIDOR });
  const env = await curriculum.make();
  for (const actions of [WIN, WIN, WIN, LOSS, [1, 2]]) await play(env, actions);
  await env.reset();
  await curriculum.set([{ wrappers: [stage(1, 1)], tasks: { seeds: [5] } }]);
  for (const action of WIN) await env.step(action);
  for (const actions of [[1, 1], Array(6).fill(0)]) await play(env, actions);
  await curriculum.set([{ weight: 2 }, { wrappers: [SHORT] }, { wrappers: [stage(1), SHORT] }]);

  await soon(async () => (await get(ROUTES.curriculum(name))).epochs[1].training?.episodes).toBe(2);
  const view = await get(ROUTES.curriculum(name));
  expect(view.epochs).toMatchObject([
    {
      training: { ...counts(4, 6), faults: 1 },
      trainingPlain: counts(4, 6),
      faults: 1,
      mix: { plain: 1 },
      heldOut: null,
    },
    { training: counts(1, 2), trainingPlain: null, mix: { stage: 1 }, spent: { replayedSteps: 4 } },
    { training: null, origin: "set", mix: { plain: 0.5, contract: 0.25, stage: 0.25 } },
  ]);
  // Wilson's interval for 4 of 6.
  expect(view.epochs[0].training.interval.map((end) => end.toFixed(3))).toEqual(["0.300", "0.903"]);
  expect(view.spent).toEqual({
    trainerSteps: 34,
    replayedSteps: 4,
    riggerSteps: 0,
    tokens: 0,
    money: 0,
  });
  expect(view.tasks).toMatchObject([
    { label: "seed 5", cells: [{ epoch: 1, plain: null, lesson: counts(1, 2) }] },
  ]);
  expect((await get(ROUTES.index())).curricula).toMatchObject([
    { name, epoch: 2, lessons: 3, training: counts(1, 2) },
  ]);

  const whileLocked = await openFolder(data);
  expect(await whileLocked.get(ROUTES.curriculum(name))).toEqual(view);
  whileLocked.close();
  await curriculum.rollback(0);
  await play(env, WIN);
  await close();
  const afterwards = await openFolder(data);
  expect((await afterwards.get(ROUTES.curriculum(name))).epochs[3].training).toMatchObject(
    counts(1, 1),
  );
  afterwards.close();
});

test("episodes that are cut short cost steps, and faults at a start or on held-out tasks are counted", async () => {
  const data = folderWith({
    "stuck.mjs": `export default class {
    observationSpace = { kind: "discrete", n: 1 }; actionSpace = { kind: "discrete", n: 2 }; stepLimit = 9;
    reset({ seed }) { if (Number(seed) % 2) throw new Error("stuck"); return { observation: 0 }; }
    step(action) { return { observation: 0, terminated: action === 1 }; } verify() { return true; } }`,
  });
  const env = `js:${join(data, "stuck.mjs")}`;
  const { rig, get } = await start({ allowed: [env] });
  const curriculum = await rig.curriculum("c", {
    env,
    tasks: { seeds: [2, 3] },
    heldOut: { seeds: [10, 11] },
  });
  await curriculum.set([{ tasks: { seeds: [2] } }]);
  const lane = await curriculum.make();
  for (const actions of [[], [0, 0, 0], [1]]) await play(lane, actions);
  await curriculum.set([{ tasks: { seeds: [3] } }]);
  await expect(lane.reset()).rejects.toThrow("stuck");
  await curriculum.set([{ wrappers: [stage(0)], tasks: { seeds: [2] } }]);
  await play(lane, [0, 0]);
  await lane.close();
  await curriculum.endEpoch("random", { maxSteps: 2000 });

  await soon(async () => (await get(ROUTES.curriculum("c"))).spent.trainerSteps).toBe(6);
  expect((await get(ROUTES.curriculum("c"))).epochs).toMatchObject([
    { faults: null, spent: { trainerSteps: null } },
    { training: counts(1, 2), trainingPlain: null, faults: 0, spent: { trainerSteps: 4 } },
    { training: counts(0, 1), faults: 1 },
    { training: null, spent: { trainerSteps: 2, replayedSteps: 1 }, heldOut: null },
    { heldOut: counts(10, 20), heldOutFaults: 10 },
  ]);
  expect((await get(ROUTES.index())).curricula[0].training).toMatchObject(counts(0, 1));
  expect((await get(ROUTES.episodes({ source: "training" }))).total).toBe(1);
  expect((await get(ROUTES.round("c", 4))).report.heldOutFaults).toBe(10);
});

test("a step limit around the client flatters no rate, and a reset of all lanes lowers none", async () => {
  const { rig, get } = await start({ data: folderWith({}) });
  const training = async (name) => (await get(ROUTES.curriculum(name))).epochs[0].training;

  const limited = await (await rig.curriculum("limited", { env: CORRIDOR })).make();
  for (const actions of [WIN, [0, 0], [0, 0], [0, 0], [], WIN]) await play(limited, actions);
  await soon(() => training("limited")).toMatchObject(counts(2, 5));

  const lanes = await (await rig.curriculum("vector", { env: CORRIDOR })).makeVec(2);
  await lanes.reset();
  for (let step = 0; step < 7; step++) await lanes.step([1, 1]);
  await lanes.reset();
  await lanes.close();
  await soon(async () => (await get(ROUTES.curriculum("vector"))).spent.trainerSteps).toBe(12);
  expect(await training("vector")).toMatchObject(counts(2, 2));
});

test("an environment with no verdict has steps, and no success rate", async () => {
  const data = folderWith({
    "mute.mjs": `export default class {
    observationSpace = { kind: "discrete", n: 1 }; actionSpace = { kind: "discrete", n: 2 };
    reset() { return { observation: 0 }; } step() { return { observation: 0, terminated: true }; } }`,
  });
  const env = `js:${join(data, "mute.mjs")}`;
  const { rig, get } = await start({ allowed: [env] });
  await play(await (await rig.curriculum("c", { env, tasks: { seeds: [1] } })).make(), [0]);
  await soon(async () => (await get(ROUTES.curriculum("c"))).spent.trainerSteps).toBe(1);
  expect(await get(ROUTES.curriculum("c"))).toMatchObject({
    epochs: [{ training: null }],
    tasks: [],
  });
});

test("a round's view holds its report, and links to episodes that it played", async () => {
  const { rig, get } = await start();
  const curriculum = await rig.curriculum("c", {
    env: CORRIDOR,
    envKwargs: { harmless: true },
    tasksPerRound: 4,
  });
  const given = await curriculum.endEpoch("random", { maxSteps: 20_000 });
  const { report, changes } = await get(ROUTES.round("c", 1));
  const candidates = [...given.accepted, ...given.rejected];
  expect(given.accepted.length).toBeGreaterThan(0);
  expect(report.candidates.map(({ reason, wrappers }) => [reason, wrappers])).toEqual(
    candidates.map(({ reason, wrappers }) => [reason, wrappers]),
  );
  expect(report.candidates[0]).toMatchObject({
    fate: "accepted",
    validation: { rate: given.accepted[0].successRate },
  });
  expect(report.heldOut).toMatchObject({
    rate: given.heldOut.successRate,
    interval: given.heldOut.interval,
  });
  expect(report.evidence.tasks).toHaveLength(4);
  const wins = report.evidence.tasks.reduce((total, { success }) => total + success.successes, 0);
  expect(wins).toBe(report.evidence.observed.successes);
  expect(changes.filter(({ change }) => change === "added")).toHaveLength(given.accepted.length);

  const [
    {
      episodes: [tried],
      wrappers,
      task,
    },
  ] = report.candidates;
  expect(await get(ROUTES.episode(tried))).toMatchObject({
    source: "validate",
    epoch: 1,
    wrappers,
    task,
  });
  const [
    {
      episodes: [seen],
      task: observed,
    },
  ] = report.evidence.tasks;
  expect(await get(ROUTES.episode(seen))).toMatchObject({
    source: "observe",
    wrappers: [],
    task: observed,
  });

  const { epochs, tasks, spent } = await get(ROUTES.curriculum("c"));
  expect(epochs.map(({ heldOut }) => heldOut)).toEqual([null, report.heldOut]);
  const { observe, search, validate, heldOut } = report.steps;
  expect(spent.riggerSteps).toBe(observe + search + validate + heldOut);
  expect(tasks.find(({ label }) => label === task).cells).toMatchObject([
    {
      epoch: 1,
      plain: report.evidence.tasks.find((each) => each.task === task).success,
      lesson: report.candidates[0].validation,
    },
  ]);
});

test("an epoch's lessons are set against the last one's", async () => {
  const { rig, get } = await start();
  const curriculum = await rig.curriculum("c", { env: CORRIDOR });
  const on = (seed, ...wrappers) => ({ tasks: { seeds: [seed] }, wrappers });
  await curriculum.set([{ weight: 2 }, on(1, stage(1, 1)), on(2, stage(1))]);
  await curriculum.set([{ weight: 6 }, on(1, stage(1)), { wrappers: [SHORT] }]);
  expect(await get(ROUTES.round("c", 2))).toMatchObject({
    report: null,
    changes: [
      { change: "added", before: null, after: { kind: "contract", tasks: "fresh tasks" } },
      {
        change: "replaced",
        before: { wrappers: [stage(1, 1)] },
        after: { wrappers: [stage(1)], tasks: "seed 1" },
      },
      { change: "removed", before: { tasks: "seed 2" }, after: null },
      { change: "kept", before: { share: 0.5 }, after: { share: 0.75, kind: "plain" } },
    ],
  });
});

test("stamps change with training, and the server's view follows its streams", async () => {
  const { rig, get } = await start();
  const [busy] = await Promise.all(
    ["busy", "idle"].map((name) => rig.curriculum(name, { env: CORRIDOR })),
  );
  const before = await get(ROUTES.live());
  const envs = await busy.makeVec(3);
  await envs.reset();
  for (const action of [1, 1, 2]) await envs.step([1, 1, action]);
  await envs.step([1, 1, 1]);
  await soon(async () => (await get(ROUTES.live())).curricula[0].stamp).not.toBe(
    before.curricula[0].stamp,
  );
  const after = await get(ROUTES.live());
  expect(after.stamp).not.toBe(before.stamp);
  expect(after.curricula[1]).toEqual(before.curricula[1]);

  const server = await get(ROUTES.server(), "viewer");
  expect(server).toMatchObject({
    streams: [{ curriculum: "busy", lanes: 3, environment: CORRIDOR }],
    steps: 12,
    episodes: 3,
    faults: 1,
    recentFaults: [{ curriculum: "busy", cause: expect.stringContaining("the wall fell") }],
  });
  expect(server.latency.p99).toBeGreaterThanOrEqual(server.latency.p50);
  await soon(async () =>
    (await get(ROUTES.server())).history.some(({ stepsPerSecond }) => stepsPerSecond > 0),
  ).toBe(true);
  envs.close();
  await soon(async () => (await get(ROUTES.server())).streams).toEqual([]);
});

test("an experiment's view names the tasks that were fixed and forgotten", async () => {
  const records = WORKED.map((row) => `${JSON.stringify(row)}\n`).join("");
  const data = folderWith({ "experiments/trial/main/records/metric_inputs.jsonl": records });
  const { get } = await start({ data });
  expect((await get(ROUTES.index())).experiments).toEqual([{ name: "trial", runs: ["main"] }]);
  const view = await get(ROUTES.experiment("trial"));
  const [{ views, gains, verdict, spent }] = view.runs;
  expect(views[0].snapshots.map(({ point, rate }) => [point, rate])).toEqual([
    ["E_0", 0.2],
    ["E_2", 0.8],
    ["E_10", 0.4],
  ]);
  expect(gains.find((gain) => gain.view === "id_test")).toMatchObject({
    fixed: [1, 2, 3, 4, 5, 6, 7, 8, 9].map((task) => `id_test-${task}`),
    forgotten: ["id_test-10", "id_test-11"],
  });
  expect(verdict).toMatchObject({
    view: "id_test",
    from: "A_0",
    to: "A_T",
    tasks: 12,
    difference: 7 / 12,
  });
  expect(spent.training).toEqual({ episodes: 4, steps: 90, tokens: 1000, money: 2 });

  for (const [path, name] of [
    ["experiments/trial", "trial"],
    ["experiments/trial/main", "main"],
  ]) {
    const folder = await openFolder(join(data, path));
    expect(await folder.get(ROUTES.experiment(name))).toEqual({ ...view, name });
    folder.close();
  }
});

test("an unknown name is a coded 404, and a bad query a 400", async () => {
  const { rig, ask, get } = await start({ data: folderWith({}) });
  expect(await get(ROUTES.index())).toMatchObject({
    curricula: [],
    experiments: [],
    episodes: 0,
    isLive: true,
  });
  await rig.curriculum("rooms", { env: CORRIDOR });
  for (const [route, status, message] of [
    [ROUTES.curriculum("room"), 404, /no curriculum "room". Did you mean "rooms"/],
    [ROUTES.round("rooms", 1), 404, /Its epochs are 0 to 0/],
    [ROUTES.round("rooms", -1), 404, /no epoch -1/],
    [ROUTES.episodes({ curriculum: "halls" }), 404, /no curriculum "halls"/],
    [ROUTES.episode("' OR 1 --"), 404, /No stored episode has the id/],
    [ROUTES.frames("\0"), 404, /No stored episode has the id/],
    [ROUTES.experiment("../.."), 404, /no experiment "..\/.."/],
    [ROUTES.round("rooms", 0.5), 400, /epoch.*whole number/],
    [ROUTES.episodes({ outcome: "won" }), 400, /outcome/],
    ["api/curriculum", 400, /name/],
  ]) {
    const code = status === 404 ? "not_found" : "invalid_argument";
    expect(await ask(route)).toEqual({
      status,
      body: { code, message: expect.stringMatching(message) },
    });
  }
  await expect(openFolder(folderWith({}))).rejects.toMatchObject({ code: "not_found" });
});

test.each([1, 2, 3, 4])(
  "a store of version %i shows whole, and stays as it was",
  async (version) => {
    const bytes = readFileSync(`test/store/version-${version}.db`);
    const data = folderWith({ [STORE_FILE]: bytes });
    const views = await openFolder(data);
    const {
      curricula: [{ name, epoch }],
    } = await views.get(ROUTES.index());
    expect((await views.get(ROUTES.curriculum(name))).epochs).toHaveLength(epoch + 1);
    expect((await views.get(ROUTES.round(name, 1))).report.diagnosis.summary).toMatch(/The policy/);
    const { episodes } = await views.get(ROUTES.episodes());
    // The first fixture holds no trace.
    expect(episodes.length > 0).toBe(version > 1);
    for (const { id, steps, task } of episodes) {
      const { moments, seed } = await views.get(ROUTES.episode(id));
      expect(moments.at(-1).step).toBe(steps);
      expect(task).toBe(`seed ${seed}`);
    }
    views.close();
    expect(readFileSync(join(data, STORE_FILE)).equals(bytes)).toBe(true);
  },
);
