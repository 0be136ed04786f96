import { planFor } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { SnapshotCache } from "../../wrappers/snapshots/cache.js";
import { Stage } from "../../wrappers/stage.js";
import { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { RandomEpisode } from "./random-episode.js";

/** A Stage is replayed once, then replayed to take its snapshot, and from then on restored. */
const STARTS_UNTIL_RESTORED = 3;
const MIN_STAGE_LENGTH = 8;

/** Restarts the episode from Stages made of its own actions, and returns where it first differs. */
export async function findStageDifference(
  episode: RandomEpisode,
  lane: number,
): Promise<string | undefined> {
  const { environment, ref, laneCount } = episode.probe;
  // Without either, a Stage is the same steps that the other checks have repeated.
  if (!environment.snapshot && !environment.resetAndReplay) return undefined;
  const source = { describe: async () => episode.description, open: async () => environment };
  // They are never closed, since the environment is the caller's.
  const snapshots = new SnapshotCache();
  const lanes = await Lanes.open(source, ref, laneCount, { snapshots });
  for (const length of stageLengths(episode)) {
    const stage = new Stage({ actions: episode.actions.slice(0, length) });
    const plan = planFor(episode.task, new WrapperSet(episode.description).with([stage]));
    // This gives the probe its account of the rewards and infos that the Stage stands for.
    await episode.rewind(lane, length);
    for (let start = 0; start < STARTS_UNTIL_RESTORED; start++) {
      await lanes.start([lane], [plan]);
      const fault = lanes.frame.faults[lane];
      if (fault) return `${episode.where(length)}: ${fault.cause}`;
    }
    // An automatic snapshot that fails is no flaw of the environment's.
    if (snapshots.areOwn && snapshots.problem)
      return `${episode.where(length)}: ${snapshots.problem}`;
    const difference = await episode.repeat(lane, { firstStep: length + 1 });
    if (difference) return `After a Stage of ${length} actions: ${difference}`;
  }
  return undefined;
}

/** A Stage may not hold an invalid action, nor end the episode. */
function stageLengths({ records, actions }: RandomEpisode): number[] {
  const firstInvalid = records.findIndex(({ invalid }) => invalid);
  const longest = (firstInvalid < 0 ? actions.length : firstInvalid) - 1;
  const lengths = new Set([MIN_STAGE_LENGTH, Math.floor(longest / 2), longest]);
  return [...lengths].filter((length) => length >= MIN_STAGE_LENGTH && length <= longest);
}
