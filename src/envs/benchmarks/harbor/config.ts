import { readFileSync } from "node:fs";
import { parse, TomlError } from "smol-toml";
import { z } from "zod";
import { invalid } from "../../../core/errors.js";
import { LocatedError, parseWith } from "../../../core/input/located.js";
import { isObject, type Json } from "../../../core/json.js";
import { decode } from "../tables/decode.js";

// Like Harbor's own models, these pass over unknown keys, and take a number in quotes.

const DAY_SECONDS = 24 * 60 * 60;
const MEGABYTES: Readonly<Record<string, number>> = { G: 1024, M: 1, K: 1 / 1024 };

function lax<Schema extends z.ZodType>(schema: Schema) {
  const isQuoted = (value: unknown) =>
    typeof value === "string" && /^\s*-?\d+\.?\d*\s*$/.test(value);
  return z.preprocess((value) => (isQuoted(value) ? Number(value) : value), schema);
}

const seconds = lax(z.number().positive()).transform((value) => Math.min(value, DAY_SECONDS));
const pause = lax(z.number().min(0));
const variables = z.record(z.string(), z.string()).default({});
const user = z.union([z.string(), z.int()]).transform(String).optional();
const networkMode = z.enum(["public", "no-network", "allowlist"]).optional();
const size = z
  .string()
  .regex(/^\s*\d+(\.\d+)?[GMK]\s*$/i, 'expected a size such as "2G" or "512M"')
  .transform((text) => {
    const unit = text.trim().slice(-1).toUpperCase();
    return Math.floor(Number.parseFloat(text) * (MEGABYTES[unit] ?? 1));
  });

const healthcheck = z.object({
  command: z.string(),
  interval_sec: pause.default(5),
  timeout_sec: seconds.default(30),
  start_period_sec: pause.default(0),
  start_interval_sec: pause.default(5),
  retries: lax(z.int()).default(3),
});

const agent = z
  .object({ timeout_sec: seconds.optional(), user, network_mode: networkMode })
  .prefault({});

const verifier = z
  .object({
    timeout_sec: seconds.default(600),
    env: variables,
    user,
    network_mode: networkMode,
    environment_mode: z.enum(["shared", "separate"]).optional(),
    environment: z.unknown().optional(),
  })
  .prefault({});

const environment = z.object({
  build_timeout_sec: seconds.default(600),
  docker_image: z
    .string()
    .regex(/^\w\S*$/, "expected an image's name")
    .optional(),
  os: z.string().default("linux"),
  cpus: lax(z.number().positive()).optional(),
  memory_mb: lax(z.int().positive()).optional(),
  storage_mb: lax(z.int().positive()).optional(),
  memory: size.optional(),
  storage: size.optional(),
  gpus: lax(z.int()).default(0),
  tpu: z.unknown().optional(),
  mcp_servers: z.array(z.unknown()).default([]),
  env: variables,
  healthcheck: healthcheck.optional(),
  workdir: z.string().optional(),
  network_mode: networkMode,
  allow_internet: z.boolean().default(true),
});

const step = z.object({
  name: z.string().regex(/^(?!\.\.?$)[^/\\\0]+$/, "expected the name of a folder under steps/"),
  agent,
  verifier,
  min_reward: z
    .union([lax(z.number()), z.record(z.string(), z.number())], "expected a number or a table")
    .optional(),
  healthcheck: healthcheck.optional(),
});

const configSchema = z.object({
  metadata: z.record(z.string(), z.custom<Json>()).default({}),
  agent,
  verifier,
  environment: environment.prefault({}),
  solution: z.object({ env: variables }).prefault({}),
  multi_step_reward_strategy: z.enum(["mean", "final"]).default("mean"),
  steps: z.array(step).default([]),
});

export type TaskConfig = z.output<typeof configSchema>;
export type StepConfig = z.output<typeof step>;
export type Healthcheck = z.output<typeof healthcheck>;

export function readText(path: string): string {
  return decode(readFileSync(path), path);
}

export function readConfig(path: string): TaskConfig {
  return inFile(path, () => {
    // The round trip turns dates into text.
    const data: Json = JSON.parse(JSON.stringify(parse(readText(path))));
    return parseWith(configSchema, isObject(data) ? data : {});
  });
}

/** Puts the file's name on errors about a place in it. */
export function inFile<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof LocatedError) throw invalid(`${path}: ${error.message}`);
    if (!(error instanceof TomlError)) throw error;
    const why = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    throw invalid(`${path}, line ${error.line}: ${why}.`);
  }
}
