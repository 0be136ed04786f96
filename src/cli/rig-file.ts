import { basename, dirname, extname, resolve } from "node:path";
import { z } from "zod";
import { type UserDocument, withDocument } from "../core/document.js";
import { isList, isObject, type Json, type JsonObject, show } from "../core/json.js";
import { LocatedError, parseWith, under } from "../core/located.js";
import { MAX_SEED } from "../core/random.js";
import type { SeedRange, TaskSelection } from "../core/tasks.js";
import { suggest } from "../core/text.js";
import { parseSuccessRule } from "../core/verdict.js";
import { parseSettings } from "../curriculum/definition.js";
import { modelEntrySchema } from "../llm/settings.js";
import type { AgentOptions } from "../policies/llm-agent.js";
import { readDocument } from "./files.js";

const value = z.custom<Json>((item) => item !== undefined);
const text = z.string().min(1);
const count = z.int().min(1);
const seed = z
  .union([z.int().min(0), z.bigint().min(0n).max(MAX_SEED)], "expected a seed")
  .transform(BigInt);

const fileSchema = z.strictObject({
  name: text.optional(),
  env: text,
  env_kwargs: z.record(z.string(), value).optional(),
  success: value.optional(),
  max_episode_steps: count.max(2 ** 32 - 1).optional(),
  wrappers: value.optional(),
  seed: seed.optional(),
  tasks: value.optional(),
  held_out: value.optional(),
  witnesses: z
    .array(
      z.strictObject({ seed: seed.optional(), task: text.optional(), actions: z.array(value) }),
    )
    .optional(),
  policy: value,
  baseline: value.optional(),
  deterministic: z.boolean().default(false),
  designer: value.optional(),
  epochs: count.default(1),
  budget: z
    .strictObject({
      steps: count.optional(),
      tokens: count.optional(),
      cost: z.number().positive().optional(),
    })
    .default({}),
  models: z.array(modelEntrySchema).optional(),
  cache: z.union([z.boolean(), text], "expected a folder, or false").default(true),
  data: text.optional(),
  export: text.optional(),
  python: text.optional(),
  workers: count.optional(),
});

const agentSchema = z.strictObject({
  model: text.optional(),
  url: text.optional(),
  system_prompt: text.optional(),
  text_only: z.boolean().optional(),
  history: count.optional(),
});

export type PolicyChoice = "random" | { readonly onnx: string } | { readonly agent: AgentOptions };

export type RigFile = ReturnType<typeof parseRigFile> & { readonly document: UserDocument };

/** Tells a rig file from a server's config, even with a key or two misspelt. */
export function isRigFile(data: Json): boolean {
  if (!isObject(data)) return false;
  const has = (keys: string[]) => keys.filter((key) => Object.hasOwn(data, key)).length;
  const ours = has(["name", "tasks", "policy", "designer", "epochs", "budget"]);
  const theirs = has(["listen", "envs", "policies", "token_file", "hooks"]);
  return ours + Number(typeof data.env === "string") > theirs;
}

/** Checks all that needs no environment, model or other file. Paths come back absolute. */
export function loadRigFile(file: string): Promise<RigFile> {
  const document = readDocument(file, "invalid_argument");
  return withDocument(document, (data) => ({ ...parseRigFile(data ?? {}, file), document }));
}

function parseRigFile(data: Json, file: string) {
  const given = parseWith(fileSchema, data, "invalid_argument");
  const folder = resolve(dirname(file));
  const near = (path: string) => resolve(folder, path);
  const read = <T>(key: keyof typeof given, parse: (item: Json) => T) =>
    given[key] === undefined ? undefined : under([key], () => parse(given[key] as Json));
  const { name = basename(file, extname(file)), wrappers, cache, python } = given;
  return {
    ...given,
    name,
    folder,
    success: read("success", parseSuccessRule),
    wrappers: typeof wrappers === "string" ? near(wrappers) : wrappers,
    tasks: read("tasks", parseTasks),
    held_out: read("held_out", parseTasks),
    policy: under(["policy"], () => parsePolicy(given.policy, near)),
    baseline: read("baseline", (item) => parsePolicy(item, near)),
    settings: read("designer", parseDesigner) ?? {},
    cache: typeof cache === "string" ? near(cache) : cache,
    data: near(given.data ?? `runs/${folderName(name)}`),
    export: given.export && near(given.export),
    // A bare name is looked up on the PATH.
    python: python?.includes("/") ? near(python) : python,
  };
}

/** One folder's name, whatever the text. */
export function folderName(name: string): string {
  return name.replace(/^\.|[^\p{L}\p{N}_. -]/gu, (character) =>
    Buffer.from(character).toString("hex").replace(/../g, "%$&"),
  );
}

function bad(path: string[], problem: string): LocatedError {
  return new LocatedError("invalid_argument", path, problem);
}

function parseTasks(given: Json): TaskSelection {
  if (isObject(given) && Object.keys(given).length > 0) return { filter: given };
  if (isList(given) && given.length > 0) {
    if (given.every((id) => typeof id === "string")) return { ids: given };
    const seeds = parseWith(z.array(seed), given, "invalid_argument");
    return { seeds: seeds.map((each): SeedRange => [each, each]) };
  }
  const [, first, last] = (typeof given === "string" && /^(\d+) *- *(\d+)$/.exec(given)) || [];
  if (first && last && BigInt(first) <= BigInt(last) && BigInt(last) <= MAX_SEED) {
    return { seeds: [[BigInt(first), BigInt(last)]] };
  }
  const forms = "a range of seeds such as 0-99, a list of seeds or ids, or a filter";
  throw bad([], `expected ${forms} such as {split: train}, got ${show(given)}.`);
}

function parsePolicy(given: Json, near: (path: string) => string): PolicyChoice {
  if (given === "random") return given;
  if (typeof given === "string" && given !== "llm") return { onnx: near(given) };
  if (given !== "llm" && !isObject(given)) {
    throw bad([], "expected an ONNX file, random, llm, or {model: provider/name}.");
  }
  const options = parseWith(agentSchema, given === "llm" ? {} : given, "invalid_argument");
  const { model, url, system_prompt: systemPrompt, text_only: textOnly, history } = options;
  return { agent: { model: { model, url }, systemPrompt, textOnly, history } };
}

const LLM_KEYS = ["model", "url", "objective"];
const SEARCH_KEYS = ["objective", "harder"];

/** The curriculum's settings. Any key that is not named here goes to their schema as it is. */
function parseDesigner(given: Json): JsonObject {
  const options = typeof given === "string" ? { use: given } : given;
  if (!isObject(options)) throw bad([], "expected search, llm, or {use: ...}.");
  const { use = "model" in options ? "llm" : "search", band, ...rest } = options;
  const entries = Object.entries(rest);
  const isOwn = ([key]: [string, Json]) =>
    (use === "search" ? SEARCH_KEYS : LLM_KEYS).includes(key);
  const own = Object.fromEntries(entries.filter(isOwn));
  const settings: Record<string, Json> = {
    ...Object.fromEntries(entries.filter((entry) => !isOwn(entry))),
    ...(use === "llm" && { llm: own }),
    ...(use === "search" && given !== "search" && { search: own }),
    designer: use,
  };
  if (band !== undefined) {
    if (!isList(band) || band.length !== 2) {
      throw bad(["band"], `expected a pair such as [0.2, 0.8], got ${show(band)}.`);
    }
    Object.assign(settings, { band_low: band[0], band_high: band[1] });
  }
  try {
    parseSettings(settings);
  } catch (error) {
    throw error instanceof LocatedError ? asWritten(error, options) : error;
  }
  return settings;
}

/** An error in the settings, under the key that the file has for them. */
function asWritten(error: LocatedError, options: JsonObject): LocatedError {
  const [first = "", second] = error.path.map(String);
  if (error.problem.startsWith("unknown option")) {
    if (LLM_KEYS.includes(first)) return bad([first], 'only "use: llm" takes this option.');
    const hint = suggest(first, ["use", "band", "harder", ...LLM_KEYS]);
    const isNearer = first.length < 12 && hint.startsWith(" Did you");
    return isNearer ? bad([first], `unknown option "${first}".${hint}`) : error;
  }
  if (Object.hasOwn(options, first)) return error;
  const key = { designer: "use", band_low: "band", band_high: "band", llm: second, search: second }[
    first
  ];
  return bad([key ?? first], error.problem);
}
