import { z } from "zod";
import type { EnvironmentRef } from "../../../core/environment.js";
import { parseKwargs, pathIn } from "../../provider.js";
import { passedVariables } from "../terminal/backends.js";
import type { Benchmark } from "../terminal/benchmark.js";
import { hideFromSandboxes } from "../terminal/bubblewrap/mounts.js";
import type { Guard } from "../terminal/planted/guard.js";
import type { Backend } from "../terminal/sandbox.js";
import { terminalKwargs } from "../terminal/terminal.js";
import { HarborAttempt } from "./attempt.js";
import { referencesOf } from "./references.js";
import type { HarborStep, HarborTask } from "./task.js";
import { loadTasks } from "./task.js";

const kwargsSchema = z.strictObject({
  ...terminalKwargs,
  timeout_multiplier: z.number().positive().max(20).default(1),
  clock: z.enum(["commands", "wall"]).default("commands"),
  reward_key: z.string().optional(),
  success_threshold: z.number().default(1),
});

/** `harbor:DIR`: a task's folder, or a folder of them. */
export async function loadBenchmark(ref: EnvironmentRef, backend: Backend): Promise<Benchmark> {
  const settings = parseKwargs(kwargsSchema, ref);
  const folder = pathIn(ref);
  const { tasks, skipped } = loadTasks(folder, { backend, passed: passedVariables() });
  const all = [...tasks.values()];
  // A task's folder may be a link to somewhere else.
  for (const each of [{ folder }, ...all]) hideFromSandboxes(each.folder);
  const taskOf = (id: string) => tasks.get(id) as HarborTask;
  const longest = all.reduce((most, task) => Math.max(most, longestWait(task)), 0);
  const guards = new Map<HarborStep, Guard>();
  return {
    tasks: all.map(({ id, attributes }) => ({ id, attributes })),
    warnings: skipped,
    limits: settings,
    longestSeconds: longest * settings.timeout_multiplier,
    countsWallClock: settings.clock === "wall",
    imageOf(id) {
      const { recipe } = taskOf(id);
      return backend.build({ ...recipe, seconds: recipe.seconds * settings.timeout_multiplier });
    },
    begin: (id, image) => HarborAttempt.begin(taskOf(id), image, settings, guards),
    references: (id) => referencesOf(taskOf(id), settings),
  };
}

function longestWait({ recipe, steps }: HarborTask): number {
  return 2 * recipe.seconds + Math.max(...steps.map((step) => step.verifierSeconds));
}
