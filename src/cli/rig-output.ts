import type { Evaluation } from "../evaluation/summary.js";
import type { Spent } from "../rig-run/ledger.js";
import type { Exported } from "../rigger/export.js";
import { type Report, totalSteps } from "../rigger/report.js";
import { counted, percent } from "../util/text.js";
import { usageAsJson } from "./options/agent.js";
import { print, printError, printResult } from "./output.js";

export interface Outcome {
  readonly name: string;
  readonly data: string;
  readonly epoch: number;
  readonly rounds: number;
  readonly reports: readonly Report[];
  /** The epoch when the command began. Reports up to it are from earlier commands. */
  readonly startedAt: number;
  readonly spent: Spent;
  readonly status: "done" | "budget_spent" | "interrupted";
  readonly reason: string | undefined;
  readonly exported: (Exported & { folder: string }) | undefined;
}

/** With --json, the rounds' lines go to stderr. */
export class Display {
  constructor(private readonly asJson: boolean) {}

  say(text: string): void {
    (this.asJson ? printError : print)(text);
  }

  round({ epoch, accepted, rejected, diagnosis, heldOut }: Report): void {
    const counts = `${accepted.length} accepted, ${rejected.length} rejected`;
    const scores = `Training tasks: ${won(diagnosis.baseline)}. Held out: ${won(heldOut)}.`;
    this.say(`Epoch ${epoch}: ${counts}. ${scores}`);
    if (diagnosis.summary) this.say(`  ${diagnosis.summary}`);
    for (const cause of diagnosis.baseline.faultCauses) this.say(`  Fault: ${cause}`);
  }

  finish(outcome: Outcome): void {
    printResult({ json: this.asJson }, outcomeAsJson(outcome), outcomeAsText(outcome));
  }
}

export function stepsOf({ cost }: Report): number {
  return totalSteps(cost);
}

function won(evaluation: Evaluation | undefined): string {
  if (evaluation?.successRate === undefined) return "not scored";
  return `won ${percent(evaluation.successRate)} of ${counted(evaluation.episodes, "episode")}`;
}

function outcomeAsText(outcome: Outcome): string {
  const { name, data, epoch, startedAt, rounds, spent, status, reason, exported } = outcome;
  const used = [
    counted(spent.steps, "step"),
    ...(spent.tokens > 0 ? [counted(spent.tokens, "token")] : []),
    ...(spent.cost ? [`cost ${spent.cost.toFixed(4)}`] : []),
  ];
  const opening = {
    done: epoch === startedAt ? "Done earlier: no round was left to run." : "Done.",
    budget_spent: `Stopped. ${reason} Raise it and run again to go on.`,
    interrupted: "Interrupted. Run again to go on.",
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

function outcomeAsJson({ reports, reason, exported, startedAt, ...rest }: Outcome): object {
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
      steps: stepsOf(report),
      usage: report.usage ? usageAsJson(report.usage) : null,
    })),
    exported: exported ?? null,
  };
}
