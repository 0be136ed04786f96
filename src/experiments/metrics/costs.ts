import type { ReadRow } from "../records/rows.js";

export type TokenUse = {
  readonly total: number;
  readonly input: number;
  readonly cache: number;
  readonly output: number;
};

/** The first of these fields of the row's cost that is a number. */
export function costOf({ cost }: ReadRow, ...names: readonly string[]): number | undefined {
  return names.map((name) => cost?.[name]).find((value) => typeof value === "number");
}

/** Undefined if the row reports no tokens. */
export function tokensOf(row: ReadRow): TokenUse | undefined {
  const part = (name: string) => costOf(row, name, `n_${name}`) ?? 0;
  const [input, cache, output] = [
    part("input_tokens"),
    part("cache_tokens"),
    part("output_tokens"),
  ];
  // Input includes cached tokens. Where it is the smaller of the two, it plainly does not.
  const parts = input + output + (cache > input ? cache : 0);
  const total = costOf(row, "tokens", "total_tokens", "n_total_tokens") ?? (parts || undefined);
  return total === undefined ? undefined : { total, input, cache, output };
}
