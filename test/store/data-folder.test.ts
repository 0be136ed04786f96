import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { ExperimentJournal } from "../../src/experiments/engine/journal.js";
import { ReplyCache } from "../../src/llm/cache.js";
import { backUp } from "../../src/store/backup.js";
import { writeWhole } from "../../src/store/files.js";
import { serve } from "../server/support.js";
import { folderWith, riglineWithInput } from "../support/commands.js";

const RELEASED = readFileSync("test/store/released-0.2.0.db");

/** As release 0.2.0 left them. */
const OLD_FILES = {
  "rigline.db": RELEASED,
  "rigline.db-wal": "",
  "server.lock": "",
  "model-cache/0a/bc.json": "{}",
  "rig/walls/spent.json": "{}",
  "experiments/kitchen/journal.db": "",
  "experiments/kitchen/main/records/metric_inputs.jsonl": "{}",
};

beforeEach(() => {
  const mask = process.umask(0o022);
  return () => void process.umask(mask);
});

function openFolderWith(files) {
  const folder = folderWith(files);
  chmodSync(folder, 0o755);
  return folder;
}

const modeOf = (path) => statSync(path).mode & 0o777;

/** The files that the group or other users can reach from this folder, and read. */
function readableIn(folder, prefix = "") {
  if ((modeOf(folder) & 0o011) === 0) return [];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const [path, name] = [join(folder, entry.name), prefix + entry.name];
    if (entry.isDirectory()) return readableIn(path, `${name}/`);
    return modeOf(path) & 0o044 ? [name] : [];
  });
}

async function use(data) {
  const server = await serve({ data });
  const request = { name: "new", environment: { id: "cartpole" } };
  await server.as("trainer").call("/OpenCurriculum", request);
  writeWhole(join(data, "rig", "new", "spent.json"), "{}");
}

test("a new data folder is private, and the folders above it are not changed", async () => {
  const data = join(openFolderWith({}), "runs", "a");
  await use(data);
  expect([modeOf(data), modeOf(dirname(data))]).toEqual([0o700, 0o755]);
  chmodSync(data, 0o755);
  expect(readableIn(data)).toEqual([]);
});

test("a folder that an earlier release made is closed", async () => {
  const data = openFolderWith({ ...OLD_FILES, "report.html": "" });
  await use(data);
  expect(modeOf(data)).toBe(0o700);
});

test("a folder with another use keeps its mode, and only Rigline's part of it is closed", async () => {
  const others = { "experiments/mine/notes.md": "", "reports/paper.md": "", "train.py": "" };
  const data = openFolderWith({ ...OLD_FILES, ...others });
  await use(data);
  expect(existsSync(join(data, "rigline.v4.backup.db"))).toBe(true);
  expect([modeOf(data), readableIn(data).sort()]).toEqual([0o755, Object.keys(others)]);
});

test("the working folder keeps its mode even when it is empty", async () => {
  const [data, home] = [openFolderWith({}), process.cwd()];
  process.chdir(data);
  onTestFinished(() => process.chdir(home));
  await use(".");
  expect([modeOf(data), readableIn(data)]).toEqual([0o755, []]);
});

test("an experiment and a model cache in the working folder are private", async () => {
  const cwd = openFolderWith({});
  for (const args of [
    ["init", "experiment"],
    ["experiment", "experiment.yaml", "--data", "."],
  ])
    expect(riglineWithInput(args, [], { cwd })).toMatchObject({ status: 0 });
  await new ReplyCache(join(cwd, "model-cache")).put("question", { text: "", toolCalls: [] });
  expect([modeOf(cwd), readableIn(cwd)]).toEqual([0o755, ["experiment.yaml"]]);
});

test("a backup is private, and holds the experiments and rig runs as they stand", () => {
  const snapshot = "experiments/kitchen/snapshots/0123456789abcdef/journal.db";
  const data = openFolderWith({ ...OLD_FILES, [snapshot]: "an agent's own file" });
  const running = new ExperimentJournal(join(data, "experiments/kitchen"));
  onTestFinished(() => running.close());
  running.put("episode", 7);
  const destination = openFolderWith({ "notes.md": "" });
  backUp(data, destination);
  expect(readableIn(destination)).toEqual(["notes.md"]);
  for (const path of [snapshot, "rig/walls/spent.json", Object.keys(OLD_FILES).at(-1)])
    expect(readFileSync(join(destination, path))).toEqual(readFileSync(join(data, path)));
  expect(new ExperimentJournal(join(destination, "experiments/kitchen")).get("episode")).toBe(7);
});
