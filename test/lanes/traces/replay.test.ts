import { expect, test } from "vitest";
import { replayTrace } from "../../../src/lanes/traces/replay.js";
import { parseTrace } from "../../../src/lanes/traces/trace.js";
import * as w from "../../../src/wrappers/config/builders.js";
import { play, source } from "../../wrappers/small-environments.js";

async function recorded(action) {
  const rows = await play("parrot", [w.maxSteps({ steps: 1 })], [action]);
  return rows[1].episode.trace;
}

test("a replay shows a difference that lies deep in a long text", async () => {
  const trace = await recorded(`${"very ".repeat(50)}good`);
  const { observation } = trace.steps[0];
  observation.text = observation.text.replace("good", "bad");
  const { difference } = await replayTrace(source, trace);
  expect(difference).toMatch(/"observation" at text was .*very bad.* but is .*very good/);
});

test("a version in quotes is told to lose them", async () => {
  const trace = await recorded("list");
  expect(() => parseTrace({ ...trace, version: "1" })).toThrow(/without quotes/);
});
