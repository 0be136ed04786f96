const SLAB = 64 * 1024;
const LARGEST = SLAB / 8;

let slab = new ArrayBuffer(SLAB);
let used = 0;

interface ArrayKind<T> {
  new (buffer: ArrayBuffer, offset: number, length: number): T;
  readonly BYTES_PER_ELEMENT: number;
}

/**
 * Zeros, for an array that is dropped within a request. A buffer of its own would cost more than
 * filling it, so small ones share a slab. No part is given out twice, but one that is kept keeps it all.
 */
export function transient<T>(Kind: ArrayKind<T>, length: number): T {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  if (bytes > LARGEST) return new Kind(new ArrayBuffer(bytes), 0, length);
  if (used + bytes > SLAB) [slab, used] = [new ArrayBuffer(SLAB), 0];
  const array = new Kind(slab, used, length);
  used += (bytes + 7) & ~7;
  return array;
}

/** Smaller chunks are not worth the call. */
const LARGE_BYTES = 1 << 14;

let nowhere: InstanceType<typeof MessageChannel>["port1"] | undefined;

/**
 * Frees a socket's chunk or a trace's array now, by transferring it to a closed port. Left to the collector, a stream
 * of images brings on a full collection every 64 MB, which costs more than all its copies.
 */
export function freeChunk({ buffer, length }: Uint8Array): void {
  if (length < LARGE_BYTES || length !== buffer.byteLength) return;
  if (!nowhere) {
    nowhere = new MessageChannel().port1;
    nowhere.close();
  }
  nowhere.postMessage(undefined, [buffer as ArrayBuffer]);
}
