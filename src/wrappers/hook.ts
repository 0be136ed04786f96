import { type MonoTypeOperatorFunction, tap } from "rxjs";
import type { z } from "zod";
import type { Batch, TextColumn } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import { messageOf } from "../core/errors.js";
import type { Frame } from "../core/frame.js";
import type { Json } from "../core/json.js";
import { textMisfit } from "../core/membership.js";
import type { Random } from "../core/random.js";
import type { ObservedText, TextSpace } from "../core/spaces.js";

/** One lane's episode under one Contract. */
export interface HookEpisode<Settings, Memory> {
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

/** One emission: all the lanes that have this hook at one depth. Everything is indexed by lane. */
export interface HookBatch<Settings = unknown, Memory = unknown> {
  readonly lanes: readonly number[];
  readonly episodes: readonly HookEpisode<Settings, Memory>[];
  readonly description: Description;
  /** Hooks change these two in place. At a reset there are no actions. */
  readonly actions: Batch;
  readonly frame: Frame;
  /** A Stage further out is replaying this step. */
  readonly staging: boolean;
  /** In `onAction`: keeps the action from everything inside this Contract. */
  block(lane: number, reason: string, reward?: number): void;
  /** Faults one lane's episode. Throwing instead would fault the whole batch. */
  fail(lane: number, cause: string): void;
  /** In the order of the lanes given; null where the environment has none. */
  stateViews(lanes: readonly number[]): Promise<readonly Json[]>;
  validActions(lanes: readonly number[]): Promise<readonly (readonly Json[] | null)[]>;
}

/** It emits each batch once, when it is done with it. The next batch waits for that. */
export type HookOperator<Settings = unknown, Memory = unknown> = MonoTypeOperatorFunction<
  HookBatch<Settings, Memory>
>;

export interface HookBehaviour<Settings = unknown, Memory = unknown> {
  /** `onAction` may block, so the Contract keeps each lane's last observation. */
  readonly blocks?: boolean;
  /** `onAction` changes no action, so the Contract need not keep a copy for the hooks outside it. */
  readonly keepsActions?: boolean;
  readonly onAction?: HookOperator<Settings, Memory> | undefined;
  readonly onTransition?: HookOperator<Settings, Memory> | undefined;
  /** Also runs at reset. */
  readonly onObservation?: HookOperator<Settings, Memory> | undefined;
  /** The steps after which the hook is sure to end the episode. */
  stepBudget?(settings: Settings): number;
}

export interface Hook extends HookBehaviour {
  /** Lanes whose hooks have one name run as one batch. */
  readonly name: string;
}

interface HookOptions<Name extends string, Options extends z.ZodObject, Settings> {
  readonly name: Name;
  readonly description: string;
  /** Strict, with a description on each option. */
  readonly options: Options;
  /** Refuses options that could suit no environment, for callers that have none. */
  check?(options: z.output<Options>): void;
  /** Checks the options against the environment, once for all the episodes that use them. */
  prepare(options: z.output<Options>, description: Description): Settings;
}

export type StockHook<
  Name extends string = string,
  Options extends z.ZodObject = z.ZodObject,
> = Hook & HookOptions<Name, Options, unknown>;

/** Defines a stock hook in two calls, so that its operators know the type of its settings. */
export function stockHook<Name extends string, Options extends z.ZodObject, Settings>(
  hook: HookOptions<Name, Options, Settings>,
) {
  return {
    runs: <Memory = never>(behaviour: HookBehaviour<Settings, Memory>) =>
      ({ ...hook, ...behaviour }) as unknown as StockHook<Name, Options>,
  };
}

/** An operator that visits each lane of a batch in one emission. An error faults only its lane. */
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

/** A blocked step shows nothing new, unless it spent a Chain leg's limit and so handed off. */
export function repeatsObservation(frame: Frame, lane: number): boolean {
  return frame.blocked[lane] !== undefined && frame.handOffs[lane] === undefined;
}

/** Puts why the step was blocked before what the agent last saw, if the space can hold both. */
export function tellBlocked(frame: Frame, lane: number, { space, column }: ObservedText): void {
  const { texts } = frame.observations[column] as TextColumn;
  const gap = paragraphGap(space);
  const told = `Action blocked: ${frame.blocked[lane]}${gap}${texts[lane]}`;
  if (!textMisfit(space, told)) texts[lane] = told;
}

export function paragraphGap({ charset }: TextSpace): string {
  return charset?.includes("\n") === false ? " " : "\n\n";
}
