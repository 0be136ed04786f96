import { PNG } from "pngjs";
import { expect, test } from "vitest";
import { pngOf } from "../../src/wire/png.js";

test("a picture keeps its colours, and loses its fourth channel", async () => {
  const pixels = Uint8Array.of(1, 2, 3, 4, 5, 6, 7, 8);
  const { width, height, data } = PNG.sync.read(
    await pngOf({ pixels, height: 1, width: 2, channels: 4 }),
  );
  expect([width, height, ...data]).toEqual([2, 1, 1, 2, 3, 255, 5, 6, 7, 255]);
});

test("a large picture shrinks by a whole factor", async () => {
  const pixels = new Uint8Array(600 * 400 * 3).fill(9);
  const { width, height, data } = PNG.sync.read(
    await pngOf({ pixels, height: 400, width: 600, channels: 3 }),
  );
  expect([width, height, ...data.subarray(-4)]).toEqual([300, 200, 9, 9, 9, 255]);
});
