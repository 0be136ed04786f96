// JSON as other programs write it: a 64-bit integer is its digits, with no tag.

import { wellFormed } from "../../util/text.js";
import { isList, isObject, type Json, parseJson } from "../json.js";

/** A string, a number, or one of the words that Python writes for floats that are not finite. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*|NaN|-?Infinity/g;
const FLOATS: Record<string, string> = { NaN: "nan", Infinity: "inf", "-Infinity": "-inf" };

export function readPlainJson(text: string): Json {
  const tagged = text.replace(TOKEN, (token) => {
    if (/^-?\d{16,20}$/.test(token)) return `{"$int":"${token}"}`;
    return Object.hasOwn(FLOATS, token) ? `{"$float":"${FLOATS[token]}"}` : token;
  });
  return parseJson(tagged, "The message");
}

/** A float that is not finite becomes null. */
export function writePlainJson(value: Json): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "string") return JSON.stringify(wellFormed(value));
  if (isList(value)) return `[${value.map(writePlainJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${writePlainJson(key)}:${writePlainJson(item)}`).join(",")}}`;
}
