// As nested lists an image takes a hundred times its size. So a trace keeps each large array once, as
// bytes, and its steps refer to it as {"array": HASH, "dtype": DTYPE, "shape": SHAPE}.

import { createHash } from "node:crypto";
import { bytesOf, dataFromBytes, isDtype, itemSize } from "../../core/dtypes.js";
import { type ArrayReader, isList, isObject, type Json, nest } from "../../core/json.js";
import { sizeOf } from "../../core/spaces.js";

/** Arrays with no more elements than this stay nested lists, which people can read. */
const MAX_NESTED_ELEMENTS = 512;

/** Finds an array's bytes, or their base64 text, by its hash. */
export type ArrayLookup = (hash: string) => Uint8Array | string | undefined;

/** Gathers the large arrays of one episode. */
export class ArrayCollector {
  /** Undefined until there is one. */
  byHash: Record<string, Uint8Array> | undefined;

  readonly read: ArrayReader = (tensor, shape, offset = 0) => {
    const size = sizeOf(shape);
    if (size <= MAX_NESTED_ELEMENTS) return nest(tensor, shape, offset);
    const bytes = bytesOf(tensor.data.subarray(offset, offset + size));
    const hash = createHash("sha256").update(bytes).digest().toString("hex", 0, 8);
    this.byHash ??= {};
    this.byHash[hash] ??= bytes.slice();
    return { array: hash, dtype: tensor.dtype, shape };
  };
}

export function lookupIn(arrays: Readonly<Record<string, Uint8Array | string>> = {}): ArrayLookup {
  return (hash) => (Object.hasOwn(arrays, hash) ? arrays[hash] : undefined);
}

/** A trace's value, with nested lists in place of each reference whose array `lookup` has. */
export function expandArrays(value: Json, lookup: ArrayLookup): Json {
  if (isList(value)) return value.map((item) => expandArrays(item, lookup));
  if (!isObject(value)) return value;
  const { array, dtype, shape } = value;
  const found = typeof array === "string" ? lookup(array) : undefined;
  if (found !== undefined && typeof dtype === "string" && isDtype(dtype) && isShape(shape)) {
    const bytes = typeof found === "string" ? Buffer.from(found, "base64") : found;
    if (bytes.length === sizeOf(shape) * itemSize(dtype))
      return nest({ dtype, data: dataFromBytes(dtype, bytes) }, shape);
  }
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, expandArrays(item, lookup)]),
  );
}

function isShape(value: Json | undefined): value is readonly number[] {
  return isList(value) && value.every((length) => Number.isInteger(length) && Number(length) > 0);
}
