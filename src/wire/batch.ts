import type { Batch, Column } from "../core/batch.js";
import { isTensorColumn } from "../core/batch.js";
import {
  bytesOf,
  type Dtype,
  dataFromBytes,
  isDtype,
  itemSize,
  type TensorData,
} from "../core/dtypes.js";
import { invalid } from "../core/errors.js";
import { showShape, sizeOf } from "../core/spaces.js";
import { wellFormed } from "../util/text.js";
import { scratchArray } from "./fast-path/buffers.js";
import type { Batch__Output, Batch as BatchMessage } from "./generated/rigline/v1/Batch.js";
import type { Column__Output, Column as ColumnMessage } from "./generated/rigline/v1/Column.js";
import type { Dtype__Output } from "./generated/rigline/v1/Dtype.js";

const DTYPE_NAMES: { [dtype in Dtype]?: Dtype__Output } = {};

export function encodeDtype(dtype: Dtype): Dtype__Output {
  DTYPE_NAMES[dtype] ??= `DTYPE_${dtype.toUpperCase()}` as Dtype__Output;
  return DTYPE_NAMES[dtype];
}

export function decodeDtype(message: Dtype__Output): Dtype {
  const name = String(message).slice("DTYPE_".length).toLowerCase();
  if (isDtype(name)) return name;
  throw invalid(`${message} is not a known dtype.`);
}

/** Reads a buffer that must hold a whole number of rows of `width` elements. */
export function decodeData(dtype: Dtype, bytes: Uint8Array, width = 1): TensorData {
  const rowSize = width * itemSize(dtype);
  if (rowSize === 0 ? bytes.length === 0 : bytes.length % rowSize === 0) {
    return dataFromBytes(dtype, bytes);
  }
  const rows = `rows of ${rowSize} bytes`;
  throw invalid(
    `A buffer of ${bytes.length} bytes cannot hold a whole number of ${rows}. Check its dtype and shape.`,
  );
}

export function encodeColumn(column: Column): ColumnMessage {
  if (!isTensorColumn(column)) return { texts: column.texts.map(wellFormed) };
  const { dtype, shape, data, numpyScalars } = column;
  return { dtype: encodeDtype(dtype), shape: [...shape], data: bytesOf(data), numpyScalars };
}

export function decodeColumn(message: Column__Output): Column {
  if (message.dtype === "DTYPE_UNSPECIFIED") return { texts: message.texts };
  const { shape, numpyScalars } = message;
  const [dtype, width] = [decodeDtype(message.dtype), sizeOf(shape)];
  if (!Number.isSafeInteger(width)) {
    throw invalid(`The shape ${showShape(shape)} is too large.`);
  }
  return { dtype, shape, width, numpyScalars, data: decodeData(dtype, message.data, width) };
}

export function encodeBatch(batch: Batch): BatchMessage {
  return { columns: batch.map(encodeColumn) };
}

export function decodeBatch(message: Batch__Output | null | undefined): Batch {
  return message?.columns.map(decodeColumn) ?? [];
}

/** Some rows of a batch, as a message. */
export function encodeRows(batch: Batch, rows: readonly number[]): BatchMessage {
  const encode = (column: Column): ColumnMessage => {
    if (!isTensorColumn(column))
      return { texts: rows.map((row) => wellFormed(column.texts[row] as string)) };
    const { dtype, shape, width, numpyScalars } = column;
    const [size, source] = [width * itemSize(dtype), bytesOf(column.data)];
    const data = Buffer.allocUnsafe(rows.length * size);
    for (let i = 0; i < rows.length; i++)
      copyBytes(data, i * size, source, (rows[i] as number) * size, size);
    return { dtype: encodeDtype(dtype), shape: shape as number[], data, numpyScalars };
  };
  return { columns: batch.map(encode) };
}

/** Copies a message's rows into these rows of a batch. Returns false if their shapes or dtypes differ. */
export function decodeInto(
  batch: Batch,
  rows: readonly number[],
  message: Batch__Output | null | undefined,
): boolean {
  const columns = message?.columns ?? [];
  const fits = ({ dtype, data, texts }: Column__Output, index: number) => {
    const column = batch[index] as Column;
    if (!isTensorColumn(column)) return texts.length === rows.length;
    const size = rows.length * column.width * itemSize(column.dtype);
    return dtype === encodeDtype(column.dtype) && data.length === size;
  };
  if (columns.length !== batch.length || !columns.every(fits)) return false;
  for (let index = 0; index < batch.length; index++) {
    const column = batch[index] as Column;
    const { data, texts, numpyScalars } = columns[index] as Column__Output;
    if (!isTensorColumn(column)) {
      for (let i = 0; i < rows.length; i++) column.texts[rows[i] as number] = texts[i] as string;
      continue;
    }
    column.numpyScalars ||= numpyScalars;
    const [size, target] = [data.length / rows.length, bytesOf(column.data)];
    for (let i = 0; i < rows.length; i++)
      copyBytes(target, (rows[i] as number) * size, data, i * size, size);
  }
  return true;
}

/** Below this many bytes, a loop beats making a view to copy from. */
const SHORT_ROW = 48;

export function copyBytes(
  target: Uint8Array,
  to: number,
  source: Uint8Array,
  from: number,
  size: number,
): void {
  if (size < SHORT_ROW) for (let k = 0; k < size; k++) target[to + k] = source[from + k] as number;
  else target.set(new Uint8Array(source.buffer, source.byteOffset + from, size), to);
}

/** Seeds as two buffers: the values, and whether each is set. */
export function encodeSeeds(seeds: readonly (bigint | undefined)[]) {
  const [values, seeded] = [
    scratchArray(BigUint64Array, seeds.length),
    scratchArray(Uint8Array, seeds.length),
  ];
  for (const [row, seed] of seeds.entries()) {
    if (seed === undefined) continue;
    values[row] = seed;
    seeded[row] = 1;
  }
  return { seeds: bytesOf(values), seeded };
}
