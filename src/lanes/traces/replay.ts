import {
  type Batch,
  castColumn,
  emptyBatch,
  isTensorColumn,
  writeValue,
} from "../../core/batch.js";
import { isDtype } from "../../core/dtypes.js";
import type { EnvironmentRef, EnvironmentSource } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { LocatedError, underAsync } from "../../core/input/located.js";
import { misfit } from "../../core/membership.js";
import type { Seed } from "../../core/random.js";
import type { Space } from "../../core/spaces.js";
import { parseSuccessRule } from "../../core/verdict.js";
import { at } from "../../util/arrays.js";
import { compileWrappers, targetOf } from "../../wrappers/config/compile.js";
import { Lanes } from "../lanes.js";
import { taskInOptions } from "../planner.js";
import { type ActionSource, playActions } from "../play-actions.js";
import { type ArrayLookup, lookupIn } from "./arrays.js";
import { changeLogOf, repeatChanges } from "./changes.js";
import { traceDifference } from "./difference.js";
import type { Trace, TraceStep } from "./trace.js";

export interface TraceReplay {
  /** Where the replay first left the record; undefined when they are the same. */
  readonly difference: string | undefined;
  readonly trace: Trace;
}

export interface TraceReplayOptions {
  readonly pythonCallable?: Uint8Array | undefined;
  /** Where the record's arrays are, if not in it. Without them a difference is found, but not its element. */
  readonly recordedArrays?: ArrayLookup | undefined;
  onProgress?(steps: number, total: number): void;
}

export function hookSeedOf({ hook_seed }: Pick<Trace, "hook_seed">): Seed | undefined {
  return hook_seed === undefined ? undefined : BigInt(hook_seed);
}

/** How a trace's episode starts. */
export async function planOf(
  environments: EnvironmentSource,
  recorded: Trace,
  pythonCallable?: Uint8Array,
) {
  const ref: EnvironmentRef = {
    id: recorded.env,
    kwargs: recorded.env_kwargs,
    success: recorded.success === undefined ? undefined : parseSuccessRule(recorded.success),
    maxEpisodeSteps: recorded.max_episode_steps,
    pythonCallable,
  };
  const target = await targetOf(environments, ref);
  const set = await underAsync(["wrappers"], () => compileWrappers(recorded.wrappers, target));
  const { options, epoch } = recorded;
  const [seed, { tasks }] = [BigInt(recorded.seed), target.description];
  // As at a reset. An environment that was left to choose could pick a held-out task unchecked.
  const task = taskInOptions(options, target.description) ?? recorded.task ?? tasks?.forSeed(seed);
  if (task !== undefined) tasks?.known(task);
  const changes = changeLogOf(recorded.changes);
  const plan = { seed, task, options, epoch, set, hookSeed: hookSeedOf(recorded), changes };
  return { ref, description: target.description, plan };
}

/** Plays a trace's actions again. Infos are not compared, since they may hold a clock's readings. */
export async function replayTrace(
  environments: EnvironmentSource,
  recorded: Trace,
  {
    pythonCallable,
    recordedArrays = lookupIn(recorded.arrays),
    onProgress,
  }: TraceReplayOptions = {},
): Promise<TraceReplay> {
  const { ref, plan } = await planOf(environments, recorded, pythonCallable);
  const lanes = await Lanes.open(environments, ref, 1, { record: true });
  try {
    const total = recorded.steps.length;
    const [played] = await playActions(lanes, [plan], recordedActions(recorded, lanes), {
      onStep: (_, step) => (step < total ? onProgress?.(step, total) : undefined),
    });
    const { fault, steps, trace = lanes.traceSoFar(0) } = played?.ending ?? {};
    if (fault && steps === 0)
      throw new RiglineError(fault.code, `The recorded episode could not be reset. ${fault.cause}`);
    return { trace, difference: await traceDifference(recorded, recordedArrays, trace) };
  } finally {
    await lanes.close();
  }
}

/** A trace's actions, for lane 0. */
export function recordedActions({ steps }: Trace, lanes: Lanes): ActionSource {
  return {
    hasNext: (_, step) => step < steps.length,
    async next(_, step) {
      await repeatChanges(lanes, at(steps, step).changes);
      return actionOf(at(steps, step), step, lanes.description.actionSpace);
    },
  };
}

/** The action in the dtypes that the agent sent it in. */
function actionOf({ action, action_dtypes }: TraceStep, index: number, space: Space): Batch {
  const why = misfit(space, action, "ignored");
  if (why) throw new LocatedError("invalid_action", ["steps", index, "action"], `${why}.`);
  const asSent = (batch: Batch) =>
    batch.map((column, leaf) => {
      const dtype = action_dtypes?.[leaf];
      return isTensorColumn(column) && dtype && isDtype(dtype) ? castColumn(column, dtype) : column;
    });
  const batch = asSent(emptyBatch(space, 1));
  writeValue(space, batch, 0, action);
  return asSent(batch);
}
