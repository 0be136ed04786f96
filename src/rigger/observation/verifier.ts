import { RiglineError } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { SUCCESS_RULE_HELP } from "../../core/verdict.js";
import type { Lanes } from "../../lanes/lanes.js";

function noVerdict({ ref }: Lanes): RiglineError {
  const problem = `The rigger cannot tell which episodes of ${ref.id} are won.`;
  return new RiglineError("no_verdict", `${problem} Set success= to ${SUCCESS_RULE_HELP}.`);
}

/** Refuses once the environment has ended an episode with no verdict, if it has never given one. */
export function refuseUnjudged(lanes: Lanes): void {
  const { judged, unjudged } = lanes.endings;
  if (judged === 0 && unjudged > 0) throw noVerdict(lanes);
}

/**
 * At the end of a round in which nothing showed a verifier: refuses, or for a rule that the user
 * chose, says what it missed. Until then, the environment may have been silent only for want of a win.
 */
export function remarkOnVerifier(lanes: Lanes): string | undefined {
  const { judged, total } = lanes.endings;
  if (judged > 0 || total === 0) return undefined;
  if (lanes.ref.success === undefined) throw noVerdict(lanes);
  return `No episode ended with the info key of success=${show(lanes.ref.success)}. Is it spelt right?`;
}
