import { describe, expect, it } from "vitest";
import { Random } from "../../src/core/random.js";
import { studentT95, studentTails } from "../../src/stats/distributions.js";
import { rateInterval, scoreInterval, wilsonInterval } from "../../src/stats/intervals.js";
import { signFlipTest } from "../../src/stats/significance.js";
import { range } from "../../src/util/arrays.js";

const times = <T>(count: number, value: T) => range(count).map(() => value);

describe("the statistics", () => {
  it("give Wilson's interval for wins and losses", () => {
    for (const wins of [0, 1, 13, 40]) {
      const interval = scoreInterval([...times(wins, 1), ...times(40 - wins, 0)], 0, 1);
      for (const [side, bound] of wilsonInterval(wins / 40, 40).entries())
        expect(interval[side]).toBeCloseTo(bound, 8);
    }
  });

  it.each([
    [7, 1, 21],
    [9, 0, 30],
    [0, 0, 12],
  ])("give Tango's interval for %i up and %i down of %i", (up, down, n) => {
    const values = [...times(up, 1), ...times(down, -1), ...times(n - up - down, 0)];
    for (const bound of scoreInterval(values, -1, 1)) {
      const b = -up - down + (2 * n - up + down) * bound;
      const q = (Math.sqrt(b * b + 8 * n * down * bound * (1 - bound)) - b) / (4 * n);
      const z = (up - down - n * bound) / Math.sqrt(n * (2 * q + bound * (1 - bound)));
      expect(Math.abs(z)).toBeCloseTo(1.959964, 5);
    }
  });

  it("agree with trying every sign", () => {
    const values = [1, 0.5, -0.25, 0.75, 0.25, 0.5, -0.5, 1];
    const totals = range(256).map((signs) =>
      Math.abs(values.reduce((sum, value, i) => sum + ((signs >> i) & 1 ? value : -value), 0)),
    );
    expect(signFlipTest(values).exact).toBe(totals.filter((total) => total >= 3.25).length / 256);
  });

  it("turn to the normal curve for very many tasks", () => {
    expect(signFlipTest([...times(5100, 1), ...times(4900, -1)]).mid).toBeCloseTo(0.0455, 4);
  });
});

describe("Student's t", () => {
  it.each([
    [1, 12.7062],
    [2, 4.3027],
    [4, 2.7764],
    [30, 2.0423],
    [1e6, 1.96],
  ])("with %i degrees of freedom has the table's value", (degrees, t) => {
    expect(studentT95(degrees)).toBeCloseTo(t, 4);
  });

  it.each([0, 0.3, 2, 500])("has the closed forms' tails at %d", (t) => {
    expect(studentTails(t, 1)).toBeCloseTo(1 - (2 * Math.atan(t)) / Math.PI, 9);
    expect(studentTails(-t, 2)).toBeCloseTo(1 - t / Math.sqrt(2 + t * t), 9);
  });
});

describe("a success rate's interval", () => {
  const tasksOf = (won: number, lost: number, episodes: number) => [
    ...times(won, { episodes, successes: episodes }),
    ...times(lost, { episodes, successes: 0 }),
  ];

  it("is Wilson's without repeats, and on a single task", () => {
    expect(rateInterval(tasksOf(13, 27, 1))).toEqual(wilsonInterval(13 / 40, 40));
    expect(rateInterval([{ episodes: 40, successes: 13 }])).toEqual(wilsonInterval(13 / 40, 40));
    expect(rateInterval([{ episodes: 0, successes: 0 }])).toEqual([0, 1]);
  });

  it("gains nothing from repeats that always end alike", () => {
    expect(rateInterval(tasksOf(2, 2, 50))).toEqual(wilsonInterval(0.5, 4));
    expect(rateInterval(tasksOf(4, 0, 50))).toEqual(wilsonInterval(1, 4));
  });

  it("gains from repeats where tasks are alike", () => {
    const [low, high] = rateInterval(times(30, { episodes: 20, successes: 10 }));
    expect(high - low).toBeLessThan(0.09);
  });

  const even = () => 50;
  const skewed = (task: number) => Math.ceil(300 / (task + 1) ** 2);
  it.each([
    [2, even],
    [3, even],
    [10, even],
    [40, even],
    [40, skewed],
  ])("covers the true rate with %i tasks and %o repeats", (count, repeatsOf) => {
    const random = new Random(0n, count);
    const covered = range(600).filter(() => {
      const tasks = range(count).map((task) => {
        const [chance, episodes] = [random.next(), repeatsOf(task)];
        return { episodes, successes: range(episodes).filter(() => random.next() < chance).length };
      });
      const [low, high] = rateInterval(tasks);
      return low <= 0.5 && 0.5 <= high;
    });
    expect(covered.length / 600).toBeGreaterThan(0.93);
  });
});
