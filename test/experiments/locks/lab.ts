import { join } from "node:path";
import { inlineDocument } from "../../../src/core/input/document.js";
import { AGENTS } from "../../../src/experiments/agents/index.js";
import { parseExperiment } from "../../../src/experiments/load.js";
import { runExperiment } from "../../../src/experiments/run.js";
import { UPDATERS } from "../../../src/experiments/updaters/index.js";
import { folderWith } from "../../support/commands.js";
import { learn, rememberer } from "./memory.mjs";

export const LOCKS = {
  env: `js:${join(import.meta.dirname, "env.mjs")}`,
  agent: "rememberer",
  updater: "learn",
  splits: {
    train: { split: "train" },
    val: { split: "val" },
    gate: { split: "gate" },
    test: { split: ["test", "ood"] },
  },
  views: { id_test: { filter: { split: "test" } }, ood_test: { filter: { split: "ood" } } },
  batch_size: 6,
};

const entries = (adapters) =>
  Object.fromEntries(Object.entries(adapters).map(([name, made]) => [name, () => () => made]));

/** Experiments on the locks, in one folder, with these agents and updaters besides the usual. */
export function openLab({ agents = {}, updaters = {} } = {}) {
  const data = join(folderWith({}), "data");
  const warnings = [];
  const registries = {
    agents: { ...AGENTS, ...entries({ rememberer: rememberer(), ...agents }) },
    updaters: { ...UPDATERS, ...entries({ learn: { update: learn }, ...updaters }) },
  };
  const parse = (config) =>
    parseExperiment(inlineDocument({ ...LOCKS, data, ...config }, "config"), {
      name: "locks",
      folder: data,
      registries,
    });
  const run = async (config = {}, options = {}) =>
    (await runExperiment(await parse(config), { warn: (text) => warnings.push(text), ...options }))
      .runs;
  return { data, warnings, parse, run };
}

export const inMode = ({ rows }, mode) => rows.filter((row) => row.mode === mode);
export const statuses = (run) => inMode(run, "update").map((row) => row.update_summary.status);

/** All but how long things took. */
export function timeless(rows) {
  return rows.map(({ runtime_seconds: _, cost: { wall_time: __, ...cost }, ...row }) => ({
    ...row,
    cost,
  }));
}
