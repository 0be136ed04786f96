// Lessons can harm a policy that would learn by itself. So wherever the plain task has something to
// teach, it takes turns with them, and whichever has the turn keeps it while it makes progress.

import { z } from "zod";
import type { JournalEntry } from "../../curriculum/journal.js";
import { wilsonInterval } from "../../stats/intervals.js";
import { errorOfDifference, extend, type Moments, meanOf } from "../../stats/moments.js";
import { groupBy } from "../../util/arrays.js";
import type { Tally } from "../validation/protocol.js";
import { MIN_PROGRESS } from "./scheduler.js";

const sampleSchema = z.object({ count: z.number(), sum: z.number(), squares: z.number() });
const readingSchema = z.object({ score: sampleSchema, envReturn: sampleSchema });

type Reading = z.output<typeof readingSchema>;

export const turnsSchema = z.object({
  holder: z.enum(["plain", "lessons"]).default("lessons"),
  /** The strongest signal that the plain task has given. */
  signal: z.number().default(0),
  /** The trainer's steps when the turn began, or last made progress. */
  roseAt: z.number().default(0),
  /** Plain episodes: the first, those that last showed a rise, and all since those. */
  first: readingSchema.optional(),
  best: readingSchema.optional(),
  since: readingSchema.optional(),
  /** The highest frontier of this turn's lessons. */
  frontier: z.number().optional(),
});

export type Turns = z.output<typeof turnsSchema>;

/** What the plain task gives a trainer to learn from. */
export const Signal = { none: 0, variedReturns: 1, commonWins: 2 } as const;

/** What happens in no more than this share of the episodes teaches little. */
export const RARE = 0.1;

/** What has happened fewer times may be luck, however few the episodes. */
const MIN_COMMON = 4;

const MIN_EPISODES_TO_COMPARE = 12;
const MIN_STANDARD_ERRORS = 2.5;

/** A rise must add this much to all the gain so far. */
const MIN_SHARE_OF_GAIN = 0.1;

/** Fewer plain episodes could not show that plain training has stalled. */
const MIN_EPISODES_TO_STALL = 100;

/** Once wins are common, plain training is waited for this many times longer, and lessons that much less. */
const WAIT_FACTOR = 3;

export interface EpochSummary {
  /** The trainer's episodes on the plain task, and all its steps so far. */
  readonly entries: readonly JournalEntry[];
  readonly trained: number;
  readonly score: number;
  readonly signal: number;
  readonly isMastered: boolean;
  /** The log of the usual frontier along wins, if there are any. */
  readonly frontier: number | undefined;
}

/** Takes in an epoch of training, and says whose the next one is. */
export function afterEpoch(old: Turns, epoch: EpochSummary, turnLength: number): Turns {
  const { trained, signal, isMastered } = epoch;
  const turns = { ...old };
  if (readPlainEpisodes(turns, epoch.entries) || readFrontier(turns, epoch)) turns.roseAt = trained;
  if (signal > turns.signal) return afterSignal(turns, signal, trained);

  const { holder, roseAt, best, since } = turns;
  const factor = turns.signal === Signal.commonWins ? WAIT_FACTOR : 1;
  // Learning slows down, so the wait for the next rise grows with the steps before the last.
  const waited = (trained - roseAt) / (roseAt * turnLength);
  if (holder === "plain") {
    // Plain training has lost the wins that earned it the turn, so waiting cannot help.
    const hasCollapsed = turns.signal === Signal.commonWins && epoch.score <= RARE;
    if (hasCollapsed && epoch.frontier !== undefined) return backToLessons(turns, trained);
    const episodes = since?.score.count ?? 0;
    const hasStalled = waited > factor && episodes >= MIN_EPISODES_TO_STALL * factor;
    return hasStalled && !isMastered ? handTo("lessons", turns, trained) : turns;
  }
  const hasFallen = isComparable(since) && best && exceeds(best.score, since.score);
  const hasEnded =
    turns.signal === Signal.commonWins && (waited > 1 / factor || hasFallen || isMastered);
  return hasEnded ? handTo("plain", turns, trained) : turns;
}

/** The plain task gets a turn each time that its signal is stronger than ever before. */
export function afterSignal(turns: Turns, signal: number, trained: number): Turns {
  return signal > turns.signal ? handTo("plain", { ...turns, signal }, trained) : turns;
}

/** Lessons take the turn as if wins were still rare, so only the plain task's signal can end it. */
export function backToLessons(turns: Turns, trained: number): Turns {
  return handTo("lessons", { ...turns, signal: Signal.variedReturns }, trained);
}

/** The signal of recent plain episodes, from their wins and their returns. */
export function signalOf({ wins, count }: Tally, returns: readonly (number | undefined)[]): number {
  if (isCommon(wins, count)) return Signal.commonWins;
  const known = returns.filter((each) => Number.isFinite(each));
  const repeats = [...groupBy(known, Number).values()].map(({ length }) =>
    length > 1 ? length : 0,
  );
  const unusual = known.length - Math.max(0, ...repeats);
  return isCommon(unusual, known.length) ? Signal.variedReturns : Signal.none;
}

function isCommon(times: number, count: number): boolean {
  return times >= MIN_COMMON && wilsonInterval(Math.min(1, times / count), count)[0] > RARE;
}

function handTo(holder: Turns["holder"], turns: Turns, trained: number): Turns {
  // The last rise may have been partly luck, so a turn is measured against what came after it.
  const best = isComparable(turns.since) ? turns.since : turns.best;
  return { ...turns, holder, roseAt: trained, best, since: undefined, frontier: undefined };
}

/** Reads the episodes in two halves, so that even the first epoch can show a rise. */
function readPlainEpisodes(turns: Turns, entries: readonly JournalEntry[]): boolean {
  let hasRisen = false;
  const middle = entries.length >> 1;
  for (const half of [entries.slice(0, middle), entries.slice(middle)]) {
    turns.since = readingOf(half, turns.since);
    const { first, best, since } = turns;
    // A quick rise shows in the newest episodes, and a slow one only in all since the last.
    const readings = [readingOf(half), since].filter(isComparable);
    const rise = first && best ? readings.find((each) => isRise(first, best, each)) : readings[0];
    if (!rise) continue;
    hasRisen ||= best !== undefined;
    Object.assign(turns, { first: first ?? rise, best: rise, since: undefined });
  }
  return hasRisen;
}

/** Lessons make progress long before it shows on the plain task. */
function readFrontier(turns: Turns, { frontier, score }: EpochSummary): boolean {
  if (turns.holder === "plain") return false;
  // While most episodes are lost, search gets the time that it needs for a first win.
  if (frontier === undefined) return score < 0.5;
  if (frontier < (turns.frontier ?? -Infinity) + MIN_PROGRESS) return false;
  turns.frontier = frontier;
  return true;
}

function readingOf(entries: readonly JournalEntry[], earlier?: Reading): Reading {
  const scores = entries.map(({ score }) => score);
  const returns = entries.map(({ envReturn }) => envReturn ?? Number.NaN).filter(Number.isFinite);
  return { score: extend(earlier?.score, scores), envReturn: extend(earlier?.envReturn, returns) };
}

function isComparable(reading: Reading | undefined): reading is Reading {
  return reading !== undefined && reading.score.count >= MIN_EPISODES_TO_COMPARE;
}

/** A mean that only creeps up has not risen. */
function isRise(first: Reading, best: Reading, newest: Reading): boolean {
  return (["score", "envReturn"] as const).some((measure) => {
    const gain = meanOf(best[measure]) - meanOf(first[measure]);
    return exceeds(newest[measure], best[measure], MIN_SHARE_OF_GAIN * gain);
  });
}

/** Welch's test. */
function exceeds(one: Moments, other: Moments, margin = 0): boolean {
  const noise = MIN_STANDARD_ERRORS * errorOfDifference(one, other);
  // Where nothing varies, rounding must not pass for a difference.
  const rounding = 1e-6 * Math.abs(meanOf(other));
  return meanOf(one) - meanOf(other) > Math.max(noise, margin, rounding);
}
