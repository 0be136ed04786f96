// Compares a restore with a replay, some way beyond the restored step.

import type { Json } from "../../core/json.js";
import { Random } from "../../core/random.js";
import { at, range } from "../../util/arrays.js";
import type { Bare } from "../bare.js";
import type { ActionSequence, CachedSnapshot, SnapshotCache } from "./cache.js";
import type { ReplayOutcome } from "./replay.js";
import { resetAndReplay } from "./replay.js";

const STEPS_BEYOND = 32;

export const DOES_NOT_REPLAY = "The same seed and actions did not give the same episode again.";

/** The most steps that `checkSnapshot` simulates. */
export function costOfCheck(cache: SnapshotCache, { length }: CachedSnapshot): number {
  return (cache.lasting ? 1 : 2) * (length + STEPS_BEYOND) + 1 + STEPS_BEYOND;
}

/** Tells the cache what it finds. It leaves the lane in need of a reset. */
export async function checkSnapshot(
  bare: Bare,
  cache: SnapshotCache,
  lane: number,
  route: ActionSequence,
  snapshot: CachedSnapshot,
): Promise<void> {
  const { length } = snapshot;
  const actions = [...route.actions.slice(0, length), ...(cache.mayPlayOn ? beyond(route) : [])];
  const play = async (lasting: readonly string[], from?: CachedSnapshot) => {
    const attempt = { actions, from, snapshotAt: [], isCheck: true };
    return at(await resetAndReplay(bare, [lane], [route.start], [attempt], lasting), 0);
  };
  const replays: ReplayOutcome[] = [];
  for (const _ of range(cache.lasting ? 1 : 2)) {
    replays.push(await play([]));
    const fault = bare.frame.faults[lane];
    if (!fault) continue;
    if (cache.toleratesCrash([fault])) return;
    // An environment may raise at an action that makes no sense where it comes.
    if (!cache.mayPlayOn) return cache.disable(`A replay failed. ${fault.cause}`);
    cache.mayPlayOn = false;
    return;
  }
  const [first, second = first] = replays as [ReplayOutcome, ReplayOutcome?];
  const expected = first.digests;
  const doesReplay =
    expected[0] === snapshot.opening &&
    expected[length] === snapshot.arrival &&
    expected.join() === second.digests.join() &&
    first.generators === second.generators;
  if (!doesReplay) return cache.disable(DOES_NOT_REPLAY);

  const lasting = cache.lasting ?? lastingMembers(first, second);
  const { digests } = await play(lasting, snapshot);
  const fault = bare.frame.faults[lane];
  if (cache.toleratesCrash([fault])) return;
  if (fault) cache.disable(`A restore failed. ${fault.cause}`);
  else if (digests.slice(1).join() !== expected.slice(length).join())
    cache.disable("After a restore, the same actions gave other results than in a replay.");
  else cache.notePassedCheck(lasting);
}

/** The route's own actions, which are known to be in the space, in another order. */
function beyond({ actions }: ActionSequence): Json[] {
  const random = new Random(0n, actions.length);
  return range(STEPS_BEYOND).map(() => random.pick(actions));
}

/** What two equal episodes leave different, such as a count of all steps, is no part of an episode. */
function lastingMembers(first: ReplayOutcome, second: ReplayOutcome): string[] {
  return Object.entries(first.counters ?? {}).flatMap(([name, before]) => {
    const after = second.counters?.[name];
    return after?.every((value, index) => value !== before[index]) ? name : [];
  });
}
