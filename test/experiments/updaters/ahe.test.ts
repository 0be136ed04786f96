import { expect, test } from "vitest";
import { textIn } from "../../../src/experiments/state.js";
import { classOf, LEDGER } from "../../../src/experiments/updaters/ahe/ledger.js";
import { attempt, call, json, scripted, stateOf } from "./scripted.js";

const FINDINGS = {
  debugger: (prompt) => `Cause of ${/Do (\w+)/.exec(prompt)[1]}.`,
  overview: ["The overview."],
};
const batch = (results) => Object.entries(results).map(([id, won]) => attempt(id, won));
const write = (path, content) => call("write_file", { path, content });
const declared = (predicted_fixes = [], risk_tasks = [], type = "new") => ({
  type,
  description: "A change.",
  failure_pattern: "It fails.",
  predicted_fixes,
  risk_tasks,
  constraint_level: "memory",
  why_this_component: "It suits.",
});
const commit = (...given) => call("commit", declared(...given));
const FINISH = call("finish");

test("each prediction is graded by playing the batch again under the changes", async () => {
  const predictions = [
    [["f1"], ["p1"], "EFFECTIVE"],
    [["f1", "f2"], [], "PARTIALLY_EFFECTIVE"],
    [["f1"], ["p2"], "MIXED"],
    [["f2"], [], "INEFFECTIVE"],
    [["f2"], ["p2"], "HARMFUL"],
    [["faults"], [], "UNGRADED"],
  ];
  const edits = predictions.flatMap(([fixes, risks], n) => [
    write("memory.md", `v${n}`),
    commit(fixes, risks),
  ]);
  const model = await scripted({ ...FINDINGS, editor: [...edits, FINISH] });
  const played = [];
  const play = async (state, ids) => {
    played.push([textIn(state, "memory.md"), ids]);
    return batch({ f1: true, f2: false, p1: true, p2: false, p3: false });
  };
  const before = { f1: false, f2: false, faults: false, p1: true, p2: true, p3: true };
  const { summary } = await model.update("ahe", {}, { trajectories: batch(before), play });
  expect(played).toEqual([["v5", Object.keys(before)]]);
  expect(summary.changes.map(({ verdict }) => verdict)).toEqual(predictions.map((each) => each[2]));
  expect(summary.after).toMatchObject({
    newly_passing: ["f1"],
    newly_failing: ["p2", "p3"],
    unattributed_regressions: ["p3"],
  });
  expect(summary.calls).toEqual({ debugger: 6, editor: 13, overview: 1 });
  expect(model.prompts("overview")[0]).toMatch(/"f1".*\(fail\).*Cause of f1.*"p3".*\(pass\)/s);
});

test("the next update, on other tasks, sees the grade and reverts the harmful change", async () => {
  const model = await scripted({
    ...FINDINGS,
    editor: [
      ...[
        write("system.md", "Give up."),
        write("memory.md", "Junk."),
        commit(["a"], ["b"]),
        FINISH,
      ],
      ...[call("revert", { id: "c1-1" }), commit(["c"], [], "rollback"), FINISH],
    ],
  });
  const play = async (state, ids) =>
    ids.map((id) => attempt(id, textIn(state, "system.md") === "Try."));
  const first = await model.update(
    "ahe",
    {},
    { state: stateOf({ "system.md": "Try." }), trajectories: batch({ a: false, b: true }), play },
  );
  const { state } = await model.update(
    "ahe",
    {},
    { state: first.state, index: 2, trajectories: batch({ c: false }), play },
  );
  expect(model.prompts("editor")[4]).toMatch(/"verdict":"HARMFUL".*"id":"c1-1".*The overview/s);
  expect([textIn(state, "system.md"), textIn(state, "memory.md")]).toEqual(["Try.", undefined]);
  expect(LEDGER.read(state).log[1].changes).toMatchObject([
    {
      id: "c2-1",
      type: "rollback",
      files: ["memory.md", "system.md"],
      grade: { verdict: "EFFECTIVE" },
    },
  ]);
});

test("a task that comes round again is diffed and classed", async () => {
  const model = await scripted({ ...FINDINGS, editor: [FINISH] });
  const { state } = await model.update(
    "ahe",
    {},
    { trajectories: batch({ up: false, down: true, same: true }) },
  );
  await model.update(
    "ahe",
    {},
    { state, trajectories: batch({ up: true, down: false, same: true }) },
  );
  expect(model.prompts("editor")[1]).toMatch(
    /"up".*: pass, possibly_unstable.*"same".*: pass, always_passes.*"newly_passing":\["up"\],"newly_failing":\["down"\]/s,
  );
  const histories = ["fail fail error", "pass fail pass", "pass error fail", "error"];
  expect(histories.map((each) => classOf(each.split(" ")))).toEqual([
    "always_fails",
    "unstable",
    "possibly_unstable",
    "errors_only",
  ]);
});

test("the editor reads reports and traces, is refused what is wrong, and keeps only valid commits", async () => {
  const good = "export const onObservation = (text) => text;";
  const turns = [
    [call("read_report", { task: "a" }), "Cause of a"],
    [call("read_trace", { task: "a" }), "Start of a"],
    [call("read_trace", { task: "other" }), "no attempt 1"],
    [write("ahe-ledger.json", "{}"), "cannot edit"],
    [write("tools/../../x.js", ""), "cannot edit"],
    [commit(), "Nothing has changed"],
    [write("middleware/m.js", 'import "node:fs";'), "Done"],
    [commit(), "middleware/m.js: on line 1.*cannot import"],
    [write("middleware/m.js", good), "Done"],
    [commit(["unseen"]), "not a task of this batch"],
    [commit([], ["a"]), "not a task of this batch that passed"],
    [call("commit", { type: "new" }), "description: this option is required"],
    [commit(["a"]), "Committed c1-1: middleware/m.js"],
    [call("read_file", { path: "middleware/m.js" }), "onObservation"],
    [write("tools/fly.json", json({ description: "Fly." })), "Done"],
    [call("validate"), "the environment has no such tool"],
  ];
  const model = await scripted({ ...FINDINGS, editor: [...turns.map(([turn]) => turn), FINISH] });
  const tools = [{ name: "look", description: "Look.", parameters: {} }];
  const play = async () => [attempt("a", false, { error: "m.js threw" })];
  const { state, summary } = await model.update(
    "ahe",
    {},
    { trajectories: batch({ a: false }), tools, play },
  );
  expect(model.prompts("editor").slice(1)).toEqual(
    turns.map(([, told]) => expect.stringMatching(told)),
  );
  expect([...state.keys()].sort()).toEqual(["ahe-ledger.json", "middleware/m.js"]);
  expect(summary.problems).toEqual(["editor: It never committed tools/fly.json."]);
  expect(summary.after.errors).toEqual(["m.js threw"]);
});

test("an editor without tool calls acts by text, and one that never finishes is stopped", async () => {
  const act = (name, given) => `<action>${name} ${json(given)}</action>`;
  const editor = [
    act("write_file", { path: "memory.md", content: "A\nB" }),
    act("commit", declared()),
    "Action: validate",
  ];
  const model = await scripted({ ...FINDINGS, editor });
  const given = { trajectories: batch({ a: false }), play: async () => batch({ a: false }) };
  const { state, summary } = await model.update("ahe", { tools: false, max_turns: 5 }, given);
  expect(textIn(state, "memory.md")).toBe("A\nB");
  expect(model.asked("editor").map(({ tools }) => tools)).toEqual(Array(5).fill(undefined));
  expect(summary.problems).toEqual(["editor: It had not finished after 5 turns."]);
});
