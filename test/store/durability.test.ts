import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { inlineDocument } from "../../src/core/input/document.js";
import { randomPolicy } from "../../src/policies/random.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { backUp } from "../../src/store/backup.js";
import { STORE_FILE } from "../../src/store/data-folder.js";
import { Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";
import { openCurricula } from "../support/rig.js";

const cartpole = { name: "c", ref: { id: "cartpole" } };
const staged = (length) => ({
  wrappers: inlineDocument([{ stage: { actions: Array(length).fill(0) } }], "wrappers"),
});

test("a full store names the cause, keeps the old epoch whole, and works again with room", async () => {
  const curriculum = await openCurricula({ folder: folderWith({}) }).open(cartpole);
  const { database } = curriculum.store;
  const lessons = Array.from({ length: 200 }, (_, index) => staged(index + 1));
  await curriculum.store.commit([["PRAGMA max_page_count = 1"]]);
  await expect(curriculum.set(lessons, "k")).rejects.toMatchObject({
    code: "unavailable",
    message: expect.stringMatching(/rigline\.db could not be written: the disk is full/),
  });
  expect([curriculum.epoch.number, curriculum.stored().number]).toEqual([0, 0]);
  expect(database.value("SELECT count(*) FROM wrapper_sets")).toBe(1);
  await curriculum.store.commit([["PRAGMA max_page_count = 100000"]]);
  expect(await curriculum.set(lessons, "k")).toBe(1);
});

test("a key starts one epoch, however many calls bring it and whenever they come", async () => {
  const curriculum = await openCurricula().open(cartpole);
  const round = (key) => endEpoch(curriculum, { policy: randomPolicy, maxSteps: 600, key });
  const reports = await Promise.all([round("a"), round("a"), round("b")]);
  expect(reports.map(({ epoch }) => epoch)).toEqual([1, 1, 2]);
  const set = () => curriculum.set([staged(1)], "s");
  expect(await Promise.all([set(), set()])).toEqual([3, 3]);
  expect([await curriculum.rollback(0, "r"), await curriculum.rollback(0, "r")]).toEqual([4, 4]);
  expect([(await round("a")).epoch, await set(), curriculum.epoch.number]).toEqual([1, 3, 4]);
  await expect(round("s")).rejects.toMatchObject({ code: "conflict" });
  await expect(round("x".repeat(201))).rejects.toMatchObject({ code: "invalid_argument" });
});

test("sets that overlap each get an epoch of their own, which lanes see only once it is stored", async () => {
  const curriculum = await openCurricula({ folder: folderWith({}) }).open(cartpole);
  let isAhead = false;
  const watch = setInterval(() => {
    isAhead ||= curriculum.epoch.number > curriculum.stored().number;
  });
  onTestFinished(() => clearInterval(watch));
  const sizes = [300, 1, 50];
  const numbers = await Promise.all(
    sizes.map((size) => curriculum.set(Array(size).fill(staged(2)))),
  );
  expect(numbers.toSorted()).toEqual([1, 2, 3]);
  expect(numbers.map((number) => curriculum.stored(number).lessons.length)).toEqual(sizes);
  expect(isAhead).toBe(false);
});

test("closing a store waits for the commit under way, and refuses the next", async () => {
  const folder = folderWith({});
  const store = Store.open(folder);
  const write = [["INSERT INTO curricula VALUES (?, ?)", "c", "1"]];
  const committed = store.commit(write);
  store.close();
  const reopened = Store.open(folder);
  onTestFinished(() => reopened.close());
  expect(reopened.curriculum("c")).toBe(1);
  await committed;
  await expect(store.commit(write)).rejects.toThrow("shutting down");
});

describe("retention", () => {
  const put = (store, ...texts) => store.traces.put(texts.map((data) => ({ data })));
  const has = (store, id) => store.traces.has(id);

  test("deletes old traces, at opening and while it runs, unless they were recorded again", async () => {
    vi.useFakeTimers({ toFake: ["Date", "setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    const [folder, day] = [folderWith({}), 86_400_000];
    const unbounded = Store.open(folder);
    const [old, repeated] = await put(unbounded, "old", "repeated");
    vi.advanceTimersByTime(3 * day);
    const [, recent] = await put(unbounded, "repeated", "recent");
    expect(has(unbounded, old)).toBe(true);
    unbounded.close();
    const store = Store.open(folder, { days: 2 });
    expect([old, repeated, recent].map((id) => has(store, id))).toEqual([false, true, true]);
    vi.setSystemTime(Date.now() + 2.1 * day);
    vi.advanceTimersToNextTimer();
    await store.commit([]);
    expect(has(store, recent)).toBe(false);
    store.close();
  });

  test("keeps the newest traces that fit its size, and always the one just stored", async () => {
    const store = Store.open(undefined, { megabytes: 1 });
    onTestFinished(() => store.close());
    const ids = [];
    for (let index = 0; index < 300; index++)
      ids.push(...(await put(store, `${index}`.padEnd(10_000, "."))));
    const kept = ids.map((id) => has(store, id));
    const count = kept.filter(Boolean).length;
    expect(count).toBeGreaterThanOrEqual(104);
    expect(count).toBeLessThanOrEqual(111);
    expect(kept.indexOf(true)).toBe(300 - count);
    const [huge] = await put(store, "huge".padEnd(2_000_000, "."));
    expect(has(store, huge)).toBe(true);
  });
});

test("a backup holds what an open store has committed, and overwrites nothing", async () => {
  const [folder, copy] = [folderWith({}), join(folderWith({}), "it's new")];
  await (await openCurricula({ folder }).open(cartpole)).set([staged(2)]);
  backUp(folder, copy);
  expect(readdirSync(copy)).toEqual([STORE_FILE]);
  expect((await openCurricula({ folder: copy }).get("c")).epoch.number).toBe(1);
  expect(() => backUp(folder, copy)).toThrow(/exists already/);
  expect(() => backUp(folderWith({}), copy)).toThrow(/not a server's data folder/);
  const [broken, empty] = [folderWith({ [STORE_FILE]: "text".repeat(99) }), folderWith({})];
  expect(() => backUp(broken, empty)).toThrow(/Cannot back up.*not a database/);
  expect(readdirSync(empty)).toEqual([]);
});
