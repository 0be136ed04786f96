// Notices that a stored curriculum's environment is not the one that its lessons were made for.

import type { EnvironmentSource } from "../core/environment.js";
import { conflict, type RiglineError } from "../core/errors.js";
import { Random } from "../core/random.js";
import { hasUncheckedStage } from "../envs/check/stages.js";
import { inspectEnvironment } from "../envs/fingerprint/environment.js";
import { planFor } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import { type CodeFingerprint, partsOf } from "../util/code-fingerprint.js";
import { Chain } from "../wrappers/chain.js";
import type { Wrapper } from "../wrappers/wrapper.js";
import type { Curriculum } from "./curriculum.js";

const MAX_STAGES_REPLAYED = 64;
export const ACCEPT = "accept_changes=True (--accept-changes for rigline rig)";

export function changedEnvironment(name: string, parts: string): RiglineError {
  return conflict(
    `The environment of curriculum "${name}" has changed since its lessons and reports were made. ` +
      `What differs: ${parts}. Use another name or data folder for a new curriculum. ` +
      `If the change does not alter how the environment plays, reopen it once with ${ACCEPT}.`,
  );
}

/** The environments that Chains among these wrappers go on to. */
export async function fingerprintOfLegs(
  environments: EnvironmentSource,
  wrappers: readonly Wrapper[],
): Promise<CodeFingerprint> {
  const parts = {};
  for (const leg of wrappers.flatMap((each) => (each instanceof Chain ? each.legs : []))) {
    const { fingerprint } = await inspectEnvironment(environments, leg.ref);
    const nested = await fingerprintOfLegs(environments, leg.wrappers);
    Object.assign(parts, partsOf(leg.ref.id, fingerprint), nested);
  }
  return parts;
}

/** Replays the current epoch's Stages, which shows changes that no fingerprint covers. */
export async function checkStagesReplay(curriculum: Curriculum): Promise<void> {
  const { environments, ref, description } = curriculum.target;
  const lessons = curriculum.epoch.lessons
    .filter(({ set, weight }) => weight > 0 && set.bounds.replayed > 0 && !hasUncheckedStage(set))
    .slice(0, MAX_STAGES_REPLAYED);
  // Where copies are heavy or few, a replay may take minutes, or a trainer's own copy.
  if (lessons.length === 0 || description.rolloutLanes !== undefined) return;
  const lanes = await Lanes.open(environments, ref, 1);
  try {
    for (const lesson of lessons) {
      await lanes.start([0], [planFor(curriculum.drawTask(lesson, new Random(0n)), lesson.set)]);
      const fault = lanes.frame.faults[0];
      if (fault?.code !== "stage_refused") continue;
      throw conflict(
        `A lesson of curriculum "${curriculum.name}" does not replay any more. ${fault.cause} ` +
          "Use another name or data folder for a new curriculum. To keep this one without its " +
          `lessons, reopen it with ${ACCEPT} and call rollback(0).`,
      );
    }
  } finally {
    await lanes.close();
  }
}
