import { counted } from "../../core/text.js";
import { faultOf, type ReadRow } from "../records/rows.js";
import type { Change } from "./changes.js";
import { tokensOf } from "./costs.js";

const MANY_LEFT_OUT = 0.1;

export function leftOutNotes(changes: readonly Change[]): string[] {
  return changes
    .filter(({ tasks, tasks_left_out: out }) => out > MANY_LEFT_OUT * (tasks + out))
    .map(
      ({ view, from, to, tasks, tasks_left_out: out, faults }) =>
        `${view}, ${from} to ${to}: ${out} of ${counted(tasks + out, "task")} are left out (faults: ${faults.before} before, ${faults.after} after). If the state caused those faults, the comparison flatters it.`,
    );
}

/** What a reader should know before trusting the figures. */
export function notesOn(rows: readonly ReadRow[], changes: readonly Change[]): string[] {
  const notes = leftOutNotes(changes);
  const runs = new Set(rows.map(({ run_id }) => run_id)).size;
  if (runs > 1)
    notes.push(`These rows come from ${runs} runs, and are pooled as if they were one.`);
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
