import type { Lesson } from "../../curriculum/lesson.js";
import type { Assessment } from "../validation/judge.js";

/** A lesson of the next epoch, with its share of the episodes. */
export interface Taught extends Assessment {
  readonly weight: number;
  /** Where it is on several lists of tasks, each with its part of the weight. No list means fresh tasks. */
  readonly portions?: readonly Pick<Lesson, "tasks" | "weight">[];
}
