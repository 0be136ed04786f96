/**
 * Indexes where the caller knows the entry exists, as with a lane in a per-lane array. It sees every
 * kind of array, so V8 cannot specialise it: loops over a whole batch index directly.
 */
export function at<T>(items: ArrayLike<T>, index: number): T {
  return items[index] as T;
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/** The sum of those that are numbers, or null if none is. */
export function sumOfKnown(values: readonly (number | null | undefined)[]): number | null {
  const known = values.filter((value) => typeof value === "number");
  return known.length > 0 ? sum(known) : null;
}

/** Groups in order of first appearance, leaving out items whose key is undefined. */
export function groupBy<T, Key>(
  items: readonly T[],
  keyOf: (item: T) => Key | undefined,
): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  let lastKey: Key | undefined;
  let group: T[] = [];
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    if (key !== lastKey) {
      lastKey = key;
      group = groups.get(key) ?? [];
      groups.set(key, group);
    }
    group.push(item);
  }
  return groups;
}

/** Like Promise.all, but a failure is raised only once nothing is still running. */
export async function allFinished<T>(work: readonly (Promise<T> | T)[]): Promise<T[]> {
  return (await Promise.allSettled(work)).map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}

/** The upper of the two middle values, where there are two. */
export function median(values: readonly number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The items at these indexes. */
export function pick<T>(items: ArrayLike<T>, indexes: readonly number[]): T[] {
  return indexes.map((index) => at(items, index));
}
