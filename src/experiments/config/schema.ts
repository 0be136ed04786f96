import { z } from "zod";
import type { Json } from "../../core/json.js";
import { seed } from "../../curriculum/config.js";
import { modelEntrySchema } from "../../llm/endpoint.js";
import { modelOptionsSchema } from "../../llm/options.js";

export const value = z.custom<Json>((item) => item !== undefined);
export const table = z.record(z.string(), value);
export const text = z.string().min(1);
export const count = z.int().min(1).max(1_000_000);
const amount = z.int().min(1);
const cost = z.number().positive();

/** `true` stands for the defaults, and `false` turns it off. */
function optionsOrSwitch<Shape extends z.ZodRawShape>(shape: Shape) {
  const expand = (given: unknown) => (given === true ? {} : given === false ? null : given);
  return z.preprocess(expand, z.strictObject(shape).nullable());
}

const model = z.preprocess(
  (given) => (typeof given === "string" ? { model: given } : given),
  z.strictObject({ model: text.optional(), url: text.optional(), ...modelOptionsSchema.shape }),
);

export const POOLS = ["train", "val", "test", "gate"] as const;
export type Pool = (typeof POOLS)[number];
const pool = z.enum(["train", "val", "test"]);

const view = z.strictObject({
  split: pool.default("test"),
  filter: table.optional(),
  size: count.optional(),
});

/** What may differ between the methods of one experiment. */
const methodSchema = z
  .strictObject({
    agent: value,
    updater: value,
    model,
    updater_model: model,
    state: text,
    plan: text,
    train_size: count,
    train_filter: table,
    batch_size: count,
    epochs: count.max(10_000),
    updates_per_batch: count.max(10_000),
    attempts: count.max(1000),
    shuffle: z.boolean(),
    drop_last: z.boolean(),
    stratify_by: z.array(text),
    gate: optionsOrSwitch({
      keep: z.enum(["no_worse", "not_harmful", "beneficial"]).default("no_worse"),
      smoke: z.int().min(0).default(3),
    }),
    rigger: optionsOrSwitch({
      designer: value.optional(),
      every: count.optional(),
      max_steps: amount.optional(),
    }),
    train_budget: z
      .strictObject({ episodes: amount, steps: amount, tokens: amount, cost })
      .partial(),
    budget: z.strictObject({ tokens: amount, cost }).partial(),
  })
  .partial();

export const configSchema = methodSchema.extend({
  extends: text.optional(),
  name: text.max(100).optional(),
  seed: seed.default(0n),
  plan_seed: seed.optional(),
  env: text.optional(),
  env_kwargs: table.optional(),
  success: value.optional(),
  max_episode_steps: amount.max(2 ** 32 - 1).optional(),
  task_index: text.optional(),
  split_manifest: text.optional(),
  splits: z
    .strictObject({ train: value, val: value, test: value, gate: value })
    .partial()
    .optional(),
  val_size: count.optional(),
  gate_size: count.optional(),
  test_size: count.optional(),
  views: z.record(z.string(), view).optional(),
  probe: view.optional(),
  replay: optionsOrSwitch({
    split: pool.optional(),
    size: count.optional(),
    every: count.optional(),
  }).optional(),
  validate: z.enum(["epoch", "update", "never"]).optional(),
  select: z.enum(["last", "best_validation"]).default("last"),
  repeats: count.max(1000).default(1),
  runs: count.max(1000).default(1),
  methods: z.record(z.string(), methodSchema).optional(),
  retries: z.int().min(0).max(10).default(2),
  stop_on_faults: z.boolean().default(true),
  cache: z.boolean().default(true),
  concurrency: count.max(1024).default(8),
  dispatch: z.enum(["fixed", "random", "lpt"]).default("fixed"),
  min_improvement: z.number().min(0).optional(),
  models: z.array(modelEntrySchema).optional(),
  data: text.optional(),
  python: text.optional(),
  workers: count.optional(),
});

export type ExperimentConfig = z.output<typeof configSchema>;
export type MethodConfig = z.output<typeof methodSchema>;
export type ViewConfig = z.output<typeof view>;

export const METHOD_KEYS = Object.keys(methodSchema.shape) as (keyof MethodConfig)[];
