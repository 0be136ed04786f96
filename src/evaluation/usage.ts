import type { Meter } from "../llm/meter.js";
import { counted } from "../util/text.js";
import type { Evaluation } from "./summary.js";

/** Adds what a reader should know about the calls to a model that lie behind the figures. */
export function withModelNotes(evaluation: Evaluation, { spent, usage }: Meter): Evaluation {
  const notes = [...evaluation.notes];
  if (spent) notes.push(`${spent} The episodes from the first unfinished one on are left out.`);
  if (usage.cacheHits > 0) {
    notes.push(
      `The cache answered ${counted(usage.cacheHits, "request")}. Turn it off if the model has changed under the same name.`,
    );
  }
  return { ...evaluation, notes };
}
