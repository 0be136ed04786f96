// How much a policy reviews easier values of the parameters. It may forget one value while it keeps
// its neighbours, so a few values cannot stand for the rest.

import { sum } from "../../util/arrays.js";
import type { Row } from "../scheduler/table.js";

/** Each row that is always won gets the setting `review`, over this. */
const ROWS_PER_REVIEW = 5;

/** What a row gains, as a multiple of that: for its losses, and for its learnability once the target is won. */
const LOSS_FACTOR = 4;
const LEARNABILITY_FACTOR = 60;

/** Once the target is won this often, even the rows that prefixes led past are reviewed. */
const TARGET_IS_LEARNT = 0.5;

const MAX_SHARE = 0.5;

/** The least share of each row. The better the target is known, the more goes to the rows that have slipped. */
export function reviewFloors(
  rows: readonly Row[],
  mastered: readonly Row[],
  targetScore: number,
  review: number,
): [Row, number][] {
  const reviewed = targetScore >= TARGET_IS_LEARNT ? rows : mastered;
  const each = review / Math.min(ROWS_PER_REVIEW, reviewed.length);
  const floors = reviewed.map((row): [Row, number] => {
    // Fading keeps the ratio, so a row's last known rate stands until it is played again.
    const { score, episodes } = row.counts;
    const rate = episodes > 0 ? score / episodes : 1;
    const gain = LOSS_FACTOR * (1 - rate) + LEARNABILITY_FACTOR * targetScore * rate * (1 - rate);
    return [row, each * (1 + gain)];
  });
  const scale = Math.min(1, Math.max(MAX_SHARE, review) / sum(floors.map(([, floor]) => floor)));
  return floors.map(([row, floor]) => [row, floor * scale]);
}
