import { z } from "zod";
import { at } from "../core/arrays.js";
import type { Task } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import { figuresOf, type Judgement } from "./judge.js";
import { isClear, type Place, placeInBand } from "./protocol.js";
import type { Candidate } from "./report.js";
import { identityOf, type Training } from "./training.js";

export const standingSchema = z.array(
  z.object({
    candidate: z.custom<Candidate>(),
    /** The epoch whose round last gave it fresh rollouts. */
    validated: z.int(),
  }),
);

type Stored = z.output<typeof standingSchema>;

/** Each round revisits at least this share of the lessons, the stalest first. */
const REVISITED_SHARE = 1 / 4;

/** The rigger's lessons on single tasks that are in force, and what the trainer made of them. */
export class Standing {
  /** Those that the trainer's episodes show to be in the band. They need no rollouts. */
  readonly kept: Judgement[];
  readonly lessons: readonly (Judgement & { validated: number })[];

  constructor(
    private readonly curriculum: Curriculum,
    stored: Stored,
    private readonly training: Training,
  ) {
    // The user may have set other lessons since.
    const inForce = new Map(curriculum.epoch.lessons.map(({ set }) => [set.hash, set]));
    this.lessons = stored.flatMap(({ candidate, validated }) => {
      const set = inForce.get(candidate.wrapperSet);
      const task = { seed: BigInt(candidate.seed), id: candidate.task };
      const isTaught = curriculum.epoch.lessons.some(
        (lesson) => lesson.set.hash === set?.hash && lesson.pool?.has(task),
      );
      return set && isTaught ? [{ fate: "accepted", task, set, candidate, validated }] : [];
    });
    const keepable = this.lessons
      .toSorted((a, b) => b.validated - a.validated)
      .flatMap((lesson) => this.keep(lesson) ?? []);
    this.kept = keepable.slice(0, Math.floor(this.lessons.length * (1 - REVISITED_SHARE)));
  }

  /** Where the trainer's episodes put the task's lesson, if they are enough to say. */
  placeOf(task: Task): Place | undefined {
    const lesson = this.lessons.find((each) => identityOf(each.task) === identityOf(task));
    const { settings } = this.curriculum;
    const tally = lesson && this.training.on(lesson.set.hash, lesson.task);
    return tally && tally.count >= settings.validation_rollouts
      ? placeInBand(tally, settings)
      : undefined;
  }

  wasEased(task: Task): boolean {
    return this.lessons.some(
      (each) => identityOf(each.task) === identityOf(task) && each.candidate.direction !== "harder",
    );
  }

  apartFrom(tasks: readonly Task[]): Judgement[] {
    const others = new Set(tasks.map(identityOf));
    return this.lessons.filter(({ task }) => !others.has(identityOf(task)));
  }

  /** What to remember of the next epoch's lessons. */
  store(next: readonly Judgement[], fresh: readonly Judgement[]): Stored {
    return next
      .filter(({ candidate, starts = 1 }) => starts === 1 && !candidate.onFreshTasks)
      .map((lesson) => {
        const old = this.lessons.filter(
          ({ task, set }) => set === lesson.set && identityOf(task) === identityOf(lesson.task),
        );
        const isOld = !fresh.includes(lesson) && old.length > 0;
        const validated = isOld ? at(old, 0).validated : this.curriculum.epoch.number + 1;
        return { candidate: lesson.candidate, validated };
      });
  }

  private keep({ task, set, candidate }: Judgement): Judgement | undefined {
    const { settings } = this.curriculum;
    const tally = this.training.on(set.hash, task);
    const isInBand = isClear(tally, settings) && placeInBand(tally, settings) === "accepted";
    if (!isInBand || settings.protocol === "five_and_five") return undefined;
    const reason = `Kept: the trainer won ${tally.wins} of its last ${tally.count} episodes on it.`;
    const figures = { ...figuresOf(tally), faults: 0, baselineSuccessRate: undefined };
    const kept = { ...candidate, ...figures, reason, kept: true };
    return { fate: "accepted", task, set, candidate: kept };
  }
}
