import { createHash } from "node:crypto";
import { at } from "../util/arrays.js";
import { wellFormed } from "../util/text.js";
import {
  allocate,
  bytesOf,
  castTensor,
  type Dtype,
  isFloat,
  setScalar,
  type Tensor,
  wordsIn,
} from "./dtypes.js";
import {
  type ArrayReader,
  canonicalJson,
  type Json,
  type JsonObject,
  nest,
  parseJson,
  stringifyJson,
} from "./json.js";
import { flatten } from "./membership.js";
import { isTensorSpace, leavesOf, type Space, sizeOf } from "./spaces.js";

export interface TensorColumn extends Tensor {
  /** The shape of one row, and its number of elements. */
  readonly shape: readonly number[];
  readonly width: number;
  /** A Python environment gave these as NumPy scalars, and its clients should see the same. */
  numpyScalars: boolean;
}

/** Strings, or JSON texts. */
export interface TextColumn {
  readonly texts: string[];
}

export type Column = TensorColumn | TextColumn;

/** Some rows of a space's values: one column for each leaf, depth first. */
export type Batch = Column[];

export function isTensorColumn(column: Column): column is TensorColumn {
  return "data" in column;
}

export function tensorColumn(dtype: Dtype, shape: readonly number[], rows: number): TensorColumn {
  const width = sizeOf(shape);
  return { dtype, data: allocate(dtype, rows * width), shape, width, numpyScalars: false };
}

export function castColumn(column: TensorColumn, dtype: Dtype): TensorColumn {
  return column.dtype === dtype ? column : { ...column, ...castTensor(column, dtype) };
}

/** A Box action may have come as integers, which could not hold every value of the space's dtype. */
export function writableColumn(column: TensorColumn, dtype: Dtype): TensorColumn {
  if (column.dtype === dtype || isFloat(column.dtype)) return column;
  return castColumn(column, isFloat(dtype) || dtype === "uint64" ? dtype : "int64");
}

export function emptyBatch(space: Space, rows: number): Batch {
  return leavesOf(space).map(({ space: leaf }) =>
    isTensorSpace(leaf)
      ? tensorColumn(leaf.dtype, leaf.shape, rows)
      : { texts: new Array<string>(rows).fill(leaf.kind === "text" ? "" : "null") },
  );
}

/** An empty batch with the same dtypes. */
export function emptyLike(batch: Batch, rows: number): Batch {
  return batch.map((column) =>
    isTensorColumn(column)
      ? tensorColumn(column.dtype, column.shape, rows)
      : { texts: new Array<string>(rows).fill("") },
  );
}

/** Whether a batch has this many rows, of the same columns as `like` but for their dtypes. */
export function holdsRows(batch: Batch, rows: number, like: Batch): boolean {
  const fits = (column: Column, index: number) => {
    const model = at(like, index);
    if (!isTensorColumn(column)) return !isTensorColumn(model) && column.texts.length === rows;
    const { width, data } = column;
    return isTensorColumn(model) && width === model.width && data.length === rows * width;
  };
  return batch.length === like.length && batch.every(fits);
}

/** Copies row `from[i]` to row `to[i]`. Either list may be undefined, standing for 0, 1, 2... */
export function copyRows(
  target: Batch,
  to: readonly number[] | undefined,
  source: Batch,
  from: readonly number[] | undefined,
): void {
  const count = (to ?? from ?? []).length;
  for (const [index, column] of source.entries()) {
    if (isTensorColumn(column)) {
      copyTensorRows(target[index] as TensorColumn, to, column, from, count);
      continue;
    }
    const { texts } = target[index] as TextColumn;
    for (let i = 0; i < count; i++) {
      texts[to ? at(to, i) : i] = at(column.texts, from ? at(from, i) : i);
    }
  }
}

/** Below this many elements, a loop beats making a view to copy from. */
const SHORT_RUN = 32;

/** Moves whole words where it can. Code that met every dtype's array would be slow for each. */
function copyTensorRows(
  target: TensorColumn,
  to: readonly number[] | undefined,
  source: TensorColumn,
  from: readonly number[] | undefined,
  count: number,
): void {
  target.numpyScalars ||= source.numpyScalars;
  const { data } = castColumn(source, target.dtype);
  const size = data.BYTES_PER_ELEMENT;
  const view = size < 4 ? bytesOf : wordsIn;
  const width = size < 4 ? source.width * size : (source.width * size) / 4;
  const output = view(target.data);
  const input = view(data);
  for (let i = 0; i < count; ) {
    const write = to ? (to[i] as number) : i;
    const read = from ? (from[i] as number) : i;
    let run = 1;
    while (
      i + run < count &&
      (!to || to[i + run] === write + run) &&
      (!from || from[i + run] === read + run)
    ) {
      run++;
    }
    const length = run * width;
    if (length < SHORT_RUN) {
      for (let k = 0; k < length; k++)
        output[write * width + k] = input[read * width + k] as number;
    } else {
      output.set(input.subarray(read * width, read * width + length), write * width);
    }
    i += run;
  }
}

/** A new batch that holds these rows. */
export function takeRows(batch: Batch, rows: readonly number[]): Batch {
  const taken = emptyLike(batch, rows.length);
  copyRows(taken, undefined, batch, rows);
  return taken;
}

/** Moves each row to its lane, in a batch with a row for every lane. */
export function spreadRows(batch: Batch, lanes: readonly number[], laneCount: number): Batch {
  if (lanes.length === laneCount && lanes.every((lane, row) => lane === row)) return batch;
  const spread = emptyLike(batch, laneCount);
  copyRows(spread, lanes, batch, undefined);
  return spread;
}

/** One row as plain data. */
export function readValue(
  space: Space,
  batch: Batch,
  row: number,
  readArray: ArrayReader = nest,
): Json {
  let next = 0;
  const read = (part: Space): Json => {
    if (part.kind === "tuple") return part.spaces.map(read);
    if (part.kind === "dict") {
      return Object.fromEntries(part.spaces.map((child, i) => [part.keys[i], read(child)]));
    }
    const column = at(batch, next++);
    if (isTensorColumn(column)) return readArray(column, column.shape, row * column.width);
    const text = at(column.texts, row);
    return part.kind === "text" ? text : parseJson(text, undefined, readArray);
  };
  return read(space);
}

/** Writes plain data, which must have the space's form, into one row. */
export function writeValue(space: Space, batch: Batch, row: number, value: Json): void {
  let next = 0;
  const write = (part: Space, item: Json): void => {
    if (part.kind === "tuple" || part.kind === "dict") {
      for (const [i, child] of part.spaces.entries()) {
        write(child, (item as JsonObject)[part.kind === "dict" ? at(part.keys, i) : i] ?? null);
      }
      return;
    }
    const index = next++;
    let column = at(batch, index);
    if (!isTensorColumn(column)) {
      column.texts[row] = part.kind === "text" ? wellFormed(String(item)) : stringifyJson(item);
      return;
    }
    if (isTensorSpace(part)) column = batch[index] = writableColumn(column, part.dtype);
    for (const [i, element] of (flatten(item, column.shape) ?? []).entries()) {
      setScalar(column, row * column.width + i, element);
    }
  };
  write(space, value);
}

export function batchOf(space: Space, values: readonly Json[]): Batch {
  const batch = emptyBatch(space, values.length);
  for (const [row, value] of values.entries()) writeValue(space, batch, row, value);
  return batch;
}

/** Names one row's value. Stages store it, so it must never change. */
export function hashRow(space: Space, batch: Batch, row: number): string {
  const hash = createHash("sha256");
  const leaves = leavesOf(space);
  for (const [index, column] of batch.entries()) {
    if (isTensorColumn(column)) {
      hash.update(bytesOf(column.data.subarray(row * column.width, (row + 1) * column.width)));
    } else {
      const text = at(column.texts, row);
      hash.update(canonicalJson(at(leaves, index).space.kind === "text" ? text : parseJson(text)));
    }
  }
  return hash.digest("hex").slice(0, 16);
}
