import { basename, dirname, extname, resolve } from "node:path";
import { z } from "zod";
import { type UserDocument, withDocument } from "../core/input/document.js";
import { invalidAt, parseWith, under } from "../core/input/located.js";
import { isObject, type Json } from "../core/json.js";
import { parseSuccessRule } from "../core/verdict.js";
import { parseDesigner, parseTasks, seed } from "../curriculum/config.js";
import { parseWritten } from "../curriculum/parameters.js";
import { modelEntrySchema } from "../llm/endpoint.js";
import { modelOptionsSchema } from "../llm/options.js";
import type { AgentOptions } from "../policies/llm-agent/agent.js";
import { folderName, readDocument } from "../store/files.js";

const value = z.custom<Json>((item) => item !== undefined);
const text = z.string().min(1);
const count = z.int().min(1);
export const fileSchema = z.strictObject({
  name: text.optional(),
  env: text,
  env_kwargs: z.record(z.string(), value).optional(),
  success: value.optional(),
  max_episode_steps: count.max(2 ** 32 - 1).optional(),
  wrappers: value.optional(),
  parameters: value.optional(),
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
  cache: z.union([z.boolean(), text], "expected a folder, true or false").optional(),
  data: text.optional(),
  export: text.optional(),
  python: text.optional(),
  workers: count.optional(),
});

const agentSchema = z.strictObject({
  model: text.optional(),
  url: text.optional(),
  ...modelOptionsSchema.shape,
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
    parameters: read("parameters", parseWritten),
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

function parsePolicy(given: Json, near: (path: string) => string): PolicyChoice {
  if (given === "random") return given;
  if (typeof given === "string" && given !== "llm") return { onnx: near(given) };
  if (given !== "llm" && !isObject(given)) {
    throw invalidAt([], "expected an ONNX file, random, llm, or {model: provider/name}.");
  }
  const options = parseWith(agentSchema, given === "llm" ? {} : given, "invalid_argument");
  const { system_prompt: systemPrompt, text_only: textOnly, history, ...model } = options;
  return { agent: { model, systemPrompt, textOnly, history } };
}
