import { LRUCache } from "lru-cache";

/** Keeps the `capacity` values that were used most recently. */
export function lruCache<Value extends NonNullable<unknown>>(capacity: number) {
  // The option `max` would allocate room for every entry at once.
  return new LRUCache<string, Value>({ maxSize: capacity, sizeCalculation: () => 1 });
}

/** A `Map`, a `WeakMap` or an `LRUCache`. */
interface Cache<Value, Key = string> {
  get(key: Key): Value | undefined;
  set(key: Key, value: NoInfer<Value>): unknown;
  delete(key: Key): unknown;
}

/** Loads a value once for all callers. A load that fails is forgotten, so the next call tries again. */
export function loadOnce<T>(cache: Cache<Promise<T>>, key: string, load: () => Promise<T>) {
  return getOrSet(cache, key, () => {
    const loading = load();
    loading.catch(() => cache.delete(key));
    return loading;
  });
}

/** The value under `key`, which is made and stored first if there is none. */
export function getOrSet<Key, Value>(
  cache: Cache<Value, Key>,
  key: Key,
  make: (key: Key) => Value,
): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const value = make(key);
  cache.set(key, value);
  return value;
}
