import fc from "fast-check";
import { expect, test } from "vitest";
import { freeChunk, ReusingFrameReader } from "../../src/wire/fast-path/buffers.js";
import { FrameReader, frameOf } from "../../src/wire/framing.js";

test.each([FrameReader, ReusingFrameReader])(
  "frames come out whole wherever the pipe cuts them: %o",
  (Reader) => {
    const messages = fc.array(fc.uint8Array({ maxLength: 20 }), { maxLength: 5 });
    const property = fc.property(messages, fc.integer({ min: 1, max: 30 }), (sent, size) => {
      const received = [];
      const reader = new Reader((frame) => received.push(new Uint8Array(frame)));
      const bytes = Buffer.concat(sent.map(frameOf));
      for (let start = 0; start < bytes.length; start += size) {
        const chunk = bytes.subarray(start, start + size);
        reader.push(chunk);
        if (reader instanceof ReusingFrameReader) chunk.fill(255);
      }
      expect(received).toEqual(sent);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  },
);

test("a large chunk is freed at once, unless it shares its memory", () => {
  const [own, shared] = [Buffer.alloc(1 << 16), Buffer.alloc(1 << 16)];
  freeChunk(own);
  freeChunk(shared.subarray(1));
  expect([own.length, shared.length]).toEqual([0, 1 << 16]);
});
