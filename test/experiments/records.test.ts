import { describe, expect, it } from "vitest";
import { comparePaired } from "../../src/experiments/records/compare.js";
import { parseRecords } from "../../src/experiments/records/read.js";
import { range } from "../../src/util/arrays.js";

const times = (count: number, value: number) => range(count).map(() => value);
const outcomes = (scores: number[]) =>
  scores.map((score, task) => ({ task_id: `t${task}`, score, success: score === 1 }));

function flipped(fixed: number, lost: number, same: number) {
  const before = outcomes([...times(fixed, 0), ...times(lost, 1), ...times(same, 1)]);
  const after = outcomes([...times(fixed, 1), ...times(lost, 0), ...times(same, 1)]);
  return [before, after] as const;
}

describe("a paired comparison", () => {
  it("calls five fixed tasks of 55 inconclusive, and six beneficial", () => {
    const five = comparePaired(...flipped(5, 0, 50));
    expect(five).toMatchObject({ label: "inconclusive", mcnemar: { p_value: 0.0625 } });
    expect(five.interval?.[0]).toBe(0);
    const six = comparePaired(...flipped(6, 0, 49));
    expect(six).toMatchObject({ label: "beneficial", mcnemar: { p_value: 0.03125 } });
    expect(six.interval?.[0]).toBeGreaterThan(0);
  });

  it("gives churn, and calls a loss harmful", () => {
    expect(comparePaired(...flipped(4, 16, 24))).toMatchObject({
      label: "harmful",
      mcnemar: { fixed: 4, lost: 16, p_value: (2 * (1 + 20 + 190 + 1140 + 4845)) / 2 ** 20 },
      fix_rate: 1,
      forget_rate: 0.4,
    });
  });

  it("is neutral only when there are tasks enough to rule a change out", () => {
    expect(comparePaired(...flipped(0, 0, 20)).label).toBe("inconclusive");
    expect(comparePaired(...flipped(0, 0, 100)).label).toBe("neutral");
    expect(comparePaired([], [])).toMatchObject({ label: "inconclusive", interval: null });
  });

  it("gains no certainty from repeats of a task", () => {
    const [before, after] = flipped(3, 0, 7);
    const repeated = <T>(rows: T[]) => range(50).flatMap(() => rows);
    expect(comparePaired(repeated(before), repeated(after))).toEqual({
      ...comparePaired(before, after),
      episodes: { before: 500, after: 500 },
    });
  });

  it("counts a fault as a loss, as it does an agent's own error", () => {
    const after = [
      { task_id: "t0", score: 0, success: false, fault: "outage", error: "outage" },
      { task_id: "t1", score: 0, success: false, fault: null, error: "gave up" },
    ];
    expect(comparePaired(outcomes([1, 1]), after)).toMatchObject({
      tasks: 2,
      tasks_left_out: 0,
      difference: -1,
      faults: { before: 0, after: 1 },
    });
  });
});

describe("reading records", () => {
  const row = (key: string) => JSON.stringify({ view_name: "train", score: 1, key });

  it("reports a torn last line and a repeated key, and reads the rest", async () => {
    const { rows, warnings } = await parseRecords([row("a"), row("b"), row("a"), '{"vie', ""], "f");
    expect(rows.map(({ key }) => key)).toEqual(["a", "b"]);
    expect(warnings).toEqual([
      expect.stringContaining("f, line 4 is incomplete"),
      expect.stringContaining("1 row with a repeated key"),
    ]);
  });

  it.each([
    [['{"vie', row("a")], "f, line 1 is not JSON"],
    [['{"view_name": "train", "score": "1"}'], "f, line 1 is not a record: score"],
    [['{"view_name": "train", "cost": {"tokens": "90"}}'], "is not a record: cost.tokens"],
    [["null"], "f, line 1 is not a record"],
    [['{"format": 2}'], "Upgrade Rigline"],
  ])("refuses %j", async (lines, message) => {
    await expect(parseRecords(lines, "f")).rejects.toThrow(message);
  });
});
