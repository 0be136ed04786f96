// Separates an amount from its unit.

export interface Quantity {
  readonly amount: string;
  /** Its words, each in one spelling. */
  readonly unit: readonly string[];
  /** A symbol or `\text{}` marks it as a unit. Plain words may be part of a name, as in "12 Monkeys". */
  readonly isMarked: boolean;
}

/** Words that are part of the mathematics. */
export const MATH_WORDS = "sqrt|arcsin|arccos|arctan|sin|cos|tan|cot|sec|csc|exp|log|ln|pi";

const UNIT_NAMES = [
  "mm millimeter millimetre",
  "cm centimeter centimetre",
  "m meter metre",
  "km kilometer kilometre",
  "in inch inche",
  "ft foot feet",
  "mi mile",
  "g gram",
  "kg kilogram",
  "lb pound",
  "l liter litre",
  "ml milliliter millilitre",
  "s sec second",
  "min minute",
  "h hr hour",
  "deg degree",
].map((names) => names.split(" "));
const SCALES = new Map(Object.entries({ hundred: 2, thousand: 3, million: 6, billion: 9 }));

const MARKED_UNIT = /\^ ?\{? ?\\circ ?\}?|%|\\text ?\{([^{}]*)\}/g;
const UNIT_START = new RegExp(
  String.raw`(?<=[\d})]|\\pi)(?: (?!(?:${MATH_WORDS})\b(?!$)|pi$)(?=\p{L}{2}|a |[mgshlL](?:$|[/^]))|(?=(?:[ckm]m|kg|ml)$)|(?=/\p{L}{3}))`,
  "u",
);
const UNIT = /^(?:[\p{L} ,.'/-]|\^\{?[23]\}?)+$/u;
/** Words after an amount that deny it, or make another amount of it. */
const QUALIFIER =
  /\b(?:or|either|maybe|perhaps|possibly|wrong|incorrect|plus|minus|half|quarter|one|two|three|four|five|six|seven|eight|nine|ten)\b|^(?:is not|isn't|and|squared|cubed|factorial|dozen|trillion|thirds?|fourths?|fifths?|tenths?|hundredths?)\b/i;

/** `text` is in the spelling of `plainMath`. */
export function quantityOf(text: string): Quantity {
  const spelled = text
    .replace(MARKED_UNIT, (mark, words) => ` ${words ?? (mark === "%" ? "percent" : "degrees")}`)
    .replace(/ +/g, " ")
    .replace(/ \^/g, "^")
    .trim();
  const start = spelled.search(UNIT_START);
  const tail = spelled.slice(start).trim().toLowerCase();
  if (start < 0 || !UNIT.test(tail) || QUALIFIER.test(tail))
    return {
      amount: text.replace(/\\text ?\{([^{}]*)\}/g, "$1"),
      unit: [],
      isMarked: false,
    };
  const words = (tail.match(/\p{L}+/gu) ?? []).filter((it) => !/^(square|sq|cubic|per)$/.test(it));
  const scale = SCALES.get(words[0] ?? "");
  return {
    amount: spelled.slice(0, start) + (scale ? `*10^{${scale}}` : ""),
    unit: words.slice(scale ? 1 : 0).map(usualName),
    isMarked: text.search(MARKED_UNIT) >= 0,
  };
}

/** A reply may add a unit, or leave out a marked one. It may not give another. */
export function unitsAgree(key: Quantity, given: Quantity): boolean {
  if (given.unit.length === 0 && key.isMarked) return true;
  return key.unit.every((word, index) => word === given.unit[index]);
}

export function isPercentage({ unit }: Quantity): boolean {
  return unit[0] === "percent";
}

/** Whether the quantity is in degrees, metres or the like, and so cannot be a price. */
export function isMeasurement({ unit, isMarked }: Quantity): boolean {
  return isMarked && UNIT_NAMES.some(([name]) => name === unit[0]);
}

function usualName(word: string): string {
  const singular = word.replace(/(?<=..)s$/, "");
  return UNIT_NAMES.find((names) => names.includes(singular))?.[0] ?? singular;
}
