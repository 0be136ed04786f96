// How many steps a round may spend, and on what.

import { RiglineError } from "../core/errors.js";
import type { Settings } from "../curriculum/definition.js";
import type { RoundProgress } from "../curriculum/events.js";
import { Budget } from "../lanes/budget.js";
import { type Overhead, spendable } from "./overhead.js";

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

/** `limit` is the round's own number of steps, or the account that a trainer's steps have paid into. */
export function openBudgets(
  limit: number | Overhead,
  { held_out_episodes }: Settings,
  onProgress: ((progress: RoundProgress) => void) | undefined,
): Budgets {
  const isFixed = typeof limit === "number";
  if (isFixed && limit < 1)
    throw new RiglineError("invalid_argument", "max_steps must be at least 1.");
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
