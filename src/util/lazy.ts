import { createRequire } from "node:module";

/** Makes a value when it is first asked for, and keeps it. */
export function lazy<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => {
    made ??= { value: make() };
    return made.value;
  };
}

/** A package that a plain start does not need, for code that cannot wait for `import()`. */
export function lazyPackage<Exports>(name: string): () => Exports {
  return lazy(() => createRequire(import.meta.url)(name));
}
