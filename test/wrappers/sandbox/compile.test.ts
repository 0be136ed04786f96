import { expect, test } from "vitest";
import { compileCode } from "../../../src/wrappers/sandbox/index.js";
import { evaluated, underCode } from "./support.js";

const HOOK = "export const onAction = (action) => action;";

test.each([
  ["const a: number = 1;\nconst b = ;", "syntax error", 2],
  [`${HOOK}\n\nconst a = 1, a = 2;`, "already been declared", 3],
  ["# a rule\ndef on_action(action, ctx):\n    return action", "looks like Python", 2],
  ["import numpy as np", "looks like Python", 1],
  [`${HOOK}\nimport fs from "node:fs";`, "cannot import", 2],
  ['export function onAction() {\n  return import("node:fs");\n}', "cannot import", 2],
  ['export { onAction } from "./other.js";', "cannot import", 1],
  [`${HOOK}\nconst fs = require("node:fs");`, "'require' is not defined", 2],
  ["\nexport async function onAction(action) { return action; }", "cannot use async", 2],
  [`${HOOK}\nawait 1;`, "cannot use async or await", 2],
  ["\nexport function* onAction(action) { yield action; }", "must be a plain function", 2],
  ["export const onAction = 3;", "onAction must be a plain function", 1],
  ["\nexport function on_action(a) { return a; }", '"on_action". Did you mean "onAction"?', 2],
  [`${HOOK}\nexport const onObservations = (o) => o;`, 'Did you mean "onObservation"?', 2],
  ["export default { onAction: (a) => a };", "a default export is never called", 1],
  [`${HOOK}\nfunction onTransition(s) { return s; }`, "onTransition is not exported", 2],
  [`${HOOK}\nnamespace K { export const P = 2 }`, "cannot hold a namespace", 2],
  [`\`\`\`js\n${HOOK}\n\`\`\``, "Markdown fence", 1],
  ["module.exports = { onAction: (a) => a };", "no module.exports", 1],
  ["const limit = 3;", "exports no hook", undefined],
  ["", "exports no hook", undefined],
  [`${HOOK}\nlet count = 0;`, "Keep state in ctx.memory", 2],
  [`${HOOK}\nif (true) {\n  var count = 0;\n}`, '"var count" at the top level', 3],
  [`${HOOK}\nconst coin = Math.random();`, "only inside a hook", 2],
  [`${HOOK}\n\nthrow new Error("early");`, "loading the code threw Error: early", 3],
  [`${HOOK}\n\nwhile (true) {}`, "loading the code ran too long", 3],
  [`${HOOK}\n[].indexOf.call({ length: 2 ** 53 - 1 }, 1);`, "ran out of time", undefined],
  // A script reads "<!--" as a comment, and so would see the wrapping function end on line 3.
  [
    `${HOOK}\nfunction f(a) { a <!--a + \`\n}}),(function(){{//\`\n}`,
    "not one JavaScript",
    undefined,
  ],
])("%j is refused: %s", async (code, problem, line) => {
  await expect(compileCode(code)).rejects.toMatchObject({
    code: "invalid_wrappers",
    problem: expect.stringContaining(problem),
    lineWithin: line,
  });
});

test("code that is too long is refused", async () => {
  await expect(compileCode(HOOK + " ".repeat(2 ** 20))).rejects.toThrow(/limit of 1,048,576/);
});

test("code that nests without end is refused, and the next code compiles", async () => {
  await expect(compileCode(`const a = ${"[".repeat(60_000)}`)).rejects.toMatchObject({
    code: "invalid_wrappers",
  });
  expect((await compileCode(HOOK)).hook.name).toBe("code");
});

test("recent code is compiled once, and old code is forgotten", async () => {
  const first = await compileCode(HOOK);
  expect(await compileCode(HOOK)).toBe(first);
  for (let n = 0; n < 256; n++) await compileCode(`${HOOK} // ${n}`);
  expect(await compileCode(HOOK)).not.toBe(first);
});

test("JavaScript that looks like a generic call is left as it is", async () => {
  expect(await evaluated("((x, lim, a) => [x<lim, a>(lim*2)])(0, 1, 1)")).toEqual([true, false]);
});

test("an import of types alone is fine", async () => {
  const { hook } = await compileCode(`import { type Ctx } from "rigline";\n${HOOK}`);
  expect(hook.name).toBe("code");
});

test("structuredClone copies all the way down", async () => {
  const copying =
    "((a) => { const b = structuredClone(a); b.x[0].add(2); return [a, b].map((c) => c.x[0].size) })";
  expect(await evaluated(`${copying}({ x: [new Set([1])] })`)).toEqual([1, 2]);
});

test("a fault at the reset says so", async () => {
  const starting = underCode("export const onObservation = (seen) => seen.no.such;");
  await expect(starting).rejects.toThrow(/failed on cartpole at the reset/);
});

test("a limit that is spent on a large input names its size", async () => {
  const run = await underCode([
    'export const onTransition = (step) => ({ ...step, info: { text: "x".repeat(120_000) } });',
    "export function onTransition() { for (;;); }",
  ]);
  expect((await run.step([0]))[0].fault).toMatch(/observation, is 120,\d+ characters/);
});
