import { resolve } from "node:path";
import type { Command } from "commander";
import { invalid } from "../../core/errors.js";
import type { Evaluation } from "../../evaluation/summary.js";
import { loadRigFile } from "../../rig-run/file.js";
import { checkRigFile } from "../../rig-run/open.js";
import { type RigRunResult, runRigFile } from "../../rig-run/run.js";
import { type Report, totalSteps } from "../../rigger/report.js";
import { openContext } from "../../server/context.js";
import { counted, percent } from "../../util/text.js";
import { usageAsJson } from "../options/agent.js";
import { addRuntimeOptions } from "../options/environment.js";
import { print, printError, printResult, warn, withProgress } from "../output.js";
import { enterFolder, INTERRUPTED, type RunFlags, whenInterrupted, withFlags } from "../runs.js";

interface Flags extends RunFlags {
  readonly export?: string;
  readonly assisted?: boolean;
}

export function define(command: Command): void {
  addRuntimeOptions(command)
    .description("build a curriculum for a fixed policy, with no trainer; run it again to resume")
    .argument("<file>", 'the run\'s config, in YAML or JSON; "rigline init rig" writes an example')
    .option("--data <dir>", "where the run is stored (default: runs/NAME beside the file)")
    .option("--export <dir>", "write accepted lessons and winning trajectories to this folder")
    .option("--assisted", "also export lessons that give hints or rewrite actions, and their wins")
    .option("--accept-changes", "resume the run even though its environment or policy has changed")
    .action(rig);
}

async function rig(path: string, flags: Flags): Promise<void> {
  const loaded = withFlags(await loadRigFile(path), flags);
  const folder = flags.export ?? loaded.export;
  const file = { ...loaded, export: folder && resolve(folder) };
  if (flags.assisted && !file.export) {
    throw invalid("--assisted needs --export DIR.");
  }
  await checkRigFile(file);
  enterFolder(file.folder);
  const { data, python, workers } = file;
  const context = await openContext({
    ...flags.supervision,
    keyVariables: file.models?.flatMap((model) => model.api_key_env ?? []),
    allowed: ["*"],
    models: file.models,
    anyModel: true,
    data,
    python,
    workers,
  });
  try {
    // With --json, stdout holds only the result.
    const say = flags.json ? printError : print;
    const result = await runRigFile(file, context, {
      ...flags,
      warn,
      withProgress,
      whenInterrupted,
      onResume: (rounds) => say(`Resuming after ${counted(rounds, "round")}.`),
      onRound: (report) => say(roundAsText(report)),
    });
    if (result.status === "interrupted") process.exitCode = INTERRUPTED;
    printResult(flags, outcomeAsJson(result), outcomeAsText(result));
  } finally {
    await context.close();
  }
}

function roundAsText({ epoch, accepted, rejected, diagnosis, heldOut }: Report): string {
  const counts = `${accepted.length} accepted, ${rejected.length} rejected`;
  const scores = `Training tasks: ${won(diagnosis.baseline)}. Held out: ${won(heldOut)}.`;
  const faults = diagnosis.baseline.faultCauses.map((cause) => `Fault: ${cause}`);
  const details = [diagnosis.summary, ...faults].filter(Boolean);
  return [`Epoch ${epoch}: ${counts}. ${scores}`, ...details].join("\n  ");
}

function won(evaluation: Evaluation | undefined): string {
  if (evaluation?.successRate === undefined) return "not scored";
  return `won ${percent(evaluation.successRate)} of ${counted(evaluation.episodes, "episode")}`;
}

function outcomeAsText(outcome: RigRunResult): string {
  const { name, data, epoch, startedAt, rounds, spent, status, reason, exported } = outcome;
  const used = [
    counted(spent.steps, "step"),
    ...(spent.tokens > 0 ? [counted(spent.tokens, "token")] : []),
    ...(spent.cost ? [`cost ${spent.cost.toFixed(4)}`] : []),
  ];
  const opening = {
    done:
      epoch === startedAt
        ? "Done earlier: every round has run. Raise epochs to run more."
        : "Done.",
    budget_spent: `Stopped. ${reason} Raise the budget and run again to continue.`,
    interrupted: "Interrupted. Run again to continue.",
  }[status];
  const lines = [
    opening,
    `"${name}" is at epoch ${epoch} after ${counted(rounds, "round")}, in ${data}. Spent: ${used.join(", ")}.`,
  ];
  if (exported) {
    const { lessons, policy, witness, folder } = exported;
    const wins = `${policy + witness} (the policy's ${policy}, witnesses ${witness})`;
    lines.push(`Exported to ${folder}. Lessons: ${lessons}. Trajectories: ${wins}.`);
  }
  return lines.join("\n");
}

function outcomeAsJson({ reports, reason, exported, startedAt, ...rest }: RigRunResult): object {
  return {
    ...rest,
    reason: reason ?? null,
    reports: reports.map((report) => ({
      epoch: report.epoch,
      earlier: report.epoch <= startedAt,
      accepted: report.accepted.length,
      rejected: report.rejected.length,
      diagnosis: report.diagnosis.summary,
      success_rate: report.diagnosis.baseline.successRate ?? null,
      held_out_success_rate: report.heldOut?.successRate ?? null,
      steps: totalSteps(report.cost),
      usage: report.usage ? usageAsJson(report.usage) : null,
    })),
    exported: exported ?? null,
  };
}
