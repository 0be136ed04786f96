import { h } from "preact";
import { renderToString } from "preact-render-to-string";
import { expect, test, vi } from "vitest";
import { Totals } from "../../src/dashboard/page/round.js";

// It reads the browser's document as it loads.
vi.mock("../../src/dashboard/page/live.js", () => ({}));

test("a round's total of steps leaves out those that snapshots skipped", () => {
  const steps = { observe: 100, search: 20, validate: 3, heldOut: 400, skipped: 70 };
  const report = {
    evidence: { observed: null },
    candidates: [],
    heldOut: null,
    tokens: 0,
    money: null,
    steps,
  };
  const text = renderToString(h(Totals, report)).replace(/(<[^>]*>)+/g, "|");
  expect(text).toContain("|Steps|523|100 observe, 20 search, 3 validate, 400 held out|");
});
