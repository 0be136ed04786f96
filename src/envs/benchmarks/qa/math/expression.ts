// Works out an expression's value with mathjs: exactly while it is rational, and else in floating point.
// The tree is walked here and never compiled, so no text is run and the cost of each operation is bounded.

import * as math from "mathjs";
import { Random } from "../../../../core/random.js";
import { range } from "../../../../util/arrays.js";
import { isMixedNumber, toInfix } from "./infix.js";

type Value = math.Fraction | math.Complex | number;

export interface Expression {
  /** At a few fixed values of its variables. */
  readonly values: readonly Value[];
  readonly hasVariables: boolean;
  /** It has no sum or product left to work out, apart from a mixed number's or a power of ten. */
  readonly isWorkedOut: boolean;
  /** It is a decimal, or a fraction in its lowest terms. */
  readonly isNumber: boolean;
}

/** A tower of powers, or anything else that is larger than this, has no value. */
const MAX_BITS = 8192;
const MAX_FACTORIAL = 900;
const SAMPLE_POINTS = 4;
const RELATIVE_TOLERANCE = 1e-12;
/** A decimal with this many digits is a float that a program printed, such as 0.30000000000000004. */
const FLOAT_DIGITS = 15;

/** It keeps every digit of a number. */
const parser = math.create(
  { parseDependencies: math.parseDependencies } as math.FactoryFunctionMap,
  {
    number: "BigNumber",
  },
);
const CONSTANTS = new Map<string, Value>(
  Object.entries({ pi: Math.PI, e: Math.E, i: math.complex(0, 1) }),
);
const { add, subtract, multiply, divide, unaryMinus, unaryPlus, abs } = math;
const { pow, sqrt, nthRoot, exp, log, sin, cos, tan, cot, sec, csc, asin, acos, atan } = math;
/** These give a fraction when they are given fractions. */
const RATIONAL = operationsOf({ add, subtract, multiply, divide, unaryMinus, unaryPlus, abs });
const OPERATIONS = new Map([
  ...RATIONAL,
  ...operationsOf({ pow, sqrt, nthRoot, exp, log }),
  ...operationsOf({ sin, cos, tan, cot, sec, csc, asin, acos, atan }),
]);

function operationsOf(byName: object) {
  return new Map<string, (...operands: Value[]) => Value>(Object.entries(byName));
}

/** Throws if the text is not understood, or has no value. */
export function expressionOf(text: string): Expression {
  const infix = toInfix(text);
  const tree = parser.parse(infix);
  let hasVariables = false;
  const valueAt = (point: number) =>
    evaluate(tree, (name) => {
      hasVariables = true;
      return sample(name, point);
    });
  const first = valueAt(0);
  const values = range(SAMPLE_POINTS).map((it) => (it > 0 && hasVariables ? valueAt(it) : first));
  const flat = infix.replace(/[()]/g, "");
  const [, denominator] = /^-?\d+\/(\d+)$/.exec(flat) ?? [];
  const isScientific = /^-?[\d.]+\*10\^-?\d+$/.test(flat);
  return {
    values,
    hasVariables,
    isWorkedOut:
      isMixedNumber(text) ||
      isScientific ||
      !/[\w!][-+*]|\/.*\//.test(flat.replace(/(?<=\d)e[+-]/i, "")),
    isNumber:
      /^[-+]?[\d.]+$/.test(flat) || (math.isFraction(first) && String(first.d) === denominator),
  };
}

export function haveSameValues(a: Expression, b: Expression): boolean {
  return a.values.every((value, point) => isSame(value, b.values[point] ?? Number.NaN));
}

/** Whether one is a constant multiple of the other, as with two ways to write an equation. */
export function areProportional(a: Expression, b: Expression): boolean {
  const ratios = a.values.map((value, point) => apply("divide", [value, b.values[point] ?? 0]));
  const [first = 0] = ratios;
  return !isSame(first, 0) && ratios.every((ratio) => isSame(ratio, first));
}

function isSame(a: Value, b: Value): boolean {
  if (math.isFraction(a) && math.isFraction(b)) return a.equals(b);
  const [x, y] = [inexact(a), inexact(b)];
  const distance = magnitude(math.subtract(x, y) as Value);
  return distance <= RELATIVE_TOLERANCE * Math.min(magnitude(x), magnitude(y));
}

function evaluate(node: math.MathNode, variable: (name: string) => Value): Value {
  if (math.isParenthesisNode(node)) return evaluate(node.content, variable);
  if (math.isConstantNode(node)) return literal(node.value as unknown as math.BigNumber);
  if (math.isSymbolNode(node)) return CONSTANTS.get(node.name) ?? variable(node.name);
  if (!math.isOperatorNode(node) && !math.isFunctionNode(node))
    throw new SyntaxError(`${node.type} is not understood.`);
  const operands = node.args.map((each) => evaluate(each, variable));
  return apply(math.isOperatorNode(node) ? node.fn : node.fn.name, operands);
}

function literal(number: math.BigNumber): Value {
  if (!(Math.abs(number.e) * Math.log2(10) <= MAX_BITS)) throw tooLarge();
  if (!number.isInteger() && number.precision() >= FLOAT_DIGITS) return number.toNumber();
  return math.fraction(number.toFixed());
}

function apply(name: string, operands: Value[]): Value {
  const result =
    (operands.every(math.isFraction) && applyExactly(name, operands)) ||
    approximate(name, operands);
  if (math.isFraction(result) ? bitsOf(result) > MAX_BITS : !Number.isFinite(magnitude(result)))
    throw tooLarge();
  return result;
}

function applyExactly(name: string, operands: math.Fraction[]): Value | undefined {
  if (RATIONAL.has(name)) return RATIONAL.get(name)?.(...operands);
  const [first, second] = operands;
  if (name === "pow" && first && second?.d === 1n) {
    if ((bitsOf(first) - 1) * Math.abs(second.valueOf()) > MAX_BITS || bitsOf(second) > 32)
      throw tooLarge();
    return first.pow(second);
  }
  if (name === "factorial") return factorial(first);
  if (name !== "combinations" || !first || !second) return undefined;
  return factorial(first).div(factorial(second).mul(factorial(first.sub(second))));
}

function approximate(name: string, operands: Value[]): Value {
  const operation = OPERATIONS.get(name);
  if (!operation) throw new SyntaxError(`${name} is not understood here.`);
  return operation(...operands.map(inexact));
}

function factorial(value: math.Fraction | undefined): math.Fraction {
  if (value?.d !== 1n || value.s < 0 || value.n > MAX_FACTORIAL) throw tooLarge();
  return math.fraction(range(Number(value.n)).reduce((all, it) => all * BigInt(it + 1), 1n));
}

/** Of both signs, so that |x| differs from x. The same name always gets the same values. */
function sample(name: string, point: number): Value {
  const random = new Random(
    BigInt(`0x${Buffer.from(`${point}${name}`).toString("hex")}`) % 2n ** 61n,
  );
  const isNegative = point === 1 || (point > 1 && random.next() < 0.5);
  return math.fraction((isNegative ? -1 : 1) * (500 + random.below(2500)), 1009);
}

function inexact(value: Value): number | math.Complex {
  if (!math.isFraction(value)) return value;
  const number = value.valueOf();
  if (!Number.isFinite(number) || (number === 0 && value.n !== 0n)) throw tooLarge();
  return number;
}

function magnitude(value: Value): number {
  return Number(math.abs(inexact(value)));
}

function bitsOf({ n, d }: math.Fraction): number {
  return (n > d ? n : d).toString(2).length;
}

function tooLarge(): RangeError {
  return new RangeError("The expression has no value that can be worked out.");
}
