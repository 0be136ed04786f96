import type { Settings } from "../../curriculum/definition.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { chanceBelow } from "../../stats/distributions.js";

/** Episodes, and how many of them were won. One that faulted was not. */
export interface Tally {
  readonly wins: number;
  readonly count: number;
}

export type Place = "impossible" | "accepted" | "trivial";

export type Band = Pick<Settings, "band_low" | "band_high">;

type ProtocolSettings = Band &
  Pick<Settings, "protocol" | "validation_rollouts" | "max_validation_rollouts">;

/** The chance of lying in the band that settles a case. A wrong lesson costs more than a lost one. */
const SURELY_INSIDE = 0.9;
const SURELY_OUTSIDE = 0.17;

const DEFAULT_CAP_IN_SETS = 5;

export function tallyOf(rollouts: readonly Rollout[]): Tally {
  return { wins: rollouts.filter(isWin).length, count: rollouts.length };
}

export function placeInBand({ wins, count }: Tally, band: Band): Place {
  if (wins / count < band.band_low) return "impossible";
  return wins / count > band.band_high ? "trivial" : "accepted";
}

/** Whether more episodes would be unlikely to move the rate across an end of the band. */
export function isClear(tally: Tally, band: Band): boolean {
  if (tally.count === 0) return false;
  const inside = chanceBelow(band.band_high, tally) - chanceBelow(band.band_low, tally);
  return placeInBand(tally, band) === "accepted"
    ? inside >= SURELY_INSIDE
    : inside <= SURELY_OUTSIDE;
}

export function maxRollouts(settings: ProtocolSettings): number {
  const { protocol, validation_rollouts: first, max_validation_rollouts: cap } = settings;
  return protocol === "five_and_five" ? first : (cap ?? first * DEFAULT_CAP_IN_SETS);
}

/** How many more rollouts a candidate gets; 0 once it is settled. */
export function moreRollouts(tally: Tally, settings: ProtocolSettings): number {
  const first = settings.validation_rollouts;
  if (tally.count === 0) return first;
  if (tally.count >= first && isClear(tally, settings)) return 0;
  return Math.min(Math.ceil(first / 2), maxRollouts(settings) - tally.count);
}

const MAX_RANDOM_ROLLOUTS = 20;

/** Two losses are enough to clear a lesson, as most are cleared. */
const RANDOM_ROLLOUTS_PER_BATCH = 2;
const SURELY_WITHIN = 0.98;

/** How many more episodes a random policy should play, to tell whether a lesson plays itself. */
export function moreRandomRollouts(rollouts: readonly Rollout[], band: Band): number {
  const tally = tallyOf(rollouts);
  if (tally.count > 0 && chanceBelow(band.band_high, tally) >= SURELY_WITHIN) return 0;
  return Math.min(RANDOM_ROLLOUTS_PER_BATCH, MAX_RANDOM_ROLLOUTS - rollouts.length);
}

/** The reason to reject a lesson on which a random policy gave these rollouts, if there is one. */
export function whyRandomPlayWins(rollouts: readonly Rollout[], band: Band): string | undefined {
  const { wins, count } = tallyOf(rollouts);
  if (count === 0 || wins / count <= band.band_high) return undefined;
  return `It plays itself: a random policy won ${wins} of ${count} rollouts, which is above ${band.band_high}.`;
}
