import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/core/json.js";
import { WinStore, winSchema } from "../../src/rigger/wins/win-store.js";
import { openCurricula } from "../support/rig.js";

const LARGE_SEED = 2n ** 63n - 1n;

async function curriculumWith(memory) {
  const curriculum = await openCurricula().open({
    name: "c",
    ref: { id: "cartpole" },
    tasks: { seeds: [[0n, 9n]] },
    heldOut: { seeds: [[10n, 19n]] },
    witnesses: [{ seed: 1n, actions: [0, 0] }],
  });
  await curriculum.commit([curriculum.lesson(curriculum.base, undefined, 1)], "rigger", memory);
  return curriculum;
}

test("both designers' stored wins are read, and written back in the same form", async () => {
  const ladders = [
    { seed: 1, witness: [1] },
    { seed: LARGE_SEED, id: "far", witness: [0, 1] },
  ];
  const wins = [{ seed: 1, actions: [1, 1, 1] }];
  const memory = { ladders, met: ["a"], refuted: ["b"] };
  const store = new WinStore(await curriculumWith({ ...memory, llm: { attempts: [], wins } }));
  expect(store.knownOn({ seed: 1n }).map(({ actions }) => actions)).toEqual([
    [1, 1, 1],
    [0, 0],
    [1],
  ]);
  expect(store.knownOn({ seed: 5n, id: "far" })).toEqual([
    { task: { seed: LARGE_SEED, id: "far" }, actions: [0, 1] },
  ]);
  expect([store.memory, store.llmMemory]).toEqual([memory, { wins }]);
});

test("a policy's win keeps every field through its file", () => {
  const win = {
    task: { seed: LARGE_SEED, id: "far" },
    actions: ["go", null],
    wrappers: [{ stage: { actions: ["look"] } }],
    hookSeed: 7n,
    assisted: true,
    epoch: 2,
    said: ["Action: go", ""],
    voice: { textOnly: true },
  };
  expect(winSchema.parse(parseJson(stringifyJson(win)))).toEqual(win);
});

test("a policy's win is kept once, as it was first played, and never on a held-out task", async () => {
  const win = (seed, epoch) => ({ task: { seed }, actions: [1], epoch });
  const store = new WinStore(await curriculumWith(null), [
    win(2n, 1),
    win(10n, 1),
    win(2n, 2),
    win(3n, 2),
  ]);
  expect(store.policyWins).toEqual([win(2n, 1), win(3n, 2)]);
});
