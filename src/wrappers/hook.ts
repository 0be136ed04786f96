import { type MonoTypeOperatorFunction, tap } from "rxjs";
import type { z } from "zod";
import type { ActionMask } from "../core/action-masks.js";
import type { Batch, TextColumn } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import { messageOf } from "../core/errors.js";
import type { Frame } from "../core/frame.js";
import type { Json } from "../core/json.js";
import { textMisfit } from "../core/membership.js";
import type { Random } from "../core/random.js";
import type { ObservedText, TextSpace } from "../core/spaces.js";
import type { Task } from "../core/tasks.js";

/** One lane's episode under one Contract. */
export interface HookEpisode<Settings, Memory> {
  /** What the hook's `prepare` made of its options. */
  readonly settings: Settings;
  /**
   * The index of the agent's step that this action or transition belongs to, or that this
   * observation is for. A Stage's steps do not advance it.
   */
  readonly step: number;
  /** Seeded from the episode's seed. */
  readonly random: Random;
  /** The only state that a hook may keep. It starts undefined. */
  memory: Memory | undefined;
}

/**
 * What a hook is called with: all the lanes that have it at the same place in their wrapper sets.
 * `episodes`, `actions` and `frame` are indexed by lane.
 */
export interface HookBatch<Settings = unknown, Memory = unknown> {
  readonly lanes: readonly number[];
  readonly episodes: readonly HookEpisode<Settings, Memory>[];
  readonly description: Description;
  /** Hooks change these two in place. At a reset there are no actions. */
  readonly actions: Batch;
  readonly frame: Frame;
  /** Whether a Stage further out is replaying this step, so that the action is not the agent's. */
  readonly staging: boolean;
  /** In `onAction`, stops the action from reaching the inner wrappers and the environment. */
  block(lane: number, reason: string, reward?: number): void;
  /** Faults one lane's episode. Throwing instead would fault the whole batch. */
  fail(lane: number, cause: string): void;
  /** The actions that the inner wrappers and the environment allow now. */
  actionMask(lane: number): ActionMask;
  /** In the order of the lanes given; null where the environment has none. */
  stateViews(lanes: readonly number[]): Promise<readonly Json[]>;
  validActions(lanes: readonly number[]): Promise<readonly (readonly Json[] | null)[]>;
}

/** An RxJS operator that emits each batch once, when it is done with it. `eachLane` makes one. */
export type HookOperator<Settings = unknown, Memory = unknown> = MonoTypeOperatorFunction<
  HookBatch<Settings, Memory>
>;

export interface HookBehaviour<Settings = unknown, Memory = unknown> {
  /** Set this if `onAction` calls `block`. The Contract then keeps an observation to repeat. */
  readonly blocks?: boolean;
  /** Set this if `onAction` changes no action, which saves the Contract a copy of the actions. */
  readonly keepsActions?: boolean;
  readonly onAction?: HookOperator<Settings, Memory> | undefined;
  readonly onTransition?: HookOperator<Settings, Memory> | undefined;
  /** Also runs at reset. */
  readonly onObservation?: HookOperator<Settings, Memory> | undefined;
  /** For a hook that gives actions other meanings, the mask of those that it receives. */
  actionMask?(settings: Settings, inner: Uint8Array): ActionMask;
  /** For a hook that ends episodes, the most steps that it allows. Rounds budget by this. */
  stepBudget?(settings: Settings): number;
  /** Set this if all it does is to truncate at its `stepBudget`, which a worker can then do instead. */
  readonly isDeadline?: boolean;
  /** For a hook that suits only one task, that task. */
  boundTo?(settings: Settings): Partial<Task>;
}

export interface Hook extends HookBehaviour {
  /** Lanes whose hooks have one name run as one batch. */
  readonly name: string;
}

interface HookOptions<Name extends string, Options extends z.ZodObject, Settings> {
  readonly name: Name;
  readonly description: string;
  /** A `z.strictObject`, with `.describe()` on each option. */
  readonly options: Options;
  /** Throws for options that are wrong in any environment, so a set can be checked without one. */
  check?(options: z.output<Options>): void;
  /** Checks the options against the environment, and returns the `settings` that episodes share. */
  prepare(options: z.output<Options>, description: Description): Settings;
}

export type StockHook<
  Name extends string = string,
  Options extends z.ZodObject = z.ZodObject,
> = Hook & HookOptions<Name, Options, unknown>;

/**
 * Defines a built-in hook, as `stockHook({...}).runs({...})`. With two calls, TypeScript can infer
 * the type of `settings`. A hook that keeps state gives its type too, as in `runs<number>`.
 */
export function stockHook<Name extends string, Options extends z.ZodObject, Settings>(
  hook: HookOptions<Name, Options, Settings>,
) {
  return {
    runs: <Memory = never>(behaviour: HookBehaviour<Settings, Memory>) =>
      ({ ...hook, ...behaviour }) as unknown as StockHook<Name, Options>,
  };
}

/** Makes an operator that calls `visit` for each lane of a batch. An error faults only its lane. */
export function eachLane<Settings, Memory>(
  visit: (
    batch: HookBatch<Settings, Memory>,
    lane: number,
    episode: HookEpisode<Settings, Memory>,
  ) => void,
): HookOperator<Settings, Memory> {
  return tap((batch) => {
    const { lanes, episodes } = batch;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      try {
        visit(batch, lane, episodes[lane] as HookEpisode<Settings, Memory>);
      } catch (error) {
        batch.fail(lane, messageOf(error));
      }
    }
  });
}

/** A blocked step repeats the last observation, unless it ended a Chain's leg and began the next. */
export function repeatsObservation(frame: Frame, lane: number): boolean {
  return frame.blocked[lane] !== undefined && frame.handOffs[lane] === undefined;
}

/** Adds the reason for a block to the start of the observation's text, if the space allows it. */
export function tellBlocked(frame: Frame, lane: number, { space, column }: ObservedText): void {
  const { texts } = frame.observations[column] as TextColumn;
  const gap = paragraphGap(space);
  const told = `Action blocked: ${frame.blocked[lane]}${gap}${texts[lane]}`;
  if (!textMisfit(space, told)) texts[lane] = told;
}

export function paragraphGap({ charset }: TextSpace): string {
  return charset?.includes("\n") === false ? " " : "\n\n";
}
