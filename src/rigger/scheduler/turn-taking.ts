// Feeds a round's evidence to the rules for turns, on the curricula that take them.

import { z } from "zod";
import type { Random } from "../../core/random.js";
import type { Settings } from "../../curriculum/definition.js";
import type { Rollout } from "../../lanes/rollout.js";
import type { Policy } from "../../policies/policy.js";
import { successOnRetry } from "../observation/chance.js";
import type { PenaltyFinder } from "../observation/penalty-finder.js";
import type { Player } from "../player.js";
import type { LessonTable } from "./lesson-table.js";
import { afterEpoch, afterSignal, backToLessons, Signal, signalOf, turnsSchema } from "./turns.js";

export const turnTakingSchema = z.object({
  turns: turnsSchema.prefault({}),
  /** The trainer's steps when lost tasks were last played again. */
  checkedAt: z.number().default(0),
});

/**
 * Success on lost tasks, over the usual, above which losses are chance, and under which they are not.
 * The share of the variance that lies within tasks is the same quantity.
 */
const CHANCE_RETRY_SUCCESS = 0.6;
const STUCK_RETRY_SUCCESS = 0.25;

export interface TurnInputs {
  readonly table: LessonTable;
  readonly settings: Settings;
  readonly penaltyFinder: PenaltyFinder;
  /** There is a trainer, and the user has not asked for a round of a given size. */
  readonly followsTrainer: boolean;
  /** The trainer's steps so far. */
  readonly trained: number;
}

export class TurnTaking {
  /** Lessons have made wins common, and the losses have yet to be checked. */
  private isOffered = false;
  /** Plain training took over from lessons, and has made no progress in the last epoch. */
  private isInDoubt = false;

  /** It updates `stored` in place. */
  constructor(
    private readonly stored: z.output<typeof turnTakingSchema>,
    private readonly inputs: TurnInputs,
  ) {}

  /** Whether search and starts along wins wait for plain training. */
  get isPlainsTurn(): boolean {
    return this.applies && this.stored.turns.holder === "plain";
  }

  private get applies(): boolean {
    const { followsTrainer, settings, table, penaltyFinder } = this.inputs;
    const { designer, protocol, scheduler } = settings;
    const isWanted =
      scheduler.turn_length > 0 && designer === "search" && protocol !== "five_and_five";
    // Progress on some tasks is no reason to leave those that are known to be always lost.
    const isEven = table.plain.withinTasks >= CHANCE_RETRY_SUCCESS;
    // Plain training would drive out a penalised action, which wins may need.
    return followsTrainer && isWanted && isEven && !penaltyFinder.mayBlockWins;
  }

  /** Call it once the table has read the trainer's episodes. */
  readTraining(isMastered: boolean): void {
    const { table, settings, trained } = this.inputs;
    const { plainEntries: entries, plainScore: score, usualFrontier: frontier } = table;
    const { turns } = this.stored;
    const returns = entries.map(({ envReturn }) => envReturn);
    const seen = signalOf(table.plainTally, returns);
    // The first epoch says only where the policy began.
    const hadLessons =
      turns.holder === "lessons" && frontier !== undefined && turns.first !== undefined;
    this.isOffered = hadLessons && seen === Signal.commonWins && seen > turns.signal;
    const epoch = {
      entries,
      trained,
      score,
      signal: hadLessons ? Signal.none : seen,
      frontier,
      isMastered,
    };
    this.stored.turns = afterEpoch(turns, epoch, settings.scheduler.turn_length);
    const { holder, signal, roseAt } = this.stored.turns;
    const tookOver = holder === "plain" && signal === Signal.commonWins && frontier !== undefined;
    this.isInDoubt = tookOver && roseAt < trained && !isMastered;
  }

  /** Before any training, the round's own rollouts show whether plain training is to go first. */
  readObserved(rollouts: readonly Rollout[]): void {
    const { followsTrainer, trained, table } = this.inputs;
    if (!followsTrainer || trained > 0) return;
    const returns = rollouts.map(({ result }) => result?.envReturn);
    this.stored.turns = afterSignal(this.stored.turns, signalOf(table.plainTally, returns), 0);
  }

  /** Lessons that have brought wins give way only while the remaining losses are chance, which they cannot mend. */
  async checkLosses(player: Player, policy: Policy | undefined, random: Random): Promise<void> {
    const { stored } = this;
    const { table, settings, trained } = this.inputs;
    const isDue = trained >= stored.checkedAt * (1 + settings.scheduler.turn_length);
    if (!(this.isOffered || this.isInDoubt) || !this.applies || !isDue) return;
    stored.checkedAt = trained;
    // With no policy to ask, plain training has the turn until it stalls.
    const success = policy ? await successOnRetry(player, policy, table, random) : 1;
    if (success === undefined) return;
    if (this.isOffered && success >= CHANCE_RETRY_SUCCESS)
      stored.turns = afterSignal(stored.turns, Signal.commonWins, trained);
    else if (this.isInDoubt && success < STUCK_RETRY_SUCCESS)
      stored.turns = backToLessons(stored.turns, trained);
  }
}
