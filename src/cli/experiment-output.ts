import { join } from "node:path";
import type { Progress } from "../experiments/engine/session.js";
import type { Planned } from "../experiments/prepare.js";
import type { Comparison } from "../experiments/records/compare.js";
import type { Outcome, RunOutcome } from "../experiments/run.js";
import { sum } from "../util/arrays.js";
import { counted } from "../util/text.js";
import type { Progress as Shown } from "./progress.js";

/** Training is timed by its updates, and whatever comes before or after them by its own episodes. */
export function progressOf({ run, phase, done, total, update, updates }: Progress): Shown {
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

function verdictAsText(verdict: Comparison): string {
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
  return {
    updates: updates.length,
    rolled_back: updates.filter((status) => status === "rolled_back").length,
    failed: updates.filter((status) => status === "error").length,
    faults: rows.filter((row) => row.mode !== "update" && row.fault !== null).length,
    tokens: sum(
      rows.map((row) => ("cached" in row && row.cached ? 0 : (row.cost.total_tokens ?? 0))),
    ),
  };
}

export function outcomeAsText({ data, runs }: Outcome, hasTrained: boolean): string {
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
  return [...lines, ...(hasTrained ? [`The report is in ${join(data, "reports")}.`] : [])].join(
    "\n",
  );
}

export function outcomeAsJson({ data, runs }: Outcome): object {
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
