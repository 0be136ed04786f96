import { expect, test } from "vitest";
import { simulate } from "../../bench/simulated-candidates.js";
import { parseSettings } from "../../src/curriculum/definition.js";
import { moreRollouts } from "../../src/rigger/validation/protocol.js";
import { chanceBelow } from "../../src/stats/distributions.js";

test("the sequential protocol halves false accepts, rejects no more, and takes at most 3 times the rollouts", async () => {
  const rates = Array.from({ length: 100 }, (_, index) => (index + 0.5) / 100);
  const plain = await simulate("five_and_five", rates, 2000);
  const ours = await simulate("sequential", rates, 2000);
  expect(plain.rollouts).toBe(5);
  expect(ours.falseAccepts).toBeLessThanOrEqual(plain.falseAccepts / 2);
  expect(ours.falseRejections).toBeLessThanOrEqual(plain.falseRejections);
  expect(ours.rollouts).toBeLessThanOrEqual(15);
  expect(ours.coverage).toBeGreaterThan(0.92);
});

test("chances follow the Beta distribution, for many rollouts too", () => {
  expect(chanceBelow(0.2, { wins: 0, count: 5 })).toBeCloseTo(1 - 0.8 ** 6, 10);
  expect(chanceBelow(0.8, { wins: 5, count: 5 })).toBeCloseTo(0.8 ** 6, 10);
  expect(chanceBelow(0.5, { wins: 5000, count: 10_000 })).toBeCloseTo(0.5, 6);
});

test("an unclear candidate gets more rollouts up to the cap", () => {
  const settings = parseSettings({ max_validation_rollouts: 12 });
  expect(moreRollouts({ wins: 4, count: 8 }, settings)).toBe(0);
  expect(moreRollouts({ wins: 2, count: 8 }, settings)).toBe(3);
  expect(moreRollouts({ wins: 2, count: 11 }, settings)).toBe(1);
  expect(moreRollouts({ wins: 2, count: 12 }, settings)).toBe(0);
  expect(() => parseSettings({ max_validation_rollouts: 4 })).toThrow(/below validation_rollouts/);
});
