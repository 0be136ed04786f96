import { createHash } from "node:crypto";
import { shorten } from "../util/text.js";
import { eachInTurns } from "../util/turns.js";
import { base64Of, dataFromBytes, isDtype, narrow, scalarAt, type Tensor } from "./dtypes.js";
import { invalid, messageOf } from "./errors.js";

/** Plain data. An integer beyond 2^53 is a bigint, and a number may be infinite or NaN. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [key: string]: Json;
}

export function isList(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A copy in which `change` has replaced each value that is not a list or an object. */
export function mapScalars(value: Json, change: (scalar: Json) => Json): Json {
  if (isList(value)) return value.map((item) => mapScalars(item, change));
  if (!isObject(value)) return change(value);
  const entries = Object.entries(value).map(([key, item]) => [key, mapScalars(item, change)]);
  return Object.fromEntries(entries);
}

/** Turns the array of this shape that starts at `offset` into plain data. */
export type ArrayReader = (tensor: Tensor, shape: readonly number[], offset?: number) => Json;

/** Reads plain or typed JSON as plain data: tuples become lists, and by default so do arrays. */
export function parseJson(text: string, what = "The JSON", readArray: ArrayReader = nest): Json {
  try {
    if (!text.includes('"$')) return JSON.parse(text);
    return JSON.parse(text, (_, value) => untag(value, readArray));
  } catch (error) {
    throw invalid(`${what} cannot be read: ${messageOf(error)}`);
  }
}

/** Plain JSON, with no tags read, or undefined if the text is none. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Reads an object, such as an info, for which "" stands for {}. */
export function parseObject(text: string, what = "The JSON"): JsonObject {
  const value = text === "" ? {} : parseJson(text, what);
  if (isObject(value)) return value;
  throw invalid(`${what} must be an object, not ${show(value)}.`);
}

export function stringifyJson(value: Json): string {
  return write(value, false);
}

/** A string as it is, and any other value as JSON. */
export function asText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

/** The same text for the same data, whatever the order of its keys. */
export function canonicalJson(value: Json): string {
  return write(value, true);
}

/**
 * The text of `stringifyJson`, or with `sortKeys` of `canonicalJson`, in pieces. It suits data whose
 * bulk lies in the items of lists and the members of objects near its top.
 */
export function* jsonChunks(value: Json, sortKeys = false, depth = 0): Generator<string> {
  if (isList(value)) {
    yield "[";
    for (const [index, item] of value.entries())
      yield `${index > 0 ? "," : ""}${write(item ?? null, sortKeys, depth + 1)}`;
    yield "]";
    return;
  }
  const isCut = isObject(value) && !(value instanceof Uint8Array) && depth < MAX_CUT;
  const keys = isCut ? keysOf(value, sortKeys) : [];
  if (keys.length === 0 || keys.some((key) => key.startsWith("$"))) {
    yield write(value, sortKeys, depth);
    return;
  }
  for (const [index, key] of keys.entries()) {
    yield `${index > 0 ? "," : "{"}${JSON.stringify(key)}:`;
    yield* jsonChunks((value as JsonObject)[key] ?? null, sortKeys, depth + 1);
  }
  yield "}";
}

export function contentHash(value: Json): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex").slice(0, 16);
}

/** A value for an error message. */
export function show(value: Json | undefined): string {
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  return value === undefined ? "nothing" : shorten(stringifyJson(value));
}

/** Joins two typed JSON objects as text, which keeps their types. A repeated key's last value wins. */
export function mergeObjectTexts(first: string, second: string): string {
  if (first === "" || first === "{}") return second;
  if (second === "" || second === "{}") return first;
  if (first.startsWith('{"$map"') || second.startsWith('{"$map"')) {
    return stringifyJson({ ...parseObject(first), ...parseObject(second) });
  }
  return `${first.slice(0, -1)},${second.slice(1)}`;
}

/** The elements from `offset` on, as nested lists of this shape. */
export function nest(tensor: Tensor, shape: readonly number[], offset = 0): Json {
  let next = offset;
  const build = (axis: number): Json => {
    const length = shape[axis];
    if (length !== undefined) return Array.from({ length }, () => build(axis + 1));
    const scalar = scalarAt(tensor, next++);
    return tensor.dtype === "bool" ? scalar !== 0 : scalar;
  };
  return build(0);
}

/** Deeper data would exhaust the stack. */
const MAX_DEPTH = 1200;
/** `jsonChunks` gives an object at this depth in one piece. */
const MAX_CUT = 8;

function keysOf(value: JsonObject, sortKeys: boolean): string[] {
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return sortKeys ? keys.sort() : keys;
}

function write(value: Json, sortKeys: boolean, depth = 0): string {
  if (depth > MAX_DEPTH) {
    throw invalid(`A value nests more than ${MAX_DEPTH} deep.`);
  }
  if (typeof value === "number") {
    // Written as digits, a float this large would be read back as an integer.
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) return value.toExponential();
    if (Number.isFinite(value)) return Object.is(value, -0) && !sortKeys ? "-0.0" : String(value);
    return `{"$float":"${Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf"}"}`;
  }
  if (typeof value === "bigint") {
    return typeof narrow(value) === "number" ? String(value) : `{"$int":"${value}"}`;
  }
  if (isList(value))
    return `[${value.map((item) => write(item ?? null, sortKeys, depth + 1)).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  // A trace holds its large arrays as bytes until it is written.
  if (value instanceof Uint8Array) return `"${base64Of(value)}"`;
  const keys = keysOf(value, sortKeys);
  const isMap = keys.some((key) => key.startsWith("$"));
  const entries = keys.map((key) => {
    const text = write(value[key] ?? null, sortKeys, depth + 1);
    return isMap ? `[${JSON.stringify(key)},${text}]` : `${JSON.stringify(key)}:${text}`;
  });
  return isMap ? `{"$map":[${entries.join(",")}]}` : `{${entries.join(",")}}`;
}

const INFINITIES = new Map([
  ["inf", Infinity],
  ["-inf", -Infinity],
]);

function untag(value: Json, readArray: ArrayReader): Json {
  if (!isObject(value)) return value;
  const [tag, ...others] = Object.keys(value);
  if (!tag?.startsWith("$") || others.length > 0) return value;
  const body = value[tag] ?? null;
  try {
    if (tag === "$int") return narrow(BigInt(String(body)));
    if (tag === "$float") return INFINITIES.get(String(body)) ?? Number.NaN;
    if (tag === "$map") return Object.fromEntries(body as [string, Json][]);
  } catch {
    throw new Error(`${show(body)} is no ${tag}`);
  }
  if (tag === "$tuple" || tag === "$bytes") return body;
  if (!isObject(body)) return value;
  if (tag === "$scalar") return body.value ?? null;
  // A number or a flag of another library's type, such as a tensor, must not read as a string.
  if (tag === "$object") return body.item ?? (body.falsy === true ? false : (body.repr ?? null));
  const dtype = String(body.dtype);
  if (tag !== "$array" || !isDtype(dtype)) return value;
  const data = dataFromBytes(dtype, Buffer.from(String(body.data), "base64"));
  const shape = body.shape as number[];
  if (shape.reduce((size, length) => size * length, 1) !== data.length) {
    throw new Error(`an array of shape [${shape}] holds ${data.length} elements`);
  }
  return data.length === 0 ? [] : readArray({ dtype, data }, shape);
}

/** The text of `stringifyJson`, for data whose bulk lies in lists of objects. */
export async function stringifyInTurns(value: Json): Promise<string> {
  const chunks: string[] = [];
  await eachInTurns(jsonChunks(value), (chunk) => chunks.push(chunk));
  return chunks.join("");
}

export function definedFields(fields: Readonly<Record<string, Json | undefined>>): JsonObject {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as JsonObject;
}
