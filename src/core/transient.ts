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
