import type { Fate } from "../../../validator.js";

const MOST_TRIES = 5;

/** One round's bisection of a family's strength, for a level that the policy wins some of the time. */
export class Hunt {
  /** The level to try next, in this round or the one after. */
  level: number;
  isOver = false;
  private highestEasy = -1;
  private lowestHard: number;
  private tries = 0;
  /** From a remembered level the answer is probably near, so the steps start small. */
  private stride: number;

  constructor(levels: number, remembered: number | undefined) {
    this.lowestHard = levels;
    this.level = Math.min(levels - 1, remembered ?? (levels - 1) >> 1);
    this.stride = remembered === undefined ? levels : 1;
  }

  learn(fate: Fate): void {
    this.isOver = true;
    if (fate === "trivial") this.highestEasy = this.level;
    else if (fate === "impossible" || fate === "unwinnable") this.lowestHard = this.level;
    else return;
    if (this.highestEasy + 1 === this.lowestHard) return;
    const middle = (this.highestEasy + this.lowestHard) >> 1;
    this.level = Math.max(this.level - this.stride, Math.min(this.level + this.stride, middle));
    this.stride *= 2;
    this.isOver = ++this.tries === MOST_TRIES;
  }
}
