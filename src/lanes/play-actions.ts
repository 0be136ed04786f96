// The loop that plays given actions: a winning trajectory, a trace, or a task's reference solution.

import { type Batch, emptyBatch, writeValue } from "../core/batch.js";
import type { Awaitable, KnownActions } from "../core/environment.js";
import { throwIfCancelled } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { at, range } from "../util/arrays.js";
import { giveWay } from "../util/turns.js";
import { type EpisodeEnding, type EpisodePlan, isWin, type SampleFilter } from "./episode.js";
import type { Lanes } from "./lanes.js";

/** Supplies the actions. `step` is the number of actions that the lanes have played so far. */
export interface ActionSource {
  hasNext(lane: number, step: number): boolean;
  /** The next actions of the `active` lanes, in a batch that is indexed by lane. */
  next(active: readonly number[], step: number): Awaitable<Batch>;
}

export interface PlayOptions {
  /** The lane of each plan. By default these are lanes 0, 1, 2 and so on. */
  readonly on?: readonly number[];
  /** Stops an episode once it is won whatever follows, even though it has not ended. */
  readonly stopsAtWin?: boolean;
  /** Called after the reset (step 0) and after each step, with the lanes that took it, faulted or not. */
  onStep?(stepped: readonly number[], step: number): Awaitable<void>;
  /** The source's actions, for `Lanes.playAhead`. `onStep` may then read only the steps' results. */
  readonly known?: KnownActions | undefined;
  /** These two are passed to `Lanes.start`. */
  readonly samples?: SampleFilter | undefined;
  readonly spareSteps?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface PlayResult {
  /** Undefined if the episode is still running. After a fault at the reset it has 0 steps. */
  ending: EpisodeEnding | undefined;
  won: boolean;
}

/** Starts an episode for each plan, and steps each one until it ends, faults or has no next action. */
export async function playActions(
  lanes: Lanes,
  plans: readonly EpisodePlan[],
  source: ActionSource,
  {
    on = range(plans.length),
    stopsAtWin,
    onStep,
    known,
    samples,
    spareSteps,
    signal,
  }: PlayOptions = {},
): Promise<PlayResult[]> {
  const { faults } = lanes.frame;
  await giveWayUnlessCancelled(signal);
  await lanes.start(on, plans, samples, spareSteps);
  const results: PlayResult[] = [];
  for (const lane of on) {
    const fault = faults[lane];
    results[lane] = { ending: fault && { steps: 0, terminated: false, fault }, won: false };
  }
  for (let step = 0, active = on; ; step++) {
    await onStep?.(active, step);
    active = active.filter((lane) => !results[lane]?.ending && !faults[lane]);
    if (stopsAtWin && step > 0)
      for (const lane of active) at(results, lane).won = await lanes.isWonAlready(lane);
    active = active.filter((lane) => !results[lane]?.won && source.hasNext(lane, step));
    if (active.length === 0) return on.map((lane) => at(results, lane));
    await giveWayUnlessCancelled(signal);
    if (known) lanes.playAhead(active, known, stopsAtWin);
    for (const ending of await lanes.step(active, await source.next(active, step)))
      results[ending.lane] = { ending, won: isWin(ending) };
  }
}

/** Lane i plays `lists[i]`. */
export function listedActions(lanes: Lanes, lists: readonly (readonly Json[])[]): ActionSource {
  const write = actionWriter(lanes);
  return {
    hasNext: (lane, step) => step < at(lists, lane).length,
    next: (active, step) => write(active, (lane) => at(at(lists, lane), step)),
  };
}

/** Returns a function that puts plain actions into a batch. Each call overwrites the same batch. */
export function actionWriter({ description: { actionSpace }, count }: Lanes) {
  const batch = emptyBatch(actionSpace, count);
  return (active: readonly number[], actionOf: (lane: number, row: number) => Json): Batch => {
    for (const [row, lane] of active.entries())
      writeValue(actionSpace, batch, lane, actionOf(lane, row));
    return batch;
  };
}

/** Lets other work run between the steps of a long loop, and throws once the loop is cancelled. */
export async function giveWayUnlessCancelled(signal: AbortSignal | undefined): Promise<void> {
  await giveWay();
  throwIfCancelled(signal);
}
