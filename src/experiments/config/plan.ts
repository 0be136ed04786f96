// Which tasks are played when. All of it is fixed before anything runs.

import { existsSync } from "node:fs";
import { z } from "zod";
import { type DataPath, invalidAt, parseWith, under } from "../../core/input/located.js";
import { canonicalJson, type Json, type JsonObject, show } from "../../core/json.js";
import { groupBy, range } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { Method } from "../load.js";
import { randomFor, sample, takeInProportion } from "./sampling.js";
import { type ExperimentConfig, type Pool, text, type ViewConfig } from "./schema.js";
import { lookUp, matching, readData, type TaskEntry, type TaskSet } from "./tasks.js";

const ids = z.array(text);

/** SEAGym's batch_plan.json, with a view for the gate. */
const planSchema = z.object({
  split_id: text.optional(),
  train_batches: z.array(ids.min(1)).min(1),
  views: z.strictObject({
    update_validation: ids.default([]),
    replay: ids.default([]),
    gate: ids.optional(),
    final: z.record(z.string(), ids.min(1, "a view may not be empty")).default({}),
  }),
});

export type BatchPlan = z.output<typeof planSchema>;

const PROBE_VIEW = "negative_transfer_probe";
const OTHER_VIEWS = ["train", "update_validation", "replay", "gate", "smoke", "agent_update"];
const MAX_EPISODES = 10_000_000;

export async function planFor(
  config: ExperimentConfig,
  method: Method,
  tasks: TaskSet,
): Promise<BatchPlan> {
  const plan =
    method.plan && existsSync(method.plan)
      ? await readData(method.plan, (data) => parsePlan(data, tasks))
      : drawPlan(config, method, tasks);
  const { gate, ...views } = plan.views;
  if (config.select === "best_validation" && views.update_validation.length === 0) {
    throw invalidAt(["select"], "it needs validation. Give splits.val or val_size.");
  }
  if (!method.gate) return { ...plan, views };
  if (tasks.pools.gate.length === 0) {
    throw invalidAt(
      method.at("gate"),
      "it needs a split of its own. Give splits.gate or gate_size.",
    );
  }
  const drawn = sample(tasks.pools.gate, config.gate_size, config.plan_seed ?? config.seed, "gate");
  return { ...plan, views: { ...views, gate: gate?.length ? gate : drawn } };
}

function drawPlan(config: ExperimentConfig, method: Method, tasks: TaskSet): BatchPlan {
  const { validate, replay, probe, views = { id_test: { split: "test" } } } = config;
  const seed = config.plan_seed ?? config.seed;
  const draw = (name: string, { split, filter, size }: ViewConfig) => {
    checkViewName(name);
    return sample(select(tasks, split, filter), size, seed, `final:${name}`);
  };
  const final = Object.entries(views).map(([name, view]) =>
    under(["views", name], () => [name, draw(name, { size: config.test_size, ...view })]),
  );
  if (probe) final.push(under(["probe"], () => [PROBE_VIEW, draw(PROBE_VIEW, probe)]));
  const val = validate
    ? under(["validate"], () => (validate === "never" ? [] : select(tasks, "val")))
    : tasks.pools.val;
  const batches = drawBatches(config, method, tasks);
  const { split } = replay ?? {};
  const replayed = split
    ? under(["replay"], () => select(tasks, split))
    : [...new Set(batches.flat())].sort();
  return {
    split_id: tasks.splitId,
    train_batches: batches,
    views: {
      update_validation: sample(val, config.val_size, seed, "update_validation"),
      replay: replay ? sample(replayed, replay.size, seed, "replay") : [],
      final: Object.fromEntries(final),
    },
  };
}

function checkViewName(name: string): void {
  if (OTHER_VIEWS.includes(name)) throw invalidAt([], `the name ${show(name)} is taken.`);
  if (!/^\p{L}[\p{L}\p{N}_-]*$/u.test(name)) {
    throw invalidAt([], "a view's name is a letter, then letters, digits, _ or -.");
  }
}

function select({ pools, entries }: TaskSet, pool: Pool, filter?: JsonObject): readonly string[] {
  if (pools[pool].length === 0) throw invalidAt([], `the ${pool} split is empty.`);
  if (!filter) return pools[pool];
  const tasks = pools[pool].map((id) => entries.get(id) as TaskEntry);
  return matching(filter, tasks);
}

function drawBatches(config: ExperimentConfig, method: Method, tasks: TaskSet): string[][] {
  const { batch_size: size, epochs, stratify_by: paths = [], train_filter: filter } = method;
  const seed = config.plan_seed ?? config.seed;
  const pool = under(filter ? method.at("train_filter") : ["splits"], () =>
    select(tasks, "train", filter),
  );
  const valuesOf = (id: string) =>
    paths.map((path) => lookUp(tasks.entries.get(id) as TaskEntry, path));
  const unknown = paths.find((_, place) => pool.every((id) => valuesOf(id)[place] === undefined));
  if (unknown) throw invalidAt(method.at("stratify_by"), `no train task has ${show(unknown)}.`);
  const strataOf = (some: readonly string[]) => [
    ...groupBy(some, (id) => canonicalJson(valuesOf(id) as Json)).values(),
  ];
  const mixed = strataOf(randomFor(seed, "train").shuffled(pool));
  const chosen = new Set(takeInProportion(mixed, method.train_size ?? pool.length));
  const train = pool.filter((id) => chosen.has(id));
  const perEpoch = (method.drop_last ? Math.floor : Math.ceil)(train.length / size);
  if (perEpoch === 0) {
    throw invalidAt(
      method.at("drop_last"),
      `${counted(train.length, "train task")} do not fill a batch of ${size}.`,
    );
  }
  if (train.length * epochs > MAX_EPISODES) {
    throw invalidAt(method.at("epochs"), "that is over 10,000,000 train episodes.");
  }
  return range(epochs).flatMap((epoch) => {
    const random = randomFor(seed, "train_shuffle", epoch, method.run);
    const strata = strataOf(method.shuffle ? random.shuffled(train) : train);
    return range(perEpoch).map(() => takeInProportion(strata, size));
  });
}

function parsePlan(data: Json, { splitId, pools, entries }: TaskSet): BatchPlan {
  const plan = parseWith(planSchema, data, "invalid_argument");
  if (![undefined, "unknown", splitId].includes(plan.split_id)) {
    throw invalidAt(["split_id"], `the plan was made for a different split than ${show(splitId)}.`);
  }
  const check = (path: DataPath, listed: readonly string[], from: readonly Pool[]) => {
    const allowed = new Set(from.flatMap((pool) => pools[pool]));
    for (const [place, id] of listed.entries()) {
      if (allowed.delete(id)) continue;
      const problem = !entries.has(id)
        ? "is not in the task index"
        : listed.indexOf(id) < place
          ? "is listed twice"
          : `is not in the ${from.join(" or ")} split`;
      throw invalidAt([...path, place], `${show(id)} ${problem}.`);
    }
  };
  // SEAGym draws its replay from every epoch's batches, so a task may come twice.
  const views = { ...plan.views, replay: [...new Set(plan.views.replay)] };
  for (const [place, batch] of plan.train_batches.entries())
    check(["train_batches", place], batch, ["train"]);
  check(["views", "update_validation"], views.update_validation, ["val"]);
  check(["views", "gate"], views.gate ?? [], ["gate"]);
  check(["views", "replay"], views.replay, ["train", "val", "test"]);
  for (const [name, listed] of Object.entries(views.final)) {
    under(["views", "final", name], () => checkViewName(name));
    check(["views", "final", name], listed, ["train", "val", "test"]);
  }
  return { ...plan, split_id: splitId, views };
}
