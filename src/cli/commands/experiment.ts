import { resolve } from "node:path";
import type { Command } from "commander";
import { RiglineError } from "../../core/errors.js";
import type { SessionOptions } from "../../experiments/engine/session.js";
import { type Experiment, loadExperiment } from "../../experiments/load.js";
import { planAsJson, withPlans } from "../../experiments/prepare.js";
import { evaluateSnapshot } from "../../experiments/revisit.js";
import { runExperiment, sharePlan } from "../../experiments/run.js";
import type { ModelSettings } from "../../llm/endpoint.js";
import { CapSpent } from "../../llm/model.js";
import { outcomeAsJson, outcomeAsText, planAsText, progressOf } from "../experiment-output.js";
import { enterFolder, INTERRUPTED, whenInterrupted } from "../long-run.js";
import { addRuntimeOptions, type EnvironmentFlags } from "../options/environment.js";
import { type JsonFlag, printError, printJson, printResult, warn } from "../output.js";
import { withProgress } from "../progress.js";

interface Flags extends Pick<EnvironmentFlags, "supervision" | "python">, JsonFlag {
  readonly data?: string;
  readonly acceptChanges?: boolean;
  readonly plan?: boolean;
  readonly snapshot?: string;
  readonly method?: string;
  readonly model?: string;
  readonly modelUrl?: string;
  /** From --config. */
  readonly models?: readonly ModelSettings[];
}

export function addExperiment(program: Command): void {
  addRuntimeOptions(program.command("experiment"))
    .description("run a self-evolution experiment, or go on with one")
    .argument("<file>", "our YAML, or a SEAGym config")
    .option("--data <dir>", "where it is stored (default: runs/NAME beside the file)")
    .option("--accept-changes", "use stored results although code, data or the model may differ")
    .option("--plan", "check the file and print its plan, playing nothing")
    .option("--snapshot <name>", "only play the final views with a stored snapshot, such as E_4")
    .option("--method <name>", "with --snapshot: whose snapshot (default: every method's)")
    .option("--model <provider/name>", "with --snapshot: play on this model")
    .option("--model-url <url>", "where that model is")
    .action(experiment);
}

async function experiment(path: string, flags: Flags): Promise<void> {
  const { snapshot, method, model, modelUrl: url, supervision } = flags;
  refuseMisfits(flags);
  const loaded = withFlags(await loadExperiment(path), flags);
  enterFolder(loaded.folder);
  if (flags.plan) {
    return withPlans(loaded, { supervision }, async ({ runs }) => {
      for (const planned of runs) await sharePlan(loaded, planned);
      const plans = runs.map((planned) => [planned.method.name, planAsJson(loaded, planned)]);
      printResult(flags, Object.fromEntries(plans), runs.map(planAsText).join("\n"));
    });
  }
  const signal = whenInterrupted();
  try {
    const outcome = await withProgress((show) => {
      const onProgress: SessionOptions["onProgress"] = (now) => show(progressOf(now));
      const options = { supervision, signal, warn, onProgress, acceptChanges: flags.acceptChanges };
      if (snapshot === undefined) return runExperiment(loaded, options);
      const choice = { snapshot, method, model: model ? { model, url } : undefined };
      return evaluateSnapshot(loaded, choice, options);
    });
    printResult(flags, outcomeAsJson(outcome), outcomeAsText(outcome, snapshot === undefined));
  } catch (error) {
    if (error instanceof CapSpent) {
      throw new CapSpent(`Stopped. ${error.message} Raise it and run again to go on.`);
    }
    if (!signal.aborted) throw error;
    const message = "Interrupted. Run again to go on.";
    printError(message);
    if (flags.json) printJson({ error: { code: "cancelled", message } });
    process.exitCode = INTERRUPTED;
  }
}

function refuseMisfits({ plan, snapshot, method, model, modelUrl }: Flags): void {
  const problem =
    (plan && snapshot !== undefined && "Give --plan or --snapshot, not both.") ||
    (snapshot === undefined &&
      (method ?? model) !== undefined &&
      "--method and --model need --snapshot.") ||
    (modelUrl !== undefined && !model && "--model-url needs --model.");
  if (problem) throw new RiglineError("invalid_argument", problem);
}

/** A flag's path is relative to where the command was typed. */
function withFlags(loaded: Experiment, flags: Flags): Experiment {
  const { config } = loaded;
  const { data = config.data, python = config.python } = flags;
  return {
    ...loaded,
    config: {
      ...config,
      data: resolve(data),
      python: python?.includes("/") ? resolve(python) : python,
      models: [...(config.models ?? []), ...(flags.models ?? [])],
    },
  };
}
