import { type Batch, isTensorColumn } from "./batch.js";
import { bytesOf } from "./dtypes.js";

/** The last column read, since its rows are read in turn and a view costs more than a small row. */
let viewed: ArrayBufferView | undefined;
let bytes: Uint8Array = new Uint8Array(0);

/** A quick 53-bit hash, for telling values apart in memory. It is never stored. */
export class Fingerprint {
  private low = 0x811c9dc5 | 0;
  private high = 0x9e3779b9 | 0;

  add(word: number): this {
    this.low = Math.imul(this.low ^ word, 0x01000193);
    this.high = Math.imul(this.high ^ word, 0x5bd1e995);
    this.high ^= this.high >>> 15;
    return this;
  }

  addRow(batch: Batch, row: number): this {
    for (const column of batch) {
      if (isTensorColumn(column)) {
        if (viewed !== column.data) [viewed, bytes] = [column.data, bytesOf(column.data)];
        const size = column.width * column.data.BYTES_PER_ELEMENT;
        for (let i = row * size, end = i + size; i < end; i++) this.add(bytes[i] as number);
      } else {
        const text = column.texts[row] ?? "";
        for (let i = 0; i < text.length; i++) this.add(text.charCodeAt(i));
        this.add(-1);
      }
    }
    return this;
  }

  get value(): number {
    return (this.high >>> 11) * 2 ** 32 + (this.low >>> 0);
  }
}

export function fingerprintOf(batch: Batch, row: number): number {
  return new Fingerprint().addRow(batch, row).value;
}
