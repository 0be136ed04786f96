import type { Start } from "../core/environment.js";
import type { Fault } from "../core/frame.js";
import type { ChangeLog } from "../core/members.js";
import type { Random, Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { taskLabel } from "../core/tasks.js";
import { type EpisodeFacts, OUTCOMES } from "../store/episodes.js";
import type { EpisodeResult } from "../wrappers/bare.js";
import { FIRST_DYNAMICS_SEED, type ResetPlan } from "../wrappers/wrapper.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Trace } from "./traces/trace.js";

/** Everything that decides an episode, besides its actions. */
export interface EpisodePlan extends Start {
  readonly set: WrapperSet;
  /** Seeds the hooks' randomness in place of `seed`, so that repeats of a task get different random draws. */
  readonly hookSeed?: Seed | undefined;
  /** For the replay of a trace on a new lane: the changes through members that came before it. */
  readonly changes?: ChangeLog | undefined;
  /** The curriculum's epoch when the episode started. */
  readonly epoch?: number | undefined;
  /** Its lesson chose the task, so it is not an unbiased sample of the training tasks. */
  readonly isPicked?: boolean | undefined;
  /** A worker has started it already, in a step under a lease that the server must finish. */
  readonly hasStarted?: boolean | undefined;
}

/** Says whether to keep a sample of an episode that is about to start. */
export type SampleFilter = (plan: EpisodePlan) => boolean;

export function planFor(task: Task, set: WrapperSet, hookSeed?: Seed): EpisodePlan {
  return { seed: task.seed, task: task.id, set, hookSeed };
}

export function resetPlanOf({ seed, task, options, set, hookSeed }: EpisodePlan): ResetPlan {
  const plan = { seed, hookSeed, task, options, wrappers: set.wrappers };
  return set.parameters ? set.parameters.appliedTo(plan) : plan;
}

/** A hook seed for one of many episodes with the same seed. Only hooks and a lesson's Stage need one. */
export function drawHookSeed(set: WrapperSet, random: Random): Seed | undefined {
  if (set.hasLessonStage) return FIRST_DYNAMICS_SEED + random.seed();
  return set.bounds.hasContract ? random.seed() : undefined;
}

/** The task, with whatever the set's Stages fix of it. */
export function bindTask(task: Task, { boundTo }: WrapperSet): Task {
  return { seed: boundTo.seed ?? task.seed, id: boundTo.id ?? task.id };
}

/** An episode that has ended. It has a result or a fault, never both. */
export interface Episode {
  readonly lane: number;
  readonly plan: EpisodePlan;
  /** The agent's steps, blocked ones included. */
  readonly steps: number;
  /** Steps that were simulated for its Stages. */
  readonly replayed?: number | undefined;
  /** Steps of its Stages that snapshots stood in for. */
  readonly skipped?: number | undefined;
  readonly terminated: boolean;
  readonly result?: EpisodeResult | undefined;
  readonly fault?: Fault | undefined;
  /** How many prefixes its task's solution has. It is set if the environment gave a solution or an answer. */
  readonly cuts?: number | undefined;
  readonly trace?: Trace | undefined;
  /** A bounded trace, where the episode was chosen as a sample. */
  readonly sample?: Trace | undefined;
}

export type EpisodeEnding = Omit<Episode, "lane" | "plan">;

/** An episode that a reset or a close cut short, or whose start faulted. */
export type Unfinished = Pick<Episode, "plan" | "steps" | "replayed" | "skipped" | "fault">;

/** The numbers of the protocol's Outcome. */
export function outcomeOf({ fault, result }: Pick<Episode, "fault" | "result">): 0 | 1 | 2 | 3 {
  if (fault) return 3;
  if (!result?.verdict) return 0;
  return result.verdict.success ? 2 : 1;
}

export type EpisodeOrigin = Pick<EpisodeFacts, "source" | "environment" | "curriculum">;

/** The summary under which an episode is listed in the store. */
export function factsOf(episode: Episode, origin: EpisodeOrigin): EpisodeFacts {
  const { plan, steps, result } = episode;
  return {
    ...origin,
    epoch: plan.epoch ?? null,
    task: taskLabel({ id: plan.task, seed: plan.seed ?? 0n }),
    wrapperSet: plan.set.hash,
    // With no success rule, an episode that a wrapper cut short was not judged either.
    outcome: result?.isLostByDefault && !result.hasJudge ? "unknown" : OUTCOMES[outcomeOf(episode)],
    steps,
    envReturn: result?.envReturn ?? null,
  };
}

/** A win counts in full, and a loss by its partial score. */
export function scoreOf(won = false, score = 0): number {
  return won ? 1 : Math.min(1, Math.max(0, score));
}

export function isWin(rollout: { readonly result?: EpisodeResult | undefined }): boolean {
  return rollout.result?.verdict?.success === true;
}
