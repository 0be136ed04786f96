import { groupBy, sum } from "../../util/arrays.js";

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

/** E_0, E_4, E_12, then names of other forms, then E_T. E_4.1 follows batch 4's first update, so it comes before E_4. */
export function comparePoints(a: string, b: string): number {
  const rank = (point: string) => {
    const [, batch = point === "E_T" ? 1e9 : 1e8, update = 1e9] =
      /^E_(\d+)(?:\.(\d+))?$/.exec(point) ?? [];
    return { batch: Number(batch), update: Number(update) };
  };
  const [first, second] = [rank(a), rank(b)];
  return (
    first.batch - second.batch || first.update - second.update || Number(a > b) - Number(a < b)
  );
}
