import type { ReadRow } from "../records/rows.js";

export type TokenUse = {
  readonly total: number;
  readonly input: number;
  readonly cache: number;
  readonly output: number;
};

/** The first of these fields of the row's cost that is a number. */
export function costOf({ cost }: ReadRow, ...names: readonly string[]): number | undefined {
  for (const name of names) {
    const value = cost?.[name];
    if (typeof value === "number") return value;
  }
  return undefined;
}

/** Undefined if the row reports no tokens. */
export function tokensOf(row: ReadRow): TokenUse | undefined {
  const input = costOf(row, "input_tokens", "n_input_tokens") ?? 0;
  const cache = costOf(row, "cache_tokens", "n_cache_tokens") ?? 0;
  const output = costOf(row, "output_tokens", "n_output_tokens") ?? 0;
  // Input includes cached tokens. Where it is the smaller of the two, it plainly does not.
  const parts = input + output + (cache > input ? cache : 0);
  const total = costOf(row, "tokens", "total_tokens", "n_total_tokens") ?? (parts || undefined);
  return total === undefined ? undefined : { total, input, cache, output };
}
