import { sum } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";

/** A value depends on another if it has followed it this often, and is this much likelier there. */
const MIN_COUNT = 5;
const MIN_LIKELIHOOD_RATIO = 8;

interface Tally {
  count: number;
  time: number;
}

/** Counts which value of a feature follows which. */
export class Transitions {
  private readonly after = new Map<number, Map<number, Tally>>();

  /** Search returns to the same steps again and again, so a repeat at the same `time` is no evidence. */
  add(before: number, after: number, time: number): void {
    const tallies = getOrSet(this.after, before, () => new Map<number, Tally>());
    const tally = getOrSet(tallies, after, () => ({ count: 1, time }));
    if (tally.time !== time) tally.count++;
    tally.time = time;
  }

  /** Whether some value comes almost only after one particular value. */
  get showsDependence(): boolean {
    const rows = [...this.after.values()];
    const stepsOf = (row: Map<number, Tally>) => sum([...row.values()].map(({ count }) => count));
    const allSteps = sum(rows.map(stepsOf));
    return rows.some((row) => {
      const steps = stepsOf(row);
      return [...row].some(([value, { count }]) => {
        const elsewhere = sum(rows.map((each) => each.get(value)?.count ?? 0)) - count;
        const chanceElsewhere = (elsewhere + 1) / (allSteps - steps);
        return count >= MIN_COUNT && count / steps >= MIN_LIKELIHOOD_RATIO * chanceElsewhere;
      });
    });
  }
}
