import type { ActionMask } from "../core/action-masks.js";
import type { Awaitable, Description, EnvironmentRef, Start } from "../core/environment.js";
import type { Frame } from "../core/frame.js";
import type { Json, JsonObject } from "../core/json.js";
import { deriveSeed, type Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { groupBy } from "../util/arrays.js";
import type { Bare, EpisodeResult, Pass, StackContext } from "./bare.js";
import type { ParameterValues } from "./parameters.js";
import type { StageObservations } from "./stage-observations.js";

/** One wrapper, checked against an environment. It holds no state, so lanes share it. */
export interface Wrapper {
  /** Its canonical plain form. */
  readonly data: JsonObject;
  /** Wrappers of one kind at one depth run as one batch, whatever their parameters. */
  readonly kind: string;
  createLayer(inner: Inner): WrapperLayer;
  /** The bounds of the environment with this wrapper, given those without it. */
  bounds(inner: StepBounds): StepBounds;
  /** For a Stage: the actions that it replays on this task. */
  replays?(start: Start): readonly Json[];
  /** For a Stage: the hash of the observation that its replay must reach. */
  readonly reaches?: string | undefined;
  /** Set where it leaves the agent's steps as they are, and only truncates after this many, or never. */
  readonly deadline?: number | undefined;
  /** For a Stage or a prefix: the one task that it is for. */
  readonly boundTo?: Partial<Task> | undefined;
  /** For a Chain at this depth: every task that its legs could play in an episode with this seed. */
  legTasks?(episodeSeed: Seed, depth: number): readonly LegTask[];
}

export interface LegTask {
  readonly env: string;
  readonly description: Description;
  readonly task: Task;
}

/** What an episode can cost. A limit that does not exist is Infinity. */
export interface StepBounds {
  /** The agent's steps, as the environments and Chains limit them. */
  readonly declared: number;
  /** The same, with Contracts' budgets too. */
  readonly longest: number;
  /** Steps that Stages replay. */
  readonly replayed: number;
  readonly hasContract: boolean;
}

/** How an episode is to start. */
export interface ResetPlan extends Start {
  /** Innermost first. With any wrappers there is a seed. */
  readonly wrappers: readonly Wrapper[];
  /** They are already among the options and kwargs. A Chain passes them on to its legs. */
  readonly parameters?: ParameterValues | undefined;
  /**
   * Seeds the hooks, in place of `seed`. Those inside a Stage take it up once that has replayed, and
   * so do the dynamics, if it is `FIRST_DYNAMICS_SEED` or more.
   */
  readonly hookSeed?: Seed | undefined;
}

export interface SeededResetPlan extends ResetPlan {
  readonly seed: Seed;
}

/** All the lanes that have one kind of wrapper at one depth, with their episodes' state. */
export interface WrapperLayer {
  /** Gives a lane the wrapper for its new episode. */
  assign(lane: number, wrapper: Wrapper, plan: SeededResetPlan): void;
  /** Gives the lane's hooks another seed for the rest of its episode. */
  seedHooks?(lane: number, hookSeed: Seed): void;
  /** Runs once everything inside has reset. */
  started?(lanes: readonly number[]): Awaitable<void>;
  /** For a wrapper with a `deadline`: counts a step that was played without it. */
  skipStep?(lane: number): void;
  /** Handles the actions, and returns the lanes that go further in. */
  inward?(pass: Pass): Awaitable<readonly number[]>;
  /** Handles the results, for all the pass's lanes that have not faulted. */
  outward?(pass: Pass): Awaitable<void>;
  /** Its `observe` runs a hook, which may change the observation. */
  readonly changesObservations?: boolean;
  /** Handles an observation alone: that of a leg which a blocked step has led to. */
  observe?(pass: Pass): Awaitable<void>;
  /** The mask of the actions that it receives, given the mask of the layers inside. */
  actionMask?(lane: number, inner: ActionMask): ActionMask;
  /** A Chain answers these three in place of what is inside it. */
  results?(lanes: readonly number[]): Promise<readonly EpisodeResult[]>;
  playing?(lane: number): Bare;
  chargeBlocked?(pass: Pass): Promise<void>;
  close?(): Awaitable<void>;
}

/** An environment with wrappers, seen from outside. */
export interface Wrapped {
  readonly frame: Frame;
  step(pass: Pass): Promise<void>;
  /** Asks the verifier of any episode that a wrapper ended. */
  results(lanes: readonly number[]): Promise<readonly EpisodeResult[]>;
  /** The bare environment that a lane's actions now go to. */
  playing(lane: number): Bare;
  /** The actions that the lane may send now. */
  actionMask(lane: number): ActionMask;
  /**
   * Counts a step that was blocked further out against the declared limits. A spent one truncates
   * its episode, or ends its Chain leg.
   */
  chargeBlocked(pass: Pass): Promise<void>;
}

export interface Resettable extends Wrapped {
  reset(lanes: readonly number[], plans: readonly ResetPlan[]): Promise<void>;
  seedHooks(lane: number, hookSeed: Seed): void;
  close(): Promise<void>;
}

/** Everything inside a layer. */
export interface Inner extends Wrapped {
  /** The layer's place in its wrapper sets, from 0. */
  readonly depth: number;
  readonly ref: EnvironmentRef;
  readonly description: Description;
  readonly shared: StackContext;
  /** Set where the trainer asked for them. */
  readonly stageObservations: StageObservations | undefined;
  /** Opens another environment, with as many lanes, for a Chain's legs. */
  openLeg(ref: EnvironmentRef): Promise<Resettable>;
}

/** Keeps apart the streams of randomness that come from one episode's seed. */
export const HOOK_STREAM = 1;
export const LEG_STREAM = 2;
const DYNAMICS_STREAM = 4;

/**
 * A hook seed from here up also seeds the dynamics after a Stage. So the one number tells a lesson's
 * episode from any other under the same wrappers, in its facts and in its trace.
 */
export const FIRST_DYNAMICS_SEED = 2n ** 32n;

/** The seed that the dynamics get after a lesson's Stage, so that a policy cannot memorise one seed's luck. */
export function dynamicsSeedOf({ hookSeed = 0n, wrappers }: ResetPlan): Seed | undefined {
  const isLesson = hookSeed >= FIRST_DYNAMICS_SEED && wrappers.some(({ replays }) => replays);
  return isLesson ? deriveSeed(hookSeed, DYNAMICS_STREAM) : undefined;
}

/** Asks each lane's current environment. One that lacks the capability answers `missing`. */
export async function askPlaying<T>(
  wrapped: Wrapped,
  lanes: readonly number[],
  missing: T,
  ask: (bare: Bare, lanes: readonly number[]) => Awaitable<readonly T[]> | undefined,
): Promise<T[]> {
  const answers = new Map<number, T | undefined>();
  for (const [bare, members] of groupBy(lanes, (lane) => wrapped.playing(lane))) {
    const values = await ask(bare, members);
    for (const [row, lane] of members.entries()) {
      answers.set(lane, values?.[row]);
      wrapped.frame.adoptFault(lane, bare.frame);
    }
  }
  return lanes.map((lane) => answers.get(lane) ?? missing);
}

export function stateViewsOf(wrapped: Wrapped, lanes: readonly number[]): Promise<Json[]> {
  return askPlaying<Json>(wrapped, lanes, null, ({ environment, frame }, members) =>
    environment.stateViews?.(members, frame),
  );
}

export function validActionsOf(
  wrapped: Wrapped,
  lanes: readonly number[],
): Promise<(readonly Json[] | null)[]> {
  return askPlaying<readonly Json[] | null>(
    wrapped,
    lanes,
    null,
    ({ environment, frame }, members) => environment.validActions?.(members, frame),
  );
}
