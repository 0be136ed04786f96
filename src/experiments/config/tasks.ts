// An experiment's tasks and splits: from SEAGym's files, or from an environment.

import { dirname, join } from "node:path";
import { z } from "zod";
import { fileDocument, withDocument } from "../../core/input/document.js";
import { invalidAt, parseWith, under } from "../../core/input/located.js";
import { contentHash, type Json, type JsonObject, show } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import { NamedTasks, type TaskSelection } from "../../core/tasks.js";
import { parseTasks } from "../../curriculum/config.js";
import { harborTasks, pathDigest } from "../../envs/fingerprint/files.js";
import { readUserFile } from "../../store/files.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { decodeText } from "../../util/decode-text.js";
import { counted, suggest } from "../../util/text.js";
import type { Target } from "../../wrappers/config/compile.js";
import type { IndexedTask } from "../adapters.js";
import { resolvePath } from "./paths.js";
import { sample } from "./sampling.js";
import { type ExperimentConfig, POOLS, type Pool, table, text } from "./schema.js";

const scoringSchema = z.looseObject({
  main_reward_key: text.optional(),
  /** The spelling in SEAGym's docs. */
  reward_key: text.optional(),
  success_threshold: z.number().default(1),
  score_transform: z.enum(["identity", "binary_threshold"]).default("identity"),
});

const indexSchema = z.looseObject({
  tasks: z.array(
    z.looseObject({
      task_id: text,
      source: table,
      attributes: table,
      scoring: scoringSchema.prefault({}),
      fixtures: table.optional(),
    }),
  ),
});

const ids = z.array(text);
const manifestSchema = z.looseObject({
  split_id: text.optional(),
  splits: z.strictObject({ train: ids, val: ids, test: ids }),
});

export interface TaskEntry extends IndexedTask {
  readonly scoring: z.output<typeof scoringSchema>;
  /** Its name in the environment, or else the seed that it is. */
  readonly named?: string | undefined;
  readonly seed?: Seed | undefined;
}

export type Pools = Readonly<Record<Pool, readonly string[]>>;

export interface TaskSet {
  readonly splitId: string;
  readonly entries: ReadonlyMap<string, TaskEntry>;
  readonly pools: Pools;
}

const MAX_SEEDS = 100_000n;
const DEFAULT_SEEDS: Partial<Record<Pool, string>> = { train: "0-99", test: "1000000-1000099" };
const USUAL_SCORING = scoringSchema.parse({});

/** An index can be megabytes long, so the slow YAML parser is used only for YAML and to locate errors. */
export async function readData<T>(path: string, parse: (data: Json) => T): Promise<T> {
  const bytes = readUserFile(path);
  try {
    return parse(JSON.parse(decodeText(bytes)));
  } catch {
    return withDocument(fileDocument(bytes, path, "invalid_argument"), parse);
  }
}

export async function loadTasks(
  config: ExperimentConfig,
  target: Target | undefined,
): Promise<TaskSet> {
  const { task_index: index, split_manifest: manifest } = config;
  const entries = index ? await readData(index, parseIndex) : entriesOf(target as Target);
  const read = manifest
    ? await readData(manifest, (data) => parseManifest(data, entries))
    : undefined;
  const bySeed = !index && !target?.description.tasks;
  const given = read?.pools ?? under(["splits"], () => choosePools(config, entries, bySeed));
  const pools = carve(given, config);
  if (index && target) nameInEnvironment(entries, pools, target);
  return { splitId: read?.id ?? contentHash(pools), entries, pools };
}

function parseIndex(data: Json): Map<string, TaskEntry> {
  const entries = new Map<string, TaskEntry>();
  const { tasks } = parseWith(indexSchema, data, "invalid_argument");
  for (const [place, { task_id: id, source, attributes, scoring, fixtures }] of tasks.entries()) {
    if (entries.has(id)) throw invalidAt(["tasks", place], `${show(id)} is listed twice.`);
    const rewardKey = scoring.main_reward_key ?? scoring.reward_key;
    entries.set(id, { id, source, attributes, scoring, fixtures, rewardKey });
  }
  return entries;
}

function entriesOf({ ref, description }: Target): Map<string, TaskEntry> {
  return new Map(
    description.tasks?.all.map(({ id, attributes }) => [
      id,
      { id, attributes, named: id, source: { env: ref.id, task: id }, scoring: USUAL_SCORING },
    ]),
  );
}

function parseManifest(data: Json, entries: ReadonlyMap<string, TaskEntry>) {
  const { split_id: id, splits } = parseWith(manifestSchema, data, "invalid_argument");
  const pools = { ...splits, gate: [] };
  under(["splits"], () => checkPools(pools, entries));
  return { id, pools };
}

function choosePools(
  config: ExperimentConfig,
  entries: Map<string, TaskEntry>,
  bySeed: boolean,
): Pools {
  const named = new NamedTasks([...entries.values()]);
  const idsOf = (selection: TaskSelection): readonly string[] => {
    if ("seeds" in selection !== bySeed) {
      const fix = bySeed
        ? "the environment has no named tasks, so give seeds, such as 0-99."
        : "these tasks have names, so give ids, or a filter such as {split: train}.";
      throw invalidAt([], fix);
    }
    if ("seeds" in selection) return addSeeds(selection.seeds, config, entries);
    return "ids" in selection ? selection.ids : matching(selection.filter, named.all);
  };
  const chosen = POOLS.map((pool) => {
    const given = config.splits?.[pool] ?? (bySeed ? DEFAULT_SEEDS[pool] : undefined);
    return given === undefined ? undefined : under([pool], () => idsOf(parseTasks(given)));
  });
  const taken = new Set(chosen.flat());
  const rest = named.all.map(({ id }) => id).filter((id) => !taken.has(id));
  const training = rest.filter((id) => named.isTraining(id));
  const others = rest.filter((id) => !named.isTraining(id));
  const [train = training, val = [], test = others, gate = []] = chosen;
  checkPools({ train, val, test, gate }, entries);
  return { train, val, test, gate };
}

function addSeeds(
  ranges: readonly (readonly [Seed, Seed])[],
  { env = "" }: ExperimentConfig,
  entries: Map<string, TaskEntry>,
): string[] {
  return ranges.flatMap(([first, last]) => {
    if (last - first >= MAX_SEEDS) throw invalidAt([], "a split holds at most 100,000 seeds.");
    return Array.from({ length: Number(last - first) + 1 }, (_, place) => {
      const seed = first + BigInt(place);
      const id = `seed-${seed}`;
      const source = { env, seed: String(seed) };
      entries.set(id, { id, seed, source, attributes: {}, scoring: USUAL_SCORING });
      return id;
    });
  });
}

function checkPools(pools: Pools, entries: ReadonlyMap<string, TaskEntry>): void {
  const homes = new Map<string, Pool>();
  for (const pool of POOLS) {
    for (const [place, id] of pools[pool].entries()) {
      const home = homes.get(id);
      const at = [pool, place];
      if (!entries.has(id)) {
        throw invalidAt(at, `there is no task ${show(id)}.${suggest(id, [...entries.keys()])}`);
      }
      if (home === pool) throw invalidAt(at, `${show(id)} is listed twice.`);
      if (home) throw invalidAt(at, `${show(id)} is in ${home} too. Splits may not overlap.`);
      homes.set(id, pool);
    }
  }
}

/** A split that has a size but no tasks takes them from train. */
function carve(given: Pools, config: ExperimentConfig): Pools {
  const pools = { ...given };
  for (const pool of ["val", "gate"] as const) {
    const size = config[`${pool}_size`];
    if (size === undefined || pools[pool].length > 0) continue;
    if (size >= pools.train.length) {
      const has = counted(pools.train.length, "task");
      throw invalidAt(
        [`${pool}_size`],
        `${size} tasks would be taken from train, which has only ${has}. Choose a smaller number.`,
      );
    }
    pools[pool] = sample(pools.train, size, config.plan_seed ?? config.seed, `split:${pool}`);
    const moved = new Set(pools[pool]);
    pools.train = pools.train.filter((id) => !moved.has(id));
  }
  return pools;
}

/** An index's task is the environment's task of the same id, or of its source's `task_name`. */
function nameInEnvironment(entries: Map<string, TaskEntry>, pools: Pools, target: Target): void {
  const known = new Set(target.description.tasks?.all.map(({ id }) => id));
  const owners = new Map<string, string>();
  for (const id of Object.values(pools).flat()) {
    const entry = entries.get(id) as TaskEntry;
    const named = [id, String(entry.source.task_name)].find((name) => known.has(name));
    if (named === undefined)
      throw invalidAt(["env"], `the environment has no task for ${show(id)} in the task index.`);
    if (owners.has(named)) {
      throw invalidAt(
        ["env"],
        `${show(owners.get(named))} and ${show(id)} are the same task in this environment.`,
      );
    }
    owners.set(named, id);
    entries.set(id, { ...entry, named });
  }
}

/** An attribute by a dotted path. It may start with "attributes." or "source.", as SEAGym's do. */
export function lookUp(
  task: { attributes: JsonObject; source?: JsonObject },
  path: string,
): Json | undefined {
  if (Object.hasOwn(task.attributes, path)) return task.attributes[path];
  const keys = /^(attributes|source)\./.test(path) ? path : `attributes.${path}`;
  return keys
    .split(".")
    .reduce<Json | undefined>((part, key) => (part as JsonObject | undefined)?.[key], task as Json);
}

/** Keys must all hold, and any value of a list will do. It refuses a filter that nothing matches. */
export function matching(
  filter: JsonObject,
  tasks: readonly { id: string; attributes: JsonObject }[],
): string[] {
  const flattened = tasks.map((task) => {
    const found = Object.keys(filter).map((path) => [path, lookUp(task, path)] as const);
    const present = found.filter(([, value]) => value !== undefined);
    return { id: task.id, attributes: { ...task.attributes, ...Object.fromEntries(present) } };
  });
  return new NamedTasks(flattened as never).matching(filter);
}

/** The task as a rollout adapter gets it. Its paths are resolved only now, since a plan needs none. */
export function located(entry: TaskEntry, index?: string): IndexedTask {
  const { id, attributes, source, fixtures, rewardKey } = entry;
  const paths = ["local_path", "dataset_path"].flatMap((key) => {
    const path = source[key];
    return index && path && typeof path === "string"
      ? [[key, resolvePath(path, dirname(index))]]
      : [];
  });
  const resolved = { ...source, ...Object.fromEntries(paths) };
  return { id, attributes, fixtures, rewardKey, source: resolved };
}

/** What a task index says of each task, and the files that it points to. */
export async function tasksFingerprint(tasks: readonly IndexedTask[]): Promise<CodeFingerprint> {
  const parts: Record<string, string> = {};
  for (const { id, attributes, source } of tasks) {
    const { local_path: local, dataset_path: dataset, task_name: name } = source;
    const path = local || (dataset && join(String(dataset), String(name ?? "")));
    const files =
      typeof path === "string"
        ? ((await pathDigest(path, harborTasks)) ?? (await pathDigest(path)))
        : undefined;
    parts[`the task ${id}`] = contentHash([attributes, files ?? null]);
  }
  return parts;
}
