import { narrow } from "../../core/dtypes.js";
import { contentHash, type Json, type JsonObject } from "../../core/json.js";
import type { TaskSelection } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import { storedLessonsSchema } from "../../curriculum/definition.js";
import { range, sum } from "../../util/arrays.js";
import { parametersTextIn } from "../../wrappers/parameters.js";
import type { Candidate, Report } from "../report.js";

/** The reports of a curriculum's rounds, oldest first. */
export function storedReports(curriculum: Curriculum): Report[] {
  return range(curriculum.epoch.number + 1).flatMap(
    (epoch) => (curriculum.stored(epoch).report as Report | undefined) ?? [],
  );
}

/**
 * The lessons that any round accepted, and the plain environment, as `curriculum.set` takes them.
 * A weight is the lesson's mean share of the rounds' epochs.
 */
export function exportLessons(curriculum: Curriculum, withAssisted: boolean): JsonObject[] {
  const reports = storedReports(curriculum);
  // A lesson at easier values of the parameters needs no validation.
  const isEasier = ({ wrappers }: Candidate) =>
    parametersTextIn(wrappers) !== parametersTextIn(curriculum.base.data);
  const accepted = reports.flatMap(({ accepted, onTrial = [] }) => [
    ...accepted,
    ...onTrial.filter(isEasier),
  ]);
  const sets = new Map(accepted.map(({ wrapperSet, wrappers }) => [wrapperSet, wrappers]));
  for (const { wrapperSet, assisted } of accepted) {
    if (assisted && !withAssisted) sets.delete(wrapperSet);
  }
  const { base } = curriculum;
  const merged = new Map<string, { lesson: JsonObject; share: number }>();
  for (const { epoch } of reports) {
    const lessons = storedLessonsSchema.parse(curriculum.stored(epoch).lessons);
    const whole = sum(lessons.map(({ weight }) => weight));
    for (const { wrapperSet, tasks, weight } of lessons) {
      const wrappers = wrapperSet === base.hash && !tasks ? base.data : sets.get(wrapperSet);
      if (wrappers === undefined || weight === 0) continue;
      const lesson = { wrappers, ...(tasks && tasksAsData(tasks)) };
      const key = contentHash(lesson);
      merged.set(key, { lesson, share: (merged.get(key)?.share ?? 0) + weight / whole });
    }
  }
  const total = sum([...merged.values()].map(({ share }) => share));
  if (total === 0) return [{ wrappers: base.data, weight: 1 }];
  return [...merged.values()].map(({ lesson, share }) => ({ ...lesson, weight: share / total }));
}

function tasksAsData(tasks: TaskSelection): Record<string, Json> {
  if ("ids" in tasks) return { tasks: tasks.ids };
  if ("filter" in tasks) return { tasks: tasks.filter };
  const seeds = tasks.seeds.flatMap(([first, last]) =>
    range(Number(last - first) + 1).map((offset) => narrow(first + BigInt(offset))),
  );
  return { seeds };
}
