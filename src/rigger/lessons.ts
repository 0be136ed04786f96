import { sum } from "../core/arrays.js";
import type { Task, TaskSelection } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { Lesson } from "../curriculum/lesson.js";
import type { Judgement } from "./judge.js";
import { learningPotential, type Unaided } from "./unaided.js";

/** The lessons' share of the steps, where plain tasks have nothing to teach and where they have most. */
export const MOST_LESSON_SHARE = 0.85;
const LEAST_LESSON_SHARE = 0.1;

/** Of the episodes, however long plain ones are. */
const LEAST_PLAIN_SHARE = 0.05;

/** Plain tasks are the goal itself, and each is new. */
const PLAIN_ADVANTAGE = 2;

/** A lesson that is nearly all replay is still where a long climb starts. */
const LEAST_WORTH = 0.4;

/** Harder lessons are not the task itself, so they never crowd it out. */
const MOST_HARDER_SHARE = 0.5;

/**
 * The share that lessons should have, if there are enough of them: what they can teach for each step
 * that they cost, against what plain tasks can.
 */
export function lessonShare(unaided: Unaided, lessons: readonly Judgement[]): number {
  const played = lessons.map(({ set, candidate: { witness } }) => {
    const left = witness?.length ?? 1;
    return left / (left + set.bounds.replayed);
  });
  const worth = Math.max(LEAST_WORTH, lessons.length > 0 ? sum(played) / lessons.length : 1);
  const share = (MOST_LESSON_SHARE * worth) / (worth + PLAIN_ADVANTAGE * unaided.potential);
  return Math.max(LEAST_LESSON_SHARE, share);
}

/** The share of the episodes that gives lessons a share of the steps, where theirs are the shorter. */
export function inEpisodes(share: number, relativeLength: number): number {
  const plain = (1 - share) * Math.min(1, relativeLength);
  return Math.min(1 - LEAST_PLAIN_SHARE, share / (share + plain));
}

export interface Weighing {
  readonly share: number;
  readonly unaided: Unaided;
  /** What is left of an assisted lesson's weight. */
  strength(lesson: Judgement): number;
}

/** The next epoch: the plain environment, then the lessons, weighted by their learning potential. */
export function nextLessons(
  curriculum: Curriculum,
  lessons: readonly Judgement[],
  { share, unaided, strength }: Weighing,
): Lesson[] {
  const potentials = lessons.map(({ candidate: { successRate = 0.5, rollouts }, starts = 1 }) => {
    return learningPotential((successRate * rollouts + 1) / (rollouts + 2)) / starts;
  });
  // A policy that wins elsewhere should not spend its time on a handful of starts.
  const spread = 1 - unaided.successRate * (1 - breadth(curriculum, lessons));
  const weights = potentials.map((potential) => (share * spread * potential) / sum(potentials));
  const isHarder = (index: number) => lessons[index]?.candidate.direction === "harder";
  const harderScale = Math.min(1, MOST_HARDER_SHARE / sum(weights.filter((_, i) => isHarder(i))));
  const weighted = lessons.map((lesson, index) => {
    const weight = (weights[index] ?? 0) * (isHarder(index) ? harderScale : 1) * strength(lesson);
    const tasks = lesson.candidate.onFreshTasks ? undefined : onlyTask(lesson.task);
    return curriculum.lesson(lesson.set, tasks, weight);
  });
  const plain = 1 - sum(weighted.map(({ weight }) => weight));
  return [curriculum.lesson(curriculum.base, undefined, plain), ...weighted];
}

/** 1 once the lessons have as many starts as half a round has tasks. */
function breadth({ settings, split }: Curriculum, lessons: readonly Judgement[]): number {
  if (lessons.some(({ candidate }) => candidate.onFreshTasks)) return 1;
  return Math.min(1, lessons.length / (Math.min(settings.tasks_per_round, split.trainingSize) / 2));
}

export function onlyTask({ id, seed }: Task): TaskSelection {
  return id === undefined ? { seeds: [[seed, seed]] } : { ids: [id] };
}
