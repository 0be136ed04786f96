import type { Candidate } from "../../../report.js";
import type { Status } from "../../../validation/judge.js";
import { quote, withoutInternals } from "../quote.js";
import type { Exhibits } from "../rejection.js";
import type { Transcript } from "../transcripts.js";
import { showWithStart } from "./episode.js";
import { type Prompt, showFrames } from "./images.js";

const ROLLOUT = "One of the policy's episodes under it";
const WITNESS = "Your witness under it";

const ADVICE: Partial<Record<Status, string>> = {
  trivial: "Make it harder.",
  impossible: "Make it easier.",
};

/** A reason may repeat what the environment or a hook said, so it is quoted too. */
export function repairPrompt(
  status: Status,
  { reason, witness }: Candidate,
  exhibits: Exhibits,
): Prompt {
  const text = [
    `Rejected: ${quote(withoutInternals(reason), 1000)}`,
    ...(witness ? [`These actions won under it: ${quote(witness, 3000)}`] : []),
    ...(exhibits.rollout ? showWithStart(ROLLOUT, exhibits.rollout) : []),
    ...(exhibits.witness ? showWitness(exhibits.witness) : []),
    `${ADVICE[status] ?? "Mend that."} Reply with the whole JSON object again.`,
  ].join("\n");
  return { text, images: showFrames({ [ROLLOUT]: exhibits.rollout, [WITNESS]: exhibits.witness }) };
}

function showWitness(witness: Transcript): string[] {
  const first = witness.moments.find(({ failure }) => failure);
  const where = first
    ? `Its step ${first.step} was the first to fail: it was ${first.failure}.`
    : "None of its steps was invalid or blocked, but they did not win.";
  return [...showWithStart(WITNESS, witness), where];
}
