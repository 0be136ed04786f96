// Whether training on the plain task is getting somewhere by itself. While it is, search waits.

import { z } from "zod";
import type { JournalEntry } from "../../curriculum/journal.js";
import { errorOfDifference, extend, type Moments, meanOf } from "../../stats/moments.js";

const sampleSchema = z.object({ count: z.number(), sum: z.number(), squares: z.number() });
const readingSchema = z.object({ score: sampleSchema, envReturn: sampleSchema });

type Reading = z.output<typeof readingSchema>;

export const plainProgressSchema = z.object({
  /** The first episodes, and those that last showed a rise. */
  first: readingSchema.optional(),
  best: readingSchema.optional(),
  /** Episodes that are still too few to compare. */
  pending: readingSchema.optional(),
  /** The trainer's steps at the last rise. */
  roseAt: z.number().optional(),
});

export type PlainProgress = z.output<typeof plainProgressSchema>;

const MIN_EPISODES = 12;
const MIN_STANDARD_ERRORS = 2.5;

/** A rise must add this much to all the gain so far. */
const MIN_SHARE_OF_GAIN = 0.1;

/** Learning slows down, so the wait for the next rise is this share of the steps before the last. */
const PATIENCE = 0.25;

/** Reads an epoch's plain episodes in two halves, so that even the first epoch can show a rise. */
export function updateProgress(
  old: PlainProgress,
  entries: readonly JournalEntry[],
  trained: number,
): PlainProgress {
  let { first, best, pending, roseAt } = old;
  const middle = entries.length >> 1;
  for (const half of [entries.slice(0, middle), entries.slice(middle)]) {
    const scores = half.map(({ score }) => score);
    const returns = half.flatMap(({ envReturn }) =>
      Number.isFinite(envReturn) ? [envReturn] : [],
    );
    const reading: Reading = {
      score: extend(pending?.score, scores),
      envReturn: extend(pending?.envReturn, returns as number[]),
    };
    pending = reading.score.count < MIN_EPISODES ? reading : undefined;
    if (pending) continue;
    first ??= reading;
    best ??= reading;
    const readings = [first, best, reading];
    if (
      hasRisen(readings.map(({ score }) => score)) ||
      hasRisen(readings.map(({ envReturn }) => envReturn))
    )
      [best, roseAt] = [reading, trained];
  }
  return { first, best, pending, roseAt };
}

export function isProgressing({ roseAt }: PlainProgress, trained: number): boolean {
  return roseAt !== undefined && trained <= roseAt * (1 + PATIENCE);
}

/** Welch's test of the newest sample against the best. A mean that only creeps up has not risen. */
function hasRisen(samples: readonly Moments[]): boolean {
  const [first, best, newest] = samples as [Moments, Moments, Moments];
  const noise = MIN_STANDARD_ERRORS * errorOfDifference(newest, best);
  const creep = MIN_SHARE_OF_GAIN * (meanOf(best) - meanOf(first));
  // Where nothing varies, rounding must not pass for a rise.
  const rounding = 1e-6 * Math.abs(meanOf(best));
  return meanOf(newest) - meanOf(best) > Math.max(noise, creep, rounding);
}
