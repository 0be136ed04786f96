import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import protobuf from "protobufjs";
import { expect, test } from "vitest";
import { fileDocument, inlineDocument } from "../../src/core/input/document.js";
import { loadExperiment, parseExperiment } from "../../src/experiments/load.js";
import { readRecords } from "../../src/experiments/records/read.js";
import { runExperiment } from "../../src/experiments/run.js";
import { writeReport } from "../../src/reporting/experiment/index.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { mockModel } from "../support/model-mock.js";
import { inMode, timeless } from "./locks/lab.js";

const ROOT = join(import.meta.dirname, "../..");

/** Protobuf from pairs of a field's number and its value. A list of pairs is a message. */
function message(fields) {
  const writer = protobuf.Writer.create();
  for (const [field, value] of fields) {
    if (typeof value === "number") writer.uint32(field << 3).int32(value);
    else
      writer
        .uint32((field << 3) | 2)
        .bytes(Array.isArray(value) ? message(value) : Buffer.from(value));
  }
  return writer.finish();
}

/** An ONNX policy for cartpole, whose logit for "right" weighs the four observations so. */
function linearPolicy(weights) {
  const list = (field, values) => values.map((value) => [field, value]);
  const shape = (width) => list(1, [[[2, "batch"]], [[1, width]]]);
  const port = (name, width) => [
    [1, name],
    [
      2,
      [
        [
          1,
          [
            [1, 1],
            [2, shape(width)],
          ],
        ],
      ],
    ],
  ];
  const matrix = Float32Array.from(weights.flatMap((weight) => [0, weight])).buffer;
  const node = [...list(1, ["x", "w"]), [2, "logits"], [4, "MatMul"]];
  const tensor = [...list(1, [4, 2]), [2, 1], [8, "w"], [9, matrix]];
  const graph = [
    [1, node],
    [2, "linear"],
    [5, tensor],
    [11, port("x", 4)],
    [12, port("logits", 2)],
  ];
  return message([
    [1, 8],
    [8, [[2, 17]]],
    [7, graph],
  ]);
}

test("a policy's saved weights are judged by the same views", async () => {
  const folder = folderWith({
    "0.onnx": linearPolicy([0, 0, 0, 0]),
    "1.onnx": linearPolicy([0, 0, 0, 300]),
    "2.onnx": linearPolicy([0, 0, -300, -100]),
    "poles.yaml": `env: cartpole
success: {return_at_least: 80}
agent: onnx
state: 0.onnx
updater: {use: checkpoints, files: [1.onnx, 2.onnx]}
splits: {train: 0-1, val: 100-103, test: 1000000-1000009}
batch_size: 1
validate: update
select: best_validation`,
  });
  const [run] = (await runExperiment(await loadExperiment(join(folder, "poles.yaml")))).runs;
  expect(run.verdicts.id_test).toMatchObject({ to: "A_best", after: 1, label: "beneficial" });
  expect(inMode(run, "final").filter((row) => row.baseline_role === "A_T" && row.success)).toEqual(
    [],
  );
});

test("the command plans, runs modules of the user's, and evaluates a snapshot", () => {
  const memory = JSON.stringify(join(import.meta.dirname, "locks/memory.mjs"));
  const folder = folderWith({
    "agent.ts": `import { rememberer } from ${memory};\nexport default () => rememberer();`,
    "updater.ts": `import { learn } from ${memory};\nexport default { update: learn };`,
    "env.mjs": readFileSync(join(import.meta.dirname, "locks/env.mjs")),
    "locks.yaml": "env: js:env.mjs\nagent: js:agent.ts\nupdater: js:updater.ts\nval_size: 4",
  });
  const rigline = (...flags) =>
    riglineWithInput(["experiment", join(folder, "locks.yaml"), ...flags]);
  expect(rigline("--plan").stdout).toBe(
    "main: 2 updates over 20 train tasks, 10 to a batch. Views: update_validation 4, id_test 72.\n",
  );
  expect(existsSync(join(folder, "runs"))).toBe(false);
  expect(rigline().stdout).toMatch(
    /^main: 2 updates\n {2}id_test: 0\.\d+ -> 0\.\d+, \+.* on 72 tasks, beneficial/,
  );
  const { runs } = JSON.parse(rigline("--snapshot", "update_1", "--json").stdout);
  expect(runs[0].verdicts.id_test.label).toBe("beneficial");
});

test("the example of EnvHarness's experiment runs, cut down, on a scripted model", async () => {
  const skill = {
    title: "Give up",
    when: "You must put something in a room of the house.",
    advice: "SAY-DONE",
  };
  const design = {
    diagnosis: "It gives up.",
    citations: [{ episode: 1, step: 1 }],
    wrappers: "[{contract: {use: max_steps, steps: 5}}]",
    witness: "",
  };
  const designer = await mockModel([JSON.stringify(design)]);
  const mock = await mockModel(({ body }) =>
    body.tools ? "Action: done" : JSON.stringify({ skills: [skill] }),
  );
  const file = join(ROOT, "examples/experiments/envharness.yaml");
  const example = structuredClone(fileDocument(readFileSync(file), file, "invalid_argument").data);
  for (const view of Object.values(example.views)) view.size = 2;
  example.methods.rigged_skills.rigger = { designer: designer.ref, max_steps: 2000 };
  const small = { ...example, model: mock.ref, train_size: 2, val_size: 2 };
  const origin = { name: "small", folder: folderWith({}) };
  const { runs, data } = await runExperiment(
    await parseExperiment(inlineDocument(small, "config"), origin),
    { writeReport },
  );
  expect(runs.map((run) => inMode(run, "update")[0].update_summary.status)).toEqual([
    "unchanged",
    "updated",
    "updated",
  ]);
  expect(designer.requests.length).toBeGreaterThan(0);
  expect(JSON.stringify(mock.requests.filter(({ body }) => body.tools))).toContain("SAY-DONE");
  expect(readFileSync(join(data, "reports/steps.csv"), "utf8")).toContain("rigged_skills");
});

test("Ctrl-C stops a run on a Python environment, which resumes to an unbroken run's records", async () => {
  const folder = folderWith({
    // It interrupts only the first run that comes to its second update.
    "updater.mjs": `import { existsSync, writeFileSync } from "node:fs";
    const mark = new URL("interrupted", import.meta.url);
    export default { async update({ state, index, signal }) {
      if (index === 2 && !existsSync(mark)) {
        writeFileSync(mark, "");
        process.kill(0, "SIGINT");
        await new Promise((done) => signal.addEventListener("abort", done));
      }
      return { state: new Map([...state, [String(index), new Uint8Array(signal.aborted ? 1 : 0)]]) };
    } };`,
    "poles.yaml": `env: gym:CartPole-v1
success: {return_at_least: 20}
agent: random
updater: js:updater.mjs
splits: {train: 0-5, val: 100-102, test: 1000000-1000003}
batch_size: 2
concurrency: 2
workers: 1`,
  });
  // In a process group of its own, as at a terminal, so that the signal reaches its workers and nothing else.
  const rigline = async (data) => {
    const args = ["experiment", join(folder, "poles.yaml"), "--data", join(folder, data)];
    const child = spawn(process.execPath, [join(ROOT, "bin/rigline.js"), ...args], {
      detached: true,
      timeout: 240_000,
    });
    const [said, [status]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    return { status, said };
  };
  const rowsIn = async (data) => timeless((await readRecords(join(folder, data, "main"))).rows);
  expect(await rigline("broken")).toEqual({
    status: 130,
    said: expect.stringMatching(/(^|\n)Interrupted\. Run again to continue\.\n$/),
  });
  expect(inMode({ rows: await rowsIn("broken") }, "update")).toHaveLength(1);
  for (const data of ["broken", "whole"]) {
    const { status, said } = await rigline(data);
    expect(status, said).toBe(0);
  }
  const rows = await rowsIn("whole");
  expect(await rowsIn("broken")).toEqual(rows);
  expect(inMode({ rows }, "final").map(({ steps }) => steps > 7)).toEqual(Array(4).fill(true));
});
