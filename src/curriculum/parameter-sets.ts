// Wrapper sets at values of a curriculum's parameters, and the check that its environment takes those.

import { invalid, unavailable } from "../core/errors.js";
import { canonicalJson } from "../core/json.js";
import { Random } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { planFor } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import type { Target } from "../wrappers/config/compile.js";
import { hasPrefix } from "../wrappers/hooks/prefix.js";
import {
  entryOf,
  type GivenValues,
  ParameterValues,
  typedValuesOf,
} from "../wrappers/parameters.js";
import { WrapperSet } from "../wrappers/wrapper-set.js";
import { type Declared, ParameterPath } from "./parameters.js";

interface CurriculumParts {
  readonly parameters: ParameterPath | undefined;
  readonly target: Target;
  readonly base: WrapperSet;
  drawTask(lesson: { set: WrapperSet }, random: Random): Task;
}

/** Each check is a reset, and an epoch may have thousands of lessons. */
const MAX_VALUES_CHECKED = 64;

export async function setAt(set: WrapperSet, given: GivenValues, target: Target) {
  return set.at(await ParameterValues.checked(given, target));
}

/** A curriculum's own wrappers, at the targets of its parameters. */
export async function atTargets(own: WrapperSet, declared: Declared | undefined, target: Target) {
  if (hasPrefix(own))
    throw invalid(
      "A curriculum's wrappers cannot give a prefix, since held-out tasks run under them too. Put it in a lesson, with curriculum.set.",
    );
  const targets = declared && new ParameterPath(declared).valuesAt(1);
  if (
    own.parameters &&
    canonicalJson(own.parameters.data) !== canonicalJson(targets ? entryOf(targets) : null)
  )
    throw invalid("A curriculum's wrappers cannot set parameters. Declare them with parameters=.");
  return targets ? setAt(own, targets, target) : own;
}

/** A lesson's set, at the values in `text`, or else those that the set came with, or else the targets. */
export async function atLessonValues(
  { parameters: path, target }: CurriculumParts,
  set: WrapperSet,
  own: ParameterValues | undefined,
  text = "",
): Promise<WrapperSet> {
  const given = new Map([...typedValuesOf(own?.text ?? ""), ...typedValuesOf(text)]);
  if (path) return setAt(set, path.chosen(given), target);
  if (given.size === 0) return set;
  throw invalid(
    "The curriculum has no parameters. Declare them with parameters= when you create it.",
  );
}

/** Resets the environment once with each set's values, and throws if it refuses any. */
export async function checkValuesAccepted(
  curriculum: CurriculumParts,
  sets: readonly WrapperSet[],
) {
  const distinct = new Map(
    sets.flatMap(({ parameters: each }) => (each ? [[each.text, each]] : [])),
  );
  if (distinct.size === 0) return;
  const { environments, ref } = curriculum.target;
  const lanes = await Lanes.open(environments, ref, 1);
  try {
    for (const values of [...distinct.values()].slice(0, MAX_VALUES_CHECKED)) {
      const refusal = await refusalOf(curriculum, lanes, values);
      if (refusal) throw invalid(refusal);
    }
  } finally {
    await lanes.close();
  }
}

/** Why the environment cannot start an episode with these values, if it cannot. It uses lane 0. */
export async function refusalOf(
  curriculum: CurriculumParts,
  lanes: Lanes,
  values: ParameterValues,
) {
  const set = new WrapperSet(values.description).at(values);
  await lanes.start([0], [planFor(curriculum.drawTask({ set }, new Random(0n)), set)]);
  const fault = lanes.frame.faults[0];
  if (fault?.kind === "outage") throw unavailable(fault.cause);
  return fault && `${lanes.ref.id} cannot start an episode with ${values}. ${fault.cause}`;
}

/** Checks every value on a new curriculum's path, so that a bad one does not stop training later. */
export async function checkPath(curriculum: CurriculumParts): Promise<void> {
  const { parameters: path, base, target } = curriculum;
  if (!path) return;
  const sets: WrapperSet[] = [];
  for (const position of path.positions)
    sets.push(await setAt(base, path.valuesAt(position), target));
  await checkValuesAccepted(curriculum, sets);
}
