import type { Candidate } from "../../../report.js";
import type { Status } from "../../../validation/judge.js";
import { quote, withoutInternals } from "../quote.js";

const ADVICE: Partial<Record<Status, string>> = {
  trivial: "Make it harder.",
  impossible: "Make it easier.",
};

/** A reason may repeat what the environment or a hook said, so it is quoted too. */
export function repairPrompt(status: Status, { reason, witness }: Candidate): string {
  return [
    `Rejected: ${quote(withoutInternals(reason), 1000)}`,
    ...(witness ? [`These actions won under it: ${quote(witness, 3000)}`] : []),
    `${ADVICE[status] ?? "Mend that."} Reply with the whole JSON object again.`,
  ].join("\n");
}
