import { type Command, InvalidArgumentError } from "commander";
import type { EnvironmentRef } from "../../core/environment.js";
import { withDocument } from "../../core/input/document.js";
import type { Limits } from "../../core/input/limits.js";
import { parseJson, parseObject } from "../../core/json.js";
import { MAX_SEED, type Seed } from "../../core/random.js";
import { parseSuccessRule } from "../../core/verdict.js";
import { Catalog, type CatalogOptions } from "../../envs/catalog.js";
import { StageAudit } from "../../envs/check/stages.js";
import type { PoolOptions } from "../../envs/python/pool.js";
import type { ModelSettings } from "../../llm/endpoint.js";
import { openLanguageModels } from "../../llm/models.js";
import { loadConfig, supervisionOf } from "../../server/config.js";
import { readDocument } from "../../store/files.js";
import { compileWrappers, type Target, targetOf } from "../../wrappers/config/compile.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { type JsonFlag, warn } from "../output.js";

const TO_STDERR = { warn };

/** From `addRuntimeOptions`. The last three are read from --config. */
export interface RuntimeFlags extends JsonFlag {
  readonly python?: string;
  readonly supervision?: PoolOptions;
  readonly models?: readonly ModelSettings[] | undefined;
  readonly limits?: Limits;
}

/** From `addEnvironmentOptions`. */
export interface EnvironmentFlags extends RuntimeFlags {
  readonly envKwargs?: string;
  readonly success?: string;
  readonly maxEpisodeSteps?: number;
}

export function addPythonOption(command: Command): Command {
  return command.option(
    "--python <path>",
    "the Python interpreter that runs gym: and py: environments",
  );
}

/** For commands that run wrappers as a server would, but in this process. */
export function addRuntimeOptions(command: Command): Command {
  return addPythonOption(command)
    .option("--config <file>", "read hooks, models, python and timeouts from this server config")
    .hook("preAction", async () => {
      const { config, python } = command.opts<{ config?: string; python?: string }>();
      if (config === undefined) return;
      const loaded = await loadConfig(config);
      command.setOptionValue("python", python ?? loaded.python);
      command.setOptionValue("limits", loaded.limits);
      command.setOptionValue("models", loaded.models);
      command.setOptionValue("supervision", supervisionOf(loaded));
    });
}

export function addEnvironmentOptions(command: Command): Command {
  return addRuntimeOptions(command)
    .option("--env-kwargs <json>", "arguments for the environment, as a JSON object")
    .option(
      "--success <rule>",
      "what counts as a success: terminated, truncated, positive_reward, or a rule as JSON",
    )
    .option(
      "--max-episode-steps <count>",
      "truncate each episode after this many steps",
      parseCount,
    );
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 1 up.");
}

export function parseSeed(text: string): Seed {
  if (/^\d+$/.test(text) && BigInt(text) <= MAX_SEED) return BigInt(text);
  throw new InvalidArgumentError("A seed is a whole number from 0 to 2^64 - 1.");
}

async function withCatalog<T>(
  options: CatalogOptions,
  work: (catalog: Catalog) => Promise<T>,
): Promise<T> {
  const catalog = new Catalog({ ...options, log: options.log ?? TO_STDERR });
  try {
    return await work(catalog);
  } finally {
    await catalog.close();
  }
}

/** A trace or a folder may come from anyone, so it may load only Gymnasium's ids and those of --env. */
export function withRestrictedCatalog<T>(
  { env = [], member = [], python }: RuntimeFlags & { env?: string[]; member?: string[] },
  work: (catalog: Catalog) => Promise<T>,
): Promise<T> {
  return withCatalog({ allowed: ["gym:*", ...env], allowedMembers: { "*": member }, python }, work);
}

/** Whoever runs a command is the operator, so every environment is allowed. */
export function withTarget<T>(
  id: string,
  flags: EnvironmentFlags & Pick<CatalogOptions, "workers" | "log">,
  work: (target: Target) => Promise<T>,
): Promise<T> {
  const { envKwargs: kwargs, success, maxEpisodeSteps, python, workers, log } = flags;
  parseObject(kwargs ?? "", "--env-kwargs");
  const rule = success?.trim().startsWith("{") ? parseJson(success, "--success") : success;
  const ref: EnvironmentRef = {
    id,
    kwargs,
    maxEpisodeSteps,
    success: rule === undefined ? undefined : parseSuccessRule(rule),
  };
  const languageModels = openLanguageModels({ models: flags.models, anyModel: true });
  return withCatalog(
    { ...flags.supervision, allowed: ["*"], python, workers, log, languageModels },
    async (catalog) => work(await targetOf(catalog, ref)),
  );
}

/** The set in a file, or the empty one. */
export function loadWrappers(path: string | undefined, target: Target): Promise<WrapperSet> {
  if (path === undefined) return compileWrappers([], target);
  return withDocument(readDocument(path, "invalid_wrappers"), (data) =>
    compileWrappers(data, target),
  );
}

/** The same, with a warning if it holds a Stage and the environment does not replay. */
export async function loadWrappersToPlay(path: string | undefined, target: Target) {
  const set = await loadWrappers(path, target);
  await new StageAudit(TO_STDERR).check(target, [set]);
  return set;
}
