// The rigger's budget beside a trainer: a starting allowance, and a share of every step since.

import { z } from "zod";

const STARTING_ALLOWANCE = 10_000;

/** Part of the allowance waits for the trainer's first steps, which may show that it needs no help. */
const KEPT_UNTIL_TRAINING = 5000;

/** Held-out scores have an account of their own, so that their cost cannot steer the lessons. */
const HELD_OUT_SHARE = 1 / 8;

export const overheadSchema = z.object({
  /** The trainer's steps so far. */
  trained: z.number().default(0),
  /** Steps that the rigger may still spend, on lessons and on held-out scores. */
  credit: z.number().default(STARTING_ALLOWANCE * (1 - HELD_OUT_SHARE)),
  heldOutCredit: z.number().default(STARTING_ALLOWANCE * HELD_OUT_SHARE),
});

export type Overhead = z.output<typeof overheadSchema>;

/** `share` is the most that the rigger may spend of all steps, its own included. */
export function afterTraining(account: Overhead, steps: number, share: number): Overhead {
  const earned = (steps * share) / (1 - share);
  return {
    trained: account.trained + steps,
    credit: account.credit + earned * (1 - HELD_OUT_SHARE),
    heldOutCredit: account.heldOutCredit + earned * HELD_OUT_SHARE,
  };
}

/** What a round may spend on lessons. */
export function spendable({ trained, credit }: Overhead): number {
  return trained > 0 ? credit : credit - KEPT_UNTIL_TRAINING;
}

export function afterSpending(account: Overhead, onLessons: number, onHeldOut: number): Overhead {
  return {
    ...account,
    credit: account.credit - onLessons,
    heldOutCredit: account.heldOutCredit - onHeldOut,
  };
}
