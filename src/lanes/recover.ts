// Tells an outage from a fault that the policy caused, by playing the same actions again. The policy
// is not asked twice, since a second draw for each crash would raise its score.

import { copyRows, emptyLike } from "../core/batch.js";
import { Outage } from "../core/errors.js";
import type { Fault } from "../core/frame.js";
import { fingerprintOf } from "../core/row-hash.js";
import { sleep } from "../llm/gate.js";
import { at } from "../util/arrays.js";
import type { EpisodeEnding } from "./episode.js";
import { type ActionSource, playActions } from "./play-actions.js";
import type { RunningRollout } from "./rollout.js";

export const MAX_ATTEMPTS = 3;
export const RETRY_WAIT_MS = 500;

/**
 * Plays a faulted episode again, with no other lane moving, so that a crash is its own. Returns how
 * it ended, with the fault if that recurred, or undefined if it got past the fault and is running.
 */
export async function recover(
  episode: RunningRollout,
  original: EpisodeEnding & { readonly fault: Fault },
): Promise<EpisodeEnding | undefined> {
  const { lanes, lane, actions } = episode;
  const { signal } = episode.options;
  // A refused Stage or task would only be refused again.
  if (original.fault.code !== "fault") return original;
  const lastSeen = fingerprintOf(lanes.observations, lane);
  let { fault } = original;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    if (attempt > 0 && fault.kind !== "error") await sleep(attempt * RETRY_WAIT_MS, signal);
    episode.discarded += lanes.cost(lane);
    const { ending, seenBeforeLast } = await replay(episode);
    if (!ending?.fault) {
      // An episode that went another way says nothing about whether the error would recur.
      const hasDiverged = actions.length > 0 && seenBeforeLast !== lastSeen;
      return hasDiverged && original.fault.kind === "error" ? original : ending;
    }
    fault = ending.fault;
    const mayBeThePolicys = fault.kind === "error" || (fault.kind === "crash" && ending.steps > 0);
    if (mayBeThePolicys && ending.steps === actions.length) return ending;
  }
  const failedOutsideSteps = fault.kind === "crash" && lanes.unfinished(lane).steps === 0;
  if (fault.kind === "outage" || failedOutsideSteps) throw new Outage(fault.cause);
  return original;
}

async function replay({ lanes, lane, plan, actions, row, options }: RunningRollout) {
  const samples = options.sampler?.samples;
  let seenBeforeLast: number | undefined;
  const source: ActionSource = {
    hasNext: (_, step) => step < actions.length,
    next(_, step) {
      if (step === actions.length - 1) seenBeforeLast = fingerprintOf(lanes.observations, lane);
      // Hooks change actions in place, so each attempt gets a copy.
      const copy = emptyLike(at(actions, step), lanes.count);
      copyRows(copy, [lane], at(actions, step), [row]);
      return copy;
    },
  };
  const [played] = await playActions(lanes, [plan], source, { on: [lane], samples, spareSteps: 0 });
  return { ending: played?.ending, seenBeforeLast };
}
