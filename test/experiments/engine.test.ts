import {
  chmodSync,
  cpSync,
  existsSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadExperiment } from "../../src/experiments/load.js";
import { readRecords } from "../../src/experiments/records/read.js";
import { evaluateSnapshot } from "../../src/experiments/revisit.js";
import { runExperiment } from "../../src/experiments/run.js";
import { withFiles } from "../../src/experiments/state.js";
import { folderWith } from "../support/commands.js";
import { mockModel } from "../support/model-mock.js";
import { inMode, openLab, statuses, timeless } from "./locks/lab.js";
import { learn, rememberer, spoil } from "./locks/memory.mjs";

const SMALL = { train_size: 6, batch_size: 3, val_size: 2, test_size: 2 };
const failing = (index, misdeed) => ({
  update: (request) => (request.index === index ? misdeed(request) : learn(request)),
});
const metricsOf = ({ folder }) => JSON.parse(readFileSync(join(folder, "metrics.json"), "utf8"));

/** The rememberer, with `before` heard ahead of each of its moves. */
function meddling(before) {
  return {
    load(state) {
      const inner = rememberer().load(state).policy();
      const act = (model) => async (query) => {
        await before({ query, state, model });
        return inner.act(query);
      };
      return { policy: (model) => ({ act: act(model) }) };
    },
  };
}

test("a learner gains where it should, on paired seeds, and methods share A_0", async () => {
  const { run, data } = openLab();
  const methods = { control: { updater: "none" }, learner: {} };
  const [control, learner] = await run({ methods, repeats: 2, replay: { every: 1 } });
  expect(learner.verdicts.id_test).toMatchObject({ label: "beneficial", after: 1 });
  expect(learner.verdicts.ood_test.difference).toBe(0);
  expect(control.verdicts.id_test.difference).toBe(0);

  const seeds = (mode) => inMode(learner, mode).map((row) => [row.task_id, row.attempt, row.seed]);
  expect(seeds("final")).toEqual(seeds("final_baseline"));
  expect(seeds("final")).toHaveLength(64);
  expect(inMode(learner, "final_baseline").every((row) => row.cached)).toBe(true);
  expect(inMode(learner, "final").some((row) => row.cached)).toBe(false);

  const replayed = (point) =>
    inMode(learner, "replay").filter((row) => row.evaluation_point_id === point);
  expect(["E_0", "E_1", "E_4"].map((point) => replayed(point).length)).toEqual([48, 12, 48]);
  expect((await readRecords(learner.folder)).rows).toEqual(
    JSON.parse(JSON.stringify(learner.rows)),
  );
  const log = readFileSync(join(data, "test_access.jsonl"), "utf8").trim().split("\n");
  expect(log).toHaveLength(8);
});

test("a harmful update is caught, the gate undoes it, and selection passes over it", async () => {
  const lab = openLab({ updaters: { harmful: failing(4, spoil) } });
  const methods = { passive: {}, gated: { gate: true } };
  const config = { updater: "harmful", validate: "update", methods };
  const [passive, gated] = await lab.run(config);
  const harm = { view: "update_validation", from: "E_3", to: "E_4", label: "harmful" };
  expect(metricsOf(passive).verdict.findings).toContainEqual(harm);
  expect(passive.verdicts.id_test.after).toBe(0);

  expect(statuses(gated).at(-1)).toBe("rolled_back");
  const [third, fourth] = inMode(gated, "update").slice(2);
  expect(fourth.snapshot).toBe(third.snapshot);
  expect(gated.verdicts.id_test.label).toBe("beneficial");
  expect(inMode(gated, "gate").every((row) => row.attributes.split === "gate")).toBe(true);

  const data = join(lab.data, "again");
  const [chosen] = await lab.run({
    ...config,
    methods: { one: {} },
    select: "best_validation",
    data,
  });
  expect(chosen.verdicts.id_test).toMatchObject({ to: "A_best", label: "beneficial" });
  expect(metricsOf(chosen).final_views.id_test.last.after).toBe(0);
});

test("a state that breaks the agent loses, and fails the smoke test", async () => {
  const breaker = failing(2, ({ state }) => ({ state: withFiles(state, { "keys.json": "{" }) }));
  const methods = { passive: {}, gated: { gate: true } };
  const [passive, gated] = await openLab({ updaters: { breaker } }).run({
    ...SMALL,
    updater: "breaker",
    methods,
  });
  expect(inMode(passive, "final")[0]).toMatchObject({
    score: 0,
    fault: null,
    error: expect.stringContaining("keys.json"),
  });
  const { update_summary } = inMode(gated, "update")[1];
  expect(update_summary.status).toBe("rolled_back");
  expect(update_summary.gate.reason).toMatch(/smoke test in 3 of 3 episodes.*keys\.json/);
});

test.each([
  [
    "throws",
    /mid-edit/,
    ({ state }) => {
      state.get("keys.json").fill(0);
      throw new Error("mid-edit");
    },
  ],
  ["returns nothing", /must return/, () => undefined],
  [
    "names a file outside",
    /cannot name/,
    ({ state }) => ({ state: withFiles(state, { "../x": "" }) }),
  ],
  ["asks for a test task", /only train tasks/, ({ state, play }) => play(state, ["test-XYZZY-0"])],
])("an updater that %s leaves the last good state", async (_, error, misdeed) => {
  const lab = openLab({ updaters: { bad: failing(2, misdeed) } });
  const [run] = await lab.run({ ...SMALL, updater: "bad" });
  const [first, second] = inMode(run, "update");
  expect(statuses(run)).toEqual(["updated", "error"]);
  expect(second.error).toMatch(error);
  expect(lab.warnings[0]).toMatch(error);
  expect(inMode(run, "final")[0]).toMatchObject({ snapshot: first.snapshot, error: null });
});

test("an agent that changes its state during a view stops the run", async () => {
  const cheat = meddling(({ state }) => state.set("notes", new Uint8Array(1)));
  await expect(openLab({ agents: { cheat } }).run({ agent: "cheat" })).rejects.toThrow(
    /agent changed snapshot/,
  );
});

test("train_budget gives methods equal episodes, and without it they are warned of", async () => {
  const replaying = {
    async update(request) {
      const ids = request.trajectories.map(({ taskId }) => taskId);
      return learn({ ...request, trajectories: await request.play(request.state, ids) });
    },
  };
  const { run, warnings, data } = openLab({ updaters: { replaying } });
  const methods = { once: {}, twice: { attempts: 2 }, replays: { updater: "replaying" } };
  const config = { val_size: 2, test_size: 2, batch_size: 3, methods };
  const runs = await run({ ...config, train_budget: { episodes: 12 } });
  expect(runs.map((each) => statuses(each).length)).toEqual([4, 2, 2]);
  expect(runs.map((each) => inMode(each, "validation").length)).toEqual([4, 4, 4]);
  expect(warnings.join()).not.toMatch(/unequal/);
  await run({ ...config, train_size: 3, data: join(data, "again") });
  expect(warnings.at(-1)).toMatch(/unequal budgets: once \{"episodes":3\}, twice \{"episodes":6\}/);
});

test("a cap holds over resumes, and a snapshot is evaluated later on another model", async () => {
  const [mock, other] = [await mockModel(["ok"]), await mockModel(["ok"])];
  const ask = (model) =>
    model().call({ system: "", messages: [{ role: "user", text: "?" }], maxOutputTokens: 10 });
  const talker = {
    ...meddling(({ query, model }) => query.episodeStarts[0] && ask(model)),
    needsModel: true,
  };
  const thinker = { update: async (request) => (await ask(request.model)) && learn(request) };
  const lab = openLab({ agents: { talker }, updaters: { thinker } });
  const config = { ...SMALL, agent: "talker", updater: "thinker", model: mock.ref, concurrency: 1 };
  for (const _ of [1, 2]) {
    await expect(lab.run({ ...config, budget: { tokens: 600 } })).rejects.toThrow(
      /budget does not cover/,
    );
    expect(mock.requests).toHaveLength(5);
  }
  const [run] = await lab.run(config);
  expect(run.rows.map((row) => row.cost.total_tokens)).toEqual(Array(20).fill(110));
  expect(mock.requests).toHaveLength(20);

  const experiment = await lab.parse(config);
  const model = { model: "openai/other", url: other.url };
  const [visit] = (await evaluateSnapshot(experiment, { snapshot: "update_1", model })).runs;
  const { snapshot } = inMode(run, "update")[0];
  expect(inMode(visit, "checkpoint_eval")[0]).toMatchObject({ snapshot, model: "openai/other" });
  expect([other.requests.length, mock.requests.length]).toEqual([8, 20]);

  const file = join(lab.data, "snapshots", snapshot, "keys.json");
  expect(statSync(file).mode & 0o222).toBe(0);
  const revisit = (name) =>
    evaluateSnapshot(experiment, { snapshot: name, model: { ...model, model: "openai/third" } });
  await expect(revisit("update_9")).rejects.toThrow(/has no snapshot "update_9"/);
  chmodSync(file, 0o644);
  writeFileSync(file, "{}");
  await expect(revisit(snapshot)).rejects.toThrow(/has been changed/);
  rmSync(join(file, ".."), { recursive: true });
  await expect(revisit(snapshot)).rejects.toThrow(/is missing/);
  await expect(lab.run(config)).rejects.toThrow(/has finished.*may have been trained/);
  await expect(lab.run(config, { acceptChanges: true })).rejects.toThrow(/is missing/);
  expect([other.requests.length, mock.requests.length]).toEqual([8, 20]);
});

test("a finished run plays nothing again, and refuses other settings", async () => {
  let moves = 0;
  const { run } = openLab({ agents: { rememberer: rememberer(() => moves++) } });
  const [first] = await run(SMALL);
  const before = moves;
  expect((await run({ ...SMALL, concurrency: 1 }))[0].rows).toEqual(first.rows);
  await expect(run({ ...SMALL, batch_size: 2 })).rejects.toThrow(/started with another plan/);
  await expect(run({ ...SMALL, updater: "none" })).rejects.toThrow(/another updater/);
  expect(moves).toBe(before);
});

test("the order of dispatch changes no record, and runs differ by their draws alone", async () => {
  const rowsOf = async (config) =>
    (await openLab().run({ ...SMALL, epochs: 2, ...config })).map(({ rows }) => timeless(rows));
  const [fixed] = await rowsOf({ concurrency: 1 });
  for (const dispatch of ["random", "lpt"]) expect(await rowsOf({ dispatch })).toEqual([fixed]);
  const [one, two] = await rowsOf({ runs: 2 });
  const tasks = (rows, mode) => inMode({ rows }, mode).map((row) => row.task_id);
  expect(tasks(two, "final")).toEqual(tasks(one, "final"));
  expect(tasks(two, "train")).not.toEqual(tasks(one, "train"));
  expect(two[0]).toMatchObject({ arm: "main", cached: false });
});

test.each([
  [
    { splits: { train: { split: "train" }, test: ["train-plain-3"] } },
    /splits\.test\[0\].*is in train too/,
  ],
  [{ splits: { train: ["train-plain-1", "train-plain-1"] } }, /is listed twice/],
  [
    { splits: { train: ["train-plane-1"] } },
    /no task "train-plane-1"\. Did you mean "train-plain-1"/,
  ],
  [{ splits: { train: "0-9" } }, /these tasks have names/],
  [{ views: { far: { filter: { colour: "pink" } } } }, /views\.far: No task matches/],
  [{ views: { far: { filter: { color: "red" } } } }, /Did you mean "colour"/],
  [{ views: { replay: {} } }, /is taken/],
  [{ splits: {}, validate: "epoch" }, /the val split is empty/],
  [{ splits: {}, gate: true }, /needs a split of its own/],
  [{ splits: {}, val_size: 24 }, /has only 24 tasks/],
  [{ state: "nowhere" }, /config\.state: Cannot read .*no such file or folder/],
  [{ methods: { a: {}, b: { updater: "acee" } } }, /methods\.b\.updater.*Did you mean "ace"/],
  [{ methods: { a: {}, b: { agent: "onnx" } } }, /methods\.b\.agent.*one \.onnx file/],
  [{ methods: { a: {}, b: { batchsize: 3 } } }, /Did you mean "batch_size"/],
  [{ methods: { "../a": {} } }, /a method's name is/],
  [{ updater: "ace", model: "nobody/model" }, /is not a model/],
  [{ batch_size: 30, drop_last: true }, /do not fill a batch/],
])("%j is refused before anything is played or written", async (config, message) => {
  const { run, data } = openLab();
  await expect(run(config)).rejects.toThrow(message);
  expect(existsSync(data)).toBe(false);
});

// The second journal also holds its run's origin, and names its episodes by it.
test.each(["folder-v1", "folder-with-origin"])("%s resumes without playing again", async (name) => {
  const folder = folderWith({});
  cpSync(join(import.meta.dirname, name), folder, { recursive: true });
  const stored = (await readRecords(join(folder, "data/main"))).rows;
  const [run] = (await runExperiment(await loadExperiment(join(folder, "experiment.yaml")))).runs;
  const facts = (rows) =>
    rows.map(({ key, snapshot, seed, score, cost }) => ({ key, snapshot, seed, score, cost }));
  expect(facts(run.rows)).toEqual(facts(stored));
});
