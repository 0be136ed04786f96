import { z } from "zod";
import { percent } from "../core/text.js";
import type { Band, Tally } from "./protocol.js";

const tally = z.object({ wins: z.number(), count: z.number() });
const NONE: Tally = { wins: 0, count: 0 };

export const trustSchema = z.object({
  /** Scales the lessons' share of the episodes. */
  level: z.number().default(1),
  /** Success on fresh tasks when it last rose. */
  best: tally.optional(),
  /** Fresh tasks that are still too few to judge by. */
  pending: tally.default(NONE),
  /** Readings in a row with no progress. */
  idle: z.int().default(0),
});

export type Trust = z.output<typeof trustSchema>;

export interface Reading {
  /** The trainer's episodes on fresh tasks with no lesson, in an epoch that had lessons. */
  readonly fresh: Tally;
  /** What those tasks can teach, from 0 to 1. */
  readonly plainPotential: number;
  /** Whether the policy has come further up its lessons than ever. */
  readonly lessonsAdvanced: boolean;
}

const LEAST_FRESH_TASKS = 20;
const PATIENCE = 2;

/** One-sided 95%. */
const TELLING_Z = 1.645;

/** Above this there is no room to rise, so lessons need only do no harm. */
const CEILING = 0.95;

/** Less weight moves to plain tasks where they have little to teach either. */
const LEAST_LEVEL = 0.1;
const LEAST_LEVEL_WITHOUT_POTENTIAL = 0.75;
const AMPLE_POTENTIAL = 0.5;

/** Do no harm: lessons keep their weight only while success on fresh, unwrapped training tasks rises. */
export function updateTrust(
  trust: Trust,
  { fresh, plainPotential, lessonsAdvanced }: Reading,
  band: Band,
): { trust: Trust; note?: string } {
  const now = { wins: trust.pending.wins + fresh.wins, count: trust.pending.count + fresh.count };
  if (now.count < LEAST_FRESH_TASKS) return { trust: { ...trust, pending: now } };
  const { level, best } = trust;
  if (!best) return { trust: { level, best: now, pending: NONE, idle: 0 } };

  const rate = now.wins / now.count;
  const change = standardScore(now, best);
  const [rose, fell] = [change > TELLING_Z, change < -TELLING_Z];
  if (rose || (rate >= CEILING && !fell)) {
    const raised = Math.min(1, 2 * level);
    return { trust: { level: raised, best: rose ? now : best, pending: NONE, idle: 0 } };
  }
  // A long task is not won from its start until the policy nears the top of a ladder.
  const isClimbing = rate < band.band_low && lessonsAdvanced && !fell;
  if (isClimbing) return { trust: { level: Math.min(1, 2 * level), best, pending: NONE, idle: 0 } };
  const idle = trust.idle + 1;
  if (idle < PATIENCE && !fell) return { trust: { level, best, pending: NONE, idle } };

  const lack = Math.max(0, 1 - plainPotential / AMPLE_POTENTIAL);
  const least = LEAST_LEVEL + lack * (LEAST_LEVEL_WITHOUT_POTENTIAL - LEAST_LEVEL);
  const lowered = Math.max(least, level / 2);
  const note =
    `Lessons have not raised success on fresh tasks (${percent(rate)} now, ` +
    `${percent(best.wins / best.count)} before), so they get ${percent(lowered)} of their usual weight.`;
  return { trust: { level: lowered, best, pending: NONE, idle }, note };
}

/** How many standard errors the first rate lies above the second. */
function standardScore(a: Tally, b: Tally): number {
  const pooled = (a.wins + b.wins) / (a.count + b.count);
  const error = Math.sqrt(pooled * (1 - pooled) * (1 / a.count + 1 / b.count));
  return error > 0 ? (a.wins / a.count - b.wins / b.count) / error : 0;
}
