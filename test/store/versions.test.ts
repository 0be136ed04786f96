import { readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import { randomPolicy } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { encodeReport } from "../../src/server/responses.js";
import { MIGRATIONS } from "../../src/store/migrations.js";
import { STORE_FILE, Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";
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

test("a store of version 2 keeps its step timeout, its keys and its traces", async () => {
  const folder = folderOfVersion(2);
  const curriculum = await openCurricula({ folder }).get("poles");
  expect(curriculum.target.ref).toMatchObject({ id: "cartpole", stepTimeout: 2.5 });
  expect((await endEpoch(curriculum, { policy: randomPolicy, key: "first" })).epoch).toBe(1);
  expect(curriculum.epoch.number).toBe(2);
  expect(Store.open(folder).trace("b45a9062d7e33004")).toMatchObject({ env: "cartpole", epoch: 2 });
});

test("a store of version 1 opens whole, and its next round carries on from its ladders", async () => {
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
  expect([report.epoch, report.accepted.length + report.rejected.length]).toEqual([3, 2]);
  // Looking for habits replays some observed episodes. A search here takes over a thousand steps.
  expect(report.cost.search).toBeLessThanOrEqual(report.cost.observe);
});
