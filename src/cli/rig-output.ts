import { sum } from "../core/arrays.js";
import { counted, percent } from "../core/text.js";
import type { Progress } from "../curriculum/events.js";
import type { Evaluation } from "../evaluation/summary.js";
import type { Exported } from "../rigger/export.js";
import type { Report } from "../rigger/report.js";
import { usageAsJson } from "./agent-options.js";
import { print, printError } from "./output.js";
import type { Spent } from "./rig-ledger.js";

export interface Outcome {
  readonly name: string;
  readonly data: string;
  readonly epoch: number;
  readonly rounds: number;
  readonly reports: readonly Report[];
  readonly spent: Spent;
  readonly status: "done" | "budget_spent" | "interrupted";
  readonly reason: string | undefined;
  readonly exported: (Exported & { folder: string }) | undefined;
}

const CLEAR_LINE = "\r\x1b[K";

/** Progress goes to stderr: one line that is redrawn on a terminal, or else a line for each phase. */
export class Display {
  private readonly isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
  private lastPhase = "";

  constructor(private readonly asJson: boolean) {}

  progress(round: string, { phase, steps, maxSteps }: Progress, tokens: number): void {
    const used = `${steps.toLocaleString("en-US")} of ${counted(maxSteps, "step")}`;
    const line = `${round}: ${phase}, ${used}${tokens > 0 ? `, ${counted(tokens, "token")}` : ""}`;
    const width = (process.stderr.columns || 80) - 1;
    if (this.isLive) process.stderr.write(CLEAR_LINE + line.slice(0, width));
    else if (phase !== this.lastPhase) printError(line);
    this.lastPhase = phase;
  }

  clear(): void {
    if (this.isLive) process.stderr.write(CLEAR_LINE);
    this.lastPhase = "";
  }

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
    print(this.asJson ? JSON.stringify(outcomeAsJson(outcome)) : outcomeAsText(outcome));
  }
}

export function stepsOf({ cost }: Report): number {
  return sum(Object.values(cost));
}

function won(evaluation: Evaluation | undefined): string {
  if (evaluation?.successRate === undefined) return "not scored";
  return `won ${percent(evaluation.successRate)} of ${counted(evaluation.episodes, "episode")}`;
}

function outcomeAsText(outcome: Outcome): string {
  const { name, data, epoch, rounds, spent, status, reason, exported } = outcome;
  const used = [
    counted(spent.steps, "step"),
    ...(spent.tokens > 0 ? [counted(spent.tokens, "token")] : []),
    ...(spent.cost ? [`cost ${spent.cost.toFixed(4)}`] : []),
  ];
  const opening = {
    done: "Done.",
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

function outcomeAsJson({ reports, reason, exported, ...rest }: Outcome): object {
  return {
    ...rest,
    reason: reason ?? null,
    reports: reports.map((report) => ({
      epoch: report.epoch,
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
