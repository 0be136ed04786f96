// That the suite can fail. test/integration/clients runs the whole of it on every client.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { loadCases, Matcher } from "../../src/conformance/cases.js";
import { runCases } from "../../src/conformance/run.js";

const TYPESCRIPT = new URL("../../clients/conformance/adapters/typescript.mjs", import.meta.url);

async function resultsOf(args: string[], only = "") {
  const cases = (await loadCases()).filter(({ rule }) => rule.includes(only));
  const results = [];
  for await (const result of runCases(cases, [process.execPath, ...args], 50)) results.push(result);
  return results;
}

function answering(answer: string) {
  const each = `() => console.log(${JSON.stringify(answer)})`;
  return ["-e", `require("readline").createInterface(process.stdin).on("line", ${each})`];
}

test("the TypeScript client passes the rules on episodes", async () => {
  const results = await resultsOf([fileURLToPath(TYPESCRIPT)], "episodes:");
  expect(results.length).toBeGreaterThan(10);
  expect(results.filter(({ outcome }) => outcome !== "pass")).toEqual([]);
});

test("a client that does nothing passes no rule", async () => {
  const outcomes = (await resultsOf(answering("{}"))).map(({ outcome }) => outcome);
  expect(new Set(outcomes)).toEqual(new Set(["fail"]));
});

test("an adapter that prints something else is told so", async () => {
  await expect(resultsOf(answering("Loading..."))).rejects.toThrow(/Loading.*not a JSON object/);
});

test.each([
  [{ seed: 9007199254740993n }, { seed: 9007199254740992n }, "seed is"],
  [{ rows: [{}] }, { rows: [{}, {}] }, "rows is"],
  [{ facts: {} }, { facts: { success: false } }, "facts.success is false, not absent"],
  [{ message: "<has gears>" }, { message: "broke" }, 'a text with "gears"'],
  [{ seed: "<any>" }, {}, "some value"],
  [["<same seed>", "<same seed>"], [1, 2], "as before"],
])("a difference is found and named: %#", (pattern, given, why) => {
  expect(new Matcher().differs(pattern, given)).toContain(why);
});
