// What a round carries over from earlier ones, brought up to date with the trainer's episodes.

import { z } from "zod";
import { narrow } from "../core/dtypes.js";
import type { JsonObject } from "../core/json.js";
import type { Random } from "../core/random.js";
import { identityOf, taskKey } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { SchedulerSettings } from "../curriculum/scheduler-settings.js";
import type { Policy } from "../policies/policy.js";
import { groupBy, sum } from "../util/arrays.js";
import {
  afterTraining,
  type Overhead,
  overheadSchema,
  SAMPLE_SHARE,
  withoutSavings,
} from "./budgets.js";
import type { Training } from "./designer.js";
import { nextDeadlineFactor } from "./families/starts.js";
import type { Evidence } from "./observation/observe.js";
import { PenaltyFinder } from "./observation/penalty-finder.js";
import type { Player } from "./player.js";
import { Assistance, assistanceSchema } from "./scheduler/assistance.js";
import { LessonTable } from "./scheduler/lesson-table.js";
import { tableSchema } from "./scheduler/table.js";
import { TurnTaking, turnTakingSchema } from "./scheduler/turn-taking.js";
import type { Win } from "./wins/win-store.js";

/** It is stored with each epoch, beside the designer's memory. */
const stateSchema = turnTakingSchema.extend({
  table: tableSchema.default([]),
  overhead: overheadSchema.prefault({}),
  /** Steps spent on rollouts that served only the diagnosis. */
  sampled: z.number().default(0),
  assisted: assistanceSchema.default([]),
  /** The trainer's steps when harder lessons were last probed for. */
  probedAt: z.number().default(0),
  deadlineFactor: z.number().default(1),
  /** A trainer that plays its own episodes has no lanes to show that it is still there. */
  wasDrawnFrom: z.boolean().optional(),
});

type Stored = z.output<typeof stateSchema>;

interface RoundInputs {
  readonly policy?: Policy | undefined;
  readonly maxSteps?: number | undefined;
}

/** A trainer that has played fewer steps in all has shown too little to stand in for rollouts. */
const MIN_TRAINING_STEPS = 1000;

/** A probe for harder lessons may cost this share of the trainer's steps so far, and comes when those have doubled. */
const PROBE_SHARE = 0.025;

/** Of the trainer's steps. Harder lessons are not the task itself, so they never crowd it out. */
const PROBE_LESSON_SHARE = 0.05;
const MAX_HARDER_SHARE = 0.5;

export class RiggerState {
  /** Whether a trainer has lanes open, has played since the last round, or plays its own draws. */
  readonly hasTrainer: boolean;
  /** The round's budget is then what remains of the rigger's share of all steps, `overhead=`. */
  readonly followsTrainer: boolean;
  readonly settings: SchedulerSettings;
  readonly table: LessonTable;
  readonly assistance: Assistance;
  overhead: Overhead;
  readonly penaltyFinder: PenaltyFinder;
  private readonly turnTaking: TurnTaking;
  private readonly stored: Stored;

  private constructor(
    private readonly curriculum: Curriculum,
    readonly journal: ReturnType<Curriculum["journal"]["read"]>,
    { maxSteps, policy }: RoundInputs,
  ) {
    const { memory, settings, hasOpenLanes } = curriculum;
    this.stored = stateSchema.parse((memory as JsonObject | null)?.coevolution ?? {});
    // A draw with no rewards, before a round that plays a policy, was only a look at the tasks.
    if (curriculum.journal.questions.wasDrawnFrom && (journal.entries.length > 0 || !policy))
      this.stored.wasDrawnFrom = true;
    this.hasTrainer = hasOpenLanes || journal.entries.length > 0 || this.wasDrawnFrom;
    this.followsTrainer = this.hasTrainer && maxSteps === undefined;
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
    this.penaltyFinder = new PenaltyFinder(curriculum);
    const { table, penaltyFinder, followsTrainer } = this;
    const { trained } = this.overhead;
    this.turnTaking = new TurnTaking(this.stored, {
      table,
      settings,
      penaltyFinder,
      followsTrainer,
      trained,
    });
  }

  static async read(curriculum: Curriculum, inputs: RoundInputs): Promise<RiggerState> {
    const state = new RiggerState(curriculum, curriculum.journal.read(), inputs);
    const { stored, table, journal } = state;
    await table.readTraining(journal.entries, state.isPlainsTurn);
    if (journal.entries.length > 0) state.turnTaking.readTraining(state.isPlainMastered);
    if (state.isPlainsTurn && !state.hardensFreely) {
      const share = curriculum.settings.overhead;
      state.overhead = afterTraining(withoutSavings(stored.overhead), journal.steps, share);
    }
    const { deadline } = state.settings;
    stored.deadlineFactor = nextDeadlineFactor(table.wonStarts, deadline, stored.deadlineFactor);
    return state;
  }

  get wasDrawnFrom(): boolean {
    return this.stored.wasDrawnFrom === true;
  }

  /** Whether the trainer only answers questions, for which search has no actions to try. */
  get playsOnlyQuestions(): boolean {
    const { entries } = this.journal;
    return entries.length > 0 ? entries.every(({ help }) => help) : this.wasDrawnFrom;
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

  /** The trainer's, with no lesson. Episodes on one task tend to end alike, so each task counts once. */
  get freshSuccessRate(): number | undefined {
    const rates = [...groupBy(this.table.plainEntries, ({ task }) => taskKey(task)).values()].map(
      (same) => same.filter(({ won }) => won).length / same.length,
    );
    return rates.length > 0 ? sum(rates) / rates.length : undefined;
  }

  get isPlainsTurn(): boolean {
    return this.turnTaking.isPlainsTurn;
  }

  /** Where rollouts serve only the diagnosis, rounds skip them to keep to their share on average. */
  get skipsSample(): boolean {
    const isSpent = this.stored.sampled > SAMPLE_SHARE * this.overhead.trained;
    return this.observesOnlyToReport && isSpent && !this.isProbeDue;
  }

  /** Takes in the round's rollouts, which cost `steps`, and plays what else the turn depends on. */
  async readObserved(
    { evidence, steps }: { readonly evidence: readonly Evidence[]; readonly steps: number },
    player: Player,
    policy: Policy | undefined,
    random: Random,
  ): Promise<void> {
    const rollouts = evidence.flatMap((each) => each.rollouts);
    await this.penaltyFinder.read(rollouts, player, policy !== undefined);
    this.table.readObserved(evidence);
    this.turnTaking.readObserved(rollouts);
    if (this.observesOnlyToReport) this.stored.sampled += steps;
    await this.turnTaking.checkLosses(player, policy, random);
  }

  private get observesOnlyToReport(): boolean {
    return this.isPlainsTurn || this.curriculum.parameters !== undefined;
  }

  private get isProbeDue(): boolean {
    return this.isPlainMastered && this.overhead.trained >= 2 * this.stored.probedAt;
  }

  /** What the trainer's episodes offer, if they are to stand in for rollouts. */
  training(hasPolicy: boolean): Training | undefined {
    const { journal, overhead, curriculum } = this;
    const isTooLittle = journal.entries.length === 0 || overhead.trained < MIN_TRAINING_STEPS;
    const needsRollouts = isTooLittle || curriculum.settings.protocol === "five_and_five";
    if (needsRollouts && hasPolicy) return undefined;
    const { areWinsRare } = this.table;
    const lostTasks = this.table.plainEntries.flatMap(({ won, task }) => (won ? [] : [task]));
    const lost = new Set(lostTasks.map(identityOf));
    return {
      isMastered: this.isPlainMastered,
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
    if (!this.isProbeDue) return 0;
    stored.probedAt = overhead.trained;
    return PROBE_SHARE * overhead.trained;
  }

  memory(assisted: Stored["assisted"], wins: readonly Win[]): JsonObject {
    const table = this.table.groups.map((group) => ({
      ...group,
      rows: group.rows.map((row) => ({
        ...row,
        lessons: row.lessons.map((lesson) => ({ ...lesson, seed: narrow(lesson.seed) })),
      })),
    }));
    return {
      coevolution: { ...this.stored, table, overhead: this.overhead, assisted },
      ...this.penaltyFinder.memory(wins),
    } as JsonObject;
  }
}
