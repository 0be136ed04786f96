import { resolve } from "node:path";
import type { Awaitable } from "../../core/environment.js";
import { conflict, invalid } from "../../core/errors.js";
import { invalidAt } from "../../core/input/located.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../../core/json.js";
import { fileDigest } from "../../envs/fingerprint/files.js";
import {
  dataFingerprint,
  moduleFiles,
  moduleFingerprint,
} from "../../envs/fingerprint/javascript.js";
import { importModule } from "../../envs/js/import.js";
import { readUserFile } from "../../store/files.js";
import { type CodeFingerprint, changedParts } from "../../util/code-fingerprint.js";
import { suggest } from "../../util/text.js";
import type { Adapter, RolloutAdapter, Setting, Updater } from "../adapters.js";
import { digestOf } from "../state.js";

export interface Registries {
  readonly agents: Readonly<Record<string, Adapter<RolloutAdapter>>>;
  readonly updaters: Readonly<Record<string, Adapter<Updater>>>;
}

/** An adapter that a config has named. */
export interface AdapterChoice<T> {
  readonly use: string;
  /** Changes with its options and its modules' text, so that old results are not taken for its own. */
  readonly identity: JsonObject;
  create(setting: Setting): Awaitable<T>;
  /** The code and data of the adapter that `create` made. */
  fingerprint(made: {
    readonly fingerprint?: CodeFingerprint | undefined;
  }): Promise<CodeFingerprint>;
  /** The same adapter, with these options over its own. */
  with(options: JsonObject): AdapterChoice<T>;
}

const MODULE = "js:";
/** A process imports a module once, and would run that code under a later edit's fingerprint. */
const imported = new Map<string, CodeFingerprint>();
export const METHODS_OF = { agents: ["load", "run"], updaters: ["update"] } as const;

/** Without a folder, no module may be named. */
export function choose<T>(
  given: Json,
  registry: Readonly<Record<string, Adapter<T>>>,
  methods: readonly string[],
  folder: string | undefined,
): AdapterChoice<T> {
  const written = typeof given === "string" ? { use: given } : given;
  const { use, ...options } = isObject(written) ? written : { use: undefined };
  if (typeof use !== "string") {
    throw invalidAt(
      [],
      `expected a name, js:FILE, or {use: NAME} with options, got ${show(given)}.`,
    );
  }
  const again = (more: JsonObject) =>
    choose({ use, ...options, ...more }, registry, methods, folder);
  if (use.startsWith(MODULE) && folder !== undefined) {
    const path = resolve(folder, use.slice(MODULE.length));
    return {
      use,
      identity: { use, ...options, module: moduleDigest(path) },
      create: (setting) => fromModule<T>(path, methods, options, setting),
      fingerprint: async () => ({
        ...(await moduleFingerprint(path)),
        ...(await dataFingerprint(path, stringifyJson(options))),
      }),
      with: again,
    };
  }
  const adapter = Object.hasOwn(registry, use) ? registry[use] : undefined;
  if (!adapter)
    throw invalidAt([], `there is no ${show(use)}.${suggest(use, Object.keys(registry))}`);
  return {
    use,
    identity: { use, ...options },
    create: adapter(options),
    fingerprint: async (made) => made.fingerprint ?? pythonClassesIn(options, folder),
    with: again,
  };
}

/** The files of options such as Harbor's `agent: module:Class`, whose code another Python runs. */
async function pythonClassesIn(options: JsonObject, folder: string | undefined) {
  const parts: Record<string, string> = {};
  for (const option of Object.values(options)) {
    const [, module] = (typeof option === "string" && /^(\w[\w.]*):\w+$/.exec(option)) || [];
    const file = module && `${module.replaceAll(".", "/")}.py`;
    const digest = file && folder && (await fileDigest(resolve(folder, file)));
    if (digest) parts[file] = digest;
  }
  return parts;
}

/** Its name and options alone. The fingerprint stands for the code, and ignores comments. */
export function withoutModule({ use, identity }: AdapterChoice<unknown>): JsonObject {
  return use.startsWith(MODULE) ? { ...identity, module: true } : identity;
}

/** The model of an agent that calls it itself, as Harbor's do, where its options name one. */
export function ownModelOf({ identity: { model } }: AdapterChoice<unknown>): string | undefined {
  return typeof model === "string" ? model : undefined;
}

async function fromModule<T>(
  path: string,
  methods: readonly string[],
  options: JsonObject,
  setting: Setting,
): Promise<T> {
  const refusal = (why: string) => invalid(`Cannot use ${path}: ${why}`);
  const { default: exported } = (await importModule(path, refusal)) as { default?: unknown };
  const code = await moduleFingerprint(path);
  const edited = changedParts(imported.get(path) ?? {}, code);
  if (edited) {
    const problem = `${path} has changed since this server imported it. What differs: ${edited}.`;
    throw conflict(`${problem} Restart the server, and use a new name or folder.`);
  }
  imported.set(path, code);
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

/** Changes with a module's text, and with that of every file that it imports by path. */
function moduleDigest(path: string): string {
  // For its message about a file that cannot be read.
  readUserFile(path);
  return digestOf(Buffer.concat([...moduleFiles(path).values()]));
}
