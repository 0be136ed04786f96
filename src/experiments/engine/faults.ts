// Who is to blame for a trial's fault, where that is known. A runner's plain `fault` does not say.

import { RiglineError } from "../../core/errors.js";
import type { ModelFailure } from "../../llm/model.js";

export interface BlamedFault {
  readonly fault: string;
  /**
   * `agent`: the agent may have caused it, so it is a loss and is never played again.
   * `outage`: no agent causes it, so it is played again and is never scored.
   */
  readonly blame: "agent" | "outage";
}

export const agentsFault = (fault: string): BlamedFault => ({ fault, blame: "agent" });
export const outageFault = (fault: string): BlamedFault => ({ fault, blame: "outage" });

/** A provider rejects a request for what is in it, such as a prompt that is too long. */
export function modelFault({ kind, message }: ModelFailure): BlamedFault {
  return kind === "rejected" ? agentsFault(message) : outageFault(message);
}

/** No state is to blame for these, and a retry would not help, so the run stops and can be resumed. */
export function stopsTheRun(error: unknown): boolean {
  return error instanceof RiglineError && ["cancelled", "unavailable"].includes(error.code);
}

export function isBadAction(error: unknown): boolean {
  return error instanceof RiglineError && error.code === "invalid_action";
}
