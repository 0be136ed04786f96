/**
 * The protocol's plain JSON, with its tags for big integers, infinities, NaN and keys that start
 * with "$". Runs inside QuickJS, from its source text, so it may use nothing outside itself.
 */
export function guestJson(deepest: number, notJson: (what: string) => unknown) {
  const { isFinite: isFiniteNumber } = Number;
  const { isArray } = Array;
  const { keys, getPrototypeOf, prototype: plain } = Object;
  const { parse, stringify: quote } = JSON;
  const floats: Record<string, number> = { inf: Infinity, "-inf": -Infinity, nan: Number.NaN };

  function untag(_key: string, value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    const tagged = value as { $int?: string; $float?: string; $map?: [string, unknown][] };
    if (tagged.$int) return BigInt(tagged.$int);
    if (tagged.$float) return floats[tagged.$float];
    return tagged.$map ? Object.fromEntries(tagged.$map) : value;
  }

  /** Throws a `notJson` where JSON.stringify would drop or mangle something. */
  function write(value: unknown, depth = 0): string {
    if (typeof value === "number") {
      if (isFiniteNumber(value)) return String(value);
      return `{"$float":"${value > 0 ? "inf" : value < 0 ? "-inf" : "nan"}"}`;
    }
    if (typeof value === "object" && value !== null) {
      if (depth > deepest) throw notJson(`a cycle, or nesting more than ${deepest} deep`);
      const prototype = getPrototypeOf(value);
      if (prototype === plain || prototype === null) return writeObject(value, depth + 1);
      if (isArray(value) || ArrayBuffer.isView(value)) {
        return writeList([...(value as unknown[])], depth + 1);
      }
      throw notJson(`an instance of ${value.constructor?.name || "a class"}`);
    }
    if (typeof value === "string") return quote(value);
    if (typeof value === "bigint") return `{"$int":"${value}"}`;
    if (typeof value === "function" || typeof value === "symbol") {
      throw notJson(`a ${typeof value}`);
    }
    return `${value ?? null}`;
  }

  function writeList(items: unknown[], depth: number): string {
    const texts = items.every(isFiniteNumber) ? items : items.map((item) => write(item, depth));
    return `[${texts.join()}]`;
  }

  function writeObject(object: object, depth: number): string {
    const names = keys(object);
    if (names.length === 0) return "{}";
    const isMap = names.some((name) => name[0] === "$");
    const members: string[] = [];
    for (const name of names) {
      const value = (object as Record<string, unknown>)[name];
      if (value === undefined) continue;
      const text = write(value, depth);
      members.push(isMap ? `[${quote(name)},${text}]` : `${quote(name)}:${text}`);
    }
    return isMap ? `{"$map":[${members.join()}]}` : `{${members.join()}}`;
  }

  return {
    parse: (text: string): unknown => (text.includes('{"$') ? parse(text, untag) : parse(text)),
    write,
  };
}
