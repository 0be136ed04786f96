import type { Description } from "../core/environment.js";
import type { Fault } from "../core/frame.js";
import type { Json } from "../core/json.js";
import type { Random, Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Result } from "../wrappers/bare.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Budget } from "./budget.js";
import type { Episode, Samples } from "./episode.js";
import type { Trace } from "./traces/trace.js";

/** One episode to play. `random` is for the policy, and draws the hook seed. */
export interface Job {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly random: Random;
  /** The hooks and the dynamics draw from the task's own seed, as they do when a witness is replayed. */
  readonly keepsSeedLuck?: boolean | undefined;
}

/** The actions of an episode, and a fingerprint of the observation before each and after the last. */
export interface Path {
  readonly actions: Json[];
  readonly observations: number[];
}

/** A path with what came of each action. */
export interface FullPath extends Path {
  readonly rewards: number[];
  /** The places of the actions that the environment called invalid, and that a Contract blocked. */
  readonly invalid: number[];
  readonly blocked: number[];
}

export interface Rollout {
  readonly task: Task;
  readonly hookSeed?: Seed | undefined;
  readonly steps: number;
  /** Steps that were simulated for its Stages, and those that were played again after a fault. */
  readonly replayed: number;
  /** Steps of its Stages that snapshots stood in for. */
  readonly skipped?: number | undefined;
  readonly terminated: boolean;
  /** It has no step limit, and had neither ended nor been won when its budget ran out. */
  readonly isUnfinished?: boolean | undefined;
  /** One of these two is set. */
  readonly result?: Result | undefined;
  readonly fault?: Fault | undefined;
  /** The fault came at the reset. */
  readonly couldNotStart?: boolean | undefined;
  /** The environment's return up to the fault. */
  readonly returnAtFault?: number | undefined;
  /** Equal for rollouts that took the same actions. */
  readonly actionsPrint: number;
  readonly path?: FullPath | undefined;
}

export interface RolloutSampler {
  readonly samples: Samples;
  keep(episode: Episode, sample: Trace): void;
}

export interface RolloutOptions {
  readonly budget?: Budget;
  readonly keepPaths?: boolean;
  /** Takes each trace, where the lanes record. A fault of the policy or at the start leaves none. */
  readonly record?: ((trace: Trace) => void) | undefined;
  readonly sampler?: RolloutSampler | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((ended: number, total: number) => void) | undefined;
}

/** Enough lanes to batch inference and keep workers busy, and few enough for heavy environments. */
const ROLLOUT_LANES = 32;

export function rolloutLanesOf({ rolloutLanes = ROLLOUT_LANES }: Description): number {
  return Math.min(rolloutLanes, ROLLOUT_LANES);
}
