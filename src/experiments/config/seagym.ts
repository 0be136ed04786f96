// SEAGym's experiment config, said again in our own keys.

import { z } from "zod";
import { invalidAt, parseWith, under } from "../../core/input/located.js";
import {
  isObject,
  type Json,
  type JsonObject,
  parseJson,
  show,
  stringifyJson,
} from "../../core/json.js";
import { seed } from "../../curriculum/config.js";
import { resolvePath } from "./paths.js";
import { count, table, text, value } from "./schema.js";

const size = z.int().min(0).nullish();
const pool = z.enum(["train", "val", "test"]);
const notes = { description: value.optional(), selection: value.optional() };
const filtered = { ...notes, source_split: pool.optional(), filter: table.nullish() };

const variables = z.record(z.string(), z.coerce.string()).default({});

const component = z.looseObject({
  name: text.optional(),
  class_path: text.optional(),
  config: table.default({}),
  models: z
    .record(
      z.string(),
      z.looseObject({
        model: text,
        provider: text.optional(),
        api_base: text.nullish(),
        api_key_env: text.nullish(),
      }),
    )
    .default({}),
});

const seagymSchema = z.looseObject({
  experiment_id: text.default("default"),
  seed: seed.default(0n),
  task_dataset: z.looseObject({ path: text }),
  split_manifest: z.looseObject({ path: text }),
  schedule: z
    .strictObject({
      train_size: count.nullish(),
      val_size: size,
      test_size: count.nullish(),
      batch_size: count.optional(),
      num_epochs: count.optional(),
      num_updates_per_batch: count.optional(),
    })
    .prefault({}),
  dataloader: z
    .strictObject({
      shuffle_train: z.boolean().optional(),
      drop_last: z.boolean().optional(),
      batching_strategy: z.enum(["shuffle", "stratified"]).optional(),
      stratify_by: z.array(text).nullish(),
      seed: seed.nullish(),
      batch_plan_path: z.string().nullish(),
    })
    .prefault({}),
  evaluation_strategy: z
    .strictObject({
      update_validation: z
        .strictObject({
          ...notes,
          enabled: z.boolean().default(true),
          source_split: z.literal("val", "validation draws on the val split only").optional(),
          val_size: size,
          allow_empty: z.boolean().optional(),
        })
        .prefault({}),
      replay: z
        .strictObject({
          ...notes,
          enabled: z.boolean().default(false),
          frequency: count.default(1),
          source: z.enum(["seen_train_tasks", ...pool.options]).default("seen_train_tasks"),
          replay_size: size,
        })
        .prefault({}),
      final_test_views: z
        .array(z.strictObject({ ...filtered, name: text, test_size: count.nullish() }))
        .default([]),
      negative_transfer_probe: z
        .strictObject({ ...filtered, enabled: z.boolean().optional(), probe_size: count.nullish() })
        .optional(),
    })
    .prefault({}),
  metrics: z
    .looseObject({
      update_assessment: z.looseObject({ min_improvement: z.number().optional() }).optional(),
    })
    .optional(),
  backend: z
    .looseObject({
      name: z.enum(["deterministic", "harbor"]).default("deterministic"),
      n_concurrent: count.optional(),
      extra_args: z.array(z.string()).default([]),
      container_env: variables,
      agent_env: variables,
      verifier_env: variables,
    })
    .prefault({}),
  baseline: component.prefault({}),
  rollout_agent: component.prefault({}),
  runtime_scheduling: z
    .looseObject({
      enabled: z.boolean().optional(),
      policy: z.enum(["fixed", "random", "lpt"]).optional(),
    })
    .optional(),
  output: z.looseObject({ run_dir: text.optional() }).optional(),
});

type SeagymConfig = z.output<typeof seagymSchema>;
type Component = z.output<typeof component>;

const UPDATERS: Readonly<Record<string, string>> = {
  StaticBaseline: "none",
  ACEBaseline: "ace",
  TFGRPOBaseline: "tf_grpo",
  AHEBaseline: "ahe",
};

const DEEPSEEK_URL = "https://api.deepseek.com/v1";

export function isSeagymConfig(data: Json): boolean {
  const keys = ["experiment_id", "task_dataset", "schedule", "evaluation_strategy", "baseline"];
  return isObject(data) && keys.some((key) => Object.hasOwn(data, key));
}

/** `replaced` are our keys that another file sets, so that what we cannot translate for them is no error. */
export function fromSeagym(
  data: Json,
  folder: string,
  notes: string[],
  replaced: readonly string[] = [],
): JsonObject {
  const config = parseWith(seagymSchema, data, "invalid_argument");
  const { schedule, dataloader, backend, baseline, rollout_agent: rollout } = config;
  const path = (keys: string[], given: string) => under(keys, () => resolvePath(given, folder));
  const { batch_plan_path: plan } = dataloader;
  const updaterModel = modelOf(baseline, "update_model_ref", "update_model");
  const runDir = config.output?.run_dir;
  const hasRunDir = runDir && (!runDir.startsWith("results://") || process.env.SEAGYM_RESULTS_ROOT);
  notes.push(...leftOut(config, replaced));
  const ours = {
    name: config.experiment_id,
    seed: config.seed,
    plan_seed: dataloader.seed ?? undefined,
    task_index: path(["task_dataset", "path"], config.task_dataset.path),
    split_manifest: path(["split_manifest", "path"], config.split_manifest.path),
    plan: plan ? path(["dataloader", "batch_plan_path"], plan) : undefined,
    train_size: schedule.train_size ?? undefined,
    test_size: schedule.test_size ?? undefined,
    batch_size: schedule.batch_size,
    epochs: schedule.num_epochs,
    updates_per_batch: schedule.num_updates_per_batch,
    shuffle: dataloader.shuffle_train,
    drop_last: dataloader.drop_last,
    stratify_by:
      dataloader.batching_strategy === "stratified" ? (dataloader.stratify_by ?? []) : undefined,
    ...viewsOf(config),
    agent: agentOf(config),
    attempts: rollout.config.n_attempts,
    updater: replaced.includes("updater") ? undefined : updaterOf(baseline),
    model:
      backend.name === "harbor" ? modelOf(rollout, "model_ref", "rollout_model")?.model : undefined,
    ...(updaterModel && ourModel(updaterModel)),
    // Canned scores may differ by view, which the cache knows nothing of.
    cache: backend.name !== "deterministic",
    concurrency: backend.n_concurrent,
    dispatch: config.runtime_scheduling?.enabled ? config.runtime_scheduling.policy : undefined,
    min_improvement: config.metrics?.update_assessment?.min_improvement,
    data: hasRunDir ? path(["output", "run_dir"], runDir) : undefined,
  };
  // The round trip drops what is unset.
  return parseJson(stringifyJson(ours as Json)) as JsonObject;
}

function viewsOf({ schedule, evaluation_strategy: strategy }: SeagymConfig) {
  const { update_validation: validation, replay, negative_transfer_probe: probe } = strategy;
  const valSize = validation.val_size === undefined ? schedule.val_size : validation.val_size;
  const names = strategy.final_test_views.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated !== undefined)
    throw invalidAt(
      ["evaluation_strategy", "final_test_views"],
      `two views are named ${show(repeated)}.`,
    );
  const views = strategy.final_test_views.map((view) => [view.name, ourView(view, view.test_size)]);
  const isValidated = validation.enabled && valSize !== 0;
  return {
    validate: isValidated ? (validation.allow_empty ? undefined : "epoch") : "never",
    val_size: valSize || undefined,
    replay: replay.enabled &&
      replay.replay_size !== 0 && {
        split: replay.source === "seen_train_tasks" ? undefined : replay.source,
        size: replay.replay_size ?? undefined,
        every: replay.frequency,
      },
    views: Object.fromEntries(views),
    probe: probe?.enabled ? ourView(probe, probe.probe_size) : undefined,
  };
}

function ourView(view: z.output<z.ZodObject<typeof filtered>>, size: number | null | undefined) {
  return { split: view.source_split, filter: view.filter ?? undefined, size: size ?? undefined };
}

function agentOf({ backend, rollout_agent: { name, config } }: SeagymConfig) {
  if (backend.name === "deterministic") return "fixtures";
  const { container_env: both, extra_args: args } = backend;
  // SEAGym drops an entry whose variable is unset. Harbor expands the others.
  const defined = (entries: Record<string, string>) =>
    Object.fromEntries(
      Object.entries({ ...both, ...entries }).filter(([, written]) => {
        const variable = /^\$\{(\w+)\}$/.exec(written)?.[1];
        return variable === undefined || process.env[variable];
      }),
    );
  return {
    use: "harbor",
    agent: config.import_path || (config.agent ?? name ?? "oracle"),
    environment: backend.environment_import_path || backend.env,
    command: backend.harbor_bin,
    agent_kwargs: config.kwargs ?? undefined,
    agent_env: defined(backend.agent_env),
    verifier_env: defined(backend.verifier_env),
    environment_kwargs: backend.environment_kwargs ?? undefined,
    agent_timeout: backend.agent_override_timeout_sec ?? undefined,
    verifier_timeout: backend.verifier_override_timeout_sec ?? undefined,
    // Attempts are ours to make, each with its own record.
    args: [
      ...args.filter((arg, place) => ![arg, args[place - 1]].includes("--n-attempts")),
      ...(backend.yes === true ? ["--yes"] : []),
    ],
  };
}

function leftOut({ baseline, rollout_agent }: SeagymConfig, replaced: readonly string[]) {
  const isOwnClass = rollout_agent.class_path?.endsWith(":HarborRolloutAgent") === false;
  const hasOptions = Object.keys(baseline.config).length > 0;
  const unused: string[] = [];
  if (hasOptions && !replaced.includes("updater")) unused.push("baseline.config");
  if (isOwnClass && !replaced.includes("agent")) unused.push("rollout_agent.class_path");
  if (unused.length === 0) return [];
  return [
    `Not used: ${unused.join(", ")}. Rigline's own adapters take options in a file that has "extends:".`,
  ];
}

function updaterOf({ class_path: path = ":StaticBaseline" }: Component): string {
  const name = path.slice(path.indexOf(":") + 1);
  if (Object.hasOwn(UPDATERS, name)) return UPDATERS[name] as string;
  throw invalidAt(
    ["baseline", "class_path"],
    `Rigline has updaters for ${Object.keys(UPDATERS).join(", ")}, but not ${show(name)}. ` +
      'Write a file that has "extends:" with this one, and an "updater:" of its own.',
  );
}

function modelOf({ config, models }: Component, key: string, usual: string) {
  return models[String(config[key] ?? usual)];
}

/** Any provider that we lack is taken to speak OpenAI's protocol. */
function ourModel({ model: given, provider, api_base, api_key_env }: Component["models"][string]) {
  const [, prefix = provider, name = given] = /^([^/]+)\/(.+)$/.exec(given) ?? [];
  const isOurs = ["anthropic", "google", "openai"].includes(prefix ?? "");
  const isDeepSeek = prefix === "deepseek";
  const url = api_base ?? (isDeepSeek ? DEEPSEEK_URL : undefined);
  // With no URL, another provider's key must not go to OpenAI, so the name stays and is refused.
  const model = isOurs ? `${prefix}/${name}` : url ? `openai/${isDeepSeek ? name : given}` : given;
  const variable = api_key_env ?? (isDeepSeek ? "DEEPSEEK_API_KEY" : undefined);
  return { updater_model: model, models: [{ model, url, api_key_env: variable }] };
}
