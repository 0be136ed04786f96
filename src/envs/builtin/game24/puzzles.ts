// The arithmetic of Game of 24, and the hands that can be won.
import { contentHash } from "../../../core/json.js";
import type { NamedTask } from "../../../core/tasks.js";
import { range } from "../../../util/arrays.js";
import { lazy } from "../../../util/lazy.js";

/** Four cards never take either part near 2^53, so all arithmetic is exact. */
export type Fraction = readonly [numerator: number, denominator: number];

export const OPERATORS = ["+", "-", "*", "/"] as const;
type Operator = (typeof OPERATORS)[number];

export const TARGET = 24;

export function isTarget(number: Fraction): boolean {
  return number[1] !== 0 && number[0] === TARGET * number[1];
}

/** Not in lowest terms. A division by zero gives a zero denominator. */
function calculate(left: Fraction, operator: Operator, right: Fraction): Fraction {
  if (operator === "*") return [left[0] * right[0], left[1] * right[1]];
  if (operator === "/") return [left[0] * right[1], left[1] * right[0]];
  const sign = operator === "+" ? 1 : -1;
  return [left[0] * right[1] + sign * right[0] * left[1], left[1] * right[1]];
}

function inLowestTerms([numerator, denominator]: Fraction): Fraction {
  const divisorOf = (a: number, b: number): number => (b === 0 ? a : divisorOf(b, a % b));
  const divisor = Math.sign(denominator) * divisorOf(Math.abs(numerator), Math.abs(denominator));
  return [numerator / divisor, denominator / divisor];
}

function compare(left: Fraction, right: Fraction): number {
  return left[0] * right[1] - right[0] * left[1];
}

export function showFraction([numerator, denominator]: Fraction): string {
  return denominator === 1 ? String(numerator) : `${numerator}/${denominator}`;
}

export interface ArithmeticMove {
  readonly left: Fraction;
  readonly operator: Operator;
  readonly right: Fraction;
  readonly result: Fraction;
  /** The numbers that the move did not use. */
  readonly others: readonly Fraction[];
}

/** Every move on these numbers, once each however often a number repeats. */
export function movesOn(numbers: readonly Fraction[]): ArithmeticMove[] {
  const picks = (from: readonly Fraction[]) =>
    from
      .map((number, index) => ({ number, index, rest: from.toSpliced(index, 1) }))
      .filter(({ number, index }) => from.findIndex((each) => !compare(each, number)) === index);
  const moves: ArithmeticMove[] = [];
  for (const { number: left, rest } of picks(numbers)) {
    for (const { number: right, rest: others } of picks(rest)) {
      for (const operator of OPERATORS) {
        if (operator === "/" && right[0] === 0) continue;
        const result = inLowestTerms(calculate(left, operator, right));
        moves.push({ left, operator, right, result, others });
      }
    }
  }
  return moves;
}

export function numbersAfter({ others, result }: ArithmeticMove): Fraction[] {
  return [...others, result].sort(compare);
}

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
