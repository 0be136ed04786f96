import type { Rollout } from "../../lanes/rollout.js";
import { chanceBelow } from "../../stats/distributions.js";
import { type Band, tallyOf } from "./protocol.js";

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
