/** Four cards never take either part near 2^53, so all arithmetic is exact. */
export type Fraction = readonly [numerator: number, denominator: number];

export const OPERATORS = ["+", "-", "*", "/"] as const;
export type Operator = (typeof OPERATORS)[number];

export const TARGET = 24;

export function isTarget(number: Fraction): boolean {
  return number[1] !== 0 && number[0] === TARGET * number[1];
}

/** Not in lowest terms. A division by zero gives a zero denominator. */
export function calculate(left: Fraction, operator: Operator, right: Fraction): Fraction {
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

export function compare(left: Fraction, right: Fraction): number {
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
