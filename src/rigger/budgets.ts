// How many steps a round may spend, and on what.

import { z } from "zod";
import { invalid } from "../core/errors.js";
import type { Settings } from "../curriculum/definition.js";
import type { RoundProgress } from "../curriculum/events.js";
import { Budget } from "../lanes/budget.js";

/** Beside a trainer, the rigger has this many steps at first, and a share of every step since. */
const STARTING_ALLOWANCE = 10_000;

/** Part of the allowance waits for the trainer's first steps, which may show that it needs no help. */
const KEPT_UNTIL_TRAINING = 5000;

/** Held-out scores have an account of their own, so that their cost cannot steer the lessons. */
const HELD_OUT_CREDIT_SHARE = 1 / 8;

/** Of the trainer's steps, for rollouts that serve only the diagnosis. */
export const SAMPLE_SHARE = 0.01;

export const overheadSchema = z.object({
  /** The trainer's steps so far. */
  trained: z.number().default(0),
  /** Steps that the rigger may still spend, on lessons and on held-out scores. */
  credit: z.number().default(STARTING_ALLOWANCE * (1 - HELD_OUT_CREDIT_SHARE)),
  heldOutCredit: z.number().default(STARTING_ALLOWANCE * HELD_OUT_CREDIT_SHARE),
});

export type Overhead = z.output<typeof overheadSchema>;

/** `share` is the most that the rigger may spend of all steps, its own included. */
export function afterTraining(account: Overhead, steps: number, share: number): Overhead {
  const earned = (steps * share) / (1 - share);
  return {
    trained: account.trained + steps,
    credit: account.credit + earned * (1 - HELD_OUT_CREDIT_SHARE),
    heldOutCredit: account.heldOutCredit + earned * HELD_OUT_CREDIT_SHARE,
  };
}

/** Nothing is saved up while plain training has the turn, or the first stall would cost all of it. */
export function withoutSavings(account: Overhead): Overhead {
  return { ...account, credit: Math.min(account.credit, STARTING_ALLOWANCE) };
}

/** What a round may spend on lessons. */
function spendable({ trained, credit }: Overhead): number {
  return trained > 0 ? credit : credit - KEPT_UNTIL_TRAINING;
}

export function afterSpending(account: Overhead, onLessons: number, onHeldOut: number): Overhead {
  return {
    ...account,
    credit: account.credit - onLessons,
    heldOutCredit: account.heldOutCredit - onHeldOut,
  };
}

export const DEFAULT_MAX_STEPS = 300_000;

/** Held-out tasks come last, and get what the others leave too, so they steer nothing. */
const HELD_OUT_SHARE = 0.1;

const PROGRESS_MS = 200;

export interface Budgets {
  readonly total: Budget;
  /** For observing, search and validation. */
  readonly lessons: Budget;
  readonly heldOut: Budget;
  /** Reports that the round has come to a phase. */
  enter(phase: string): void;
}

export type BudgetOpener = (limit: number | Overhead) => Budgets;

/** `limit` is the round's own number of steps, or the account that a trainer's steps have paid into. */
export function openBudgets(
  limit: number | Overhead,
  { held_out_episodes }: Settings,
  onProgress: ((progress: RoundProgress) => void) | undefined,
): Budgets {
  const isFixed = typeof limit === "number";
  if (isFixed && limit < 1) throw invalid("max_steps must be at least 1.");
  const heldOutShare = held_out_episodes > 0 ? HELD_OUT_SHARE : 0;
  const [forLessons, forHeldOut] = isFixed
    ? [limit * (1 - heldOutShare), limit]
    : [Math.min(spendable(limit), DEFAULT_MAX_STEPS), limit.heldOutCredit];
  const maxSteps = isFixed ? limit : Math.floor(forLessons + forHeldOut);
  let [phase, reportedAt] = ["", 0];
  const enter = (next: string) => {
    [phase, reportedAt] = [next, performance.now()];
    onProgress?.({ phase, steps: total.spent, maxSteps });
  };
  const total = new Budget(
    maxSteps,
    undefined,
    () => performance.now() - reportedAt > PROGRESS_MS && enter(phase),
  );
  return { total, lessons: total.part(forLessons), heldOut: total.part(forHeldOut), enter };
}
