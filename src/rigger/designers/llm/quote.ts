import { withoutOutput } from "../../../core/errors.js";
import { isList, isObject, type Json, stringifyJson } from "../../../core/json.js";
import { shorten } from "../../../util/text.js";

/** A tensor with more elements than this is described, not listed. */
const MAX_ELEMENTS = 160;

/**
 * The only way into a prompt for anything that an environment had a hand in. It is one line of JSON
 * with every "<" escaped, so nothing in it can close the tag or start a line of its own.
 */
export function quote(value: Json, characters: number): string {
  const escaped = stringifyJson(value).replace(
    /[<\u0085\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `<data>${cut(escaped, characters)}</data>`;
}

/** A cut may fall inside a surrogate pair, and providers and protobuf refuse half of one. */
export function cut(text: string, characters: number): string {
  return shorten(text, characters).replace(/\p{Surrogate}/gu, "");
}

/** The value with its floats rounded, and its large tensors replaced by a few figures. */
export function compact(value: Json): Json {
  if (typeof value === "number")
    return Number.isInteger(value) ? value : Number(value.toPrecision(4));
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, compact(item)]));
  return isList(value) ? (summaryOf(value) ?? value.map(compact)) : value;
}

function summaryOf(list: readonly Json[]): Json | undefined {
  const shape: number[] = [];
  for (let part: Json | undefined = list; isList(part); part = part[0]) shape.push(part.length);
  const elements = (list as unknown[]).flat(shape.length);
  const isNumeric = (element: unknown) => ["number", "bigint", "boolean"].includes(typeof element);
  if (elements.length <= MAX_ELEMENTS || !elements.every(isNumeric)) return undefined;
  const figures = { min: Infinity, max: -Infinity, mean: 0, non_zero: 0 };
  for (const element of elements.map(Number)) {
    figures.min = Math.min(figures.min, element);
    figures.max = Math.max(figures.max, element);
    figures.mean += element / elements.length;
    if (element !== 0) figures.non_zero++;
  }
  return compact({ shape, ...figures });
}

/** A traceback quotes the environment's source, which may be its verifier's, and tests print answers. */
export function withoutInternals(reason: string): string {
  const text = withoutOutput(reason);
  return text.replace(/(Traceback \(most recent|\n\s+at ).*/s, " (The traceback is left out.)");
}
