// One episode that a policy plays: the job that asks for it, its record while it runs, and its result.

import { type Batch, readValue } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import type { Fault } from "../core/frame.js";
import type { Json } from "../core/json.js";
import { Random, type Seed } from "../core/random.js";
import { Fingerprint, fingerprintOf } from "../core/row-hash.js";
import type { Task } from "../core/tasks.js";
import type { Pacing, Policy } from "../policies/policy.js";
import { at } from "../util/arrays.js";
import type { EpisodeResult } from "../wrappers/bare.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Budget } from "./budget.js";
import {
  drawHookSeed,
  type Episode,
  type EpisodeEnding,
  type EpisodePlan,
  isWin,
  planFor,
  type SampleFilter,
} from "./episode.js";
import type { Lanes } from "./lanes.js";
import type { Trace } from "./traces/trace.js";

/** One episode to play. `random` is for the policy, and draws the hook seed. */
export interface RolloutJob {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly random: Random;
  /** The hooks and the dynamics draw from the task's own seed, as they do when a witness is replayed. */
  readonly keepsSeedLuck?: boolean | undefined;
}

/** The actions of an episode, and a fingerprint of the observation before each and after the last. */
export interface ActionPath {
  readonly actions: Json[];
  readonly observations: number[];
}

/** A path with what came of each action. */
export interface RolloutPath extends ActionPath {
  readonly rewards: number[];
  /** The indexes of the actions that the environment called invalid, and that a Contract blocked. */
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
  readonly result?: EpisodeResult | undefined;
  readonly fault?: Fault | undefined;
  /** The policy left it before its end, which is a loss. */
  readonly wasGivenUp?: boolean | undefined;
  /** The fault came at the reset. */
  readonly couldNotStart?: boolean | undefined;
  /** The environment's return up to the fault. */
  readonly returnAtFault?: number | undefined;
  /** As for an Episode. */
  readonly cuts?: number | undefined;
  /** A hash of the actions, which is equal for rollouts that took the same ones. */
  readonly actionsPrint: number;
  readonly path?: RolloutPath | undefined;
  /** Beside a path, the end of what the policy thought before each action, if it tells. */
  readonly reasoning?: readonly (string | undefined)[] | undefined;
}

export interface RolloutSampler {
  readonly samples: SampleFilter;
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

/** The end of a long thought is where its decision is. */
const MAX_REASONING_LENGTH = 500;

/** Enough lanes to batch inference and keep workers busy, and few enough for heavy environments. */
const ROLLOUT_LANES = 32;

/** A policy that asks for more lanes gets them, unless the environment sets a limit. */
export function rolloutLanesOf({ rolloutLanes }: Description, policy?: Pacing): number {
  return Math.min(rolloutLanes ?? Infinity, Math.max(ROLLOUT_LANES, policy?.maxLanes ?? 0));
}

export class RunningRollout {
  readonly plan: EpisodePlan;
  /** A batch for each step so far, from which a faulted episode is played again. */
  readonly actions: Batch[] = [];
  /** Its row in each of those. It is its lane, unless it is stepped alone. */
  row: number;
  /** The steps of attempts that faulted. */
  discarded = 0;
  /** Steps set aside in the budget. */
  reserved = 0;
  /** An episode with no step limit waits after this many steps, until more are set aside. */
  pausesAt = Infinity;
  private readonly actionsPrint = new Fingerprint();
  private readonly path: RolloutPath | undefined;
  /** The policy's words at each step, if they are recorded. */
  private readonly said: (string | undefined)[] | undefined;
  private reasoning: (string | undefined)[] | undefined;
  /** A blind policy's actions, drawn early from a copy of the job's generator. */
  private foreseen: { readonly random: Random; readonly actions: (Json | undefined)[] } | undefined;

  constructor(
    readonly lanes: Lanes,
    readonly lane: number,
    readonly job: RolloutJob,
    /** The job's place in its list. */
    readonly index: number,
    readonly options: RolloutOptions,
  ) {
    const { task, set, random, keepsSeedLuck } = job;
    this.row = lane;
    this.plan = planFor(task, set, keepsSeedLuck ? undefined : drawHookSeed(set, random));
    if (options.keepPaths)
      this.path = { actions: [], observations: [], rewards: [], invalid: [], blocked: [] };
    this.said = (options.record ?? options.sampler) && [];
  }

  /** Every step that it has simulated, replays and discarded attempts included. */
  get cost(): number {
    return this.lanes.cost(this.lane) + this.discarded;
  }

  /** The policy's action at a step, if it is known already. First call it before the policy acts. */
  actionAt(step: number, policy: Policy): Json | undefined {
    if (step >= this.pausesAt || (!this.foreseen && this.actions.length > 0)) return undefined;
    this.foreseen ??= { random: Random.fromState(this.job.random.state), actions: [] };
    const { random, actions } = this.foreseen;
    while (actions.length <= step)
      actions.push(policy.blindAction?.(this.lanes.description, random));
    return actions[step];
  }

  /** `actions` must not be the batch that is stepped, since hooks change that in place. */
  noteAction(actions: Batch, policy: Policy): void {
    const { row } = this;
    this.actions.push(actions);
    this.said?.push(policy.lastSaid?.(this.job.random) || undefined);
    if (this.path && policy.lastReasoning) {
      this.reasoning ??= [];
      this.reasoning.push(policy.lastReasoning(this.job.random)?.slice(-MAX_REASONING_LENGTH));
    }
    this.actionsPrint.addRow(actions, row);
    this.path?.actions.push(readValue(this.lanes.description.actionSpace, actions, row));
  }

  /** Call it after the reset, and after each step. */
  noteResult(): void {
    const { path, lane } = this;
    if (!path) return;
    const { frame, observations } = this.lanes;
    path.observations.push(fingerprintOf(observations, lane));
    if (this.actions.length === 0) return;
    if (frame.invalid[lane]) path.invalid.push(path.rewards.length);
    if (frame.blocked[lane] !== undefined) path.blocked.push(path.rewards.length);
    path.rewards.push(at(frame.rewards, lane));
  }

  /** Hands over the episode's trace or sample, and tells the policy of a win. The lane may have moved on. */
  announce(ending: EpisodeEnding, policy: Policy): void {
    const { lane, plan, options } = this;
    const { trace, sample } = ending;
    if (trace) options.record?.(this.withWords(trace));
    if (sample) options.sampler?.keep({ ...ending, lane, plan }, this.withWords(sample));
    if (isWin(ending)) policy.won?.({ ...this.job, hookSeed: plan.hookSeed });
  }

  resultOf({ steps, terminated, result, fault, cuts }: EpisodeEnding): Rollout {
    const { lanes, lane, plan } = this;
    return {
      task: this.job.task,
      hookSeed: plan.hookSeed,
      steps,
      replayed: this.cost - steps,
      skipped: lanes.skipped(lane),
      terminated,
      result,
      fault,
      cuts,
      returnAtFault: fault && (steps > 0 ? lanes.returnSoFar(lane) : 0),
      actionsPrint: this.actionsPrint.value,
      path: this.path,
      reasoning: this.reasoning,
    };
  }

  private withWords(trace: Trace): Trace {
    const steps = trace.steps.map((step, index) => ({ ...step, said: this.said?.[index] }));
    return { ...trace, steps };
  }
}
