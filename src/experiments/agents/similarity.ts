import { at, sum } from "../../util/arrays.js";

/** Of length 1, or all zero: an embedding, or a weight for each term of a text. */
export type Vector = Float32Array | Map<string, number>;

export function unit(embedding: readonly number[]): Float32Array {
  const length = Math.sqrt(sum(embedding.map((value) => value ** 2))) || 1;
  return Float32Array.from(embedding, (value) => value / length);
}

/** Words, and pairs of neighbouring words. */
function termsOf(text: string): string[] {
  const words = text.toLowerCase().match(/\p{sc=Han}|[\p{L}\p{N}]+/gu) ?? [];
  return [...words, ...words.slice(1).map((word, before) => `${words[before]} ${word}`)];
}

/** TF-IDF, in which a term counts for less the more of the corpus has it. */
export function lexicalVectors(corpus: readonly string[]): (text: string) => Vector {
  const holders = new Map<string, number>();
  for (const term of corpus.flatMap((text) => [...new Set(termsOf(text))])) {
    holders.set(term, (holders.get(term) ?? 0) + 1);
  }
  return (text) => {
    const weights = new Map<string, number>();
    for (const term of termsOf(text)) {
      const rarity = 1 + Math.log((1 + corpus.length) / (1 + (holders.get(term) ?? 0)));
      weights.set(term, (weights.get(term) ?? 0) + rarity);
    }
    const length = Math.sqrt(sum([...weights.values()].map((weight) => weight ** 2)));
    return new Map([...weights].map(([term, weight]) => [term, weight / length]));
  };
}

/** Both are of one kind. */
export function cosine(a: Vector, b: Vector): number {
  let total = 0;
  if (a instanceof Map) {
    for (const [term, weight] of a) total += weight * ((b as typeof a).get(term) ?? 0);
  } else {
    for (let index = 0; index < a.length; index++) total += at(a, index) * at(b as typeof a, index);
  }
  return total;
}

/**
 * The places of the best matches, by maximal marginal relevance: at a `diversity` above 0, a vector
 * loses by being like one already chosen. One that is not like the query at all is never chosen.
 */
export function nearest(query: Vector, all: readonly Vector[], count: number, diversity: number) {
  let open = all
    .map((vector, place) => ({ vector, place, relevance: cosine(query, vector), overlap: 0 }))
    .filter(({ relevance }) => relevance > 0);
  const worth = ({ relevance, overlap }: (typeof open)[number]) =>
    (1 - diversity) * relevance - diversity * overlap;
  const chosen: number[] = [];
  while (chosen.length < count && open.length > 0) {
    const best = open.reduce((leader, each) => (worth(each) > worth(leader) ? each : leader));
    chosen.push(best.place);
    open = open.filter((each) => each !== best);
    for (const each of open)
      each.overlap = Math.max(each.overlap, cosine(each.vector, best.vector));
  }
  return chosen;
}
