import type { ActionMask } from "../core/action-masks.js";
import type { Batch } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import type { Json } from "../core/json.js";
import type { Random, Seed } from "../core/random.js";
import type { Tool } from "../core/spaces.js";
import type { Task } from "../core/tasks.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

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

/** A black box from observations to actions. */
export interface Policy {
  act(query: Query): Promise<Batch>;
  /** Refuses an environment that it cannot play, before any step is spent. */
  check?(description: Description, signal?: AbortSignal): Promise<void>;
  /** Hears of each rollout that it has won, with the generator that its queries had. */
  won?(episode: { task: Task; set: WrapperSet; random: Random; hookSeed: Seed | undefined }): void;
  /** The words of its latest reply in the episode that has this generator. */
  lastSaid?(random: Random): string | undefined;
  /** Known to give the same action for the same observation. */
  readonly isDeterministic?: boolean;
  /** How many episodes it should play at once. */
  readonly maxLanes?: number | undefined;
  /** How far to follow an episode that has no step limit, where each step is costly. */
  readonly maxUnlimitedSteps?: number | undefined;
  /** Set where its actions follow from the observations and the episode's generator alone. */
  readonly recipe?: PolicyRecipe | undefined;
}
