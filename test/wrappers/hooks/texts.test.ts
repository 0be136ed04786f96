import { expect, test } from "vitest";
import { encodeColumn } from "../../../src/wire/batch.js";
import * as w from "../../../src/wrappers/config/builders.js";
import { fitText } from "../../../src/wrappers/hooks/observed.js";
import { drive } from "../../support/drive.js";
import { underCode } from "../sandbox/support.js";

/** Plays in an environment with plain Text spaces, which echoes each action. */
async function echo(wrappers, actions, maxLength = 60) {
  const space = { kind: "text", minLength: 0, maxLength };
  const description = { name: "echo", observationSpace: space, actionSpace: space };
  const environment = {
    description,
    reset: (_, __, frame) => frame.observations[0].texts.fill("start"),
    step: (_, [sent], frame) => frame.observations[0].texts.fill(sent.texts[0]),
    close() {},
  };
  const source = { open: async () => environment, describe: async () => description };
  const run = await drive("echo", { wrappers, source });
  await run.reset([0]);
  const seen = [];
  for (const action of actions) seen.push((await run.step([action]))[0].observation);
  return seen;
}

test("plain Text actions are compared exactly", async () => {
  const pairs = [
    ["a", "A"],
    ["A", "a"],
  ];
  const wrappers = [w.remapActions({ pairs }), w.blockActions({ actions: ["win"] })];
  expect(await echo(wrappers, ["a", "A", "Win"])).toEqual(["A", "a", "Win"]);
});

test.each([
  ["(?-i)Win", "Win", "win"],
  ["(?m)^rm ", "ls\nrm x", "ls rm x"],
])("the pattern %s is tried on the action as it was sent", async (pattern, blocked, passed) => {
  const seen = await echo([w.blockPattern({ pattern, reason: "no" })], [passed, blocked]);
  expect(seen).toEqual([passed, `Action blocked: no\n\n${passed}`]);
});

test("a reason that the Text space cannot hold is left out", async () => {
  expect(await echo([w.blockActions({ actions: ["x"] })], ["x"], 20)).toEqual(["start"]);
});

test("fitting a text keeps the strange characters that the environment wrote", () => {
  const space = { kind: "text", maxLength: 9, charset: "ab" };
  expect(fitText(space, "a b!", "a b a")).toBe("a b");
});

test("half an emoji never leaves a hook, or goes on the wire", async () => {
  const code = `const HALF = "😀".slice(0, 1);
    export const onAction = (action, ctx) => ctx.block(HALF);
    export const onObservation = (seen) => ({ ...seen, text: HALF });`;
  const run = await underCode(code, { env: "game24" });
  expect(run.starts[0].observation.text).toBe("\ufffd");
  expect((await run.step(["undo"]))[0].blocked).toBe("\ufffd");
  expect(encodeColumn({ texts: ["😀\ud83d"] }).texts).toEqual(["😀\ufffd"]);
});
