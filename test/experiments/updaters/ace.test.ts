import { expect, test } from "vitest";
import { PLAYBOOK } from "../../../src/experiments/agents/advice.js";
import { textIn } from "../../../src/experiments/state.js";
import { attempt, json, roleOf, scripted, stateOf } from "./scripted.js";

const bullet = (id, text, helpful = 0, harmful = 0) => ({
  id,
  section: "strategies",
  text,
  helpful,
  harmful,
});
const playbook = (...bullets) => stateOf({ "playbook.json": { version: 1, bullets } });
const reflection = (lesson, tags = {}) =>
  json({
    error: "",
    cause: "",
    approach: "",
    lesson,
    tags: Object.entries(tags).map(([id, tag]) => ({ id, tag })),
  });
const edits = (...operations) => json({ operations });
const add = (text) => ({ op: "add", section: "heuristics", text });
const bulletsIn = ({ state }) => PLAYBOOK.read(state).bullets;
const WIN = [attempt("a", true)];

test("only cited bullets are shown to the reflector and credited, once each", async () => {
  const tags = { b1: "helpful", b2: "harmful", b3: "helpful", b4: "neutral", b9: "helpful" };
  const model = await scripted({ reflector: [reflection("x", tags)], curator: [edits()] });
  const state = playbook(
    bullet("b1", "one", 2),
    bullet("b2", "two"),
    bullet("b3", "three"),
    bullet("b4", "four"),
  );
  const trajectories = [
    attempt("a", true, { said: "By [b1, b2] and [b1], [b4] and [b9], not b3." }),
  ];
  const update = await model.update("ace", {}, { state, trajectories });
  expect(bulletsIn(update).map(({ helpful, harmful }) => `${helpful}/${harmful}`)).toEqual([
    "3/0",
    "0/1",
    "0/0",
    "0/0",
  ]);
  expect(model.prompts("reflector")[0]).toContain('"two"');
  expect(model.prompts("reflector")[0]).not.toContain('"three"');
  expect(model.prompts("curator")[0]).toMatch(/update 1 of 4.*of its 80000 tokens.*"helpful":3/s);
});

test("code applies the curator's operations, skips bad ones, and never reuses an id", async () => {
  const model = await scripted({
    reflector: [reflection("first"), reflection("second")],
    curator: [
      edits(
        add("Open\ndrawers."),
        { op: "update", id: "b1", text: "Look first.", section: null },
        { op: "remove", id: "b7" },
        { op: "rewrite", text: "x" },
      ),
      edits({ op: "remove", id: "b2" }, add("Carry one thing.")),
    ],
  });
  const trajectories = [attempt("a", true), attempt("b", true)];
  const update = await model.update(
    "ace",
    {},
    { state: playbook(bullet("b1", "old", 5)), trajectories },
  );
  expect(model.requests.map(roleOf)).toEqual(["reflector", "curator", "reflector", "curator"]);
  expect(model.prompts("curator")[1]).toMatch(/Open drawers\..*second/s);
  expect(bulletsIn(update)).toEqual([
    bullet("b1", "Look first.", 5),
    { ...bullet("b3", "Carry one thing."), section: "heuristics" },
  ]);
  expect(update.summary).toMatchObject({ added: 2, updated: 1, removed: 1, skipped: 2 });
});

test.each([
  { winsOn: 2, plays: 2, told: "lesson 2.*it succeeded" },
  { winsOn: 9, plays: 3, told: "lesson 3.*it failed again" },
])(
  "a loss is tried again with each new reflection: $plays times",
  async ({ winsOn, plays, told }) => {
    const model = await scripted({
      reflector: [1, 2, 3, 4].map((n) => reflection(`lesson ${n}`)),
      curator: [edits(add("New."))],
    });
    const hints = [];
    const play = async (state, ids) => {
      hints.push(textIn(state, "reflection.md"));
      return ids.map((id) =>
        attempt(id, hints.length === winsOn, { saw: `retry ${hints.length}` }),
      );
    };
    const update = await model.update("ace", {}, { trajectories: [attempt("a", false)], play });
    expect(hints.map((hint) => /lesson \d/.exec(hint)[0])).toEqual(
      ["lesson 1", "lesson 2", "lesson 3"].slice(0, plays),
    );
    expect(model.prompts("reflector")).toHaveLength(plays);
    expect(model.prompts("reflector")[1]).toContain("retry 1");
    expect(model.prompts("curator")[0]).toMatch(new RegExp(told, "s"));
    expect([...update.state.keys()]).toEqual(["playbook.json"]);
  },
);

test("near-duplicates merge into the older bullet, with both counts", async () => {
  const long =
    "Before you leave a room open every closed container in it and look at what each one holds";
  const model = await scripted({
    reflector: [reflection("x")],
    curator: [
      edits(
        { op: "update", id: "b2", text: `${long} inside` },
        add("Heat food."),
        add("Heat food."),
      ),
    ],
    merger: [json({ text: "Open everything." })],
  });
  const state = playbook(bullet("b1", long, 2, 1), bullet("b2", "other", 3));
  const update = await model.update("ace", {}, { state, trajectories: WIN });
  expect(bulletsIn(update)).toMatchObject([
    bullet("b1", "Open everything.", 5, 1),
    { id: "b3", text: "Heat food." },
  ]);
  expect(model.asked("merger")).toHaveLength(1);
});

test("an embedding model finds a duplicate that shares no words", async () => {
  const model = await scripted({
    reflector: [reflection("x")],
    curator: [edits(add("Warm meals."), add("Shut doors."))],
    merger: [json({ text: "Both." })],
    embedder: (text) => (/Heat|Warm|Both/.test(text) ? [3, 0.1] : [0, 2]),
  });
  const given = { state: playbook(bullet("b1", "Heat food.")), trajectories: WIN };
  const update = await model.update("ace", { embedding_model: "openai/vectors" }, given);
  expect(bulletsIn(update).map(({ text }) => text)).toEqual(["Both.", "Shut doors."]);
});

test("over the budget, the bullets that helped least go", async () => {
  const model = await scripted({ reflector: [reflection("x")], curator: [edits(add("Newest."))] });
  const state = playbook(
    bullet("b1", "Good one.", 4),
    bullet("b2", "Bad thing.", 1, 3),
    bullet("b3", "Idle."),
  );
  const update = await model.update("ace", { playbook_tokens: 20 }, { state, trajectories: WIN });
  expect(bulletsIn(update).map(({ id }) => id)).toEqual(["b1", "b4"]);
  expect(update.summary.playbook_tokens).toBeLessThanOrEqual(20);
});

test("curate_every gives the curator several reviews at once", async () => {
  const model = await scripted({
    reflector: ["A", "B", "C"].map((each) => reflection(`lesson ${each}`)),
    curator: [edits()],
  });
  await model.update(
    "ace",
    { curate_every: 2 },
    { trajectories: ["a", "b", "c"].map((id) => attempt(id, true)) },
  );
  expect(model.prompts("curator").map((prompt) => prompt.match(/lesson [A-C]/g))).toEqual([
    ["lesson A", "lesson B"],
    ["lesson C"],
  ]);
});
