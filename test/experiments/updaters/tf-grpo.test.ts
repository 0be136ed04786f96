import { expect, test } from "vitest";
import { EXPERIENCES } from "../../../src/experiments/agents/advice.js";
import { attempt, json, scripted, stateOf } from "./scripted.js";

const library = (...experiences) => stateOf({ "experiences.json": { version: 1, experiences } });
const group = (id, ...wins) => wins.map((won, n) => attempt(id, won, { saw: `trace ${id}${n}` }));
const edits = (...operations) => json({ advantage: "", operations });
const summariser = (prompt) => `summary of ${/trace (\w+)/.exec(prompt)[1]}`;
const lessonsIn = ({ state }) => EXPERIENCES.read(state).experiences;

test("mixed groups are summarised, compared with their labels, staged and merged", async () => {
  const proposed = {
    a: [
      { op: "add", text: "From a." },
      { op: "add", text: "One too many." },
    ],
    b: [{ op: "modify", id: "G1", text: "Queued." }],
    c: [{ op: "modify", id: "G8", text: "Stranger." }],
    d: [{ op: "add", text: "From d." }],
  };
  const model = await scripted({
    summariser,
    critic: (prompt) => edits(...proposed[/Do (\w)/.exec(prompt)[1]]),
    consolidator: [
      edits(
        { op: "merge", ids: ["G0", "C0"], text: "Merged." },
        { op: "modify", id: "G1", text: "Reworded." },
        { op: "merge", ids: ["G0", "G2"], text: "A source is gone." },
        { op: "delete", id: "G2", text: "There is no delete." },
      ),
    ],
  });
  const mixed = [..."abcd"].flatMap((id) => group(id, true, false));
  const trajectories = [...group("easy", true, true), ...mixed, ...group("hard", false, false)];
  const update = await model.update(
    "tf_grpo",
    { group_size: 2 },
    { state: library("Zero.", "One.", "Two."), trajectories },
  );

  expect(update.summary).toMatchObject({ groups: 6, mixed_groups: 4, skipped: 3 });
  expect(model.requests).toHaveLength(8 + 4 + 1);
  expect(json(model.requests)).not.toMatch(/easy|hard/);
  const prompts = (role, about) => model.prompts(role).find((prompt) => prompt.includes(about));
  expect(prompts("summariser", "trace a0")).toContain("Outcome: SUCCESS");
  expect(prompts("summariser", "trace a1")).toContain("Outcome: FAILURE");
  expect(prompts("critic", "Do a")).toMatch(
    /SUCCESS.*summary of a0.*FAILURE.*summary of a1.*G2: .*Two/s,
  );
  expect(model.prompts("consolidator")[0]).toMatch(
    /G1: .*One\..*C0: .*From a.*C1: .*From d.*rewordings:\nG1: .*Queued/s,
  );
  expect(model.prompts("consolidator")[0]).not.toMatch(/too many|Stranger/);
  expect(lessonsIn(update)).toEqual(["Reworded.", "Two.", "From d.", "Merged."]);
});

test("with no mixed group, nothing is asked and nothing changes", async () => {
  const model = await scripted({});
  const state = library("Zero.");
  const update = await model.update(
    "tf_grpo",
    {},
    { state, trajectories: group("a", false, false) },
  );
  expect(update.state).toBe(state);
  expect(model.requests).toEqual([]);
});

test("after three unusable batch replies the additions stand, and rewordings do not", async () => {
  const critic = [edits({ op: "add", text: "New." }, { op: "modify", id: "G0", text: "Queued." })];
  const model = await scripted({ summariser, critic, consolidator: ["no JSON"] });
  const given = { state: library("Zero."), trajectories: group("a", true, false) };
  const update = await model.update("tf_grpo", { operations_per_group: 2 }, given);
  expect(lessonsIn(update)).toEqual(["Zero.", "New."]);
  expect(update.summary.calls.consolidator).toBe(3);
});

test("a group whose only win has no summary is not compared", async () => {
  const model = await scripted({
    summariser: (prompt) => (prompt.includes("SUCCESS") ? "" : "lost"),
  });
  const update = await model.update("tf_grpo", {}, { trajectories: group("a", true, false) });
  expect(update.summary.calls).toEqual({ summariser: 4 });
});
