import type { ActionMask } from "../core/action-masks.js";
import type { Batch } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import type { Fault } from "../core/frame.js";
import type { Info } from "../core/info.js";
import type { Json } from "../core/json.js";
import type { Random, Seed } from "../core/random.js";
import type { Tool } from "../core/spaces.js";
import type { Task } from "../core/tasks.js";
import type { EpisodeResult } from "../wrappers/bare.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

/** All that a trainer would be told of one episode's reset or latest step. */
export interface LaneStep {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly hookSeed: Seed | undefined;
  /** One row. */
  readonly observations: Batch;
  readonly reward: number;
  readonly terminated: boolean;
  readonly truncated: boolean;
  readonly info: Info;
  readonly actionMask: ActionMask;
  readonly blocked: string | undefined;
  readonly handOff: string | undefined;
  /** The last step has a result or a fault. */
  readonly result: EpisodeResult | undefined;
  readonly fault: Fault | undefined;
}

/** Some lanes that wait for actions. Everything has a row for each. */
export interface Query {
  readonly description: Description;
  readonly observations: Batch;
  readonly lanes: readonly number[];
  readonly episodeStarts: Uint8Array;
  /** Each episode's own generator, so that its samples do not depend on which lanes run beside it. */
  readonly randoms: readonly Random[];
  validActions(): Promise<readonly (readonly Json[] | null)[]>;
  /** Undefined where the environment has no masks. */
  readonly actionMasks?: readonly ActionMask[] | undefined;
  readonly signal?: AbortSignal | undefined;
  /** The tools of the row's current leg. */
  tools(row: number): readonly Tool[];
  /** Whether that leg takes a model's whole reply as its action. */
  takesWholeReply?(row: number): boolean;
  /** The statement of the row's task, which may be its whole first observation. */
  taskText?(row: number): string | undefined;
  /** Whether a Chain has just moved the row to another leg. */
  handedOff(row: number): boolean;
  /** Ends the row's episode as a fault that the policy caused, which is a loss. Its action must still fit the space, but is not played. */
  fault(row: number, cause: string): void;
  /** Ends the row's episode as a loss with no fault. Its action is not played either. */
  giveUp(row: number): void;
  latest(row: number): LaneStep;
  /** The policy can play no more. None of these actions is played, and no unfinished episode counts. */
  stop(): void;
}

/** All that another server needs to play as a policy does. */
export interface PolicyRecipe {
  /** Without one, play is random. */
  readonly onnx?: Uint8Array | undefined;
  readonly deterministic: boolean;
  /** Chances of a random action, innermost first. */
  readonly actionNoises: readonly number[];
}

/** How a policy's episodes are to be run. A policy that wraps another keeps these, by `pacingOf`. */
export interface Pacing {
  /**
   * Each episode is asked alone, and waits for no other. It suits a policy that is slow and gains
   * nothing from a batch. Its queries' signal aborts once their episodes are no longer wanted.
   */
  readonly isSelfPaced?: boolean | undefined;
  /** How many episodes it should play at once. */
  readonly maxLanes?: number | undefined;
  /** How far to follow an episode that has no step limit, where each step is costly. */
  readonly maxUnlimitedSteps?: number | undefined;
  /** While it says so, a self-paced policy gets no new episode beside those that it is playing. */
  readonly holdsNewEpisodes?: (() => boolean) | undefined;
  /**
   * Shows it the last step of the episode that has this generator, unless it ended that itself.
   * It may answer with the cause of a fault, which loses the episode.
   */
  readonly ended?: ((random: Random, last: LaneStep) => Promise<string | undefined>) | undefined;
}

export function pacingOf(policy: Pacing): Pacing {
  const { isSelfPaced, maxLanes, maxUnlimitedSteps, holdsNewEpisodes, ended } = policy;
  return { isSelfPaced, maxLanes, maxUnlimitedSteps, holdsNewEpisodes, ended };
}

/** A black box from observations to actions. */
export interface Policy extends Pacing {
  act(query: Query): Promise<Batch>;
  /**
   * For a policy that ignores what it sees: draws the action that `act` would, one call for each
   * step, where there is no action mask.
   */
  blindAction?(description: Description, random: Random): Json | undefined;
  /** Refuses an environment that it cannot play, before any step is spent. */
  check?(description: Description, signal?: AbortSignal): Promise<void>;
  /** Hears of each rollout that it has won, with the generator that its queries had. */
  won?(episode: { task: Task; set: WrapperSet; random: Random; hookSeed: Seed | undefined }): void;
  /** The words of its latest reply in the episode that has this generator. */
  lastSaid?(random: Random): string | undefined;
  /** Those words, after any thinking that came before them. */
  lastReasoning?(random: Random): string | undefined;
  /** Known to give the same action for the same observation. */
  readonly isDeterministic?: boolean;
  /** Set where its actions follow from the observations and the episode's generator alone. */
  readonly recipe?: PolicyRecipe | undefined;
}
