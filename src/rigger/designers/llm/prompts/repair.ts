import type { Candidate } from "../../../report.js";
import type { Status } from "../../../validation/judge.js";
import { quote, withoutInternals } from "../quote.js";
import type { Exhibits } from "../rejection.js";
import type { Transcript } from "../transcripts.js";
import { showWithStart } from "./episode.js";

const ADVICE: Partial<Record<Status, string>> = {
  trivial: "Make it harder.",
  impossible: "Make it easier.",
};

/** A reason may repeat what the environment or a hook said, so it is quoted too. */
export function repairPrompt(
  status: Status,
  { reason, witness }: Candidate,
  exhibits: Exhibits,
): string {
  return [
    `Rejected: ${quote(withoutInternals(reason), 1000)}`,
    ...(witness ? [`These actions won under it: ${quote(witness, 3000)}`] : []),
    ...(exhibits.rollout
      ? showWithStart("One of the policy's episodes under it", exhibits.rollout)
      : []),
    ...(exhibits.witness ? showWitness(exhibits.witness) : []),
    `${ADVICE[status] ?? "Mend that."} Reply with the whole JSON object again.`,
  ].join("\n");
}

function showWitness(witness: Transcript): string[] {
  const first = witness.moments.find(({ failure }) => failure);
  const where = first
    ? `Its step ${first.step} was the first to fail: it was ${first.failure}.`
    : "None of its steps was invalid or blocked, but they did not win.";
  return [...showWithStart("Your witness under it", witness), where];
}
