// Checks that an episode is the same each time that a Stage starts it.

import { readValue } from "../../core/batch.js";
import { RiglineError } from "../../core/errors.js";
import { contentHash, type Json } from "../../core/json.js";
import { showTask, type Task } from "../../core/tasks.js";
import { bindTask, planFor } from "../../lanes/episode.js";
import { Lanes } from "../../lanes/lanes.js";
import { lruCache } from "../../util/cache.js";
import type { Target } from "../../wrappers/config/compile.js";
import { SnapshotCache } from "../../wrappers/snapshots/cache.js";
import { Stage } from "../../wrappers/stage.js";
import { WrapperSet } from "../../wrappers/wrapper-set.js";
import { BUILT_IN } from "../builtin/index.js";
import { callableDigest } from "../python/worker-group.js";
import { difference } from "./probe.js";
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

const DOES_NOT_REPLAY =
  'The environment does not replay from its seed, so a Stage may start in the wrong state. Run "rigline check" on it to find the cause.';

/** Warns about an environment that does not replay, by starting its first Stage twice. */
export class StageAudit {
  private readonly running = new Map<string, Promise<StartComparison | undefined>>();
  private readonly replays = lruCache<boolean>(1024);

  constructor(private readonly log: { warn(message: string): void }) {}

  /** Returns and logs a warning if the environment does not replay. */
  async check(target: Target, sets: readonly WrapperSet[]): Promise<string[]> {
    const { ref } = target;
    const set = sets.find(hasUncheckedStage);
    if (!set || BUILT_IN.has(ref.id)) return [];
    const key = contentHash([ref.id, ref.kwargs ?? "", callableDigest(ref) ?? ""]);
    await this.running.get(key);
    const replays = this.replays.get(key);
    // What differed may be a held-out task's, so only the caller who played it is told.
    if (replays !== undefined) return replays ? [] : [DOES_NOT_REPLAY];
    const running = startTwice(target, set).finally(() => this.running.delete(key));
    this.running.set(key, running);
    const rehearsal = await running;
    if (rehearsal) this.replays.set(key, rehearsal.difference === undefined);
    if (rehearsal?.difference === undefined) return [];
    const warning = `${DOES_NOT_REPLAY} ${rehearsal.difference}`;
    this.log.warn(`${ref.id}: ${warning}`);
    return [warning];
  }
}

interface StartComparison {
  /** How the two starts differed, if they did. */
  readonly difference: string | undefined;
}

const REFUSED = { Stage: "refused" };

/** A Stage with no `reaches` cannot detect that it has led to the wrong state. */
export function hasUncheckedStage({ wrappers, bounds }: WrapperSet): boolean {
  if (bounds.replayed === 0) return false;
  return wrappers.some((each) => each instanceof Stage && each.options.reaches === undefined);
}

/**
 * Starts one episode twice, on a copy of its own, and compares the observations and state views.
 * Returns undefined if there is nothing to compare, as after a fault, which the user will see anyway.
 */
async function startTwice(
  { environments, ref, description }: Target,
  set: WrapperSet,
): Promise<StartComparison | undefined> {
  const task = bindTask(stagedTask(set, description.tasks), set);
  let lanes: Lanes | undefined;
  try {
    lanes = await Lanes.open(environments, ref, 1);
    const first = await start(lanes, task, set);
    const second = first && (await start(lanes, task, set));
    if (!first || !second || (first === REFUSED && second === REFUSED)) return undefined;
    const why = difference(first, second);
    return { difference: why && `On ${showTask(task)}, ${why}.` };
  } catch (error) {
    if (error instanceof RiglineError) return undefined;
    throw error;
  } finally {
    await lanes?.close();
  }
}

async function start(lanes: Lanes, task: Task, set: WrapperSet): Promise<Json | undefined> {
  await lanes.start([0], [planFor(task, set)]);
  const fault = lanes.frame.faults[0];
  if (fault && fault.code !== "stage_refused") return undefined;
  if (fault) return REFUSED;
  const observation = readValue(lanes.description.observationSpace, lanes.observations, 0);
  const [state = null] = await lanes.stateViews([0]);
  return lanes.frame.faults[0] ? undefined : { Stage: "played", observation, state };
}

/** One on which the first Stage has something to replay. */
function stagedTask(set: WrapperSet, tasks: Target["description"]["tasks"]): Task {
  const stage = set.wrappers.find((each) => each instanceof Stage);
  const [key] = Object.keys(stage?.options.by_task ?? {});
  if (tasks) return { seed: 0n, id: key ?? tasks.forSeed(0n) };
  return { seed: BigInt(key ?? 0) };
}
