import type { Status } from "./judge.js";

/**
 * A binary search over levels 0 to n - 1, from easy to hard, for one that is neither too easy nor too
 * hard. After a first guess the answer is probably near, so the moves start at one level and double.
 */
export class LevelSearch {
  /** The level to try next. Once the search is over, it is the last one that was tried. */
  level: number;
  /** The levels that were found too easy and too hard. They are -1 and the count of levels at first. */
  bracket: { readonly easy: number; readonly hard: number };
  /** It was stopped, or no level is left inside the bracket. */
  isOver: boolean;
  private stride: number;

  constructor(levels: number, guess?: number) {
    this.bracket = { easy: -1, hard: levels };
    this.isOver = levels < 1;
    this.level = Math.max(0, Math.min(levels - 1, guess ?? (levels - 1) >> 1));
    this.stride = guess === undefined ? levels : 1;
  }

  /** Takes the outcome at `level`: too easy, too hard, or a reason to look no further. */
  learn(outcome: "easy" | "hard" | "stop"): void {
    const { level, stride } = this;
    if (outcome !== "stop") this.bracket = { ...this.bracket, [outcome]: level };
    const { easy, hard } = this.bracket;
    this.isOver = outcome === "stop" || hard - easy <= 1;
    if (this.isOver) return;
    this.level = Math.max(level - stride, Math.min(level + stride, (easy + hard) >> 1));
    this.stride *= 2;
  }
}

/** What a candidate's status says of its level. A witness that fails may be too long for the level. */
export function outcomeOf(status: Status): "easy" | "hard" | "stop" {
  if (status === "trivial") return "easy";
  return status === "impossible" || status === "unwinnable" ? "hard" : "stop";
}
