// Reads from a round's report how far each lesson stands along a win, the parameters or a solution.

import { isList, isObject, type Json, parseJson, parseObject, show } from "../../core/json.js";
import type { Definition } from "../../curriculum/definition.js";
import type { Declared } from "../../curriculum/parameters.js";
import type { Candidate, Report } from "../../rigger/report.js";
import { sum } from "../../util/arrays.js";
import { counted, percent } from "../../util/text.js";
import { parametersTextIn } from "../../wrappers/parameters.js";
import type { Rate } from "./api.js";
import { areSame } from "./episode.js";
import { lessonsIn, prefixShareIn } from "./lessons.js";
import { validationOf } from "./rates.js";
import { labelOf } from "./task-map.js";

export type LevelFamily = "start" | "parameters" | "prefix";

export interface Level {
  readonly family: LevelFamily;
  /** The task whose win or reply it follows. Null where the lesson draws many tasks. */
  readonly task: string | null;
  /** From 0 for the easiest to 1 for the plain task. */
  readonly difficulty: number;
  /** The actions left to the policy, or the share of a solution that is given. */
  readonly value: number;
  /** The actions of the whole win. */
  readonly actions?: number;
  /** Each parameter's value, or the number of its level. */
  readonly parameters?: Readonly<Record<string, number>>;
  readonly words: string;
}

/** A lesson in force, with its share of the episodes and the success that its round knew of. */
export interface LevelLesson extends Level {
  readonly wrapperSet: string;
  readonly weight: number;
  readonly success: Rate | null;
}

export function endsOf({ range, levels = [] }: Declared[string]): readonly [number, number] {
  return range ?? [0, levels.length - 1];
}

export function levelOf(candidate: Candidate, definition: Definition): Level | null {
  const { wrappers, witness, direction, onFreshTasks } = candidate;
  if (direction !== "easier" || !isList(wrappers)) return null;
  const added = wrappers.slice(definition.wrappers.length);
  const task = onFreshTasks ? null : labelOf(candidate);
  const share = prefixShareIn(added);
  if (share !== undefined) {
    const words = `${percent(share)} of the solution given`;
    return { family: "prefix", task, difficulty: 1 - share, value: share, words };
  }
  if (added.length === 0) return parametersLevel(wrappers, definition.parameters ?? {});
  const [first] = added;
  const replayed = isObject(first) && isObject(first.stage) ? first.stage.actions : undefined;
  if (!isList(replayed) || !witness?.length) return null;
  const [value, actions] = [witness.length, witness.length + replayed.length];
  const words = `${value} of ${counted(actions, "action")} left`;
  return { family: "start", task, difficulty: value / actions, value, actions, words };
}

function parametersLevel(wrappers: Json, declared: Declared): Level | null {
  const given = parseObject(parametersTextIn(wrappers));
  const all = Object.entries(declared).map(([name, parameter]) => {
    const own = given[name] ?? null;
    const value =
      parameter.levels?.findIndex((each) => areSame(parseJson(each), own)) ?? Number(own);
    const [easy, target] = endsOf(parameter);
    const difficulty = easy === target ? 1 : (value - easy) / (target - easy);
    return { name, value, difficulty, words: `${name}=${show(own)}` };
  });
  if (all.length === 0) return null;
  const difficulty = sum(all.map((each) => each.difficulty)) / all.length;
  return {
    family: "parameters",
    task: null,
    difficulty,
    value: difficulty,
    parameters: Object.fromEntries(all.map(({ name, value }) => [name, value])),
    words: all.map(({ words }) => words).join(", "),
  };
}

/** An epoch's lessons that have a level. An epoch that no round made has none. */
export function levelLessonsOf(
  { lessons, report }: { readonly lessons: Json; readonly report: Report | undefined },
  definition: Definition,
): LevelLesson[] {
  const weights = new Map<string, number>();
  for (const { wrapperSet, share } of lessonsIn(lessons))
    weights.set(wrapperSet, (weights.get(wrapperSet) ?? 0) + share);
  return [...(report?.accepted ?? []), ...(report?.onTrial ?? [])].flatMap((candidate) => {
    const { wrapperSet } = candidate;
    const [level, weight] = [levelOf(candidate, definition), weights.get(wrapperSet)];
    // Candidates that share a set count once.
    weights.delete(wrapperSet);
    return level && weight
      ? [{ ...level, wrapperSet, weight, success: validationOf(candidate) }]
      : [];
  });
}

export function meanOf(lessons: readonly LevelLesson[], key: "value" | "difficulty"): number {
  const total = sum(lessons.map(({ weight }) => weight));
  return sum(lessons.map((lesson) => lesson[key] * lesson.weight)) / total;
}
