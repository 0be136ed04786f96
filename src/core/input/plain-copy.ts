import type { Json } from "../json.js";
import { LocatedError } from "./located.js";

const MAX_DEPTH = 100;

/**
 * A deep copy as plain data: typed arrays become lists, and undefined properties are left out.
 * What JSON would silently lose, such as a Map or a function, is refused.
 */
export function plainCopy(value: unknown, path: (string | number)[] = []): Json {
  if (value === null || value === undefined) return null;
  if (typeof value === "function" || typeof value === "symbol") throw notPlain(typeof value, path);
  if (typeof value !== "object") return value as Json;
  if (path.length > MAX_DEPTH) {
    const why = "it contains itself, or is nested too deeply.";
    throw new LocatedError("invalid_argument", path.slice(0, 3), why);
  }
  const copyAt = (key: string | number, item: unknown): Json => {
    path.push(key);
    const copy = plainCopy(item, path);
    path.pop();
    return copy;
  };
  if (Array.isArray(value)) return Array.from(value, (item, index) => copyAt(index, item));
  if (ArrayBuffer.isView(value)) return Array.from(value as Float64Array);
  const tag = Object.prototype.toString.call(value);
  if (tag !== "[object Object]") throw notPlain(tag.slice("[object ".length, -1), path);
  const entries: [string, Json][] = [];
  for (const [key, item] of Object.entries(value)) {
    if (item !== undefined) entries.push([key, copyAt(key, item)]);
  }
  return Object.fromEntries(entries);
}

function notPlain(type: string, path: readonly (string | number)[]): LocatedError {
  const why = `a ${type} is not plain data. Use lists, objects, strings, numbers and booleans.`;
  return new LocatedError("invalid_argument", [...path], why);
}
