import { resolve } from "node:path";
import type { Awaitable } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { suggest } from "../../core/text.js";
import { bad } from "../../curriculum/written.js";
import { importModule } from "../../envs/javascript/import.js";
import type { Adapter, RolloutAdapter, Setting, Updater } from "../adapters.js";
import { moduleDigest } from "./module-digest.js";

export interface Registries {
  readonly agents: Readonly<Record<string, Adapter<RolloutAdapter>>>;
  readonly updaters: Readonly<Record<string, Adapter<Updater>>>;
}

/** An adapter that a config has named. */
export interface Choice<T> {
  readonly use: string;
  /** Changes with its options and its modules' text, so that old results are not taken for its own. */
  readonly identity: JsonObject;
  create(setting: Setting): Awaitable<T>;
  /** The same adapter, with these options over its own. */
  with(options: JsonObject): Choice<T>;
}

const MODULE = "js:";
export const METHODS_OF = { agents: ["load", "run"], updaters: ["update"] } as const;

/** Without a folder, no module may be named. */
export function choose<T>(
  given: Json,
  registry: Readonly<Record<string, Adapter<T>>>,
  methods: readonly string[],
  folder: string | undefined,
): Choice<T> {
  const written = typeof given === "string" ? { use: given } : given;
  const { use, ...options } = isObject(written) ? written : { use: undefined };
  if (typeof use !== "string") {
    throw bad([], `expected a name, js:FILE, or {use: NAME} with options, got ${show(given)}.`);
  }
  const again = (more: JsonObject) =>
    choose({ use, ...options, ...more }, registry, methods, folder);
  if (use.startsWith(MODULE) && folder !== undefined) {
    const path = resolve(folder, use.slice(MODULE.length));
    return {
      use,
      identity: { use, ...options, module: moduleDigest(path) },
      create: (setting) => fromModule<T>(path, methods, options, setting),
      with: again,
    };
  }
  const adapter = Object.hasOwn(registry, use) ? registry[use] : undefined;
  if (!adapter) throw bad([], `there is no ${show(use)}.${suggest(use, Object.keys(registry))}`);
  return { use, identity: { use, ...options }, create: adapter(options), with: again };
}

/** The model of an agent that calls it itself, as Harbor's do, where its options name one. */
export function ownModelOf({ identity: { model } }: Choice<unknown>): string | undefined {
  return typeof model === "string" ? model : undefined;
}

async function fromModule<T>(
  path: string,
  methods: readonly string[],
  options: JsonObject,
  setting: Setting,
): Promise<T> {
  const refusal = (why: string) =>
    new RiglineError("invalid_argument", `Cannot use ${path}: ${why}`);
  const { default: exported } = (await importModule(path, refusal)) as { default?: unknown };
  let adapter = exported as Record<string, unknown> | undefined;
  try {
    if (typeof exported === "function") adapter = await exported(options, setting);
  } catch (error) {
    throw refusal(`its default export threw ${error}`);
  }
  if (methods.some((name) => typeof adapter?.[name] === "function")) return adapter as T;
  throw refusal(
    `its default export must be an object with ${methods.join(" or ")}(), or a function that returns one.`,
  );
}
