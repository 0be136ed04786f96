import { z } from "zod";
import type { Task } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { figuresOf, type Judgement } from "./judge.js";
import { isClear, mostRollouts, type Place, placeInBand, type Tally } from "./protocol.js";
import type { Candidate } from "./report.js";
import { identityOf, type Training } from "./training.js";

export const standingSchema = z.array(
  z.object({
    candidate: z.custom<Candidate>(),
    /** The epoch whose round last gave its task fresh rollouts. */
    validated: z.int(),
    isOnTrial: z.boolean().optional(),
    /** The trainer's episodes on it, while they are too few to judge by. */
    pending: z.object({ wins: z.number(), count: z.number() }).optional(),
  }),
);

type Stored = z.output<typeof standingSchema>;

interface InForce extends Judgement {
  readonly validated: number;
  /** The trainer's newest episodes on it. */
  readonly tally: Tally;
}

/** A lesson that the trainer's episodes put outside the band. */
export interface Outgrown {
  readonly task: Task;
  readonly place: Exclude<Place, "accepted">;
  /** It won every one of as many episodes as count. */
  readonly isFlawless: boolean;
}

/** Each round revisits at least this share of the lessons, the stalest first. */
const REVISITED_SHARE = 1 / 4;

/** Lessons that follow the trainer are revisited instead as this share of its steps pays for it. */
const STEPS_FOR_REVISITS = 0.1;
const EPISODES_A_REVISIT = 20;

/** With fewer of the trainer's episodes for each lesson, a round measures for itself. */
const LEAST_EPISODES_A_LESSON = 2;

/** The rigger's lessons on single tasks that are in force, and what the trainer made of them. */
export class Standing {
  readonly lessons: readonly InForce[];
  /** Those that stay as they are, with no rollouts. */
  readonly staying: Judgement[] = [];
  /** Those that the designer moves, with no rollouts. */
  readonly outgrown: Outgrown[] = [];
  /** Whether the trainer plays enough episodes to judge lessons by. */
  readonly hasTrainer: boolean;
  /** Revisits that the trainer's steps have paid for, and that no round has made yet. */
  readonly credit: number;

  /** `canMove` says whether the designer has an easier and a harder start ready for a task. */
  constructor(
    private readonly curriculum: Curriculum,
    { standing: stored, credit }: { standing: Stored; credit: number },
    training: Training,
    canMove: (task: Task) => boolean,
  ) {
    const { epoch, settings, base } = curriculum;
    // The user may have set other lessons since.
    const inForce = new Map(epoch.lessons.map(({ set }) => [set.hash, set]));
    this.lessons = stored.flatMap(({ candidate, validated, isOnTrial, pending }) => {
      const set = inForce.get(candidate.wrapperSet);
      const task = { seed: BigInt(candidate.seed), id: candidate.task };
      const isTaught = epoch.lessons.some(
        (lesson) => lesson.set.hash === set?.hash && lesson.pool?.has(task),
      );
      if (!set || !isTaught) return [];
      const { wins, count } = training.on(set.hash, task);
      const tally = { wins: wins + (pending?.wins ?? 0), count: count + (pending?.count ?? 0) };
      return [
        { fate: isOnTrial ? "on_trial" : "accepted", task, set, candidate, validated, tally },
      ];
    });
    const { length } = this.lessons;
    const isSequential = settings.protocol !== "five_and_five";
    this.hasTrainer = isSequential && training.episodes > LEAST_EPISODES_A_LESSON * length;
    const isMovable = ({ candidate, task }: InForce) =>
      this.hasTrainer && candidate.direction === "easier" && canMove(task);
    const paid = credit + revisitsPaidBy(training);
    const follows = this.lessons.some(isMovable);
    const revisits = follows ? Math.floor(paid) : Math.ceil(length * REVISITED_SHARE);
    this.credit = follows ? paid % 1 : 0;
    if (!isSequential || training.episodes === 0) return;

    const spared = this.lessons
      .toSorted((a, b) => b.validated - a.validated)
      .slice(0, Math.max(0, length - revisits));
    for (const lesson of spared) {
      const { task, set, tally, fate } = lesson;
      const place = this.placeOf(task);
      if (fate === "accepted" && place === "accepted" && isClear(tally, settings))
        this.staying.push(stay(lesson, "accepted"));
      // A task that is won with no help is observed, to see whether it can retire.
      else if (!isMovable(lesson) || (place === "trivial" && set.hash === base.hash)) continue;
      else if (place === undefined || place === "accepted")
        this.staying.push(stay(lesson, "on_trial"));
      else this.outgrown.push({ task, place, isFlawless: tally.wins >= mostRollouts(settings) });
    }
  }

  /** Where the trainer's episodes put the task's lesson, if they are enough to say. */
  placeOf(task: Task): Place | undefined {
    const tally = this.lessonOn(task)?.tally;
    const { settings } = this.curriculum;
    return tally && tally.count >= settings.validation_rollouts
      ? placeInBand(tally, settings)
      : undefined;
  }

  wasEased(task: Task): boolean {
    const lesson = this.lessonOn(task);
    return lesson !== undefined && lesson.candidate.direction !== "harder";
  }

  apartFrom(tasks: readonly Task[]): Judgement[] {
    const others = new Set(tasks.map(identityOf));
    return this.lessons.filter(({ task }) => !others.has(identityOf(task)));
  }

  /** What to remember of the next epoch's lessons. The tasks in `observed` had fresh rollouts. */
  store(next: readonly Judgement[], observed: readonly Task[]): Stored {
    const fresh = new Set(observed.map(identityOf));
    const now = this.curriculum.epoch.number + 1;
    return next
      .filter(({ candidate, starts = 1 }) => starts === 1 && !candidate.onFreshTasks)
      .map(({ task, set, candidate, fate }) => {
        const old = fresh.has(identityOf(task)) ? undefined : this.lessonOn(task);
        const isWaiting = old?.set.hash === set.hash && this.placeOf(task) === undefined;
        return {
          candidate,
          validated: old?.validated ?? now,
          isOnTrial: fate === "on_trial",
          pending: isWaiting ? old.tally : undefined,
        };
      });
  }

  private lessonOn(task: Task): InForce | undefined {
    return this.lessons.find((each) => identityOf(each.task) === identityOf(task));
  }
}

function revisitsPaidBy({ steps, lengths: { plain = 1, wrapped = 1 } }: Training): number {
  return (STEPS_FOR_REVISITS * steps) / (EPISODES_A_REVISIT * Math.max(1, plain, wrapped));
}

function stay({ task, set, candidate, tally }: InForce, fate: "accepted" | "on_trial"): Judgement {
  const verdict = fate === "accepted" ? "Kept" : "On trial";
  const reason = `${verdict}: the trainer won ${tally.wins} of its last ${tally.count} episodes on it.`;
  const figures = { ...figuresOf(tally), faults: 0, baselineSuccessRate: undefined };
  return { fate, task, set, candidate: { ...candidate, ...figures, reason, kept: true } };
}
