import { existsSync, readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { invalid, messageOf, notFound, RiglineError } from "../../../core/errors.js";
import { invalidAt } from "../../../core/input/located.js";
import { type JsonObject, show } from "../../../core/json.js";
import { HARBOR_TASK_SIGNS } from "../../fingerprint/files.js";
import { unreadable } from "../tables/row.js";
import { isFolder } from "../terminal/bubblewrap/mounts.js";
import type { ImageRecipe, StartOptions, Variables } from "../terminal/sandbox.js";
import { type Healthcheck, inFile, readConfig, readText, type TaskConfig } from "./config.js";
import {
  agentOptions,
  filledIn,
  type HarborHost,
  requireSupported,
  verifierOptions,
} from "./settings.js";

export interface HarborTask {
  readonly id: string;
  readonly folder: string;
  readonly attributes: JsonObject;
  readonly recipe: ImageRecipe;
  readonly start: StartOptions;
  /** Files for the work folder of a ready-made image. */
  readonly upload: string | undefined;
  readonly healthcheck: Healthcheck | undefined;
  /** One, with no name, unless the task has [[steps]]. */
  readonly steps: readonly HarborStep[];
  readonly strategy: TaskConfig["multi_step_reward_strategy"];
  /** It throws if they cannot be had, which only the oracle minds. */
  solutionVariables(): Variables;
}

export interface HarborStep {
  readonly name: string | undefined;
  readonly instruction: string;
  readonly agentSeconds: number;
  readonly verifierSeconds: number;
  readonly verifier: StartOptions;
  /** The later folder's files replace the earlier one's. */
  readonly tests: readonly string[];
  readonly solution: string | undefined;
  /** Files to put in the work folder first. */
  readonly upload: string | undefined;
  readonly healthcheck: Healthcheck | undefined;
  /** The least rewards with which the task goes on. */
  readonly minRewards: Readonly<Record<string, number>>;
}

const CANARY = /canary[ _-]?(guid|string)|never appear in training/i;
const CANARY_LINES = /^([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*(\n|$))+/i;

function loadTask(folder: string, site: HarborHost): HarborTask {
  const file = join(folder, "task.toml");
  if (!existsSync(file)) throw unreadable(file, "there is no such file.");
  const config = readConfig(file);
  const recipe = recipeOf(folder, config, site);
  const { start, steps } = inFile(file, () => {
    requireSupported(config, site);
    return { start: agentOptions(config, site), steps: stepsOf(folder, config, site) };
  });
  const names = config.steps.map(({ name }) => name);
  const folders = [folder, ...names.map((name) => join(folder, "steps", name))];
  const texts = [file, recipe.dockerfile, ...folders.flatMap(textsIn)];
  const hasCanary = texts.some((path) => path && existsSync(path) && CANARY.test(readText(path)));
  return {
    id: basename(resolve(folder)),
    folder,
    attributes: {
      ...config.metadata,
      ...(names.length > 0 && { steps: names }),
      ...(hasCanary && { canary: true }),
    },
    recipe,
    start,
    upload: recipe.dockerfile ? undefined : ifThere(folder, "environment"),
    healthcheck: config.environment.healthcheck,
    steps,
    strategy: config.multi_step_reward_strategy,
    solutionVariables: () =>
      inFile(file, () => filledIn(config.solution.env, ["solution", "env"], site)),
  };
}

function textsIn(folder: string): string[] {
  return ["instruction.md", "tests/test.sh", "solution/solve.sh"].map((name) => join(folder, name));
}

function ifThere(...parts: readonly string[]): string | undefined {
  return existsSync(join(...parts)) ? join(...parts) : undefined;
}

function recipeOf(folder: string, { environment }: TaskConfig, { backend }: HarborHost) {
  const compose = ifThere(folder, "environment", "docker-compose.yaml");
  if (compose)
    throw unreadable(compose, "Rigline runs one container, and does not support Compose.");
  const { docker_image: image, build_timeout_sec: seconds } = environment;
  const dockerfile = ifThere(folder, "environment", "Dockerfile");
  if (!dockerfile && !image) {
    const why = "there is no such file, and task.toml has no environment.docker_image.";
    throw unreadable(join(folder, "environment", "Dockerfile"), why);
  }
  if (!dockerfile && backend.name !== "docker") {
    const why = "environment.docker_image: an image with no Dockerfile needs Docker.";
    throw unreadable(join(folder, "task.toml"), why);
  }
  const recipe = { image, dockerfile, seconds };
  backend.checkRecipe(recipe);
  return recipe;
}

function stepsOf(folder: string, config: TaskConfig, site: HarborHost): HarborStep[] {
  const { agent, verifier, steps } = config;
  if (steps.length === 0) {
    const limits = {
      agentSeconds: agent.timeout_sec ?? Infinity,
      verifierSeconds: verifier.timeout_sec,
    };
    const plain = { name: undefined, upload: undefined, healthcheck: undefined, minRewards: {} };
    return [{ ...filesOf([folder]), ...limits, ...plain, verifier: verifierOptions(config, site) }];
  }
  return steps.map((step, index) => {
    const { name, min_reward: least = {} } = step;
    if (steps.findIndex((other) => other.name.toLowerCase() === name.toLowerCase()) < index) {
      const why = `${show(name)} is listed twice.`;
      throw invalidAt(["steps", index, "name"], why);
    }
    const own = join(folder, "steps", name);
    return {
      ...filesOf([folder, own]),
      name,
      agentSeconds: step.agent.timeout_sec ?? agent.timeout_sec ?? Infinity,
      // As in Harbor, a step that sets none has the default, and not the task's.
      verifierSeconds: step.verifier.timeout_sec,
      verifier: verifierOptions(config, site, index),
      upload: ifThere(own, "workdir"),
      healthcheck: step.healthcheck,
      minRewards: typeof least === "number" ? { reward: least } : least,
    };
  });
}

/** `folders` is the task's, then a step's if it has steps. */
function filesOf(folders: readonly string[]) {
  const own = folders.at(-1) ?? "";
  const path = join(own, "instruction.md");
  if (!existsSync(path)) throw unreadable(path, "there is no such file.");
  const instruction = readText(path).replace(CANARY_LINES, "").trim();
  if (instruction === "") throw unreadable(path, "it is empty.");
  if (!folders.some((folder) => ifThere(folder, "tests", "test.sh")))
    throw unreadable(join(own, "tests", "test.sh"), "there is no such file.");
  const solved = folders.findLast((folder) => ifThere(folder, "solution", "solve.sh"));
  return {
    instruction,
    tests: folders.flatMap((folder) => ifThere(folder, "tests") ?? []),
    solution: solved && join(solved, "solution"),
  };
}

/** Harbor's downloads put each task in a folder of its own, under the data set's. */
const MAX_FOLDER_DEPTH = 3;
const MAX_REASONS_SHOWN = 3;

/** The tasks in a folder, which may itself be one, and why each broken one is left out. */
export function loadTasks(folder: string, site: HarborHost) {
  if (!isFolder(folder)) throw notFound(`There is no folder ${folder}.`);
  const tasks = new Map<string, HarborTask>();
  const skipped: string[] = [];
  for (const path of taskFolders(folder, MAX_FOLDER_DEPTH)) {
    try {
      const task = loadTask(path, site);
      const first = tasks.get(task.id);
      if (first) throw unreadable(path, `${first.folder} has the same name.`);
      tasks.set(task.id, task);
    } catch (error) {
      const isUnreadable = error instanceof Error && "syscall" in error;
      if (!(error instanceof RiglineError) && !isUnreadable) throw error;
      skipped.push(isUnreadable ? `${path}: ${messageOf(error)}.` : messageOf(error));
    }
  }
  if (tasks.size > 0) return { tasks, skipped };
  const reasons = skipped.slice(0, MAX_REASONS_SHOWN).join("\n");
  throw invalid(
    reasons
      ? `No task in ${folder} can be used.\n${reasons}`
      : `${folder} holds no Harbor task: no folder in it has a task.toml.`,
  );
}

function taskFolders(folder: string, depth: number): string[] {
  if (HARBOR_TASK_SIGNS.some((name) => existsSync(join(folder, name)))) return [folder];
  if (depth === 0) return [];
  return readdirSync(folder)
    .filter((name) => !name.startsWith("."))
    .sort()
    .map((name) => join(folder, name))
    .filter(isFolder)
    .flatMap((path) => taskFolders(path, depth - 1));
}
