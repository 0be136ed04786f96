import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { withProgress } from "../../src/cli/output.js";

let lines: string[];

beforeEach(() => {
  lines = [];
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });
  vi.spyOn(process.stderr, "write").mockImplementation((text) => lines.push(String(text)) > 0);
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

const at = (done, more = {}) => ({ name: "work", done, total: 1000, unit: "step", ...more });

test("short work shows nothing, and nothing follows the end", async () => {
  await withProgress((show) => {
    show(at(0));
    vi.advanceTimersByTime(1500);
    show(at(999));
  });
  vi.advanceTimersByTime(60_000);
  expect(lines).toEqual([]);
});

test("the estimate comes from the work done in this run, and grows during a stall", async () => {
  await withProgress((show) => {
    show(at(500));
    vi.advanceTimersByTime(1000);
    show(at(600));
    vi.advanceTimersByTime(11_000);
  });
  expect(lines).toEqual([
    "work: 600 of 1,000 steps, about 8 s left\n",
    "work: 600 of 1,000 steps, about 48 s left\n",
  ]);
});

test("work under a new name has no estimate yet, and a budget gives an upper one", async () => {
  await withProgress((show) => {
    show(at(0));
    show(at(10, { name: "next" }));
    vi.advanceTimersByTime(2000);
    show(at(11, { name: "next", after: 1000, isBudget: true, note: "search" }));
    vi.advanceTimersByTime(10_000);
  });
  expect(lines).toEqual([
    "next: 10 of 1,000 steps\n",
    "next: 11 of 1,000 steps, up to 66 min left (search)\n",
    "next: 11 of 1,000 steps, up to 6 h 38 min left (search)\n",
  ]);
});
