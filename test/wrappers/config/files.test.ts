import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import * as w from "../../../src/wrappers/config/builders.js";
import { hashWrappers, loadWrappers, saveWrappers } from "../../../src/wrappers/config/files.js";
import { STOCK_HOOKS } from "../../../src/wrappers/hooks/index.js";
import { drive } from "../../support/drive.js";

const folder = mkdtempSync(join(tmpdir(), "rigline-sets-"));
afterAll(() => rmSync(folder, { recursive: true }));

const env_kwargs = { a: 2n ** 53n + 1n, b: null };
const AWKWARD = [
  w.stage({
    actions: [
      [Infinity, -Infinity],
      [1, 0],
      [1e16, 1e-7],
    ],
    seed: 2n ** 64n - 1n,
  }),
  w.maxSteps({ steps: 40 }),
  w.code("export function onAction(action) {\r\n  return action;\r\n}\r\n"),
  w.addHint({ text: "no: é🙂 $1", once: true, key: undefined }),
  w.chain({
    then: [
      { env_kwargs },
      { env_kwargs, when: "failure", wrappers: [w.stage({ by_task: { 7: ["yes"] } })] },
    ],
    budget: 200,
  }),
];

// Stored curricula and traces name sets by these, so they must never change.
test.each([
  ["4f53cda18c2baa0c", []],
  ["849b66325d771d99", [w.stage({ actions: [1, 0], seed: 7n })]],
  ["531bb036690a1280", [w.blockActions({ actions: [0], reward: -0.5 }), w.chain({ then: [{}] })]],
])("%s names %o, with or without an environment", async (hash, wrappers) => {
  expect(await hashWrappers(wrappers)).toBe(hash);
  expect((await drive("cartpole", { wrappers })).set.hash).toBe(hash);
});

test("aliases, key order, number forms and line endings do not change a hash", async () => {
  const loaded = await loadWrappers(join(import.meta.dirname, "../sets/awkward.yaml"));
  expect([await hashWrappers(loaded), await hashWrappers(AWKWARD)]).toEqual([
    "71063d993332eebb",
    "71063d993332eebb",
  ]);
});

test.each(["set.yaml", "set.json"])("a set saved as %s loads as it was", async (name) => {
  for (const wrappers of [AWKWARD, []]) {
    await saveWrappers(wrappers, join(folder, name));
    const loaded = await loadWrappers(join(folder, name));
    expect(await hashWrappers(loaded)).toBe(await hashWrappers(wrappers));
  }
});

test("a JSON file may hold the infinities that Python's json writes", async () => {
  const path = join(folder, "python.json");
  writeFileSync(path, '[{"stage": {"actions": [[Infinity, -Infinity], "Infinity"]}}]');
  expect(await loadWrappers(path)).toEqual([
    w.stage({ actions: [[Infinity, -Infinity], "Infinity"] }),
  ]);
});

test("a bad set is not saved, and a missing file is named", async () => {
  const path = join(folder, "bad.yaml");
  await expect(saveWrappers([w.maxSteps({ steps: 0 })], path)).rejects.toThrow(
    /^wrappers\[0\]\.contract\.steps: too small/,
  );
  await expect(loadWrappers(path)).rejects.toMatchObject({
    code: "invalid_wrappers",
    message: expect.stringContaining("bad.yaml"),
  });
});

test("every stock hook has a builder, which leaves out what is unset", () => {
  const builders = { ...w };
  for (const use of STOCK_HOOKS.keys()) {
    const builder = builders[use.replace(/_(.)/g, (_, letter) => letter.toUpperCase())];
    expect(builder({ key: undefined })).toStrictEqual({ contract: { use } });
  }
});
