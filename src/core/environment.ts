// Some values here are "typed JSON": text whose tags, such as `$tuple` and `$array`, keep Python's
// types. proto/rigline/v1/spaces.proto lists the tags.

import type { Batch } from "./batch.js";
import type { Frame } from "./frame.js";
import type { Json, JsonObject } from "./json.js";
import type { Members } from "./members.js";
import type { Seed } from "./random.js";
import type { Space } from "./spaces.js";
import type { NamedTasks } from "./tasks.js";
import type { InfoGoal, Outcome, SuccessRule, Verified } from "./verdict.js";

export type Awaitable<T> = T | Promise<T>;

/** Which environment to load, and how to judge and limit its episodes. */
export interface EnvironmentRef {
  readonly id: string;
  /** A typed JSON object. */
  readonly kwargs?: string | undefined;
  /** Options without which a reset may fail. The test of whether copies share state resets with them. */
  readonly probeOptions?: string | undefined;
  readonly pythonCallable?: Uint8Array | undefined;
  readonly success?: SuccessRule | undefined;
  readonly maxEpisodeSteps?: number | undefined;
  /** Seconds for one reset or step of one lane. */
  readonly stepTimeout?: number | undefined;
}

export interface Description {
  readonly name: string;
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  /** What each action of a discrete space is called, from 0, where the environment says. */
  readonly actionNames?: readonly string[] | undefined;
  /** The environment truncates its own episodes after this many steps. */
  readonly stepLimit?: number | undefined;
  /** The known success rule of the environment's family. */
  readonly successRule?: SuccessRule | undefined;
  readonly tasks?: NamedTasks | undefined;
  /** Gymnasium's `metadata`, as a typed JSON object. */
  readonly metadata?: string | undefined;
  readonly renderMode?: string | undefined;
  readonly hasStateView?: boolean | undefined;
  readonly hasValidActions?: boolean | undefined;
  /** Whether a text action is a model's whole reply, and not a command that is taken out of one. */
  readonly takesWholeReply?: boolean | undefined;
  /** What the user should know, such as which tasks were skipped and why. */
  readonly warnings?: readonly string[] | undefined;
  /** The most lanes that an evaluation or a round plays at once, where copies are heavy or few. */
  readonly rolloutLanes?: number | undefined;
  /** Whether hundreds of lanes cost little more than one, as when each is a few numbers in an array. */
  readonly hasLightLanes?: boolean | undefined;
  /** Why the same seed starts different episodes, if it is known to. No Stage can then be trusted. */
  readonly whyNoReplay?: string | undefined;
  /** Whether a start may have `kwargs`, for which the lane gets a copy that was built with them. */
  readonly rebuildsCopies?: boolean | undefined;
  /** The parameters of a curriculum that declares none, in the form in which it stores them. */
  readonly defaultParameters?: JsonObject | undefined;
  /** Whether it takes the argument `held_out_seeds`, and gives those seeds tasks that no other gets. */
  readonly takesHeldOutSeeds?: boolean | undefined;
}

export interface Start {
  /** Without one, the environment's own generator carries on. */
  readonly seed?: Seed | undefined;
  /** Always set for an environment with named tasks. */
  readonly task?: string | undefined;
  /** A typed JSON object. */
  readonly options?: string | undefined;
  /** Set where the episode has parameters: all the constructor's arguments, or "" for the usual ones. */
  readonly kwargs?: string | undefined;
  /** The step limit of a copy that is built with `kwargs`. */
  readonly stepLimit?: number | undefined;
}

export function stepLimitOf(start: Start, usual: Description): number {
  return (start.kwargs ? start : usual).stepLimit ?? Infinity;
}

/**
 * A batch of copies of one environment, each of which is a lane. Each call names its lanes, and
 * calls on different lanes may overlap. `starts` and returned lists follow the order of `lanes`,
 * while `actions` and `frame` are indexed by lane. The frame's rows arrive cleared. A lane that
 * fails is reported with `frame.fail`, so that the others can go on.
 */
export interface Environment {
  readonly description: Description;
  reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): Awaitable<void>;
  step(lanes: readonly number[], actions: Batch, frame: Frame): Awaitable<void>;
  close(): Awaitable<void>;

  /** The attributes and methods of each lane's own copy, where a client can reach them. */
  readonly members?: Members | undefined;
  /** Comes before `close` when the client has gone, so nothing should be kept for its next call. */
  abandon?(): void;
  /**
   * Resets, then plays each lane's actions until they run out or the episode ends. The frame gets
   * the sum of their rewards. It saves a round trip for each step.
   */
  resetAndReplay?(
    lanes: readonly number[],
    starts: readonly Start[],
    replays: readonly Replay[],
    frame: Frame,
    options: ReplayOptions,
  ): Promise<readonly (Replayed | undefined)[]>;
  /**
   * May begin the lanes' coming steps, whose results `step` then hands over with no round trip.
   * `actionAt` counts from a lane's next step, and is undefined from the first that is not certain.
   * The caller must take those steps, unless the episode ends, faults, shows an action mask or
   * reaches `goal` first, and must not look into the environment meanwhile.
   */
  playAhead?(lanes: readonly number[], actionAt: KnownActions, goal?: InfoGoal): void;
  /** The lane's last step, as it was before the environment's own wrappers changed its reward. */
  unwrappedOutcome?(lane: number): Outcome | undefined;
  /** Each lane's state, undefined on a faulted one. Implement both this and `restore`, or neither. */
  snapshot?(lanes: readonly number[], frame: Frame): Awaitable<readonly (Uint8Array | undefined)[]>;
  /** Comes straight after a reset with the start that the snapshot's episode had. */
  restore?(
    lanes: readonly number[],
    snapshots: readonly Uint8Array[],
    frame: Frame,
  ): Awaitable<void>;
  /** Reseeds each lane's random generators in the middle of its episode. */
  reseed?(lanes: readonly number[], seeds: readonly Seed[], frame: Frame): Awaitable<void>;
  /** The environment's own verifier, on the episode as it stands. Undefined on a faulted lane. */
  verify?(lanes: readonly number[], frame: Frame): Awaitable<readonly (Verified | undefined)[]>;
  /** A copy of each lane's state as JSON, for hooks and designers to read. */
  stateViews?(lanes: readonly number[], frame: Frame): Awaitable<readonly Json[]>;
  validActions?(
    lanes: readonly number[],
    frame: Frame,
  ): Awaitable<readonly (readonly Json[] | null)[]>;
  /** Typed JSON for each lane. */
  render?(lanes: readonly number[]): Awaitable<readonly string[]>;
  /** A task's solution and cheats. Only `rigline check` may call this, since it reveals the answer. */
  references?(task: string): Promise<References>;
}

/** A lane's action at a step, if it is known before the steps that lead there are played. */
export type KnownActions = (lane: number, step: number) => Json | undefined;

/** What a lane is to play within its reset. */
export interface Replay {
  /** A snapshot to restore first. */
  readonly restore?: Uint8Array | undefined;
  readonly actions: readonly Json[];
  /** The indexes of the actions before which to take snapshots. Any list also asks for `digests`. */
  readonly snapshotAt?: readonly number[] | undefined;
  /** Whether this replay checks a snapshot, and so needs `counters` and `generators` in its result. */
  readonly isCheck?: boolean | undefined;
  /** How many of the last actions were chosen at random. An allowed action replaces a masked one. */
  readonly randomActions?: number | undefined;
}

export interface ReplayOptions {
  /** An info key that the success rule reads at every step. */
  readonly watchedKey?: string | undefined;
  /** Members that outlive an episode, such as a total of all steps. A restore leaves them alone. */
  readonly lasting?: readonly string[] | undefined;
}

/** What a lane played within its reset. */
export interface Replayed {
  readonly steps: number;
  /** The highest number that the watched info key held in those steps, and in restored ones. */
  readonly peak: number | undefined;
  /** Hashes of what the reset and then each step returned, by which two replays are compared. */
  readonly digests: readonly number[];
  readonly snapshots: readonly Uint8Array[];
  /** Whether the snapshots come from the environment's own `snapshot` method. */
  readonly areOwn?: boolean | undefined;
  readonly whyNoSnapshot?: string | undefined;
  /** The numbers and sizes that the environment's members hold afterwards, by name. */
  readonly counters?: Readonly<Record<string, readonly string[]>> | undefined;
  /** A digest of its random generators afterwards. */
  readonly generators?: number | undefined;
}

/** The actions of whole episodes, which test that a task's verifier scores correctly. */
export interface References {
  /** The task's own solution, if it has one. It must win. */
  readonly oracle?: readonly Json[] | undefined;
  /** These end the episode with nothing done, and must score 0. */
  readonly idle: readonly Json[];
  /** None of these may score more than doing nothing does. */
  readonly cheats?: readonly Cheat[] | undefined;
}

/** A whole episode that tries to score without doing the task. */
export interface Cheat {
  /** It completes "An agent that ...". */
  readonly description: string;
  readonly actions: readonly Json[];
  /** If this is set, a cheat that scores gives this warning and does not fail the check. */
  readonly warning?: string | undefined;
}

/** Where environments come from. It refuses those that the operator did not allow. */
export interface EnvironmentSource {
  describe(ref: EnvironmentRef): Promise<Description>;
  open(ref: EnvironmentRef, laneCount: number, renderMode?: string): Promise<Environment>;
}
