import { counted } from "../../util/text.js";
import { faultOf, type ReadRow } from "../records/rows.js";
import type { ScoreChange } from "./changes.js";
import { tokensOf } from "./costs.js";

/** A share of tasks, or of episodes. */
const MANY = 0.1;

/** What weakens each of these comparisons. */
export function comparisonNotes(changes: readonly ScoreChange[]): string[] {
  return changes.flatMap(({ view, from, to, tasks, tasks_left_out: out, episodes, faults }) => {
    const hasManyFaults =
      faults.before > MANY * episodes.before || faults.after > MANY * episodes.after;
    return [
      out > MANY * (tasks + out) &&
        `${out} of ${counted(tasks + out, "task")} are left out, since only one side played them.`,
      hasManyFaults &&
        `${faults.before} of ${counted(episodes.before, "episode")} faulted before, and ${faults.after} of ${episodes.after} after. Each counts as a loss.`,
    ].flatMap((note) => (note ? `${view}, ${from} to ${to}: ${note}` : []));
  });
}

/** What a reader should know before trusting the figures. */
export function notesOn(rows: readonly ReadRow[], changes: readonly ScoreChange[]): string[] {
  const notes = comparisonNotes(changes);
  const runs = new Set(rows.map(({ run_id }) => run_id)).size;
  if (runs > 1)
    notes.push(`These rows come from ${runs} runs, which are taken as runs of one method.`);
  const errors = rows.filter(
    (row) => row.mode !== "update" && row.fault === undefined && faultOf(row),
  ).length;
  if (errors > 0) {
    notes.push(
      `SEAGym's rows do not tell a fault from an agent's own error, so each error counts as a fault: ${counted(errors, "row")}.`,
    );
  }
  const updates = rows.filter(({ mode }) => mode === "update");
  if (updates.length > 0 && !updates.some(tokensOf) && rows.some(tokensOf))
    notes.push("No update reports tokens, so the cost of training counts only its episodes.");
  return notes;
}
