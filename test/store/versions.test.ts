import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { DrawIds } from "../../src/curriculum/draw-ids.js";
import { randomPolicy } from "../../src/policies/random.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { openFolder } from "../../src/reporting/views/reader.js";
import { totalSteps } from "../../src/rigger/report.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { encodeReport } from "../../src/server/grpc/responses.js";
import { STORE_FILE } from "../../src/store/data-folder.js";
import { MIGRATIONS } from "../../src/store/migrations.js";
import { Store } from "../../src/store/store.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { openCurricula } from "../support/rig.js";

const folderOfVersion = (version) =>
  folderWith({ [STORE_FILE]: readFileSync(`test/store/version-${version}.db`) });

function shapeOf(folder) {
  Store.open(folder).close();
  const database = new Database(join(folder, STORE_FILE));
  const queries = ["PRAGMA user_version", "SELECT name, sql FROM sqlite_master ORDER BY name"];
  return queries.map((sql) => database.prepare(sql).all());
}

// A new migration fails here until a store of its version is committed.
test.each(MIGRATIONS.map((_, index) => index + 1))(
  "the committed store of version %i migrates to what a new store is",
  (version) => {
    const userVersion = readFileSync(`test/store/version-${version}.db`).readUInt32BE(60);
    expect(userVersion).toBe(version);
    expect(shapeOf(folderOfVersion(version))).toEqual(shapeOf(folderWith({})));
  },
);

test("a migration that fails leaves the store at its old version", () => {
  const folder = folderOfVersion(1);
  const database = new Database(join(folder, STORE_FILE));
  database.exec("CREATE TABLE traces_by_age (x)");
  expect(() => Store.open(folder)).toThrow(/Cannot open the store.*traces_by_age/);
  database.exec("DROP TABLE traces_by_age");
  expect(database.prepare("PRAGMA user_version").pluck().all()).toEqual([1]);
  Store.open(folder).close();
});

/** Release 0.2.0 wrote it: a round, a set epoch, 11 training episodes and 2 traces. */
const RELEASED = readFileSync("test/store/released-0.2.0.db");

const backupsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => /backup|partial/.test(name))
    .sort();

function dumpOf(file) {
  const database = new Database(file);
  const tables = [
    "curricula",
    "epochs",
    "epoch_keys",
    "wrapper_sets",
    "traces",
    "tallies",
    "samples",
    "episodes",
  ];
  const rows = tables.map((table) => database.prepare(`SELECT * FROM ${table}`).all());
  expect(rows.filter((each) => each.length === 0)).toEqual([]);
  return { version: database.prepare("PRAGMA user_version").pluck().all()[0], rows };
}

test("the release's store is backed up, migrated with every row, and goes on", async () => {
  const folder = folderWith({ [STORE_FILE]: RELEASED });
  const { rows } = dumpOf(join(folderWith({ [STORE_FILE]: RELEASED }), STORE_FILE));
  const curriculum = await openCurricula({ folder }).get("poles");
  // A round's samples move to the epoch that the round started.
  const moved = rows
    .at(-1)
    .map((row) =>
      ["training", "recorded"].includes(row.source) ? row : { ...row, epoch: row.epoch + 1 },
    );
  expect(moved).not.toEqual(rows.at(-1));
  expect(dumpOf(join(folder, STORE_FILE))).toEqual({
    version: MIGRATIONS.length,
    rows: rows.with(-1, moved),
  });
  expect(dumpOf(join(folder, "rigline.v4.backup.db"))).toEqual({ version: 4, rows });
  expect((await endEpoch(curriculum, { policy: randomPolicy, maxSteps: 600 })).epoch).toBe(3);
  Store.open(folder).close();
  expect(backupsIn(folder)).toEqual(["rigline.v4.backup.db"]);
});

test("a backup replaces no earlier one, and holds what was only in the log", () => {
  const folder = folderWith({ [STORE_FILE]: RELEASED, "rigline.v4.backup.db": "earlier" });
  new Database(join(folder, STORE_FILE)).exec("INSERT INTO wrapper_sets VALUES ('late', '[]')");
  Store.open(folder).close();
  expect(readFileSync(join(folder, "rigline.v4.backup.db"), "utf8")).toBe("earlier");
  expect(dumpOf(join(folder, "rigline.v4.backup-2.db")).rows[3]).toContainEqual({
    hash: "late",
    json: "[]",
  });
});

test("a migration that keeps failing changes nothing, and leaves one backup", () => {
  const folder = folderOfVersion(1);
  const database = new Database(join(folder, STORE_FILE));
  database.exec("CREATE TABLE training_episodes (x)");
  for (let start = 0; start < 3; start++)
    expect(() => Store.open(folder)).toThrow("already exists");
  expect(database.prepare("PRAGMA user_version").pluck().all()).toEqual([1]);
  expect(backupsIn(folder)).toEqual(["rigline.v1.backup.db"]);
});

test("with no room for a backup, nothing is migrated", () => {
  const folder = folderWith({ [STORE_FILE]: RELEASED });
  const script =
    'trap "" XFSZ; ulimit -f 64; exec "$0" bin/rigline.js serve --with-parent --listen 127.0.0.1:0 --data "$1"';
  const { status, stderr } = spawnSync("bash", ["-c", script, process.execPath, folder], {
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/must be backed up .* unchanged: .*disk/),
  ]);
  expect(readFileSync(join(folder, STORE_FILE)).equals(RELEASED)).toBe(true);
  expect(backupsIn(folder)).toEqual([]);
});

test("commands that only read leave an older store as it is", () => {
  const [folder, out] = [folderWith({ [STORE_FILE]: RELEASED }), folderWith({})];
  for (const args of [
    ["export", folder, "--format", "trajectories", "--out", out],
    ["report", folder, "--no-frames", "--out", join(out, "report.html")],
    ["backup", folder, join(out, "copy")],
  ]) {
    expect(riglineWithInput(args)).toMatchObject({ status: 0 });
  }
  expect(readFileSync(join(folder, STORE_FILE)).equals(RELEASED)).toBe(true);
  expect(backupsIn(folder)).toEqual([]);
});

test("a store of version 2 keeps its step timeout, its keys and its traces", async () => {
  const folder = folderOfVersion(2);
  const curriculum = await openCurricula({ folder }).get("poles");
  expect(curriculum.target.ref).toMatchObject({ id: "cartpole", stepTimeout: 2.5 });
  expect((await endEpoch(curriculum, { policy: randomPolicy, key: "first" })).epoch).toBe(1);
  expect(curriculum.epoch.number).toBe(2);
  expect(Store.open(folder).traces.get("b45a9062d7e33004")).toMatchObject({
    env: "cartpole",
    epoch: 2,
  });
});

test("a store of version 1 opens whole, and its next round carries on from its wins", async () => {
  const folder = folderOfVersion(1);
  const curriculum = await openCurricula({ folder }).get("puzzles");
  expect(curriculum.definition).toMatchObject({
    seed: 2n ** 63n - 1n,
    witnesses: [{ id: "3-3-8-8" }],
  });
  expect(curriculum.epoch.lessons.map(({ set, weight }) => [set.hash, weight])).toEqual([
    ["7d4a34af06e2b398", 1],
    ["c5e24b2a641134f0", 2],
  ]);
  expect(encodeReport(curriculum.stored(1).report).rejected).toHaveLength(2);
  const report = await endEpoch(curriculum, { policy: randomPolicy });
  const tasks = new Set([...report.accepted, ...report.rejected].map(({ task }) => task));
  expect([report.epoch, tasks.size]).toEqual([3, 2]);
  // Looking for habits replays some observed episodes. A search here takes over a thousand steps.
  expect(report.cost.search).toBeLessThanOrEqual(report.cost.observe);
});

test("a stored table of the rigger's keeps its wins, its rows and its budget", async () => {
  const folder = folderWith({ [STORE_FILE]: readFileSync("test/store/with-rigger-table.db") });
  const curriculum = await openCurricula({ folder }).get("poles");
  const before = structuredClone(curriculum.memory);
  const keysOf = ({ coevolution }) => coevolution.table.map(({ key }) => key);
  expect(before.ladders).toHaveLength(2);
  const report = await endEpoch(curriculum, {});
  expect(report.epoch).toBe(3);
  expect(curriculum.memory.ladders).toEqual(expect.arrayContaining(before.ladders));
  expect(curriculum.memory.coevolution.overhead.trained).toBe(before.coevolution.overhead.trained);
  expect(keysOf(curriculum.memory)).toEqual(expect.arrayContaining(keysOf(before)));
});

async function viewsOfVersion(version) {
  const views = await openFolder(folderOfVersion(version));
  onTestFinished(views.close);
  return views;
}

test("a store of version 4 puts a round's score and episodes under the number of its report", async () => {
  const views = await openFolder(folderWith({ [STORE_FILE]: RELEASED }));
  onTestFinished(views.close);
  const { report } = await views.get(ROUTES.round("poles", 1));
  const { scores, epochs } = await views.get(ROUTES.curriculum("poles"));
  const { observe, search, validate, heldOut } = report.steps;
  const steps = observe + search + validate + heldOut + (epochs[0].spent.trainerSteps ?? 0);
  expect(scores).toMatchObject([{ ...report.heldOut, epoch: 1, steps }]);
  const [id] = report.evidence.tasks.flatMap(({ episodes }) => episodes);
  expect(await views.get(ROUTES.episode(id))).toMatchObject({ source: "observe", epoch: 1 });
});

// The store of version 7 has starts along a win and a search under way, a control, parameters, and the
// prefixes of test/store/questions.jsonl. Each curriculum has training episodes that no round has read.
test("a store of version 7 keeps its evaluations, and where they and its rounds lie", async () => {
  const { methods, unscored } = await (await viewsOfVersion(7)).get(ROUTES.comparison());
  expect([methods.map(({ name }) => name), unscored]).toEqual([
    ["poles", "tilted", "poles-control"],
    ["sums"],
  ]);
  expect(methods[0].runs[0].scores).toMatchObject([
    { epoch: 1, source: "round", episodes: 4, steps: 3809 },
    { epoch: 2, source: "round", episodes: 4, steps: 3809 + 381 + 5176 },
    {
      epoch: 2,
      source: "evaluate",
      episodes: 10,
      steps: 3809 + 767 + 5176,
      seconds: expect.closeTo(1.609),
    },
  ]);
});

test.each([
  ["poles", ["plain", "start"]],
  ["poles-control", []],
  ["tilted", ["plain", "parameters", "start"]],
  ["sums", ["plain", "prefix"]],
])(
  "%s in a store of version 7 goes on from its table and its unread episodes",
  async (name, families) => {
    const folder = folderOfVersion(7);
    const store = Store.open(folder);
    onTestFinished(() => store.close());
    const curriculum = await openCurricula({ folder }).get(name);
    curriculum.journal.restore(store.trainingEpisodes.load(name));
    const keys = () => (curriculum.memory.coevolution.table ?? []).map(({ key }) => key);
    const [before, { number }] = [keys(), curriculum.epoch];
    expect(before.map((key) => key.split(" ")[0])).toEqual(families);
    const report = await endEpoch(curriculum, { maxSteps: 2000 });
    expect(report.epoch).toBe(number + 1);
    expect(report.mix.trainingEpisodes).toBeGreaterThan(10);
    expect(keys()).toEqual(expect.arrayContaining(before));
    if (name !== "sums") return;
    expect(curriculum.epoch.lessons.some(({ tasks }) => tasks?.ids?.includes("q1"))).toBe(true);
    const id = "40151c85.3.a402ad63b211725a.1644193699..1.4.q1";
    expect(new DrawIds(name, curriculum.definition).read(id)).toMatchObject({
      epoch: 3,
      task: { id: "q1" },
      cuts: 4,
    });
  },
);

// It is the store of version 7, after a round of "poles" that failed and then one that ended.
test("a store of version 8 keeps what a failed round spent, and its next score includes that", async () => {
  const folder = folderOfVersion(8);
  const curriculum = await openCurricula({ folder }).get("poles");
  const { cost } = await endEpoch(curriculum, { policy: randomPolicy, maxSteps: 6000 });
  const views = await openFolder(folder);
  onTestFinished(views.close);
  const { scores, spent } = await views.get(ROUTES.curriculum("poles"));
  const [evaluated, failed, ended] = [3809 + 767 + 5176, 5, 531];
  expect(scores.slice(-2)).toMatchObject([
    { epoch: 2, steps: evaluated, tokens: 0 },
    { epoch: 4, steps: evaluated + failed + ended + totalSteps(cost), tokens: 110 },
  ]);
  expect(spent).toMatchObject({ tokens: 110, money: 0.0003 });
});
