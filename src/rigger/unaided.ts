import { z } from "zod";
import { groupBy, sum } from "../core/arrays.js";
import { type Evidence, startOf } from "./observe.js";
import type { Tally } from "./protocol.js";

const tally = z.object({ wins: z.number(), count: z.number() });

/** A short epoch says little by itself, so the rounds before it make up the numbers. */
export const recentSchema = z.object({
  /** The trainer's episodes on fresh tasks. */
  fresh: tally.default({ wins: 0, count: 0 }),
  /** The rounds' own rollouts, for each task observed, with the fingerprint of its first observation. */
  observed: z.array(tally.extend({ start: z.number().optional() })).default([]),
});

export type Recent = z.output<typeof recentSchema>;

/** How the policy does with no lesson. */
export interface Unaided {
  readonly successRate: number;
  /** From 0 to 1. */
  readonly potential: number;
}

const ENOUGH_FRESH_TASKS = 60;
const ENOUGH_OBSERVED_TASKS = 12;

/** Fewer of the trainer's fresh tasks say less than the round's own rollouts. */
const LEAST_FRESH_TASKS = 20;

/** A policy learns from the difference between its wins and its losses, which is greatest at a half. */
export function learningPotential(successRate: number): number {
  return 4 * successRate * (1 - successRate);
}

/** With no episode of the trainer's, the policy may be any other, so nothing earlier counts. */
export function updateRecent(
  old: Recent,
  evidence: readonly Evidence[],
  fresh: Tally | undefined,
): Recent {
  const now = evidence.map((each) => ({
    wins: each.successRate * each.rollouts.length,
    count: each.rollouts.length,
    start: startOf(each),
  }));
  if (!fresh) return { fresh: { wins: 0, count: 0 }, observed: now };
  const kept = Math.min(1, Math.max(0, ENOUGH_FRESH_TASKS - fresh.count) / (old.fresh.count || 1));
  return {
    fresh: {
      wins: fresh.wins + kept * old.fresh.wins,
      count: fresh.count + kept * old.fresh.count,
    },
    observed: [...old.observed, ...now].slice(-Math.max(ENOUGH_OBSERVED_TASKS, now.length)),
  };
}

export function measureUnaided({ fresh, observed }: Recent): Unaided {
  const successRate =
    fresh.count >= LEAST_FRESH_TASKS
      ? rateOf(fresh)
      : sum(observed.map(rateOf)) / (observed.length || 1);
  return { successRate, potential: learningPotential(successRate) * shareWithinTasks(observed) };
}

/** Tasks that are always won and tasks that are always lost average to a half, and teach nothing. */
function shareWithinTasks(observed: Recent["observed"]): number {
  // Tasks that start alike differ only by chance, as on a slippery map, so they count as one.
  const alike = groupBy(observed, (each) => each.start ?? each);
  const repeated = [...alike.values()]
    .map((same) => ({
      wins: sum(same.map(({ wins }) => wins)),
      count: sum(same.map(({ count }) => count)),
    }))
    .filter(({ count }) => count > 1);
  const within = sum(
    repeated.map((each) => (learningPotential(rateOf(each)) * each.count) / (each.count - 1)),
  );
  const overall = repeated.length * learningPotential(sum(repeated.map(rateOf)) / repeated.length);
  return overall > 0 ? Math.min(1, within / overall) : 1;
}

function rateOf({ wins, count }: Tally): number {
  return wins / count;
}
