import { join } from "node:path";
import type { Command } from "commander";
import { invalid } from "../../core/errors.js";
import type { ExperimentProgress, SessionOptions } from "../../experiments/engine/session.js";
import { loadExperiment } from "../../experiments/load.js";
import { type Planned, planAsJson, withPlans } from "../../experiments/prepare.js";
import type { PairedComparison } from "../../experiments/records/compare.js";
import { evaluateSnapshot } from "../../experiments/revisit.js";
import {
  type ExperimentOutcome,
  type RunOutcome,
  runExperiment,
  sharePlan,
} from "../../experiments/run.js";
import { CapSpent } from "../../llm/meter.js";
import { writeReport } from "../../reporting/experiment/index.js";
import { watchCommand } from "../../store/data-folder.js";
import { sum } from "../../util/arrays.js";
import { lazy } from "../../util/lazy.js";
import type { ProgressUpdate } from "../../util/progress.js";
import { counted } from "../../util/text.js";
import { addRuntimeOptions } from "../options/environment.js";
import { printError, printJson, printResult, warn, withProgress } from "../output.js";
import { enterFolder, INTERRUPTED, type RunFlags, whenInterrupted, withFlags } from "../runs.js";

interface Flags extends RunFlags {
  readonly plan?: boolean;
  readonly snapshot?: string;
  readonly method?: string;
  readonly model?: string;
  readonly modelUrl?: string;
}

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description(
      "measure whether an agent improves by updating its own state; run it again to resume",
    )
    .argument("<file>", 'a Rigline or SEAGym config; "rigline init experiment" writes an example')
    .option("--data <dir>", "where the experiment is stored (default: runs/NAME beside the file)")
    .option(
      "--accept-changes",
      "reuse stored results even though the code, data or model may have changed",
    )
    .option("--plan", "check the file and print its plan, without playing any episode")
    .option(
      "--snapshot <name>",
      "skip training, and evaluate a stored snapshot, such as E_4, on the final views",
    )
    .option(
      "--method <name>",
      "with --snapshot: evaluate only this method's snapshot (default: every method's)",
    )
    .option("--model <provider/name>", "with --snapshot: evaluate with this model")
    .option("--model-url <url>", "with --model: the model's base URL")
    .action(experiment);
}

async function experiment(path: string, flags: Flags): Promise<void> {
  const { snapshot, method, model, modelUrl: url, supervision } = flags;
  checkFlags(flags);
  const read = await loadExperiment(path);
  const loaded = { ...read, config: withFlags(read.config, flags) };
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
      // The folder exists only once the run has begun.
      const announce = lazy(() =>
        printError(`To watch it, run: ${watchCommand(loaded.config.data)}`),
      );
      const onProgress: SessionOptions["onProgress"] = (now) => {
        announce();
        show(progressOf(now));
      };
      const options = { supervision, signal, warn, onProgress, acceptChanges: flags.acceptChanges };
      if (snapshot === undefined) return runExperiment(loaded, { ...options, writeReport });
      const choice = { snapshot, method, model: model ? { model, url } : undefined };
      return evaluateSnapshot(loaded, choice, options);
    });
    printResult(flags, outcomeAsJson(outcome), outcomeAsText(outcome, snapshot === undefined));
  } catch (error) {
    if (error instanceof CapSpent) {
      throw new CapSpent(`Stopped. ${error.message} Raise the budget and run again to continue.`);
    }
    if (!signal.aborted) throw error;
    const message = "Interrupted. Run again to continue.";
    printError(message);
    if (flags.json) printJson({ error: { code: "cancelled", message } });
    process.exitCode = INTERRUPTED;
  }
}

function checkFlags({ plan, snapshot, method, model, modelUrl }: Flags): void {
  if (plan && snapshot !== undefined) throw invalid("Give --plan or --snapshot, not both.");
  if (snapshot === undefined && (method ?? model) !== undefined)
    throw invalid("--method and --model need --snapshot.");
  if (modelUrl !== undefined && !model) throw invalid("--model-url needs --model.");
}

/** Training is timed by its updates, and whatever comes before or after them by its own episodes. */
export function progressOf(progress: ExperimentProgress): ProgressUpdate {
  const { run, phase, done, total, update, updates } = progress;
  if (update > 0 && update < updates) {
    const note = `${phase}, ${done} of ${total}`;
    return { name: `${run}, training`, done: update, total: updates, unit: "update", note };
  }
  const note = `${update} of ${counted(updates, "update")} made`;
  const isBudget = phase.startsWith("rigger:");
  const unit = isBudget ? "step" : phase === "update" ? "update" : "episode";
  return { name: `${run}, ${phase}`, done, total, unit, note, isBudget };
}

export function planAsText({ method, plan: { train_batches: batches, views } }: Planned): string {
  const { final, ...others } = views;
  const sizes = Object.entries({ ...others, ...final })
    .filter(([, ids]) => ids?.length)
    .map(([name, ids]) => `${name} ${ids?.length}`);
  const updates = counted(batches.length * method.updates_per_batch, "update");
  const tasks = counted(new Set(batches.flat()).size, "train task");
  return `${method.name}: ${updates} over ${tasks}, ${batches[0]?.length} to a batch. Views: ${sizes.join(", ") || "none"}.`;
}

const signed = (value: number) => `${value > 0 ? "+" : ""}${value.toFixed(3)}`;

function verdictAsText(verdict: PairedComparison): string {
  const { before, after, difference, interval, label, tasks, faults } = verdict;
  if (before === null || after === null || difference === null || !interval) return "not scored";
  const change = `${signed(difference)} (95%: ${interval.map(signed).join(" to ")})`;
  const faulted =
    faults.before + faults.after > 0
      ? ` (faults, counted as losses: ${faults.before} -> ${faults.after})`
      : "";
  return `${before.toFixed(3)} -> ${after.toFixed(3)}, ${change} on ${counted(tasks, "task")}, ${label}${faulted}`;
}

function tally({ rows }: RunOutcome) {
  const updates = rows.flatMap((row) => (row.mode === "update" ? [row.update_summary.status] : []));
  const paidFor = rows.filter((row) => row.mode === "update" || !row.cached);
  return {
    updates: updates.length,
    rolled_back: updates.filter((status) => status === "rolled_back").length,
    failed: updates.filter((status) => status === "error").length,
    faults: rows.filter((row) => row.mode !== "update" && row.fault !== null).length,
    tokens: sum(paidFor.map(({ cost }) => cost.total_tokens ?? 0)),
  };
}

export function outcomeAsText({ data, runs }: ExperimentOutcome, hasTrained: boolean): string {
  const lines = runs.flatMap((run) => {
    const { updates, rolled_back, failed, faults, tokens } = tally(run);
    const facts = [
      hasTrained ? counted(updates, "update") : `records in ${run.folder}`,
      rolled_back > 0 && `${rolled_back} rolled back`,
      failed > 0 && `${failed} failed`,
      faults > 0 && counted(faults, "fault"),
      tokens > 0 && counted(tokens, "token"),
    ];
    const views = Object.entries(run.verdicts).map(
      ([view, verdict]) => `  ${view}: ${verdictAsText(verdict)}`,
    );
    return [`${run.name}: ${facts.filter(Boolean).join(", ")}`, ...views];
  });
  if (hasTrained) lines.push(`The report is in ${join(data, "reports")}.`);
  return lines.join("\n");
}

export function outcomeAsJson({ data, runs }: ExperimentOutcome): object {
  return {
    data,
    runs: runs.map((run) => ({
      name: run.name,
      folder: run.folder,
      ...tally(run),
      verdicts: run.verdicts,
    })),
  };
}
