import type { EnvironmentSource } from "../core/environment.js";
import { withDocument } from "../core/input/document.js";
import { invalidAt, underAsync } from "../core/input/located.js";
import { withMaskedId } from "../core/input/passwords.js";
import { canonicalJson } from "../core/json.js";
import { Catalog, type CatalogOptions } from "../envs/catalog.js";
import { inspectEnvironment } from "../envs/fingerprint/environment.js";
import type { LanguageModels } from "../llm/model.js";
import { openLanguageModels } from "../llm/models.js";
import { type CodeFingerprint, partsOf } from "../util/code-fingerprint.js";
import type { Target } from "../wrappers/config/compile.js";
import { type BatchPlan, planFor } from "./config/plan.js";
import { loadTasks, type TaskSet } from "./config/tasks.js";
import type { Experiment, Method } from "./load.js";

export interface PlanOptions {
  /** Without these two, every environment and model is allowed, as for the operator. */
  readonly environments?: EnvironmentSource | undefined;
  readonly languageModels?: LanguageModels | undefined;
  readonly supervision?: Partial<CatalogOptions> | undefined;
}

export interface Planned {
  readonly method: Method;
  readonly plan: BatchPlan;
}

export interface Prepared {
  readonly experiment: Experiment;
  readonly target: Target | undefined;
  readonly environmentCode: CodeFingerprint;
  readonly languageModels: LanguageModels;
  readonly tasks: TaskSet;
  readonly runs: readonly Planned[];
}

/** Loads the tasks and plans every run. It plays nothing and writes nothing. */
export async function withPlans<T>(
  experiment: Experiment,
  options: PlanOptions,
  work: (prepared: Prepared) => Promise<T> | T,
): Promise<T> {
  const { config, ref, methods, document } = experiment;
  const { python, workers, models } = config;
  const { languageModels = openLanguageModels({ models, anyModel: true }) } = options;
  const keyVariables = models?.flatMap((model) => model.api_key_env ?? []);
  const settings = { ...options.supervision, python, workers, keyVariables, languageModels };
  const own = options.environments ? undefined : new Catalog({ ...settings, allowed: ["*"] });
  const environments = options.environments ?? (own as Catalog);
  try {
    const prepared = await withDocument(document, async () => {
      const found = ref && (await underAsync(["env"], () => inspectEnvironment(environments, ref)));
      const target = ref &&
        found && { environments, ref: withMaskedId(ref), description: found.description };
      const environmentCode = partsOf("the environment", found?.fingerprint);
      const tasks = await loadTasks(config, target);
      const runs: Planned[] = [];
      for (const method of methods)
        runs.push({ method, plan: await planFor(config, method, tasks) });
      refuseUnlikeViews(runs);
      return { experiment, target, environmentCode, languageModels, tasks, runs };
    });
    return await work(prepared);
  } finally {
    await own?.close();
  }
}

function refuseUnlikeViews(runs: readonly Planned[]): void {
  const measured = runs.map(({ plan: { views } }) =>
    canonicalJson([views.final, views.update_validation]),
  );
  const odd = runs.find((_, index) => measured[index] !== measured[0]);
  if (!odd) return;
  throw invalidAt(
    odd.method.at("plan"),
    "the methods' plans have different views, so they cannot be compared.",
  );
}

/** SEAGym's batch_plan.json. */
export function planAsJson({ name, config }: Experiment, { method, plan }: Planned) {
  return {
    run_id: `${name}-${method.name}`,
    experiment_id: name,
    seed: Number(config.seed),
    ...plan,
  };
}
