import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { loadExperiment } from "../../../src/experiments/load.js";
import { runExperiment } from "../../../src/experiments/run.js";
import { folderWith } from "../../support/commands.js";
import { mockModel } from "../../support/model-mock.js";
import { call, json, roleOf } from "./scripted.js";

const DOORS = fileURLToPath(new URL("../../integration/models/doors.ts", import.meta.url));
const LESSON = "Doors are blue.";
const ADD = json({ advantage: "", operations: [{ op: "add", text: LESSON }] });
const ANSWERS = {
  reflector: json({
    error: "",
    cause: "",
    approach: LESSON,
    lesson: "",
    tags: [{ id: "b1", tag: "helpful" }],
  }),
  curator: ADD,
  critic: ADD,
  consolidator: json({ operations: [] }),
  distiller: json({ skills: [{ title: "Doors", when: "At a door.", advice: LESSON }] }),
};

/** The agent wins once its prompt holds the lesson, and before that on the calls in `lucky` alone. */
async function run(settings, { file = ["memory.md", LESSON], lucky = [] } = {}) {
  let plays = 0;
  const { ref } = await mockModel((request) => {
    const [role, { messages }] = [roleOf(request), request.body];
    if (role === "agent") {
      return messages[0].content.includes(LESSON) || lucky.includes(++plays)
        ? "[b1]\nAction: blue"
        : "Action: red";
    }
    if (role !== "editor") return ANSWERS[role] ?? "A report.";
    const failed = [...messages[1].content.matchAll(/"(.*)"<\/data>: fail/g)].map(([, id]) => id);
    const words = { description: "A change.", failure_pattern: "", why_this_component: "" };
    const declared = {
      type: "new",
      constraint_level: "memory",
      predicted_fixes: failed,
      risk_tasks: [],
      ...words,
    };
    const turns = [
      call("write_file", { path: file[0], content: file[1] }),
      call("commit", declared),
      call("finish"),
    ];
    return turns[messages.length / 2 - 1];
  });
  const splits = { train: "0-3", gate: "10-12", test: "1000000-1000007" };
  const config = {
    env: `js:${DOORS}`,
    model: ref,
    agent: "llm",
    splits,
    batch_size: 2,
    ...settings,
  };
  const path = join(folderWith({ "run.json": json(config) }), "run.json");
  const [{ rows, verdicts }] = (await runExperiment(await loadExperiment(path))).runs;
  const updates = rows.filter(({ mode }) => mode === "update").map((row) => row.update_summary);
  return { verdict: verdicts.id_test, updates };
}

test.each([
  [
    "ace",
    [],
    [
      { regenerated: 2, recovered: 2 },
      { credited: 2, bullets: 1 },
    ],
  ],
  ["tf_grpo", [1], [{ groups: 2, mixed_groups: 1 }, { mixed_groups: 0 }]],
  ["ahe", [], [{ changes: [{ verdict: "EFFECTIVE" }] }, { pass_rate: 1, changes: [] }]],
  ["skill_bank", [], [{ from_failures: 2 }, { from_successes: 2 }]],
])("what %s writes reaches the agent on held-out tasks", async (updater, lucky, metrics) => {
  const { verdict, updates } = await run({ updater }, { lucky });
  expect(updates.map((update) => update.metrics)).toMatchObject(metrics);
  expect(verdict).toMatchObject({ before: 0, after: 1, label: "beneficial" });
});

test("middleware that compiles but breaks the messages fails the smoke test, and is rolled back", async () => {
  const file = ["middleware/m.js", "export const onPrompt = (p) => ({ ...p, messages: [] });"];
  const { updates } = await run({ updater: "ahe", gate: true }, { file });
  expect(updates.map(({ status }) => status)).toEqual(["rolled_back", "rolled_back"]);
  expect(updates[0].gate.reason).toMatch(/smoke test.*middleware\/m.js/);
});
