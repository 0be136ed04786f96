// What a round carries over from earlier ones, brought up to date with the trainer's episodes.

import { z } from "zod";
import { narrow } from "../core/dtypes.js";
import type { JsonObject } from "../core/json.js";
import type { Random } from "../core/random.js";
import { identityOf } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { SchedulerSettings } from "../curriculum/scheduler-settings.js";
import type { Policy } from "../policies/policy.js";
import {
  afterTraining,
  type Overhead,
  overheadSchema,
  SAMPLE_SHARE,
  withoutSavings,
} from "./budgets.js";
import type { Training } from "./designer.js";
import {
  findPenalties,
  needsPenalisedAction,
  type Penalties,
  pathOf,
  penaltiesSchema,
  replayLosses,
} from "./families/penalties.js";
import { nextDeadlineFactor } from "./families/starts.js";
import { losesByChance } from "./observation/chance.js";
import type { Evidence } from "./observation/observe.js";
import type { Player } from "./player.js";
import { Assistance, assistanceSchema } from "./scheduler/assistance.js";
import { LessonTable } from "./scheduler/lesson-table.js";
import { tableSchema } from "./scheduler/table.js";
import { afterEpoch, afterSignal, Signal, signalOf, turnsSchema } from "./scheduler/turns.js";
import type { Win } from "./wins/win-store.js";

/** It is stored with each epoch, beside the designer's memory. */
const stateSchema = z.object({
  table: tableSchema.default([]),
  overhead: overheadSchema.prefault({}),
  turns: turnsSchema.prefault({}),
  /** Steps spent on rollouts that served only the diagnosis. */
  sampled: z.number().default(0),
  assisted: assistanceSchema.default([]),
  /** The trainer's steps when harder lessons were last probed for. */
  probedAt: z.number().default(0),
  deadlineFactor: z.number().default(1),
  /** The trainer's steps when lost tasks were last played again. */
  checkedAt: z.number().default(0),
  hasReplayedLosses: z.boolean().default(false),
  /** A loss has been seen to end an episode. */
  canDie: z.boolean().default(false),
  /** False once there are wins, and none of them takes a penalised action. */
  mayNeedPenalised: z.boolean().default(true),
});

const penaltyMemorySchema = z.object({ fines: penaltiesSchema.optional() });

type Stored = z.output<typeof stateSchema>;

/** A trainer that has played fewer steps in all has shown too little to stand in for rollouts. */
const MIN_TRAINING_STEPS = 1000;

/** Where less of the variance than this lies within tasks, most tasks are always won or always lost. */
const MIN_WITHIN_TASKS = 0.5;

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
  /** Remembered, since a policy that has learnt to avoid them no longer shows them. */
  penalties: Penalties | undefined;
  private readonly stored: Stored;
  /** The signal that the plain task has gained under lessons, until it is checked. */
  private offeredSignal: number = Signal.none;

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
    const { fines } = penaltyMemorySchema.parse(memory ?? {});
    this.penalties = settings.scheduler.clip_penalties ? fines : undefined;
    this.assistance = new Assistance(this.stored.assisted);
    this.overhead = afterTraining(this.stored.overhead, journal.steps, settings.overhead);
  }

  static async read(curriculum: Curriculum): Promise<RiggerState> {
    const state = new RiggerState(curriculum, curriculum.journal.read());
    const { stored, table, journal, overhead } = state;
    await table.readTraining(journal.entries, state.isPlainsTurn);
    const { deadline, turn_length } = state.settings;
    if (journal.entries.length > 0) {
      const {
        plainEntries: entries,
        plainTally,
        plainScore: score,
        usualFrontier: frontier,
      } = table;
      const signal = signalOf(
        plainTally,
        entries.map(({ envReturn }) => envReturn),
      );
      const epoch = {
        entries,
        trained: overhead.trained,
        score,
        signal,
        frontier,
        isMastered: state.isPlainMastered,
      };
      const before = stored.turns;
      // The first epoch says only where the policy began.
      const hadLessons = before.holder === "lessons" && frontier !== undefined && before.first;
      if (hadLessons && signal > before.signal) {
        if (signal === Signal.commonWins) state.offeredSignal = signal;
        epoch.signal = Signal.none;
      }
      stored.turns = afterEpoch(before, epoch, turn_length);
    }
    if (state.isPlainsTurn && !state.hardensFreely) {
      const share = curriculum.settings.overhead;
      state.overhead = afterTraining(withoutSavings(stored.overhead), journal.steps, share);
    }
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

  /** Whether search and starts along wins wait for plain training. */
  get isPlainsTurn(): boolean {
    return this.takesTurns && this.stored.turns.holder === "plain";
  }

  private get takesTurns(): boolean {
    const { hasTrainer, settings, stored, table, curriculum } = this;
    const { designer, protocol } = curriculum.settings;
    const applies =
      hasTrainer &&
      settings.turn_length > 0 &&
      designer === "search" &&
      protocol !== "five_and_five";
    // Progress on some tasks is no reason to leave those that are known to be always lost.
    const isEven = table.plain.withinTasks >= MIN_WITHIN_TASKS;
    // Plain training would drive out a penalised action, which wins may need.
    const isPenalised = this.penalties !== undefined && stored.mayNeedPenalised;
    return applies && isEven && !isPenalised;
  }

  /** Where rollouts serve only the diagnosis, rounds skip them to keep to their share on average. */
  get skipsSample(): boolean {
    const isSpent = this.stored.sampled > SAMPLE_SHARE * this.overhead.trained;
    return this.observesOnlyToReport && isSpent && !this.isProbeDue;
  }

  /** Before any training, the round's own rollouts show whether plain training is to go first. */
  readObserved(evidence: readonly Evidence[], steps: number): void {
    const { stored, table, overhead } = this;
    table.readObserved(evidence);
    const rollouts = evidence.flatMap((each) => each.rollouts);
    if (this.hasTrainer && overhead.trained === 0) {
      const returns = rollouts.map(({ result }) => result?.envReturn);
      stored.turns = afterSignal(stored.turns, signalOf(table.plainTally, returns), 0);
    }
    if (this.observesOnlyToReport) stored.sampled += steps;
  }

  /** Lessons that have brought wins give way only if the remaining losses are chance, which they cannot mend. */
  async checkLosses(player: Player, policy: Policy | undefined, random: Random): Promise<void> {
    const { offeredSignal, table, stored, settings } = this;
    const { trained } = this.overhead;
    const isDue = trained >= stored.checkedAt * (1 + settings.turn_length);
    if (offeredSignal === Signal.none || !this.takesTurns || !isDue) return;
    stored.checkedAt = trained;
    if (!policy || (await losesByChance(player, policy, table, random)))
      stored.turns = afterSignal(stored.turns, offeredSignal, trained);
  }

  /**
   * Looks for penalised actions in the round's rollouts. Those obey action masks, which a trainer may
   * ignore. So where there are masks, or no rollouts, it also looks once at the trainer's episodes.
   */
  async readPenalties(evidence: readonly Evidence[], player: Player, hasPolicy: boolean) {
    const { stored, settings, curriculum } = this;
    const { firstLosses } = curriculum.journal;
    const applies =
      curriculum.settings.designer === "search" &&
      curriculum.target.description.actionSpace.kind === "discrete";
    if (!settings.clip_penalties || !applies || this.penalties || stored.canDie) return;
    const paths = evidence.flatMap(({ rollouts }) => rollouts.map(pathOf));
    const isBlind = !hasPolicy || player.lanes.actionMasks([0]) !== undefined;
    const replays = isBlind && !stored.hasReplayedLosses && firstLosses.length > 0;
    const replayed = replays ? await replayLosses(player, firstLosses) : [];
    stored.hasReplayedLosses ||= replayed.length > 0;
    // Where a loss ends the episode, sparing the policy its price could make losing pay.
    stored.canDie = [...paths, ...replayed].some(({ died }) => died);
    if (!stored.canDie) this.penalties = findPenalties(replayed.length > 0 ? replayed : paths);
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
    this.stored.mayNeedPenalised =
      wins.length === 0 ||
      wins.some(({ actions }) => needsPenalisedAction(actions, this.penalties));
    const table = this.table.groups.map((group) => ({
      ...group,
      rows: group.rows.map((row) => ({
        ...row,
        lessons: row.lessons.map((lesson) => ({ ...lesson, seed: narrow(lesson.seed) })),
      })),
    }));
    return {
      coevolution: { ...this.stored, table, overhead: this.overhead, assisted },
      fines: this.penalties,
    } as JsonObject;
  }
}
