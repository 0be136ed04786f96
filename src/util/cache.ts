import { LRUCache } from "lru-cache";

/** Keeps the `capacity` values that were used most recently. */
export function lruCache<Value extends NonNullable<unknown>>(capacity: number) {
  // The option `max` would allocate room for every entry at once.
  return new LRUCache<string, Value>({ maxSize: capacity, sizeCalculation: () => 1 });
}

/** A `Map` or an `LRUCache`. */
interface Cache<Value> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): unknown;
  delete(key: string): unknown;
}

/** Loads a value once for all callers. A load that fails is forgotten, so the next call tries again. */
export function loadOnce<T>(cache: Cache<Promise<T>>, key: string, load: () => Promise<T>) {
  const known = cache.get(key);
  if (known) return known;
  const loading = load();
  cache.set(key, loading);
  loading.catch(() => cache.delete(key));
  return loading;
}
