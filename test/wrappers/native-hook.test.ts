import { readFileSync } from "node:fs";
import { join } from "node:path";
import { delay, EMPTY, map } from "rxjs";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/server/config.js";
import { addNativeHook } from "../../src/wrappers/native-hook.js";
import { folderWith } from "../support/commands.js";
import { drive } from "../support/drive.js";

const each = (visit) => map((calls) => calls.map(({ value, ctx }) => visit(value, ctx)));

async function under(use, options = {}) {
  const lanes = await drive("cartpole", {
    wrappers: [{ contract: { use, ...options } }],
    lanes: 2,
  });
  await lanes.reset([0, 1]);
  return lanes;
}

test("the manual's operator loads from a config, and keeps each episode's memory apart", async () => {
  const example = /```ts\n(\/\/ cooldown\.ts.*?)```/s.exec(
    readFileSync("docs/wrappers.md", "utf8"),
  )[1];
  const folder = folderWith({
    "cooldown.ts": example,
    "serve.yaml": "hooks: {cooldown: cooldown.ts}",
  });
  await loadConfig(join(folder, "serve.yaml"));
  const lanes = await under("cooldown", { steps: 2 });
  const blocked = [];
  for (const actions of [
    [1, 0],
    [1, 1],
    [1, 1],
    [1, 1],
  ]) {
    blocked.push((await lanes.step(actions)).map((row) => row.blocked !== undefined));
  }
  expect(blocked).toEqual([
    [false, false],
    [true, false],
    [true, true],
    [false, true],
  ]);
});

test("an operator gets one emission a batch, may be slow, and may read the state", async () => {
  const sizes = [];
  const onTransition = (batches) =>
    batches.pipe(
      delay(5),
      map((calls) => sizes.push(calls.length) && calls),
      each((step, ctx) => Object.assign(step, { reward: ctx.state.position })),
    );
  addNativeHook("pays_position", { onTransition, readsState: true });
  const rows = await (await under("pays_position")).step([0, 1]);
  expect(sizes).toEqual([2]);
  expect(rows.map(({ reward }) => Math.fround(reward))).toEqual(
    rows.map(({ observation }) => observation[0]),
  );
});

test("an operator cannot revive an episode or change its verdict", async () => {
  const onTransition = each((step) => ({ ...step, terminated: false, info: { is_success: true } }));
  addNativeHook("never_falls", { onTransition });
  const lanes = await under("never_falls");
  let [row] = await lanes.step([1], { only: [0] });
  for (let step = 0; step < 20 && !row.episode; step++)
    [row] = await lanes.step([1], { only: [0] });
  expect(row).toMatchObject({
    terminated: true,
    episode: { result: { verdict: { success: false } } },
  });
});

test("a bad result faults its lane, and an operator that emits nothing faults its batch", async () => {
  addNativeHook("doubles", { onAction: each((action) => action * 2) });
  addNativeHook("silent", { onAction: () => EMPTY });
  const faults = async (use) => (await (await under(use)).step([0, 1])).map(({ fault }) => fault);
  expect(await faults("doubles")).toEqual([
    undefined,
    expect.stringContaining("outside the space"),
  ]);
  expect(await faults("silent")).toEqual(
    new Array(2).fill(expect.stringContaining("must emit one list")),
  );
});

test.each([
  ["max_steps", { onAction: each(Number) }, /name of a stock hook/],
  ["typo", { onActon: each(Number) }, /Did you mean "onAction"/],
  ["empty", {}, /exports no onAction/],
])("a module that cannot be a hook is refused: %s", (name, module, cause) => {
  expect(() => addNativeHook(name, module)).toThrow(cause);
});
