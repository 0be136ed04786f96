import { narrow } from "../../../core/dtypes.js";
import { RiglineError } from "../../../core/errors.js";
import { under, underAsync } from "../../../core/input/located.js";
import { type Json, type JsonObject, show } from "../../../core/json.js";
import type { Task } from "../../../core/tasks.js";
import type { Curriculum } from "../../../curriculum/curriculum.js";
import { BUILT_IN } from "../../../envs/builtin/index.js";
import { describeWrapped } from "../../../wrappers/chain.js";
import { compileWrappers } from "../../../wrappers/config/compile.js";
import {
  type ParsedLeg,
  type ParsedWrapper,
  parseWrappers,
} from "../../../wrappers/config/parse.js";
import { badWrapper } from "../../../wrappers/options.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import { onlyTask } from "../../scheduler/next-epoch.js";

export interface Admitted {
  readonly wrappers: readonly Wrapper[];
  /** It names no task, so it is measured and trained on fresh ones. */
  readonly onFreshTasks: boolean;
}

/**
 * Compiles what a model wrote after reading one task, to go around the curriculum's own
 * wrappers. It throws what the model should be told, which never names a held-out task.
 */
export async function admit(
  curriculum: Curriculum,
  task: Task,
  data: readonly Json[],
): Promise<Admitted> {
  const { target, base, split } = curriculum;
  const description = describeWrapped(target.description, base.wrappers);
  const own = await underAsync(["wrappers"], () => {
    if (data.length === 0) throw badWrapper([], "a lesson needs at least one wrapper.");
    return compileWrappers(confine(curriculum, parseWrappers(data)), { ...target, description });
  });
  const wrappers = bind(own.wrappers, task);
  const hasOtherTasks = split.trainingSize > 1 && base.boundTo.seed === undefined;
  const onFreshTasks = hasOtherTasks && !parseWrappers(data).some(namesTask);
  try {
    // Its witness is played on this task and seed, whichever tasks it trains on.
    curriculum.lesson(base.with(wrappers), onlyTask(task), 1);
    if (onFreshTasks) curriculum.lesson(base.with(own.wrappers), undefined, 1);
  } catch (error) {
    if (!(error instanceof RiglineError)) throw error;
    const fix = 'Name its "task", or move it, which gives it another seed.';
    throw badWrapper(
      ["wrappers"],
      `a Chain's leg would play a task that is not for training. ${fix}`,
    );
  }
  return { wrappers: onFreshTasks ? own.wrappers : wrappers, onFreshTasks };
}

/** A Stage's actions suit one task only, and a leg that names a task plays it in every episode. */
function namesTask(wrapper: ParsedWrapper): boolean {
  if (wrapper.type !== "chain") return wrapper.type === "stage";
  return wrapper.legs.some((leg) => leg.options.task !== undefined || leg.wrappers.some(namesTask));
}

/** Keeps a model to what is safe in any hands. Compiling loads environments, so this comes first. */
function confine(curriculum: Curriculum, parsed: readonly ParsedWrapper[]): JsonObject[] {
  return parsed.map((wrapper, index) =>
    under([index, wrapper.name], () => {
      if (wrapper.type === "stage") allowOnly(wrapper.options, ["actions"]);
      if (wrapper.type !== "chain") return wrapper.data;
      const then = wrapper.legs.map((leg, place) =>
        under(["then", place], () => confineLeg(curriculum, leg)),
      );
      return { chain: { ...(wrapper.data.chain as JsonObject), then } };
    }),
  );
}

function confineLeg(curriculum: Curriculum, { options, wrappers }: ParsedLeg): JsonObject {
  const { target, split } = curriculum;
  // Arguments reach the operator's code, and a success rule would let the model write the verdict.
  allowOnly(options, ["env", "task", "wrappers", "when"]);
  const { env = target.ref.id, ...rest } = options;
  const isOwn = env === target.ref.id;
  if (!isOwn && !BUILT_IN.has(env))
    throw badWrapper(["env"], "a leg plays this environment or a built-in one. Leave it out.");
  const { task: id } = options;
  const isKnown = isOwn && target.description.tasks?.all.some((each) => each.id === id);
  // An unknown task and a held-out one get the same answer, with no nearest name.
  if (id !== undefined && (!isKnown || split.heldOut.has({ id, seed: 0n })))
    throw badWrapper(["task"], "a leg may name only a training task of this environment.");
  const own = under(["wrappers"], () => confine(curriculum, wrappers));
  return { ...(rest as JsonObject), ...(isOwn ? {} : { env }), wrappers: own };
}

function allowOnly(options: object, keys: readonly string[]): void {
  const other = Object.keys(options).find((key) => !keys.includes(key));
  if (other !== undefined)
    throw badWrapper([other], `a designer may give only ${show(keys)} here.`);
}

/**
 * A witness holds for one seed, but a lesson on a named task draws fresh ones unless a Stage is bound.
 * So where it matters the set ends in a bound Stage, if need be an empty one, which gets the hash too.
 */
function bind(wrappers: readonly Wrapper[], { seed, id }: Task): readonly Wrapper[] {
  if (id === undefined && !wrappers.some((wrapper) => wrapper instanceof Stage)) return wrappers;
  const last = wrappers.at(-1);
  const [inner, actions] =
    last instanceof Stage ? [wrappers.slice(0, -1), last.options.actions] : [wrappers, []];
  return [...inner, new Stage({ actions, seed: narrow(seed), task: id })];
}
