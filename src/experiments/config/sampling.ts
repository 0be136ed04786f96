import { contentHash } from "../../core/json.js";
import { Random, type Seed } from "../../core/random.js";
import { sum } from "../../util/arrays.js";

/** Each purpose has its own stream, so that a change to one view moves no other. Stored runs depend on it. */
export function randomFor(seed: Seed, ...purpose: readonly (string | number)[]): Random {
  return new Random(BigInt(`0x${contentHash([seed, ...purpose])}`));
}

/** A size that covers the pool keeps it in order. */
export function sample(
  ids: readonly string[],
  size: number | undefined,
  seed: Seed,
  purpose: string,
): string[] {
  if (size === undefined || size >= ids.length) return [...ids];
  return randomFor(seed, purpose).shuffled(ids).slice(0, size);
}

/** Removes up to `size` ids from the strata, in proportion to what each has left, by largest remainder. */
export function takeInProportion(strata: readonly string[][], size: number): string[] {
  const total = sum(strata.map(({ length }) => length));
  const wanted = Math.min(size, total);
  if (wanted === 0) return [];
  const shares = strata.map((stratum) => ({
    stratum,
    whole: Math.floor((stratum.length * wanted) / total),
    remainder: (stratum.length * wanted) % total,
  }));
  const spare = wanted - sum(shares.map(({ whole }) => whole));
  for (const share of shares.toSorted((a, b) => b.remainder - a.remainder).slice(0, spare))
    share.whole++;
  return shares.flatMap(({ stratum, whole }) => stratum.splice(0, whole));
}
