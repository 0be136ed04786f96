import { randomBytes } from "node:crypto";
import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { contentHash } from "../../src/core/json.js";
import { STORE_FILE } from "../../src/store/data-folder.js";
import { Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";

const MB = 2 ** 20;

function open(folder, retention = {}) {
  const store = Store.open(folder, retention);
  onTestFinished(() => store.close());
  return store;
}

const arraysOf = (count) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`a${index}`, new Uint8Array(randomBytes(MB))]),
  );

const digests = (entries) => entries.map(([hash, bytes]) => [hash, contentHash(bytes)]);

test.each([true, false])(
  "arrays are stored whole and leave memory (folder: %s)",
  async (onDisk) => {
    const { traces } = open(onDisk ? folderWith({}) : undefined);
    const data = { z: [1, { b: 2n ** 60n, a: -0 }], a: { $odd: 1 }, none: {}, left: undefined };
    const arrays = arraysOf(9);
    const expected = digests(Object.entries(arrays));
    const [id] = await traces.put([{ data, arrays }]);
    expect(id).toBe(contentHash(data));
    expect(traces.get(id)).toEqual(data);
    expect(digests([...traces.arrays(id)])).toEqual(expected);
    expect(Object.values(arrays).map(({ length }) => length)).toEqual(Array(9).fill(0));
  },
);

test("a trace's arrays count towards keep_traces, and go with it", async () => {
  const { traces } = open(undefined, { megabytes: 5 });
  const ids = [];
  for (const data of ["first", "second", "third"])
    ids.push(...(await traces.put([{ data, arrays: arraysOf(3) }])));
  expect(ids.map((id) => traces.has(id))).toEqual([false, true, true]);
  expect(ids.map((id) => [...traces.arrays(id)].length)).toEqual([0, 3, 3]);
});

test("a trace whose writing is cut short is not found, and its arrays go at the next opening", async () => {
  const folder = folderWith({});
  const store = Store.open(folder);
  const [whole] = await store.traces.put([{ data: "whole", arrays: arraysOf(1) }]);
  const database = new Database(join(folder, STORE_FILE));
  database.exec(
    "CREATE TRIGGER full BEFORE INSERT ON traces BEGIN SELECT raise(ABORT, 'no room'); END",
  );
  await expect(store.traces.put([{ data: "cut", arrays: arraysOf(5) }])).rejects.toThrow("no room");
  const cut = contentHash("cut");
  expect([store.traces.has(cut), [...store.traces.arrays(cut)].length]).toEqual([false, 4]);
  store.close();
  const { traces } = open(folder);
  expect([cut, whole].map((id) => [...traces.arrays(id)].length)).toEqual([0, 1]);
});
