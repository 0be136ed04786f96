import { expect, test } from "vitest";
import { scratchArray } from "../../src/wire/fast-path/buffers.js";

test("transient arrays start as zeros, and no later one touches them", () => {
  const arrays = Array.from({ length: 400 }, (_, index) => {
    const array = scratchArray(index % 2 ? Uint8Array : Float64Array, (index * 37) % 1500);
    expect(array.every((value) => value === 0)).toBe(true);
    return array.fill(1 + (index % 200));
  });
  for (const [index, array] of arrays.entries())
    expect(array.every((value) => value === 1 + (index % 200))).toBe(true);
});
