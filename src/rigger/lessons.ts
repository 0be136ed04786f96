import { sum } from "../core/arrays.js";
import type { Task, TaskSelection } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { Lesson } from "../curriculum/lesson.js";
import type { Judgement } from "./judge.js";
import type { Evidence } from "./observe.js";
import type { Tally } from "./protocol.js";

/** The lessons' share of the episodes, where plain tasks have nothing to teach and where they have most. */
export const MOST_LESSON_SHARE = 0.85;
const LEAST_LESSON_SHARE = 0.1;

/** Plain tasks are the goal itself, and each is new. */
const PLAIN_ADVANTAGE = 3;

/** A lesson that is nearly all replay is still where a long climb starts. */
const LEAST_WORTH = 0.4;

/** Harder lessons are not the task itself, so they never crowd it out. */
const MOST_HARDER_SHARE = 0.5;

/** Fewer of the trainer's fresh tasks say less than the round's own rollouts. */
const LEAST_FRESH_TASKS = 20;

/** How the policy does with no lesson. */
export interface Unaided {
  readonly successRate: number;
  /** From 0 to 1. */
  readonly potential: number;
}

/** A policy learns from the difference between its wins and its losses, which is greatest at a half. */
function learningPotential(successRate: number): number {
  return 4 * successRate * (1 - successRate);
}

export function measureUnaided(evidence: readonly Evidence[], fresh: Tally): Unaided {
  const observed = sum(evidence.map(({ successRate }) => successRate)) / (evidence.length || 1);
  const successRate = fresh.count >= LEAST_FRESH_TASKS ? fresh.wins / fresh.count : observed;
  return { successRate, potential: learningPotential(successRate) * shareWithinTasks(evidence) };
}

/** Tasks that are always won and tasks that are always lost average to a half, and teach nothing. */
function shareWithinTasks(evidence: readonly Evidence[]): number {
  const repeated = evidence.filter(({ rollouts }) => rollouts.length > 1);
  const within = sum(
    repeated.map(
      ({ successRate, rollouts: { length } }) =>
        (learningPotential(successRate) * length) / (length - 1),
    ),
  );
  const mean = sum(repeated.map(({ successRate }) => successRate)) / repeated.length;
  const overall = repeated.length * learningPotential(mean);
  return overall > 0 ? Math.min(1, within / overall) : 1;
}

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
