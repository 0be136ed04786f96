import { join } from "node:path";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { inlineDocument } from "../../src/core/input/document.js";
import { evaluateCurriculum } from "../../src/curriculum/evaluate.js";
import { randomPolicy } from "../../src/policies/random.js";
import { STORE_FILE } from "../../src/store/data-folder.js";
import { Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";
import { openCurricula, sourceWith } from "../support/rig.js";

const wrappers = (data) => inlineDocument(data, "wrappers");
const cartpole = { name: "c", ref: { id: "cartpole" } };
const household = { name: "h", ref: { id: "household" } };

function draws(curriculum, count = 300) {
  return Array.from({ length: count }, (_, index) =>
    curriculum.planner({ laneSeed: 1n, count: index }),
  );
}

describe("held-out tasks", () => {
  test("are never drawn, even where they cover most derived seeds", async () => {
    const curriculum = await openCurricula().open({
      ...cartpole,
      heldOut: { seeds: [[0n, 2_000_000_000n]] },
    });
    expect(draws(curriculum).every(({ seed }) => seed > 2_000_000_000n)).toBe(true);
  });

  test("are by default the named tasks of every split but train", async () => {
    const curriculum = await openCurricula().open(household);
    expect(draws(curriculum).every(({ task }) => task.startsWith("train-"))).toBe(true);
    const splits = curriculum.split.heldOut.list(Infinity).map(({ id }) => id.split("-")[0]);
    expect(new Set(splits)).toEqual(new Set(["test", "ood"]));
    expect(() => curriculum.planner({ laneSeed: 0n, count: 0, task: "ood-heat-0" })).toThrow(
      /held out/,
    );
  });

  test("are never played by a Chain's leg", async () => {
    const heldOut = { filter: { task_type: ["heat", "cool", "clean"] } };
    const curriculum = await openCurricula().open({ ...household, heldOut });
    await curriculum.set([{ wrappers: wrappers([{ chain: { then: [{ env: "household" }] } }]) }]);
    const legs = draws(curriculum).flatMap(({ set, seed }) =>
      set.legTasks(seed).map(({ task }) => task.id),
    );
    expect(legs).toHaveLength(300);
    expect(legs.filter((id) => /heat|cool|clean/.test(id))).toEqual([]);
  });

  test.each([
    [cartpole, [{ stage: { actions: [0], seed: 1_000_005 } }]],
    [household, [{ stage: { actions: ["look"], task: "test-put-0" } }]],
    [household, [{ chain: { then: [{ env: "game24" }, { task: "test-put-0" }] } }]],
  ])("cannot come in through a wrapper: case %#", async (request, data) => {
    const curriculum = await openCurricula().open(request);
    await expect(curriculum.set([{ wrappers: wrappers(data) }])).rejects.toThrow(
      /Lesson 0: .* held out/,
    );
    expect(curriculum.epoch.number).toBe(0);
  });

  test("cannot come in as a witness", async () => {
    const witnesses = [{ seed: 1_000_000n, actions: [0] }];
    await expect(openCurricula().open({ ...cartpole, witnesses })).rejects.toThrow(/held out/);
  });
});

test("a curriculum's wrappers go under every lesson, once", async () => {
  const [base, stage] = [{ contract: { use: "max_steps", steps: 9 } }, { stage: { actions: [1] } }];
  const curriculum = await openCurricula().open({ ...cartpole, wrappers: wrappers([base]) });
  await curriculum.set([{ wrappers: wrappers([stage]) }, { wrappers: wrappers([base, stage]) }]);
  expect(curriculum.epoch.lessons.map(({ set }) => set.data)).toEqual([
    [base, stage],
    [base, stage],
  ]);
});

test("two callers who create one curriculum at once get the same one", async () => {
  const curricula = openCurricula();
  const [first, second] = await Promise.all([curricula.open(cartpole), curricula.open(cartpole)]);
  expect(first).toBe(second);
});

test("an evaluation plays each listed task equally often, and says when it takes a sample", async () => {
  class Half {
    observationSpace = { kind: "discrete", n: 1 };
    actionSpace = { kind: "discrete", n: 1 };
    reset({ seed }) {
      this.won = seed % 100 < 30;
      return { observation: 0 };
    }
    step() {
      return { observation: 0, terminated: true, info: { won: this.won } };
    }
  }
  const request = { name: "c", ref: { id: "half" }, heldOut: { seeds: [[0n, 59n]] } };
  const curriculum = await openCurricula({ source: sourceWith({ half: Half }) }).open(request);
  await curriculum.set([{ wrappers: wrappers([]), tasks: { seeds: [[115n, 144n]] } }]);
  const whole = await evaluateCurriculum(curriculum, randomPolicy, {});
  expect([whole.heldOut.successRate, whole.lessons[0].successRate]).toEqual([0.5, 0.5]);
  const { heldOut } = await evaluateCurriculum(curriculum, randomPolicy, { episodes: 20 });
  expect(heldOut.notes.join()).toContain("20 of the 60 tasks");
  expect(heldOut.interval[0] < 0.5 && heldOut.interval[1] > 0.5).toBe(true);
});

test("a witness outside the training tasks is refused", async () => {
  const request = {
    ...cartpole,
    tasks: { seeds: [[0n, 1n]] },
    witnesses: [{ seed: 77n, actions: [0] }],
  };
  await expect(openCurricula().open(request)).rejects.toThrow(
    /seed 77 cannot be used, because that task is not in tasks=/,
  );
});

describe("the store", () => {
  test("gives back the same draws after a restart, big seeds included", async () => {
    const folder = folderWith({});
    const before = await openCurricula({ folder }).open(cartpole);
    await before.set([
      {
        wrappers: wrappers([{ stage: { actions: [1] } }]),
        tasks: { seeds: [[2n ** 63n - 1n, 2n ** 63n - 1n]] },
        weight: 3,
      },
      { wrappers: wrappers([]) },
    ]);
    const after = await openCurricula({ folder }).get("c");
    const facts = (curriculum) =>
      draws(curriculum).map(({ seed, set, epoch }) => [seed, set.hash, epoch]);
    expect(facts(after)).toEqual(facts(before));
    expect(facts(after).filter(([seed]) => seed === 2n ** 63n - 1n).length).toBeGreaterThan(200);
  });

  test("from a later release is refused, and left alone", () => {
    const folder = folderWith({});
    const database = new Database(join(folder, STORE_FILE));
    database.exec("PRAGMA user_version = 99");
    expect(() => Store.open(folder)).toThrow(/version 99.*Upgrade/);
    expect(database.prepare("SELECT name FROM sqlite_master").all()).toEqual([]);
  });

  test("keeps none of a transaction that fails", () => {
    const store = Store.open();
    let hash = "";
    const write = () => {
      hash = store.putWrapperSet([]);
      store.database.exec("INSERT INTO epochs VALUES ('nobody', 0, 'set', '', '[]', 'null', NULL)");
    };
    expect(() => store.transaction(write)).toThrow(/could not be written/);
    expect(() => store.wrapperSet(hash)).toThrow(/No stored wrapper set/);
  });
});
