import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { MAX_TIMEOUT } from "../core/deadlines.js";
import { invalid } from "../core/errors.js";
import { withDocument } from "../core/input/document.js";
import { limitsSchema } from "../core/input/limits.js";
import { parseWith, underAsync } from "../core/input/located.js";
import { allowedKwargsSchema } from "../envs/allow-list.js";
import { allowedMembersSchema } from "../envs/allowed-members.js";
import { importModule } from "../envs/js/import.js";
import type { PoolOptions } from "../envs/python/pool.js";
import { modelEntrySchema } from "../llm/endpoint.js";
import { readDocument } from "../store/files.js";
import { addNativeHook } from "../wrappers/native-hook.js";
import { openEnvSchema } from "./openenv/settings.js";

const seconds = z.number().positive().max(MAX_TIMEOUT);
const amount = z.number().positive();
const path = z.string().optional();

export const configSchema = z.strictObject({
  listen: z.string().optional(),
  follow: z.string().optional(),
  openenv: openEnvSchema.optional(),
  data: z.string().optional(),
  token_file: z.string().optional(),
  without_token: z.boolean().optional(),
  tls: z.strictObject({ cert: path, key: path, client_ca: path }).optional(),
  follow_tls: z.strictObject({ ca: path, cert: path, key: path }).optional(),
  limits: limitsSchema.optional(),
  metrics: z.string().optional(),
  dashboard: z.string().optional(),
  log_level: z.enum(["debug", "info", "warn", "error"]).optional(),
  envs: z.array(z.string()).optional(),
  env_kwargs: allowedKwargsSchema.optional(),
  env_members: allowedMembersSchema.optional(),
  policies: z.record(z.string(), z.string()).optional(),
  hooks: z.record(z.string(), z.string()).optional(),
  models: z.array(modelEntrySchema).optional(),
  python: z.string().optional(),
  workers: z.int().min(1).optional(),
  step_timeout: seconds.optional(),
  start_timeout: seconds.optional(),
  worker_growth_mb: z.int().min(1).optional(),
  worker_keys: z.array(z.string()).optional(),
  keepalive: seconds.optional(),
  drain_timeout: z.number().min(0).max(MAX_TIMEOUT).optional(),
  keep_traces: z.strictObject({ days: amount.optional(), megabytes: amount.optional() }).optional(),
});

export type ServerConfig = z.output<typeof configSchema>;

export interface ConfigFlags {
  readonly config?: string;
  readonly data?: string;
  readonly env?: string[];
  readonly python?: string;
}

/** Checks a server's config, and loads its hooks. Its paths are relative to its own file. */
export function loadConfig(file: string): Promise<ServerConfig> {
  return withDocument(readDocument(file, "invalid_argument"), async (data) => {
    const config = parseWith(configSchema, data ?? {}, "invalid_argument");
    const near = (path: string) => resolve(dirname(file), path.replace(/^~(?=\/|$)/, homedir));
    const allNear = <Paths extends Record<string, string | undefined>>(paths: Paths) =>
      Object.fromEntries(
        Object.entries(paths).map(([name, path]) => [name, path && near(path)]),
      ) as Paths;
    const { data: folder, token_file, tls, follow_tls, policies = {}, hooks = {}, python } = config;
    for (const [name, path] of Object.entries(hooks)) {
      await underAsync(["hooks", name], () => loadHook(name, near(path)));
    }
    return {
      ...config,
      data: folder && near(folder),
      token_file: token_file && near(token_file),
      tls: tls && allNear(tls),
      follow_tls: follow_tls && allNear(follow_tls),
      policies: allNear(policies),
      // A bare name is looked up on the PATH.
      python: python?.includes("/") ? near(python) : python,
    };
  });
}

/** What a config says of how environments are run, for a server or for any command. */
export function supervisionOf(config: ServerConfig): PoolOptions {
  return {
    stepTimeout: config.step_timeout,
    startTimeout: config.start_timeout,
    workerGrowthMb: config.worker_growth_mb,
    workerKeys: config.worker_keys,
    keyVariables: config.models?.flatMap((model) => model.api_key_env ?? []),
  };
}

/** What a config, and the flags that override it, say of a server's folder, environments and models. */
export function serverOptionsOf(config: ServerConfig, flags: ConfigFlags) {
  return {
    ...supervisionOf(config),
    data: flags.data ?? config.data,
    allowed: [...(config.envs ?? []), ...(flags.env ?? [])],
    allowedKwargs: config.env_kwargs,
    allowedMembers: config.env_members,
    limits: config.limits,
    models: config.models,
    python: flags.python ?? config.python,
  };
}

async function loadHook(name: string, path: string): Promise<void> {
  const refusal = (why: string) => invalid(`Cannot load it: ${why}`);
  addNativeHook(name, { ...Object(await importModule(path, refusal)) });
}
