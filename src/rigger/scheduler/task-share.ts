import { identityOf } from "../../core/tasks.js";
import { groupBy, sum } from "../../util/arrays.js";
import type { Taught } from "./taught.js";

/**
 * Scales down the lessons on any task that would get more than `limit` of the episodes, since the
 * policy would learn that task by heart. Lessons on fresh tasks are left as they are.
 */
export function limitEachTask(lessons: readonly Taught[], limit: number): Taught[] {
  const bound = lessons.filter(({ candidate }) => !candidate.onFreshTasks);
  const byTask = groupBy(bound, ({ task }) => identityOf(task));
  return lessons.map((lesson) => {
    if (lesson.candidate.onFreshTasks) return lesson;
    const total = sum((byTask.get(identityOf(lesson.task)) ?? []).map(({ weight }) => weight));
    return total > limit ? { ...lesson, weight: (lesson.weight / total) * limit } : lesson;
  });
}
