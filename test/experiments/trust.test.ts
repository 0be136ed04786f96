// Ways in which a figure could be wrong without anything looking broken.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadExperiment } from "../../src/experiments/load.js";
import { computeMetrics } from "../../src/experiments/metrics/index.js";
import { evaluateSnapshot } from "../../src/experiments/revisit.js";
import { runExperiment } from "../../src/experiments/run.js";
import { ModelFailure } from "../../src/llm/model.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { sum } from "../../src/util/arrays.js";
import { folderWith } from "../support/commands.js";
import { mockModel } from "../support/model-mock.js";
import { inMode, LOCKS, openLab, statuses, timeless } from "./locks/lab.js";
import { learn, rememberer } from "./locks/memory.mjs";

const SMALL = { train_size: 6, batch_size: 3, val_size: 2, gate_size: 4, test_size: 2 };
const ask = (model) =>
  model().call({
    system: "",
    messages: [{ role: "user", text: "?" }],
    maxOutputTokens: 10,
    sample: "same",
  });

/** The rememberer, which first does this once in each episode. */
function opening(first, needsModel = true) {
  return {
    needsModel,
    load(state) {
      const inner = rememberer().load(state).policy();
      const act = (model) => async (query) => {
        if (query.episodeStarts[0]) await first({ model, query, state });
        return inner.act(query);
      };
      return { policy: (model) => ({ act: act(model) }) };
    },
  };
}

/** Each episode costs 110 tokens, and 110 at these prices. */
async function talkingLab(needsModel = true) {
  const mock = await mockModel(["ok"]);
  const talker = opening(({ model }) => ask(model), needsModel);
  const config = { ...SMALL, agent: "talker", model: mock.ref.model, concurrency: 1 };
  const priced = { ...mock.ref, prices: { input: 1e6, output: 1e6 } };
  return { ...openLab({ agents: { talker } }), mock, config: { ...config, models: [priced] } };
}

test("points between a batch's updates keep their order", async () => {
  const config = { ...SMALL, updates_per_batch: 3, validate: "update" };
  const [{ rows }] = await openLab().run(config);
  const { snapshots, selection, update_validation_gain } = computeMetrics(rows);
  const order = ["E_0", "E_1.1", "E_1.2", "E_1", "E_2.1", "E_2.2", "E_2"];
  expect(snapshots.update_validation.map(({ point }) => point)).toEqual(order);
  expect(Object.keys(update_validation_gain.prev)).toEqual(order.slice(1));
  expect(selection.last.point).toBe("E_2");
});

test.each([
  ["a module that the agent imports", "deep/key.mjs", /What differs: deep\/key\.mjs/],
  ["a checkpoint", "1.onnx", /another updater/],
])("a run is refused once %s has changed", async (_, file, refusal) => {
  const folder = folderWith({
    "agent.ts": `import { key } from "./deep/keys.js";
      export default { load: () => ({ policy: () => ({ act: () => { throw new Error(key); } }) }) };`,
    "deep/keys.ts": 'import "../agent.js";\nexport * from "./key.mjs";',
    "deep/key.mjs": 'export const key = "a";',
    "1.onnx": "first",
    "run.json": JSON.stringify({
      ...LOCKS,
      ...SMALL,
      batch_size: 6,
      agent: "js:agent.ts",
      updater: { use: "checkpoints", files: ["1.onnx"] },
    }),
  });
  const run = async () => runExperiment(await loadExperiment(join(folder, "run.json")));
  await run();
  await run();
  writeFileSync(join(folder, file), 'export const key = "b";');
  await expect(run()).rejects.toThrow(refusal);
});

test("episodes are not reused once the model's address or output limit differs, or it may be trained", async () => {
  const { run, config, mock } = await talkingLab();
  const other = await mockModel(["ok"]);
  const isReused = async (name, entry, more: object = { cache: true }) => {
    const [{ rows }] = await run({ ...config, ...more, models: [entry], methods: { [name]: {} } });
    return rows[0].cached;
  };
  expect(await isReused("first", mock.ref)).toBe(false);
  expect(await isReused("same", { ...mock.ref, retries: 1 })).toBe(true);
  expect(await isReused("untrained", mock.ref, {})).toBe(false);
  expect(await isReused("trained", mock.ref, {})).toBe(false);
  expect(await isReused("moved", other.ref)).toBe(false);
  expect(await isReused("short", { ...mock.ref, max_output_tokens: 5 })).toBe(false);
});

test("a server's cache of replies answers no episode", async () => {
  const { run, config, mock, data } = await talkingLab();
  const languageModels = openLanguageModels({ models: config.models, data: `${data}-server` });
  const [{ rows }] = await run({ ...config, cache: false }, { languageModels });
  const episodes = rows.filter(({ mode }) => mode !== "update");
  expect(episodes.map(({ cost }) => cost.total_tokens)).toEqual(episodes.map(() => 110));
  expect(mock.requests).toHaveLength(episodes.length);
});

test("rows name the model that played, where the agent's own option chooses it", async () => {
  const folder = folderWith({
    "runner.mjs": `export default ({ model }) => ({ async run({ trials, report }) {
      trials.forEach((_, index) => report(index, { rewards: {}, refs: { model } }));
    } });`,
    "run.json": JSON.stringify({
      ...LOCKS,
      ...SMALL,
      updater: "none",
      agent: { use: "js:runner.mjs", model: "own" },
    }),
  });
  const experiment = await loadExperiment(join(folder, "run.json"));
  const modelsIn = ({ runs }) => [runs[0].rows[0].model, runs[0].rows[0].refs.model];
  expect(modelsIn(await runExperiment(experiment))).toEqual(["own", "own"]);
  const visit = { snapshot: "final", model: { model: "other" } };
  expect(modelsIn(await evaluateSnapshot(experiment, visit))).toEqual(["other", "other"]);
});

test("the records' tokens are those that were paid, with a gate too", async () => {
  const { run, config, mock } = await talkingLab();
  const [{ rows }] = await run({ ...config, gate: true, validate: "never" });
  const { spend } = computeMetrics(rows);
  expect(spend.gating.tokens).toBeGreaterThan(0);
  expect(spend.total.tokens).toBe(110 * mock.requests.length);
  expect(spend.total.episodes).toBe(mock.requests.length);
});

test("the episodes that an updater plays count as training", async () => {
  const replaying = {
    async update({ state, trajectories, play }) {
      await play(state, [trajectories[0].taskId]);
      return { state };
    },
  };
  const [{ rows }] = await openLab({ updaters: { replaying } }).run({
    ...SMALL,
    updater: "replaying",
  });
  expect(computeMetrics(rows).spend.training.episodes).toBe(8);
});

test("an outage under the updater or the gate stops the run, which resumes as if unbroken", async () => {
  let down = "";
  const mock = await mockModel(() => (down === "update" ? { status: 503 } : "ok"));
  let hasUpdated = false;
  const thinker = {
    async update(request) {
      await ask(request.model);
      hasUpdated = request.index === 2;
      return { state: new Map([...learn(request).state, [`${request.index}`, Buffer.from("")]]) };
    },
  };
  const flaky = opening(() => {
    if (down === "gate" && hasUpdated) throw new ModelFailure("outage", "no route");
  });
  const { run, data } = openLab({ agents: { flaky }, updaters: { thinker } });
  const config = {
    ...SMALL,
    agent: "flaky",
    updater: "thinker",
    model: mock.ref.model,
    models: [{ ...mock.ref, retries: 0 }],
    gate: { keep: "not_harmful" },
  };
  const [unbroken] = await run({ ...config, data: join(data, "unbroken") });
  expect(statuses(unbroken)).toEqual(["updated", "updated"]);
  hasUpdated = false;
  down = "update";
  await expect(run(config)).rejects.toThrow(/Update 1 .*Run it again/);
  down = "gate";
  await expect(run(config)).rejects.toThrow(/of smoke could not be played: no route/);
  down = "";
  expect(timeless((await run(config))[0].rows)).toEqual(timeless(unbroken.rows));
});

test("a state that alone brings faults is rolled back", async () => {
  const flaky = opening(({ query, state }) => state.size > 0 && query.fault(0, "too long"), false);
  const [run] = await openLab({ agents: { flaky } }).run({ ...SMALL, agent: "flaky", gate: true });
  expect(statuses(run)).toEqual(["rolled_back", "rolled_back"]);
});

test("losses by the agent's own errors are warned of", async () => {
  const buggy = opening(() => JSON.parse("{"), false);
  const { run, warnings } = openLab({ agents: { buggy } });
  await run({ ...SMALL, agent: "buggy" });
  expect(warnings).toEqual([expect.stringMatching(/^main: the agent failed .*JSON/)]);
});

test.each([{ steps: 3 }, { tokens: 330 }, { cost: 330 }])(
  "train_budget %j ends training after the update that spends it",
  async (train_budget) => {
    const { run, config, warnings } = await talkingLab();
    const [spent] = await run({ ...config, train_budget });
    expect(statuses(spent)).toHaveLength(1);
    expect(inMode(spent, "final")).toHaveLength(4);
    expect(warnings).toEqual([expect.stringMatching(/after 1 of 2 updates/)]);
  },
);

test("budget.cost is never overdrawn, and needs prices", async () => {
  const { run, config, mock } = await talkingLab();
  for (const limit of ["budget", "train_budget"]) {
    const unpriced = { ...config, models: [mock.ref], [limit]: { cost: 600 } };
    await expect(run(unpriced)).rejects.toThrow(/needs the prices/);
  }
  expect(mock.requests).toHaveLength(0);
  await expect(run({ ...config, budget: { cost: 600 } })).rejects.toThrow(/does not cover/);
  expect(mock.requests).toHaveLength(5);
  const [{ rows }] = await run({ ...config, budget: { cost: 1e4 } });
  expect(sum(rows.map(({ cost }) => cost.cost_usd ?? 0))).toBe(110 * mock.requests.length);
});

test("a limit on cost that some tokens escape is warned of", async () => {
  const { run, config, mock, warnings } = await talkingLab(false);
  await run({ ...config, models: [mock.ref], train_budget: { cost: 1 } });
  expect(warnings).toEqual([expect.stringMatching(/a model with no price/)]);
});
