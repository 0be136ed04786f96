import { isList, isObject, type Json, mapScalars } from "../../core/json.js";
import { shorten } from "../../util/text.js";
import type { PlainValue } from "./api.js";

const MAX_TEXT_LENGTH = 8000;
const DIGITS = 5;

/** A number that JSON cannot hold becomes text. */
export function plainValue(value: Json): PlainValue {
  const fits = (each: Json) =>
    typeof each === "number" ? Number.isFinite(each) : typeof each !== "bigint";
  return mapScalars(value, (each) => (fits(each) ? each : String(each))) as PlainValue;
}

/** An action or an observation, for a person. An agent's observation starts with its text. */
export function printed(value: Json): string {
  const text = typeof value === "string" ? value : (agentText(value) ?? compact(value));
  return shorten(text, MAX_TEXT_LENGTH);
}

function agentText(value: Json): string | undefined {
  if (!isObject(value)) return undefined;
  const { text, data = null, ...others } = value;
  if (typeof text !== "string" || Object.keys(others).length > 0) return undefined;
  const isEmpty = data === null || (typeof data === "object" && Object.keys(data).length === 0);
  return isEmpty ? text : `${text}\n\ndata: ${compact(data)}`;
}

function compact(value: Json): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number" && !Number.isInteger(value))
    return String(Number(value.toPrecision(DIGITS)));
  if (isList(value)) return `[${value.slice(0, MAX_TEXT_LENGTH).map(compact).join(",")}]`;
  if (!isObject(value)) return String(value);
  return `{${Object.entries(value)
    .map(([key, item]) => `${key}: ${compact(item)}`)
    .join(", ")}}`;
}
