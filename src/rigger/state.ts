// What a round carries over from earlier ones, brought up to date with the trainer's episodes.

import { z } from "zod";
import { narrow } from "../core/dtypes.js";
import type { JsonObject } from "../core/json.js";
import { identityOf } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { JournalEntry } from "../curriculum/journal.js";
import type { SchedulerSettings } from "../curriculum/scheduler-settings.js";
import { sum } from "../util/arrays.js";
import { afterTraining, type Overhead, overheadSchema } from "./budgets.js";
import type { Training } from "./designer.js";
import { nextDeadlineFactor } from "./families/starts.js";
import { Assistance, assistanceSchema } from "./scheduler/assistance.js";
import { LessonTable } from "./scheduler/lesson-table.js";
import { isProgressing, plainProgressSchema, updateProgress } from "./scheduler/plain-progress.js";
import { tableSchema } from "./scheduler/table.js";

/** It is stored with each epoch, beside the designer's memory. */
const stateSchema = z.object({
  table: tableSchema.default([]),
  overhead: overheadSchema.prefault({}),
  progress: plainProgressSchema.default({}),
  assisted: assistanceSchema.default([]),
  /** The trainer's steps when harder lessons were last probed for. */
  probedAt: z.number().default(0),
  deadlineFactor: z.number().default(1),
});

type Stored = z.output<typeof stateSchema>;

/** A trainer that has played fewer steps in all has shown too little to stand in for rollouts. */
const MIN_TRAINING_STEPS = 1000;

/** How long search waits for a task that is often won to show progress by itself. */
const GRACE_STEPS = 40_000;
const GRACE_EPOCHS = 5;

/** A probe for harder lessons may cost this share of the trainer's steps so far, and comes when those have doubled. */
const PROBE_SHARE = 0.025;

/** Of the trainer's steps. Harder lessons are not the task itself, so they never crowd it out. */
const PROBE_LESSON_SHARE = 0.05;
const MAX_HARDER_SHARE = 0.5;

export class RiggerState {
  /** Whether a trainer has lanes open, or has played since the last round. */
  readonly hasTrainer: boolean;
  readonly settings: SchedulerSettings;
  readonly table: LessonTable;
  readonly assistance: Assistance;
  overhead: Overhead;
  private readonly stored: Stored;

  private constructor(
    private readonly curriculum: Curriculum,
    readonly journal: ReturnType<Curriculum["journal"]["read"]>,
  ) {
    const { memory, settings, hasOpenLanes } = curriculum;
    this.stored = stateSchema.parse((memory as JsonObject | null)?.coevolution ?? {});
    this.hasTrainer = hasOpenLanes || journal.entries.length > 0;
    const isProbing = this.hasTrainer && !this.hardensFreely;
    this.settings = {
      ...settings.scheduler,
      // A pool of a few tasks is worth little more than those tasks.
      pool_weight: Math.min(settings.scheduler.pool_weight, 2 * curriculum.split.trainingSize),
      harder_share: isProbing ? PROBE_LESSON_SHARE : MAX_HARDER_SHARE,
    };
    this.table = new LessonTable(curriculum, this.stored.table, this.settings);
    this.assistance = new Assistance(this.stored.assisted);
    this.overhead = afterTraining(this.stored.overhead, journal.steps, settings.overhead);
  }

  static async read(curriculum: Curriculum): Promise<RiggerState> {
    const state = new RiggerState(curriculum, curriculum.journal.read());
    const { stored, table, journal, overhead } = state;
    await table.readTraining(journal.entries);
    stored.progress = updateProgress(stored.progress, table.plainEntries, overhead.trained);
    const { deadline } = state.settings;
    stored.deadlineFactor = nextDeadlineFactor(table.wonStarts, deadline, stored.deadlineFactor);
    return state;
  }

  get deadlineFactor(): number {
    return this.stored.deadlineFactor;
  }

  /** Whether the user asked for harder lessons, which otherwise get only a probe beside a trainer. */
  get hardensFreely(): boolean {
    const { objective = "band", harder } = this.curriculum.settings.search ?? {};
    return harder === true || !["band", "difficulty"].includes(objective);
  }

  get isPlainMastered(): boolean {
    const { wins, count } = this.table.plainTally;
    return wins > this.curriculum.settings.band_high * count;
  }

  /** The plain task is often won, and has had little time to show progress. */
  private get isTooEarlyToTell(): boolean {
    const { areWinsRare, plainEntries } = this.table;
    // A trainer that repeats tasks has already shown which of them it always loses.
    const tasks = new Set(plainEntries.map(({ task }) => identityOf(task)));
    if (areWinsRare || 2 * tasks.size <= plainEntries.length) return false;
    return this.overhead.trained < GRACE_STEPS && this.curriculum.epoch.number < GRACE_EPOCHS;
  }

  /** What the trainer's episodes offer, if they are to stand in for rollouts. */
  training(hasPolicy: boolean): Training | undefined {
    const { journal, stored, overhead, curriculum } = this;
    const isTooLittle = journal.entries.length === 0 || overhead.trained < MIN_TRAINING_STEPS;
    const needsRollouts = isTooLittle || curriculum.settings.protocol === "five_and_five";
    if (needsRollouts && hasPolicy) return undefined;
    // While lessons have most of the steps, any progress is theirs.
    const stepsOf = (entries: readonly JournalEntry[]) => sum(entries.map(({ steps }) => steps));
    const isMostlyPlain = 2 * stepsOf(this.table.plainEntries) > stepsOf(journal.entries);
    const { areWinsRare } = this.table;
    const learnsAlone =
      this.isTooEarlyToTell || (isMostlyPlain && isProgressing(stored.progress, overhead.trained));
    const lostTasks = this.table.plainEntries.flatMap(({ won, task }) => (won ? [] : [task]));
    const lost = new Set(lostTasks.map(identityOf));
    return {
      needsWins: !this.isPlainMastered && !learnsAlone,
      // Once wins are common, a task that was only ever won needs no lesson.
      wins: journal.wins.filter(({ task }) => areWinsRare || lost.has(identityOf(task))),
      lostTasks: lostTasks.reverse(),
      hasPolicy,
    };
  }

  /** The steps that this round may spend on harder lessons. */
  takeHardeningSteps(): number {
    const { stored, overhead } = this;
    if (this.journal.entries.length === 0 || this.hardensFreely) return Infinity;
    if (!this.isPlainMastered || overhead.trained < 2 * stored.probedAt) return 0;
    stored.probedAt = overhead.trained;
    return PROBE_SHARE * overhead.trained;
  }

  memory(assisted: Stored["assisted"]): JsonObject {
    const table = this.table.groups.map((group) => ({
      ...group,
      rows: group.rows.map((row) => ({
        ...row,
        lessons: row.lessons.map((lesson) => ({ ...lesson, seed: narrow(lesson.seed) })),
      })),
    }));
    return {
      coevolution: { ...this.stored, table, overhead: this.overhead, assisted },
    } as JsonObject;
  }
}
