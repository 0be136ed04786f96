import { readValue } from "../core/batch.js";
import { RiglineError } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { showTask, type Task } from "../core/tasks.js";
import type { Target } from "../wrappers/compile.js";
import { Stage } from "../wrappers/stage.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { bindTask, planFor } from "./episode.js";
import { Lanes } from "./lanes.js";
import { difference } from "./probe.js";

export interface Rehearsal {
  /** How the two starts differed, if they did. */
  readonly difference: string | undefined;
}

const REFUSED = { Stage: "refused" };

/** A Stage with no `reaches` notices nothing itself when it lands somewhere else. */
export function hasUncheckedStage({ wrappers, bounds }: WrapperSet): boolean {
  if (bounds.replayed === 0) return false;
  return wrappers.some((each) => each instanceof Stage && each.options.reaches === undefined);
}

/**
 * Starts one episode twice, on a copy of its own, and compares the observations and state views.
 * Undefined when that shows nothing, as after a fault: whoever plays the set will meet that too.
 */
export async function rehearse(
  { environments, ref, description }: Target,
  set: WrapperSet,
): Promise<Rehearsal | undefined> {
  const task = bindTask(stagedTask(set, description.tasks), set);
  let lanes: Lanes | undefined;
  try {
    lanes = await Lanes.open(environments, ref, 1);
    const first = await start(lanes, task, set);
    const second = first && (await start(lanes, task, set));
    if (!first || !second || (first === REFUSED && second === REFUSED)) return undefined;
    const why = difference(first, second);
    return { difference: why && `On ${showTask(task)}, ${why}.` };
  } catch (error) {
    if (error instanceof RiglineError) return undefined;
    throw error;
  } finally {
    await lanes?.close();
  }
}

async function start(lanes: Lanes, task: Task, set: WrapperSet): Promise<Json | undefined> {
  await lanes.start([0], [planFor(task, set)]);
  const fault = lanes.frame.faults[0];
  if (fault && fault.code !== "stage_refused") return undefined;
  if (fault) return REFUSED;
  const observation = readValue(lanes.description.observationSpace, lanes.observations, 0);
  const [state = null] = await lanes.stateViews([0]);
  return lanes.frame.faults[0] ? undefined : { Stage: "played", observation, state };
}

/** One on which the first Stage has something to replay. */
function stagedTask(set: WrapperSet, tasks: Target["description"]["tasks"]): Task {
  const stage = set.wrappers.find((each) => each instanceof Stage);
  const [key] = Object.keys(stage?.options.by_task ?? {});
  if (tasks) return { seed: 0n, id: key ?? tasks.forSeed(0n) };
  return { seed: BigInt(key ?? 0) };
}
