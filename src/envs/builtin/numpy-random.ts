import { type Seed, wordsOf } from "../../core/random.js";

// A 128-bit number is eight limbs of 16 bits, lowest first. BigInts would cost more than the episode.
const LIMBS = 8;
const PCG_MULTIPLIER = Uint16Array.of(
  0xf645,
  0x9fcc,
  0xdf64,
  0x4385,
  0x5da4,
  0x1fc6,
  0xed05,
  0x2360,
);

/** NumPy's `default_rng(seed)`: PCG64, seeded through a SeedSequence. Gymnasium's environments use it. */
export class NumpyRandom {
  private readonly state = new Uint16Array(LIMBS);
  private readonly increment = new Uint16Array(LIMBS);

  constructor(seed: Seed) {
    this.reseed(seed);
  }

  reseed(seed: Seed): void {
    const { state, increment } = this;
    spreadSeed(seed);
    // The increment is twice the second number plus 1, and the state starts at that plus the first.
    for (let limb = 0, shiftedIn = 1, carry = 0; limb < LIMBS; limb++) {
      const doubled = ((spread[LIMBS + (limb ^ 4)] as number) << 1) | shiftedIn;
      increment[limb] = doubled;
      shiftedIn = doubled >>> 16;
      carry += (doubled & 0xffff) + (spread[limb ^ 4] as number);
      state[limb] = carry;
      carry >>>= 16;
    }
    this.advance();
  }

  uniform(low: number, high: number): number {
    this.advance();
    const { state } = this;
    const turn = (state[7] as number) >>> 10;
    const [lower, upper] = [
      wordAt(state, 0) ^ wordAt(state, 4),
      wordAt(state, 2) ^ wordAt(state, 6),
    ];
    const first = turn < 32 ? lower : upper;
    const second = turn < 32 ? upper : lower;
    const top = rotated(second, first, turn & 31) >>> 0;
    const bottom = rotated(first, second, turn & 31) >>> 11;
    return low + (high - low) * ((top * 2 ** 21 + bottom) / 2 ** 53);
  }

  private advance(): void {
    const { state, increment } = this;
    for (let limb = 0, carry = 0; limb < LIMBS; limb++) {
      let lows = carry + (increment[limb] as number);
      let highs = 0;
      for (let from = 0; from <= limb; from++) {
        const product = Math.imul(state[from] as number, PCG_MULTIPLIER[limb - from] as number);
        lows += product & 0xffff;
        highs += product >>> 16;
      }
      advanced[limb] = lows;
      carry = highs + (lows >>> 16);
    }
    for (let limb = 0; limb < LIMBS; limb++) state[limb] = advanced[limb] as number;
  }
}

const advanced = new Uint16Array(LIMBS);

function wordAt(limbs: Uint16Array, first: number): number {
  return (limbs[first] as number) | ((limbs[first + 1] as number) << 16);
}

/** `word` shifted right, with the low bits of `above` coming in. */
function rotated(word: number, above: number, bits: number): number {
  return bits === 0 ? word : (word >>> bits) | (above << (32 - bits));
}

const pool = new Int32Array(4);
const words = new Int32Array(8);
/** Two 128-bit numbers, each with its upper 64 bits first. */
const spread = new Uint16Array(words.buffer);
let constant = 0;

/** A hash whose constant moves on with each word, as SeedSequence's does. */
function hash(word: number, multiplier: number): number {
  const mixed = word ^ constant;
  constant = Math.imul(constant, multiplier);
  const product = Math.imul(mixed, constant);
  return product ^ (product >>> 16);
}

/** Fills `spread` with what SeedSequence(seed) gives PCG64. */
function spreadSeed(seed: Seed): void {
  const given = wordsOf(seed);
  constant = 0x43b0d7e5;
  for (let i = 0; i < 4; i++) pool[i] = hash(i < 2 ? (given[i] as number) : 0, 0x931e8875);
  for (let from = 0; from < 4; from++) {
    for (let to = 0; to < 4; to++) {
      if (from === to) continue;
      const hashed = hash(pool[from] as number, 0x931e8875);
      const mixed = Math.imul(0xca01f9dd, pool[to] as number) - Math.imul(0x4973f715, hashed);
      pool[to] = mixed ^ (mixed >>> 16);
    }
  }
  constant = 0x8b51f9dd | 0;
  for (let i = 0; i < 8; i++) words[i] = hash(pool[i % 4] as number, 0x58f38ded);
}
