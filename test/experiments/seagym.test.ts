import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadExperiment } from "../../src/experiments/load.js";
import { withPlans } from "../../src/experiments/prepare.js";
import { runExperiment } from "../../src/experiments/run.js";
import { range } from "../../src/util/arrays.js";
import { folderWith } from "../support/commands.js";
import { inMode } from "./locks/lab.js";

const TASKS = range(16).map((number) => ({
  task_id: `t${number}`,
  source: { type: "fixture", task_name: `t${number}` },
  attributes: { domain: number % 4 === 3 ? "data" : "code" },
  scoring: {
    main_reward_key: "passed",
    success_threshold: 0.5,
    score_transform: number % 2 ? "identity" : "binary_threshold",
  },
  fixtures: { scores: { default: 0.75, final_baseline: 0.25 }, tokens: 10 },
}));
const ids = (first, last) => range(last - first + 1).map((place) => `t${first + place}`);
const SPLITS = { train: ids(0, 7), val: ids(8, 9), test: ids(10, 15) };

const CONFIG = {
  experiment_id: "ours",
  seed: 42,
  task_dataset: { path: "index.json" },
  split_manifest: { path: "split.json" },
  schedule: { train_size: null, batch_size: 4, num_epochs: 2 },
  dataloader: {
    batching_strategy: "stratified",
    stratify_by: ["attributes.domain"],
    batch_plan_path: "plan.json",
  },
  backend: { name: "deterministic" },
  baseline: { class_path: "seagym.baselines.static:StaticBaseline" },
  evaluation_strategy: {
    replay: { enabled: true, frequency: 2, replay_size: 3 },
    final_test_views: [
      { name: "id_test", filter: { domain: ["code"] } },
      { name: "ood_test", filter: { "attributes.domain": "data" } },
    ],
    negative_transfer_probe: { enabled: true, probe_size: 2 },
  },
  output: { run_dir: "out" },
};

const PLAN = {
  split_id: "s",
  train_batches: [["t3", "t0"], ["t1"]],
  views: { update_validation: ["t9"], replay: ["t3", "t3"], final: { id_test: ["t12"] } },
};

function folderOf({ config = {}, tasks = TASKS, splits = {}, plan = undefined, others = {} } = {}) {
  const files = {
    "config.json": { ...CONFIG, ...config },
    "index.json": { version: "1", tasks },
    "split.json": { split_id: "s", splits: { ...SPLITS, ...splits } },
    ...(plan && { "plan.json": { ...PLAN, ...plan } }),
  };
  const texts = Object.entries(files).map(([name, data]) => [name, JSON.stringify(data, null, 1)]);
  return folderWith({ ...Object.fromEntries(texts), ...others });
}

async function runIn(folder, name = "config.json", options = {}) {
  return (await runExperiment(await loadExperiment(join(folder, name)), options)).runs;
}

test("a SEAGym config runs, by its index's scoring, and writes the plan that it names", async () => {
  const folder = folderOf();
  const [run] = await runIn(folder);
  const plan = JSON.parse(readFileSync(join(folder, "plan.json"), "utf8"));
  expect(
    plan.train_batches.map((batch) => batch.filter((id) => ["t3", "t7"].includes(id)).length),
  ).toEqual([1, 1, 1, 1]);
  expect(plan.train_batches[0]).not.toEqual(plan.train_batches[2]);
  expect(plan.views.final).toMatchObject({
    ood_test: ["t11", "t15"],
    negative_transfer_probe: { length: 2 },
  });
  expect(inMode(run, "train").map((row) => row.task_id)).toEqual(plan.train_batches.flat());
  expect([...new Set(run.rows.map((row) => row.evaluation_point_id))]).toEqual([
    "E_0",
    null,
    "E_2",
    "E_4",
    "E_T",
  ]);
  const metrics = JSON.parse(readFileSync(join(folder, "out/main/metrics.json"), "utf8"));
  // t10, t12 and t14 go from 0 to 1, and t13 from 0.25 to 0.75.
  expect(metrics.final_gain).toMatchObject({ id_test: 0.875, ood_test: 0.5 });
});

test("a plan that exists is followed, and a file of ours can extend the config", async () => {
  const others = {
    "more.yaml": "extends: config.json\nepochs: 1\nrepeats: 2\nmethods: {a: {}, b: {attempts: 2}}",
  };
  const [a, b] = await runIn(folderOf({ plan: {}, others }), "more.yaml");
  const played = (run, mode) => inMode(run, mode).map((row) => row.task_id);
  expect(played(a, "train")).toEqual(["t3", "t0", "t1"]);
  expect(played(b, "train")).toHaveLength(6);
  expect(played(a, "final")).toEqual(["t12", "t12"]);
});

test.each([
  [
    { splits: { val: ["t8", "t0"] } },
    /split\.json, line \d+: splits\.val\[1\]: "t0" is in train too/,
  ],
  [{ splits: { test: ["t99"] } }, /there is no task "t99"/],
  [{ splits: { val: ["t8", "t8"] } }, /"t8" is listed twice/],
  [{ splits: { val: [] } }, /the val split is empty/],
  [{ splits: { ood: [] } }, /unknown option "ood"/],
  [{ splits: { test: ["t10"] } }, /ood_test: No task matches/],
  [{ tasks: [...TASKS, TASKS[2]] }, /index\.json, line \d+: tasks\[16\]: "t2" is listed twice/],
  [{ plan: { train_batches: [["t12"]] } }, /plan\.json.*"t12" is not in the train split/],
  [{ plan: { views: { update_validation: ["t12"] } } }, /"t12" is not in the val split/],
  [{ plan: { views: { final: { id_test: [] } } } }, /a view may not be empty/],
  [{ plan: { split_id: "other" } }, /for a different split/],
  [{ config: { schedule: { batchsize: 2 } } }, /Did you mean "batch_size"/],
  [{ config: { baseline: { class_path: "x:GEPABaseline" } } }, /not "GEPABaseline"/],
  [{ config: { task_dataset: { path: "$RIGLINE_UNSET/a.json" } } }, /Set RIGLINE_UNSET/],
])("bad input %# is refused before anything is written", async (files, message) => {
  const folder = folderOf(files);
  await expect(runIn(folder)).rejects.toThrow(message);
  expect(existsSync(join(folder, "out"))).toBe(false);
});

test("a canary is warned of in a train task's files, and not in a test task's", async () => {
  const warningsFor = async (marked) => {
    const place = (task) =>
      task.task_id === marked ? { ...task, source: { local_path: "data://task" } } : task;
    const others = { "task/instruction.md": "This task holds a canary GUID." };
    const folder = folderOf({ tasks: TASKS.map(place), others });
    vi.stubEnv("SEAGYM_DATA_ROOT", folder);
    onTestFinished(() => void vi.unstubAllEnvs());
    const warnings = [];
    await runIn(folder, "config.json", { warn: (text) => warnings.push(text) });
    return warnings.join();
  };
  expect(await warningsFor("t2")).toMatch(/canary in 1 train task, such as "t2"/);
  expect(await warningsFor("t12")).toBe("");
});

// SEAGYM_DATA is a folder whose paper/ holds the index and split of SEAGym's runs/paper_reproduction.
const { SEAGYM_DATA } = process.env;

test.runIf(SEAGYM_DATA)("the paper's 80/35/55 split plans into 20 updates", async () => {
  const config = {
    task_dataset: { path: "$SEAGYM_DATA/paper/terminal_hle_task_index.json" },
    split_manifest: { path: "$SEAGYM_DATA/paper/terminal_hle_seed42_80_35_55.json" },
    schedule: { train_size: 80, val_size: 35, test_size: 55, batch_size: 20, num_epochs: 5 },
    dataloader: { batching_strategy: "stratified", stratify_by: ["attributes.source_benchmark"] },
    evaluation_strategy: { final_test_views: [{ name: "id_test" }] },
  };
  const experiment = await loadExperiment(join(folderOf({ config }), "config.json"));
  const { train_batches: batches, views } = await withPlans(
    experiment,
    {},
    ({ runs }) => runs[0].plan,
  );
  expect(batches.map(({ length }) => length)).toEqual(Array(20).fill(20));
  for (const epoch of range(5))
    expect(new Set(batches.slice(4 * epoch, 4 * epoch + 4).flat()).size).toBe(80);
  for (const batch of batches)
    expect([10, 11]).toContain(batch.filter((id) => id.startsWith("hle/")).length);
  expect([views.update_validation.length, views.final.id_test.length]).toEqual([35, 55]);
});
