import fc from "fast-check";
import { expect, test } from "vitest";
import { stringifyInTurns, stringifyJson } from "../../src/core/json.js";
import { mapInTurns } from "../../src/util/turns.js";

test("a long map keeps its order, and lets other work in before it ends", async () => {
  const seen = [];
  setImmediate(() => setImmediate(() => seen.push("other")));
  const doubled = await mapInTurns([1, 2, 3, 4, 5], (item) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    seen.push(item);
    return item % 2 ? 2 * item : Promise.resolve(2 * item);
  });
  expect(doubled).toEqual([2, 4, 6, 8, 10]);
  expect(seen.slice(0, -1)).toContain("other");
});

test("text that is written in turns is the usual text", async () => {
  const key = fc.constantFrom("a", "$int", '"', "b");
  const values = [fc.bigInt(), fc.double(), fc.string(), fc.constantFrom(null, true)];
  await fc.assert(
    fc.asyncProperty(fc.anything({ key, values }), async (value) => {
      expect(await stringifyInTurns(value)).toBe(stringifyJson(value));
    }),
  );
  expect(await stringifyInTurns({ a: undefined, b: [undefined] })).toBe('{"b":[null]}');
});
