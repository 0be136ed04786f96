import { contentHash } from "../../../core/json.js";
import type { NamedTask } from "../../../core/tasks.js";
import { range } from "../../../util/arrays.js";
import { lazy } from "../../../util/lazy.js";
import {
  type ArithmeticMove,
  calculate,
  compare,
  type Fraction,
  isTarget,
  movesOn,
  OPERATORS,
} from "./arithmetic.js";

const HIGHEST_CARD = 13;
const ONE_TEST_IN = 5;

/** Every hand of four cards that can make 24. An id is the cards in ascending order: "3-3-8-8". */
export const allPuzzles = lazy(findPuzzles);

export function cardsOf(id: string): Fraction[] {
  return id.split("-").map((card) => [Number(card), 1]);
}

function findPuzzles(): NamedTask[] {
  return hands(4, 1).flatMap((hand) => {
    const id = hand.join("-");
    const moves = movesOn(cardsOf(id)).filter((move) => !isMirror(move));
    const openings = moves.filter(opensWin).length;
    if (openings === 0) return [];
    const isTest = Number.parseInt(contentHash(id).slice(0, 8), 16) % ONE_TEST_IN === 0;
    return { id, attributes: { split: isTest ? "test" : "train", difficulty: grade(openings) } };
  });
}

/** 8 + 3 is the same move as 3 + 8. */
function isMirror({ left, operator, right }: ArithmeticMove): boolean {
  return (operator === "+" || operator === "*") && compare(left, right) > 0;
}

function opensWin({ result, others }: ArithmeticMove): boolean {
  const [b, c] = others as [Fraction, Fraction];
  const wins = (x: Fraction, y: Fraction, last: Fraction) =>
    anyResult(x, y, (made) => made[1] !== 0 && anyResult(made, last, isTarget));
  return wins(result, b, c) || wins(result, c, b) || wins(b, c, result);
}

function anyResult(a: Fraction, b: Fraction, holds: (result: Fraction) => boolean): boolean {
  for (const operator of OPERATORS) if (holds(calculate(a, operator, b))) return true;
  return holds(calculate(b, "-", a)) || holds(calculate(b, "/", a));
}

/** By how many first moves can still lead to 24. */
function grade(openings: number): string {
  return openings === 1 ? "hard" : openings <= 4 ? "medium" : "easy";
}

function hands(size: number, lowest: number): number[][] {
  if (size === 0) return [[]];
  const cards = range(HIGHEST_CARD + 1).slice(lowest);
  return cards.flatMap((card) => hands(size - 1, card).map((rest) => [card, ...rest]));
}
