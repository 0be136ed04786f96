// Compares two mathematical answers: expressions, equations, and lists, tuples, intervals, sets and
// matrices of them.

import { tryOrUndefined } from "../../../../core/errors.js";
import { getOrSet } from "../../../../util/cache.js";
import { compactMath, plainDecimal, plainMath } from "../spelling.js";
import { areProportional, type Expression, expressionOf, haveSameValues } from "./expression.js";
import { isPercentage, quantityOf, unitsAgree } from "./quantity.js";

export interface Comparison {
  readonly key: string;
  readonly given: string;
  readonly question: string;
}

/** `shape` is "list", "union", "matrix", or the brackets of a tuple or interval. Otherwise it is one item. */
interface Answer {
  readonly text: string;
  readonly shape?: string;
  readonly items?: readonly Answer[];
  /** The x of "x = 5". */
  readonly name?: string | undefined;
}

const MAX_ITEMS = 32;
const ASKS_FOR_ORDER =
  /(?<!\bany )\border\b|\b(?:sort|revers|arrang|ascending|descending|sequence|respectively|coordinates|copy|repeat|next)|\b(?:least|smallest|greatest|largest) to\b/i;
const NAMED =
  /^((?:[a-zA-Z]|\\[a-z]+)(?:_\{?\w+\}?)?(?:\([a-z]\))?|\([a-z](?:, ?[a-z])+\)) ?[=∈≈] ?(.+)$/;
const MATRIX = /^\\begin ?\{[pb]matrix\}(.*)\\end ?\{[pb]matrix\}$/;
const BETWEEN = /^(?:([^<≤]+)([<≤]))? ?([a-z]) ?(?:([<≤])([^<≤]+))?$/;
/** Such as a date, a score or a range of years, whose value is not what is meant. */
const JOINED_NUMBERS = /^\d+(?: ?[-+*] ?\d+)+$|^\d+(?:\/\d+){2,}$/;

export function areEqual({ key, given, question }: Comparison): boolean {
  const comparer = new Comparer(question);
  const parsed = (text: string) =>
    answerOf(plainMath(text).replace(/\\text ?\{ ?(and|or) ?\}/g, " $1 "));
  return tryOrUndefined(() => comparer.same(parsed(key), parsed(given))) ?? false;
}

function answerOf(written: string): Answer {
  const text = written.trim();
  const group = (shape: string, parts: string[], name?: string): Answer => {
    if (parts.length > MAX_ITEMS) throw new RangeError("There are too many items to compare.");
    return { text, shape, items: parts.map(answerOf), name };
  };
  if (plainDecimal(quantityOf(text).amount) !== undefined) return { text };
  const listed = splitOutsideBrackets(text, /^(?:,? (?:and|or) |[,;])/);
  if (listed.length > 1) return group("list", listed.flatMap(withBothSigns));
  const [, name, value] = NAMED.exec(text) ?? [];
  if (name && value) return { ...answerOf(value), name: compactMath(name) };
  const united = splitOutsideBrackets(text, /^∪/);
  if (united.length > 1) return group("union", united);
  const [, members] = /^\\\{(.*)\\\}$/.exec(text) ?? [];
  if (members) return group("list", splitOutsideBrackets(members, /^,/).flatMap(withBothSigns));
  if (text.includes("±")) return group("list", withBothSigns(text));
  const rows = MATRIX.exec(text)?.[1]
    ?.split("\\\\")
    .filter((row) => row.trim());
  if (rows?.some((row) => row.includes("&")))
    return group(
      "matrix",
      rows.map((row) => `(${row.replaceAll("&", ",")})`),
    );
  if (rows) return group("()", rows);
  const [, opening, inside = "", closing] = /^([([])(.*)([)\]])$/.exec(text) ?? [];
  const parts = splitOutsideBrackets(inside, /^,/);
  if (parts.length > 1) return group(`${opening}${closing}`, parts);
  const [, low = "-∞", above, variable, below, high = "∞"] = BETWEEN.exec(ascending(text)) ?? [];
  if (!above && !below) return { text };
  return group((above === "≤" ? "[" : "(") + (below === "≤" ? "]" : ")"), [low, high], variable);
}

function withBothSigns(text: string): string[] {
  if (!text.includes("±")) return [text];
  if (text.indexOf("±") !== text.lastIndexOf("±")) throw new SyntaxError("± is ambiguous here.");
  return ["+", "-"].map((sign) => text.replace("±", sign));
}

/** "x > 2" as "2 < x". */
function ascending(text: string): string {
  if (/[<≤]/.test(text)) return text;
  const parts = text.split(/ ?([>≥]) ?/).reverse();
  return parts.join("").replaceAll(">", "<").replaceAll("≥", "≤");
}

function splitOutsideBrackets(text: string, separator: RegExp): string[] {
  const parts: string[] = [];
  let [start, depth] = [0, 0];
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    depth += Number("([{".includes(character)) - Number(")]}".includes(character));
    const [found] = (depth === 0 && index >= start && separator.exec(text.slice(index))) || [];
    if (!found) continue;
    parts.push(text.slice(start, index));
    start = index + found.length;
  }
  return [...parts, text.slice(start)];
}

function withoutBraces(text: string): string {
  return compactMath(text).replace(/[{} ]/g, "");
}

class Comparer {
  private readonly expressions = new Map<string, Expression | null>();

  constructor(private readonly question: string) {}

  same(key: Answer, given: Answer): boolean {
    if (key.name && given.name && key.name !== given.name) return false;
    const [wanted, offered] = [key.items, given.items];
    // Several spellings of one value, as in "0.5 or 1/2", are not a hedge.
    if (offered && given.shape === "list" && key.shape !== "list")
      return offered.every((item) => this.same(key, item));
    if (!wanted || !offered) return !wanted && !offered && this.sameItem(key, given);
    if (key.shape !== given.shape || wanted.length !== offered.length) return false;
    const isSet = key.shape === "union" || key.text.startsWith("\\{");
    if (!isSet && (key.shape !== "list" || ASKS_FOR_ORDER.test(this.question)))
      return wanted.every((item, index) => this.same(item, offered[index] as Answer));
    const left = [...offered];
    return wanted.every((item) => {
      const index = left.findIndex((other) => this.same(item, other));
      return index >= 0 && left.splice(index, 1);
    });
  }

  private sameItem(key: Answer, given: Answer): boolean {
    const spelling = ({ text }: Answer) => compactMath(text).replace(/^\+/, "");
    if (spelling(key) === spelling(given)) return true;
    const isSolved = key.name !== undefined && !this.expression(key.text)?.hasVariables;
    if (key.text.includes("=") || (key.name && !isSolved && given.text.includes("=")))
      return this.sameEquation(key, given);
    // Of "6 * 3 = 18" the result counts, and of "1/3 ≈ 0.33" the side that is written as the key is.
    const sides = (given.text.split("=").at(-1) ?? "").split("≈");
    if (given.text.includes("=") && this.expression(given.text.split("=")[0] ?? "")?.hasVariables)
      return false;
    return this.sameValue(key.text, sides.at(key.text.includes(".") ? -1 : 0)?.trim() ?? "");
  }

  private sameEquation(key: Answer, given: Answer): boolean {
    const [wanted, offered] = [key, given].map(({ name, text }) => {
      const sides = [...(name ? [name] : []), ...text.split("=")];
      return sides.length === 2 && this.expression(`(${sides.join(")-(")})`);
    });
    if (!wanted || !offered || !wanted.hasVariables || this.isCopied(given.text)) return false;
    return areProportional(wanted, offered);
  }

  private sameValue(keyText: string, givenText: string): boolean {
    const [key, given] = [quantityOf(keyText), quantityOf(givenText)];
    if (JOINED_NUMBERS.test(key.amount)) return false;
    const [wanted, offered] = [this.expression(key.amount), this.expression(given.amount)];
    if (!wanted || !offered || wanted.hasVariables !== offered.hasVariables) return false;
    // Otherwise a reply could win by restating the problem, as "6 * 3" does for "What is 6 times 3?".
    if (wanted.isNumber && !offered.isWorkedOut) return false;
    const isKey = withoutBraces(given.amount) === withoutBraces(key.amount);
    if (!isKey && !offered.isNumber && this.isCopied(given.amount)) return false;
    if (unitsAgree(key, given) && haveSameValues(wanted, offered)) return true;
    const [percentage, share] = isPercentage(key) ? [key, given] : [given, key];
    if (!isPercentage(percentage) || share.unit.length > 0) return false;
    const [a, b] = [this.expression(`(${percentage.amount})/100`), this.expression(share.amount)];
    return Boolean(a && b && haveSameValues(a, b));
  }

  private isCopied(text: string): boolean {
    return withoutBraces(this.question).includes(withoutBraces(text));
  }

  private expression(text: string): Expression | null {
    return getOrSet(
      this.expressions,
      text,
      () => tryOrUndefined(() => expressionOf(text.trim())) ?? null,
    );
  }
}
