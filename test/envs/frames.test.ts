import fc from "fast-check";
import { expect, test } from "vitest";
import { FrameReader, frameOf } from "../../src/envs/python/frames.js";

test.each([false, true])(
  "frames come out whole wherever the pipe cuts them (lent: %s)",
  (lends) => {
    const messages = fc.array(fc.uint8Array({ maxLength: 20 }), { maxLength: 5 });
    const property = fc.property(messages, fc.integer({ min: 1, max: 30 }), (sent, chunk) => {
      const received = [];
      const reader = new FrameReader((frame) => received.push(new Uint8Array(frame)), { lends });
      const bytes = Buffer.concat(sent.map(frameOf));
      for (let start = 0; start < bytes.length; start += chunk)
        reader.push(bytes.subarray(start, start + chunk));
      expect(received).toEqual(sent);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  },
);
