import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadExperiment } from "../../../src/experiments/load.js";
import { comparePaired } from "../../../src/experiments/records/compare.js";
import { runExperiment } from "../../../src/experiments/run.js";
import { folderWith } from "../../support/commands.js";

const EXAMPLE = new URL("../../../examples/experiments/household", import.meta.url);

/** One method of the example, on fewer held-out tasks, in a copy that no package is near. */
async function run(name, fewer) {
  const copy = folderWith({});
  cpSync(EXAMPLE, copy, { recursive: true });
  const { config, methods, ...loaded } = await loadExperiment(join(copy, "experiment.yaml"));
  const { runs } = await runExperiment({
    ...loaded,
    methods: methods.filter((method) => method.name === name),
    config: { ...config, ...fewer, data: folderWith({}) },
  });
  return runs[0];
}

test("an agent that learns habits gains on held-out tasks, in houses of a new kind too", async () => {
  const { verdicts } = await run("habits", { test_size: 40, replay: null });
  expect(verdicts.id_test.interval[0]).toBeGreaterThan(0);
  expect(verdicts.ood_test.interval[0]).toBeGreaterThan(0);
}, 300_000);

test("one that memorises its train tasks gains on replay, and on nothing held out", async () => {
  const { verdicts, rows } = await run("memorise", { test_size: 20 });
  const replayAt = (point) =>
    rows.filter((row) => row.mode === "replay" && row.evaluation_point_id === point);
  expect(comparePaired(replayAt("E_0"), replayAt("E_16")).label).toBe("beneficial");
  expect([verdicts.id_test.difference, verdicts.ood_test.difference]).toEqual([0, 0]);
}, 300_000);
