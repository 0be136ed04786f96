import { basename, dirname, extname, resolve } from "node:path";
import type { EnvironmentRef } from "../core/environment.js";
import { type UserDocument, withDocument } from "../core/input/document.js";
import { type DataPath, invalidAt, parseWith, under, underAsync } from "../core/input/located.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../core/json.js";
import { parseSuccessRule } from "../core/verdict.js";
import { parseDesigner } from "../curriculum/config.js";
import { folderName, readDocument } from "../store/files.js";
import { range } from "../util/arrays.js";
import type { RolloutAdapter, Updater } from "./adapters.js";
import { AGENTS } from "./agents/index.js";
import { type AdapterChoice, choose, METHODS_OF, type Registries } from "./config/choices.js";
import {
  configSchema,
  type ExperimentConfig,
  METHOD_KEYS,
  type MethodConfig,
} from "./config/schema.js";
import { fromSeagym, isSeagymConfig } from "./config/seagym.js";
import { UPDATERS } from "./updaters/index.js";

const DEFAULTS = {
  batch_size: 10,
  epochs: 1,
  updates_per_batch: 1,
  shuffle: true,
  drop_last: false,
};

/** One run of one method: the experiment's settings, with the method's own over them. */
export type Method = Omit<MethodConfig, "agent" | "updater" | keyof typeof DEFAULTS> &
  typeof DEFAULTS & {
    /** The run's folder. The runs of one method share `arm`, and count from 0 in `run`. */
    readonly name: string;
    readonly arm: string;
    readonly run: number;
    readonly agent: AdapterChoice<RolloutAdapter>;
    readonly updater: AdapterChoice<Updater>;
    /** The rigger's settings. */
    readonly designer: JsonObject;
    /** Where the file sets this key for it. */
    at(key: keyof MethodConfig): DataPath;
  };

export interface Experiment {
  readonly name: string;
  readonly folder: string;
  /** Paths are absolute. */
  readonly config: ExperimentConfig & { readonly data: string };
  readonly ref: EnvironmentRef | undefined;
  readonly methods: readonly Method[];
  readonly document: UserDocument;
  /** What a SEAGym config asks for that is not done. */
  readonly notes: readonly string[];
}

export interface ConfigOrigin {
  /** The experiment's name, unless it gives its own. */
  readonly name: string;
  readonly folder: string;
  readonly registries?: Registries | undefined;
  /** The config came from a client, so it may name no path, module or model settings. */
  readonly confined?: boolean | undefined;
}

const PATH_KEYS = ["state", "plan", "task_index", "split_manifest", "data"] as const;
const OPERATOR_KEYS = [...PATH_KEYS, "extends", "python", "workers", "models"];
const PLAN_KEYS = [
  "train_size",
  "train_filter",
  "batch_size",
  "epochs",
  "shuffle",
  "drop_last",
  "stratify_by",
] as const;

export function isExperiment(data: Json): boolean {
  const keys = ["agent", "updater", "methods", "extends", "splits", "task_index"];
  return isSeagymConfig(data) || (isObject(data) && keys.some((key) => Object.hasOwn(data, key)));
}

/** Reads our YAML or SEAGym's config, and checks all that needs no environment, model or task file. */
export async function loadExperiment(file: string): Promise<Experiment> {
  const origin = { name: basename(file, extname(file)), folder: resolve(dirname(file)) };
  return parseExperiment(readDocument(file, "invalid_argument"), origin);
}

export function parseExperiment(document: UserDocument, origin: ConfigOrigin): Promise<Experiment> {
  return withDocument(document, async (data) => {
    const { folder, confined } = origin;
    const notes: string[] = [];
    const given = parseWith(
      configSchema,
      confined ? data : await inOurKeys(data, folder, notes),
      "invalid_argument",
    );
    const { name = origin.name, python } = given;
    const config = {
      data: resolve(folder, "runs", folderName(name)),
      ...withPaths(given, origin, []),
      python: python?.includes("/") ? resolve(folder, python) : python,
    } as Experiment["config"];
    checkSources(config);
    const ref = refOf(config);
    return { name, folder, config, document, notes, ref, methods: methodsOf(config, origin) };
  });
}

async function inOurKeys(data: Json, folder: string, notes: string[]): Promise<Json> {
  if (isSeagymConfig(data)) return fromSeagym(data, folder, notes);
  if (!isObject(data) || typeof data.extends !== "string") return data ?? {};
  const file = resolve(folder, data.extends);
  const replaced = [...Object.keys(data), ...(data.methods ? ["updater"] : [])];
  const translated = await underAsync(["extends"], () =>
    withDocument(readDocument(file, "invalid_argument"), (theirs) =>
      fromSeagym(theirs, dirname(file), notes, replaced),
    ),
  );
  const { name: _, data: __, ...base } = translated;
  return { ...base, ...data };
}

function withPaths<T extends object>(
  given: T,
  { folder, confined }: ConfigOrigin,
  at: DataPath,
): T {
  const forbidden = confined ? OPERATOR_KEYS.find((key) => key in given) : undefined;
  if (forbidden)
    throw invalidAt([...at, forbidden], "only a file on the server's machine may set it.");
  const entries = Object.entries(given).map(([key, value]) => [
    key,
    PATH_KEYS.some((each) => each === key) ? resolve(folder, value) : value,
  ]);
  return Object.fromEntries(entries);
}

function checkSources(config: ExperimentConfig): void {
  const { env, task_index, split_manifest, splits, views, probe } = config;
  if (!env && !task_index) throw invalidAt(["env"], "give an environment's id, or a task_index.");
  if (split_manifest && splits)
    throw invalidAt(["splits"], "give this or split_manifest, not both.");
  if (probe && views?.negative_transfer_probe) {
    throw invalidAt(["probe"], "a view has the name negative_transfer_probe already.");
  }
}

function refOf({ env, env_kwargs: kwargs = {}, success, max_episode_steps }: ExperimentConfig) {
  if (env === undefined) return undefined;
  return {
    id: env,
    kwargs: Object.keys(kwargs).length > 0 ? stringifyJson(kwargs) : undefined,
    success:
      success === undefined ? undefined : under(["success"], () => parseSuccessRule(success)),
    maxEpisodeSteps: max_episode_steps,
  };
}

function methodsOf(config: ExperimentConfig, origin: ConfigOrigin): Method[] {
  const { methods, runs } = config;
  if (methods && Object.keys(methods).length === 0)
    throw invalidAt(["methods"], "name at least one.");
  const all = Object.entries(methods ?? { main: {} }).flatMap(([arm, own]) => {
    if (!/^\p{L}[\p{L}\p{N}_-]{0,59}$/u.test(arm)) {
      throw invalidAt(
        ["methods", arm],
        "a method's name is a letter, then letters, digits, _ or -.",
      );
    }
    const method = methodOf(config, arm, withPaths(own, origin, ["methods", arm]), origin);
    return range(runs).map((run) => ({
      ...method,
      run,
      name: runs > 1 ? `${arm}.${run + 1}` : arm,
    }));
  });
  // Each has a folder, on file systems that may ignore case.
  const taken = new Set(["snapshots", "reports"]);
  for (const { name, arm } of all) {
    if (taken.has(name.toLowerCase()))
      throw invalidAt(["methods", arm], `the name ${show(arm)} is taken.`);
    taken.add(name.toLowerCase());
  }
  return all;
}

function methodOf(config: ExperimentConfig, arm: string, own: MethodConfig, origin: ConfigOrigin) {
  const { agents, updaters } = origin.registries ?? { agents: AGENTS, updaters: UPDATERS };
  const shared = METHOD_KEYS.filter((key) => key in config).map((key) => [key, config[key]]);
  const merged = {
    ...DEFAULTS,
    ...(Object.fromEntries(shared) as object),
    ...(own as object),
  } as MethodConfig & typeof DEFAULTS;
  const at = (key: keyof MethodConfig): DataPath => (key in own ? ["methods", arm, key] : [key]);
  const overruled = config.plan && !own.plan && PLAN_KEYS.find((key) => key in own);
  if (overruled)
    throw invalidAt(
      at(overruled),
      "the shared plan already sets this. Give the method a plan of its own.",
    );
  const { agent, updater = "none", rigger } = merged;
  if (agent === undefined) throw invalidAt(["agent"], "this option is required.");
  const designer = under([...at("rigger"), "designer"], () =>
    parseDesigner(rigger?.designer ?? "search"),
  );
  const modules = origin.confined ? undefined : origin.folder;
  return {
    ...merged,
    arm,
    at,
    agent: under(at("agent"), () => choose(agent, agents, METHODS_OF.agents, modules)),
    updater: under(at("updater"), () => choose(updater, updaters, METHODS_OF.updaters, modules)),
    designer: withModel(designer, merged.updater_model ?? merged.model),
  };
}

/** An llm designer that names no model takes the updater's. */
function withModel(settings: JsonObject, model: MethodConfig["model"]): JsonObject {
  const { llm } = settings;
  if (!isObject(llm) || "model" in llm || "url" in llm) return settings;
  return { ...settings, llm: { ...model, ...llm } as JsonObject };
}
