import { randomBytes } from "node:crypto";
import { at } from "../util/arrays.js";

/** A whole number from 0 to 2^64 - 1. */
export type Seed = bigint;

export const MAX_SEED = 2n ** 64n - 1n;

/** Derived seeds lie above the default held-out ones, and fit the int32 of older libraries. */
const FIRST_DERIVED = 2_000_000;
const DERIVED_COUNT = 2 ** 31 - FIRST_DERIVED;

export function freshSeed(): Seed {
  return randomBytes(8).readBigUInt64LE();
}

/** The same seed for the same arguments. Recorded episodes replay by it, so it must never change. */
export function deriveSeed(seed: Seed, ...path: readonly number[]): Seed {
  return new Random(seed, ...path).seed();
}

const heldSeed = new BigUint64Array(1);
const heldWords = new Int32Array(heldSeed.buffer);

/** A seed's low and high 32 bits, good until the next call. It allocates nothing. */
export function wordsOf(seed: Seed): Int32Array {
  heldSeed[0] = seed;
  return heldWords;
}

function scramble(word: number): number {
  let x = Math.imul(word ^ (word >>> 16), 0x21f0aaad);
  x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
  return x ^ (x >>> 15);
}

const oneNormal = new Float64Array(1);

/** A small seeded generator (sfc32). `path` picks one of a seed's independent streams. */
export class Random {
  private a = 0;
  private b = 0;
  private c = 0;
  private counter = 0;
  private spare = Number.NaN;

  constructor(seed: Seed, ...path: readonly number[]) {
    this.reseed(seed, path);
  }

  /** Makes it as good as new. */
  reseed(seed: Seed, path: readonly number[]): void {
    const words = wordsOf(seed);
    this.c = 0x6a09e667;
    this.counter = 1;
    this.spare = Number.NaN;
    this.a = scramble(words[0] as number);
    this.b = scramble((words[1] as number) ^ 0x3c6ef372);
    for (const part of path) this.c = scramble((this.c + 0x9e3779b9) ^ scramble(part));
    for (let i = 0; i < 12; i++) this.word();
  }

  /** A generator that carries on from another's `state`. */
  static fromState(state: readonly number[]): Random {
    const random = new Random(0n);
    const [a = 0, b = 0, c = 0, counter = 1, spare = Number.NaN] = state;
    return Object.assign(random, { a, b, c, counter, spare });
  }

  get state(): number[] {
    return [this.a, this.b, this.c, this.counter, this.spare];
  }

  /** From 0 up to, but not including, 1. */
  next(): number {
    return (this.word() >>> 0) / 2 ** 32;
  }

  /** A whole number below `count`. */
  below(count: number): number {
    return Math.floor((((this.word() >>> 11) * 2 ** 32 + (this.word() >>> 0)) / 2 ** 53) * count);
  }

  pick<T>(items: readonly T[]): T {
    return at(items, this.below(items.length));
  }

  /** An index, with a chance in proportion to its weight. */
  weighted(weights: ArrayLike<number>): number {
    let left = 0;
    for (let i = 0; i < weights.length; i++) left += weights[i] as number;
    left *= this.next();
    for (let i = 0; i < weights.length - 1; i++) {
      left -= weights[i] as number;
      if (left < 0) return i;
    }
    return weights.length - 1;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const j = this.below(i + 1);
      [result[i], result[j]] = [at(result, j), at(result, i)];
    }
    return result;
  }

  /** Fills the first `count` places with standard normal values. The polar method makes two at a time. */
  normals(into: Float64Array, count: number): void {
    let filled = 0;
    if (count > 0 && !Number.isNaN(this.spare)) {
      into[filled++] = this.spare;
      this.spare = Number.NaN;
    }
    while (filled < count) {
      const x = this.word() / 2 ** 31;
      const y = this.word() / 2 ** 31;
      const square = x * x + y * y;
      if (square >= 1 || square === 0) continue;
      const scale = Math.sqrt((-2 * Math.log(square)) / square);
      into[filled++] = x * scale;
      if (filled < count) into[filled++] = y * scale;
      else this.spare = y * scale;
    }
  }

  normal(): number {
    this.normals(oneNormal, 1);
    return oneNormal[0] as number;
  }

  /** A seed for an episode, never one of those held out by default. */
  seed(): Seed {
    return BigInt(FIRST_DERIVED + this.below(DERIVED_COUNT));
  }

  /** Any signed 32-bit integer. */
  private word(): number {
    const result = (((this.a + this.b) | 0) + this.counter) | 0;
    this.counter = (this.counter + 1) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + result) | 0;
    return result;
  }
}
