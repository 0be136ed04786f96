import { join } from "node:path";
import { expect, test } from "vitest";
import { start as serve } from "../reporting/support.js";
import { failure } from "../server/support.js";
import { folderWith } from "../support/commands.js";

const MODULE = `export default () => {
  let word, reply;
  return {
    reset({ random }) {
      word = random.shuffled([..."abcdef"]).join("");
      return { observation: word, solution: word, answer: word };
    },
    step(action) {
      reply = action;
      return { observation: "", terminated: true };
    },
    verify: () => reply === word,
  };
};`;

async function start() {
  const env = `js:${join(folderWith({ "copy.mjs": MODULE }), "copy.mjs")}`;
  const { rig, as } = await serve({ allowed: [env] });
  return { as, curriculum: await rig.curriculum("c", { env }) };
}

test("the TypeScript client draws, grades and observes, and a js: module gives a solution", async () => {
  const { curriculum } = await start();
  for (const draw of await curriculum.draw(4))
    await curriculum.observe(draw, await curriculum.grade(draw, ["no", "no"]));
  await curriculum.endEpoch();
  const helped = (await curriculum.draw(20)).filter(({ prefix }) => prefix);
  expect(helped.length).toBeGreaterThan(10);
  const [{ id, prefix, observation }] = helped;
  const replies = [observation.text.slice(prefix.length), observation.text];
  expect(await curriculum.grade(id, replies)).toEqual([1, 0]);
  const [first, again] = await curriculum.draw(["key", "key"]);
  expect(first).toEqual(again);
  await expect(curriculum.observe(id, ["1"])).rejects.toThrow("list of numbers");
});

test("a call that is sent twice counts once, and a viewer may make none", async () => {
  const { as, curriculum } = await start();
  const trainer = as("trainer");
  const { draws } = await trainer.call("/Draw", { curriculum: "c", count: 1 });
  const request = { curriculum: "c", key: "k", groups: [{ draw: draws[0].id, rewards: [0, 1] }] };
  await trainer.call("/Observe", request);
  await trainer.call("/Observe", request);
  await curriculum.endEpoch();
  const { epoch } = await trainer.call("/GetEpoch", { curriculum: "c" });
  expect(epoch.report.mix.trainingEpisodes).toBe(2);
  expect(await failure(as("viewer").call("/Observe", request))).toMatch(/needs the role trainer/);
});
