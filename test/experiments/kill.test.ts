import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Random } from "../../src/core/random.js";
import { readRecords } from "../../src/experiments/records/read.js";
import { range } from "../../src/util/arrays.js";
import { LOCKS, openLab, timeless } from "./locks/lab.js";
import { rememberer } from "./locks/memory.mjs";

const CONFIG = {
  ...LOCKS,
  train_size: 9,
  batch_size: 3,
  epochs: 2,
  val_size: 8,
  gate_size: 6,
  test_size: 16,
  validate: "update",
  replay: true,
  methods: {
    plain: {},
    rigged: { gate: true, rigger: { max_steps: 400, designer: { tasks_per_round: 2 } } },
  },
};

async function killAt(tick, data) {
  const args = [
    join(import.meta.dirname, "locks/doomed.mjs"),
    JSON.stringify({ ...CONFIG, data }),
    tick,
  ];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdout.once("data", () => child.kill("SIGKILL"));
  expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
}

async function recordsIn(data) {
  const read = (path) => readFileSync(join(data, path), "utf8");
  const runs = Object.keys(CONFIG.methods).map(async (name) => {
    const { rows, warnings } = await readRecords(join(data, name));
    const others = ["evaluation_points", "agent_checkpoints"].map((file) =>
      read(`${name}/records/${file}.jsonl`),
    );
    return { rows: timeless(rows), warnings, others };
  });
  return {
    runs: await Promise.all(runs),
    log: read("test_access.jsonl").replace(/"time":".*?"/g, ""),
  };
}

test("a run killed at 20 random moments resumes to an unbroken run's records", {
  timeout: 600_000,
}, async () => {
  let moves = 0;
  const { run, data } = openLab({ agents: { rememberer: rememberer(() => moves++) } });
  await run({ ...CONFIG, data: join(data, "unbroken") });
  const [whole, expected] = [moves, await recordsIn(join(data, "unbroken"))];
  // The reader warns of a torn line and of a repeated key.
  expect(expected.runs.flatMap(({ warnings }) => warnings)).toEqual([]);
  expect(expected.runs[1].rows.some((row) => row.wrapper_set)).toBe(true);

  const random = new Random(8n);
  for (const part of range(20)) {
    const tick = 1 + Math.floor(((part + random.next()) * whole) / 20);
    const folder = join(data, String(part));
    await killAt(tick, folder);
    moves = 0;
    await run({ ...CONFIG, data: folder });
    expect(await recordsIn(folder), `killed at move ${tick} of ${whole}`).toEqual(expected);
    // Only the episodes under way, or one round of the rigger, are played twice.
    expect(moves).toBeLessThan(whole - tick + 250);
  }
});
