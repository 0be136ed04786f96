// Ways to avoid allocating memory on each step. None of them changes what a step does.

import { type Batch, type Column, copyRows, isTensorColumn, takeRows } from "../../core/batch.js";
import { ARRAYS, type Dtype, type TensorData } from "../../core/dtypes.js";
import { cutFrames } from "../framing.js";

const SLAB_BYTES = 64 * 1024;
const MAX_SCRATCH_BYTES = SLAB_BYTES / 8;

let slab = new ArrayBuffer(SLAB_BYTES);
let used = 0;

interface ArrayKind<T> {
  new (buffer: ArrayBuffer, offset: number, length: number): T;
  readonly BYTES_PER_ELEMENT: number;
}

/**
 * A zeroed array for use within one request. Small ones are cut from a shared slab, since allocating
 * costs more than filling. No part is handed out twice, but keeping an array keeps its whole slab alive.
 */
export function scratchArray<T>(Kind: ArrayKind<T>, length: number): T {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  if (bytes > MAX_SCRATCH_BYTES) return new Kind(new ArrayBuffer(bytes), 0, length);
  if (used + bytes > SLAB_BYTES) [slab, used] = [new ArrayBuffer(SLAB_BYTES), 0];
  const array = new Kind(slab, used, length);
  used += (bytes + 7) & ~7;
  return array;
}

/** Smaller chunks are not worth the call. */
const MIN_FREED_BYTES = 1 << 14;

let closedPort: InstanceType<typeof MessageChannel>["port1"] | undefined;

/**
 * Frees a buffer at once, by transferring it to a closed port. Otherwise a stream of images causes a
 * full garbage collection every 64 MB, which costs more than all its copies.
 */
export function freeChunk({ buffer, length }: Uint8Array): void {
  if (length < MIN_FREED_BYTES || length !== buffer.byteLength) return;
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}

/** From this size on, new memory costs more in page faults than the copy that fills it. */
const MIN_POOLED_BYTES = 1 << 16;
const MAX_POOLED_BATCHES = 4;

/** Keeps large batches once they have been sent, and reuses them for later responses. */
export class BufferPool {
  private readonly pooled: { readonly rows: number; readonly batch: Batch }[] = [];

  /** As `takeRows`. Every `batch` must have the same columns. */
  take(batch: Batch, rows: readonly number[]): Batch {
    if (!isLarge(batch, rows.length)) return takeScratchRows(batch, rows);
    const place = this.pooled.findLastIndex((each) => each.rows === rows.length);
    const [spare] = place < 0 ? [] : this.pooled.splice(place, 1);
    if (!spare) return takeRows(batch, rows);
    copyRows(spare.batch, undefined, batch, rows);
    return spare.batch;
  }

  /** Returns a callback that gives the batch back to the pool, or undefined for a small batch. */
  recycler(batch: Batch, rows: number): (() => void) | undefined {
    if (!isLarge(batch, rows)) return undefined;
    return () => {
      if (this.pooled.push({ rows, batch }) > MAX_POOLED_BATCHES) this.pooled.shift();
    };
  }
}

function isLarge(batch: Batch, rows: number): boolean {
  return batch.some(
    (each) =>
      isTensorColumn(each) && rows * each.width * each.data.BYTES_PER_ELEMENT >= MIN_POOLED_BYTES,
  );
}

/** As `takeRows`, for a batch that is dropped within a request. */
export function takeScratchRows(batch: Batch, rows: readonly number[]): Batch {
  const taken = batch.map((column): Column => {
    if (!isTensorColumn(column)) return { texts: new Array<string>(rows.length).fill("") };
    const { dtype, shape, width } = column;
    const data = allocateScratch(dtype, rows.length * width);
    return { dtype, data, shape, width, numpyScalars: false };
  });
  copyRows(taken, undefined, batch, rows);
  return taken;
}

/** As `allocate`, for data that is dropped within a request. */
function allocateScratch(dtype: Dtype, length: number): TensorData {
  return scratchArray<TensorData>(ARRAYS[dtype], length);
}

/**
 * A `FrameReader` that reuses one buffer. A frame's bytes are valid only until `onFrame` returns,
 * and the caller may free a chunk after `push`.
 */
export class ReusingFrameReader {
  private buffer = Buffer.alloc(0);
  private held = 0;

  constructor(private readonly onFrame: (frame: Buffer) => void) {}

  push(chunk: Buffer): void {
    const rest = cutFrames(this.held === 0 ? chunk : this.append(chunk), this.onFrame);
    if (rest.length === this.held) return;
    this.held = 0;
    if (rest.length > 0) this.append(rest);
  }

  /** `bytes` may be a later part of the buffer itself, since `copy` allows an overlap. */
  private append(bytes: Buffer): Buffer {
    const size = this.held + bytes.length;
    if (size > this.buffer.length) {
      const larger = Buffer.allocUnsafeSlow(2 * size);
      this.buffer.copy(larger, 0, 0, this.held);
      this.buffer = larger;
    }
    this.held += bytes.copy(this.buffer, this.held);
    return this.buffer.subarray(0, size);
  }
}
