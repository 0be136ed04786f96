import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { failure, serve } from "../server/support.js";

const FIXTURE = readFileSync("test/curriculum/curriculum-v1.json");

function edited(change) {
  const data = JSON.parse(FIXTURE.toString());
  change(data);
  return Buffer.from(JSON.stringify(data));
}

const importing = (client, file, name = "") =>
  client.call("/ImportCurriculum", { file, fileName: "c.json", name });

const withSet = (wrappers) => (data) => {
  data.wrapper_sets.mine = wrappers;
  data.epochs.push({ lessons: [{ wrapper_set: "mine" }] });
};

test("the committed file of version 1 comes out of a server, and of its follower, as it went in", async () => {
  const lead = await serve();
  const follower = await serve({ follow: lead.address });
  const client = follower.as("evaluator");
  expect(await importing(client, FIXTURE)).toMatchObject({ name: "poles", epoch: 2 });
  for (const each of [client, lead.as("evaluator")]) {
    const { file } = await each.call("/ExportCurriculum", { curriculum: "poles" });
    expect(file.toString()).toBe(FIXTURE.toString());
  }
  await client.lanes({ curriculum: "poles" });
  expect(await failure(importing(client, FIXTURE))).toMatch(/^conflict: .*another name/);
  expect((await importing(client, FIXTURE, "other")).name).toBe("other");
});

const REFUSED = [
  [
    /Epoch 3: Lesson 0: .*held-out task: seed 505/,
    (data) => {
      data.epochs.push({
        lessons: [{ ...data.epochs[0].lessons[0], tasks: { seeds: [[505, 505]] } }],
      });
    },
  ],
  [
    /Epoch 3: .*Stage is bound to a held-out task/,
    withSet([{ stage: { actions: [1], seed: 500 } }]),
  ],
  [
    /witness must be for a training task/,
    (data) => data.witnesses.push({ seed: 500, actions: [1] }),
  ],
  [/overlap/, (data) => data.tasks.seeds.push([599, 600])],
  [
    /^not_allowed: .*does not serve "gym:Acrobot-v1"/,
    (data) => Object.assign(data, { env: "gym:Acrobot-v1" }),
  ],
  [
    /Epoch 3: .*does not serve "js:mine.mjs"/,
    withSet([{ chain: { then: [{ env: "js:mine.mjs" }], budget: 9 } }]),
  ],
  [
    /Epoch 3: Lesson 0: wrapper_sets.mine\[0\].*max_steps/,
    withSet([{ contract: { use: "max_step" } }]),
  ],
  [/limits.stage_actions/, withSet([{ stage: { actions: Array(11).fill(0) } }])],
  [/Epoch 3: An epoch needs a lesson/, (data) => data.epochs.push({ lessons: [] })],
  [
    /epochs\[0\].lessons\[0\].wrapper_set: .* no "gone"/,
    (data) => Object.assign(data.epochs[0].lessons[0], { wrapper_set: "gone" }),
  ],
  [
    /c.json: heldout: unknown option.*"held_out"/,
    (data) => Object.assign(data, { heldout: data.held_out }),
  ],
  [
    /settings.llm.url: a curriculum file may not set a model's URL/,
    (data) => Object.assign(data.settings, { llm: { url: "http://127.0.0.1:1" } }),
  ],
  [
    /settings.llm.extra_body: a curriculum file may not set/,
    (data) => Object.assign(data.settings, { llm: { extra_body: { n: 9 } } }),
  ],
  [/other spaces here/, (data) => Object.assign(data, { env: "game24" })],
  [
    /^version_mismatch: c.json has version 3/,
    (data) => Object.assign(data, { version: 3, more: 1 }),
  ],
  [/curriculum.set\(\)/, (data) => Object.assign(data, { format: "rigline.lessons" })],
];

test("a file that open or set would refuse is refused, and leaves nothing behind", async () => {
  const client = (await serve({ limits: { stage_actions: 10 } })).as("evaluator");
  for (const [message, change] of REFUSED) {
    expect(await failure(importing(client, edited(change)))).toMatch(message);
  }
  expect(await failure(importing(client, FIXTURE.subarray(0, 400)))).toMatch(/c.json, line \d+/);
  expect((await client.call("/ListCurricula")).curricula).toEqual([]);
});

test("a trainer neither chooses nor learns a split through a file", async () => {
  const { as } = await serve();
  const trainer = as("trainer");
  const needsEvaluator = /^not_allowed: .*role evaluator/;
  expect(await failure(importing(trainer, FIXTURE))).toMatch(needsEvaluator);
  await importing(as("evaluator"), FIXTURE);
  const exporting = (curriculum) => trainer.call("/ExportCurriculum", { curriculum });
  expect(await failure(exporting("poles"))).toMatch(needsEvaluator);

  const training = (last) =>
    edited((data) => Object.assign(data, { held_out: undefined, tasks: { seeds: [[0, last]] } }));
  expect(await failure(importing(trainer, training(500), "own"))).toMatch(needsEvaluator);
  await importing(trainer, training(499), "own");
  expect(JSON.parse((await exporting("own")).file).tasks).toEqual({ seeds: [[0, 499]] });
});

test("a designer's URL and extra fields stay on its server", async () => {
  const client = (await serve()).as("trainer");
  const llm = {
    model: {
      model: "openai/mine",
      url: "http://127.0.0.1:1/v1",
      effort: "low",
      extraBodyJson: '{"n": 1}',
    },
  };
  const environment = { id: "cartpole" };
  await client.call("/OpenCurriculum", { name: "c", environment, settings: { llm } });
  const { file } = await client.call("/ExportCurriculum", { curriculum: "c" });
  expect(JSON.parse(file).settings).toEqual({ llm: { model: "openai/mine", effort: "low" } });
});
