import { expect, test } from "vitest";
import { SKILL_BANK } from "../../../src/experiments/agents/skill-bank.js";
import { hashState } from "../../../src/experiments/state.js";
import { attempt, call, json, scripted } from "./scripted.js";

const skills = (...titles) =>
  json({ skills: titles.map((title) => ({ title, when: "Always.", advice: `Advice ${title}.` })) });
const ABOUT = { heat: "put a hot egg on the desk", lamp: "examine a coin under the floor lamp" };
const WINS = Object.entries(ABOUT).map(([id, taskText]) => attempt(id, true, { taskText }));
const distiller = (prompt) => skills(prompt.includes("egg") ? "Microwave" : "Light");

async function retrieved(model, state, task) {
  await model.play(state, { env: "household", task });
  return model
    .asked("agent")
    .at(-1)
    .messages[0].content.match(/(?<=Advice )\w+/g);
}

test("successes, failures and contrasts each get their question and their cap, and are appended", async () => {
  const model = await scripted({ distiller: [skills(..."ABCDEFG")] });
  const trajectories = [
    attempt("won", true),
    attempt("lost", false),
    attempt("both", true),
    attempt("both", false),
  ];
  const first = await model.update("skill_bank", {}, { trajectories });
  expect(first.summary).toMatchObject({ from_successes: 3, from_failures: 3, from_contrasts: 5 });
  const asked = (id) =>
    json(model.asked("distiller").find((body) => json(body).includes(`Do ${id}`)));
  expect(asked("won")).toContain("What did it do that worked?");
  expect(asked("lost")).toContain("What would have prevented that");
  expect(asked("both")).toMatch(/made the difference.*SUCCESS.*FAILURE/);

  const second = await model.update(
    "skill_bank",
    {},
    { state: first.state, trajectories: [trajectories[0]] },
  );
  const [before, after] = [first, second].map(({ state }) => SKILL_BANK.read(state).skills);
  expect(after).toEqual([...before, ...before.slice(0, 3)]);
});

test("each task gets the skills nearest to it, and retrieval changes nothing", async () => {
  const model = await scripted({ distiller, agent: [call("done")] });
  const { state } = await model.update("skill_bank", { retrieve: 1 }, { trajectories: WINS });
  const hash = hashState(state);
  expect(await retrieved(model, state, "train-heat-0")).toEqual(["Microwave"]);
  expect(await retrieved(model, state, "train-examine-0")).toEqual(["Light"]);
  expect(hashState(state)).toBe(hash);
});

test.each([
  [0, ["Microwave", "Microwave"]],
  [0.5, ["Microwave", "Light"]],
])("at a diversity of %s, a repeated skill gives %j", async (diversity, expected) => {
  const model = await scripted({ distiller, agent: [call("done")] });
  const trajectories = [...WINS, { ...WINS[0], taskId: "again" }];
  const { state } = await model.update("skill_bank", { retrieve: 2, diversity }, { trajectories });
  expect(await retrieved(model, state, "train-heat-0")).toEqual(expected);
});

test("an embedding model decides in place of the words, is metered, and embeds a skill once", async () => {
  // Against the words, it holds that the lamp's skill is the one for heating.
  const embedder = (text) => (/Light|^Task: put a hot/.test(text) ? [2, 0] : [0.1, 3]);
  const model = await scripted({ distiller, embedder, agent: [call("done")] });
  const options = { retrieve: 1, embedding_model: "openai/vectors" };
  const first = await model.update("skill_bank", options, { trajectories: [WINS[0]] });
  const { state } = await model.update("skill_bank", options, {
    state: first.state,
    trajectories: [WINS[1]],
  });
  expect(await retrieved(model, state, "train-heat-0")).toEqual(["Light"]);
  expect(model.asked("embedder").map(({ input }) => input.length)).toEqual([1, 1, 1]);
  expect(model.meter.usage.inputTokens).toBe(3 * 100 + 3 * 7);
});
