import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { inlineDocument } from "../../src/core/input/document.js";
import * as rigger from "../../src/rigger/rigger.js";
import { mockModel } from "../support/model-mock.js";
import { MARKER } from "./locks/env.mjs";
import { inMode, LOCKS, openLab } from "./locks/lab.js";
import { learn } from "./locks/memory.mjs";

const UPDATERS = ["ace", "tf_grpo", "ahe", "skill_bank"];

/** A Chain's leg is the one way in which a lesson could reach another task. */
const DESIGN = JSON.stringify({
  diagnosis: "It guesses.",
  citations: [{ episode: 1, step: 1 }],
  wrappers: "[{chain: {then: [{}]}}]",
  witness: "",
});

/** All that updaters and the designer were given, in a run with every view. */
async function overhear(splits) {
  const requests = [];
  const spy = {
    async update(request) {
      const again = await request.play(
        request.state,
        request.trajectories.map(({ taskId }) => taskId),
      );
      const files = [...request.state.values()].map((bytes) => Buffer.from(bytes).toString());
      requests.push(
        inspect([request, again, files], {
          depth: null,
          maxArrayLength: null,
          maxStringLength: null,
        }),
      );
      return learn(request);
    },
  };
  const models = {};
  for (const name of [...UPDATERS, "designer"])
    models[name] = await mockModel([name === "designer" ? DESIGN : "{}"]);
  const { run, data } = openLab({ updaters: { spy } });
  const designer = { ...models.designer.ref, tasks_per_round: 2 };
  await run({
    splits,
    train_size: 4,
    batch_size: 4,
    val_size: 3,
    gate_size: 3,
    test_size: 3,
    epochs: 2,
    attempts: 6,
    gate: true,
    replay: { split: "val", size: 2 },
    probe: { size: 2 },
    validate: "update",
    select: "best_validation",
    methods: {
      spy: { updater: "spy", rigger: { designer, max_steps: 500 } },
      ...Object.fromEntries(
        UPDATERS.map((name) => [name, { updater: name, updater_model: models[name].ref }]),
      ),
    },
  });
  const stored = readdirSync(join(data, "snapshots"), { recursive: true, withFileTypes: true });
  const files = stored.filter((entry) => entry.isFile());
  return {
    data,
    files: files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8")).join(),
    heard: {
      spy: requests.join(),
      ...Object.fromEntries(
        Object.entries(models).map(([name, mock]) => [name, JSON.stringify(mock.requests)]),
      ),
    },
  };
}

test("a marker in every held-out task reaches no updater or designer", async () => {
  const { heard, files, data } = await overhear(LOCKS.splits);
  for (const [name, text] of Object.entries(heard)) {
    expect(text, name).toContain("plain");
    expect(text, name).not.toContain(MARKER);
    expect(text, name).not.toContain(data);
  }
  expect(files).toContain("plain");
  expect(files).not.toContain(MARKER);
});

test("the control: a marker in the train tasks reaches every one of them", async () => {
  const { heard } = await overhear({
    ...LOCKS.splits,
    train: { split: "val" },
    val: { split: "train" },
  });
  for (const [name, text] of Object.entries(heard)) expect(text, name).toContain(MARKER);
});

test("the rigger wraps train tasks only, at the cost of training", async () => {
  const methods = { plain: {}, rigged: { rigger: { max_steps: 5000 } } };
  const config = { train_size: 6, val_size: 4, test_size: 4, replay: true, gate: true, methods };
  const [plain, rigged] = await openLab().run(config);
  const wrapped = rigged.rows.filter((row) => row.wrapper_set);
  expect(wrapped.length).toBeGreaterThan(0);
  expect(wrapped.every((row) => row.mode === "train" && row.cost.env_steps > 0)).toBe(true);
  expect(inMode(rigged, "update")[0].cost.env_steps).toBeGreaterThan(30);
  const played = (run) => inMode(run, "final").map((row) => [row.task_id, row.seed]);
  expect(played(rigged)).toEqual(played(plain));
});

test("no leg of a rigged Chain plays a task that was carved out of the environment's own train split", async () => {
  const told = [];
  const spy = {
    update({ state, trajectories }) {
      told.push(...trajectories);
      return { state };
    },
  };
  const { run } = openLab({ updaters: { spy } });
  const chain = [{ chain: { then: [{ when: "always" }] } }];
  const endEpoch = vi.spyOn(rigger, "endEpoch").mockImplementation(async (curriculum) => ({
    epoch: await curriculum.set([{ wrappers: inlineDocument(chain, "wrappers") }]),
    ...{ accepted: [], rejected: [], diagnosis: { summary: "" }, cost: {} },
  }));
  onTestFinished(() => endEpoch.mockRestore());
  const splits = {
    train: { colour: "red", split: "train" },
    val: { colour: "blue", split: "train" },
  };
  const [{ rows }] = await run({ updater: "spy", splits, test_size: 1, rigger: true });
  expect(inMode({ rows }, "train").every((row) => row.wrapper_set)).toBe(true);
  const seen = told.flatMap(({ steps }) => steps.map(({ observation }) => observation.text));
  expect(seen.length).toBeGreaterThan(told.length);
  expect(seen.filter((text) => !text.includes("red"))).toEqual([]);
});
