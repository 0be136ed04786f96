import { h } from "preact";
import { renderToString } from "preact-render-to-string";
import { expect, test, vi } from "vitest";
import { Clipped } from "../../src/dashboard/page/parts.js";
import { Totals } from "../../src/dashboard/page/round.js";
import { Wrappers } from "../../src/dashboard/page/wrappers.js";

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

test("a traceback that is cut short still shows its error", () => {
  const stack = `Traceback (most recent call last):\n${'  File "env.py", line 3, in step\n    go()\n'.repeat(20)}`;
  const text = `It failed. ${stack}KeyError: 1\n\nDuring that, another:\n\n${stack}ValueError: rusted\n`;
  expect(renderToString(h(Clipped, { text }))).toContain(
    "<bdi>It failed. ValueError: rusted…</bdi>",
  );
});

test("two sets with the same few words show where they differ", () => {
  const staged = (last) => [{ stage: { actions: [...Array(60).fill(0), last] } }];
  const html = renderToString(h(Wrappers, { wrappers: staged(1), against: staged(2) }));
  expect(html).toMatch(/<code class="rewritten">\.\.\.[0,]+1\]<\/code>/);
});
