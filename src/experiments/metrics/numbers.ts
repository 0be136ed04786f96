import { groupBy, sum } from "../../core/arrays.js";

export function meanOf(values: readonly number[]): number | null {
  return values.length > 0 ? sum(values) / values.length : null;
}

/** A JSON object with a value for each group, in order of name. */
export function tabulate<Item, Value>(
  items: readonly Item[],
  nameOf: (item: Item) => string | undefined,
  valueOfGroup: (group: Item[]) => Value,
): Record<string, Value> {
  const groups = [...groupBy(items, nameOf)].sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(groups.map(([name, group]) => [name, valueOfGroup(group)]));
}

/** E_0, E_4, E_12, then names of other forms, then E_T. */
export function comparePoints(a: string, b: string): number {
  const rank = (point: string) =>
    point === "E_T" ? 1e9 : Number(/^E_(\d+)$/.exec(point)?.[1] ?? 1e8);
  return rank(a) - rank(b) || Number(a > b) - Number(a < b);
}
