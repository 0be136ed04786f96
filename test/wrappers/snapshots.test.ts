import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { batchOf } from "../../src/core/batch.js";
import { parseJson, stringifyJson } from "../../src/core/json.js";
import { Random } from "../../src/core/random.js";
import { Budget } from "../../src/lanes/budget.js";
import { drawHookSeed, planFor } from "../../src/lanes/episode.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { replayTrace } from "../../src/lanes/traces/replay.js";
import { parseTrace } from "../../src/lanes/traces/trace.js";
import { range, sum } from "../../src/util/arrays.js";
import { compileWrappers } from "../../src/wrappers/config/compile.js";
import { ActionSequence, SnapshotCache } from "../../src/wrappers/snapshots/cache.js";
import { Stage } from "../../src/wrappers/stage.js";
import { WrapperSet } from "../../src/wrappers/wrapper-set.js";
import { sourceOf } from "../envs/support.js";
import { drive } from "../support/drive.js";

/** A noisy walk that is won at 12. Its bag of visited places shows only in later rewards. */
function walks({ text = false, offers = true, ...overrides } = {}) {
  const calls = { steps: 0 };
  const spaces = { observationSpace: { kind: "json" }, actionSpace: { kind: "text" } };
  const build = () => {
    let [place, visited, dice] = [0, new Set(), undefined];
    const snapshots = {
      snapshot: () => ({ place, visited }),
      async restore(saved) {
        ({ place, visited } = saved);
      },
    };
    return {
      ...(text ? {} : spaces),
      stepLimit: 24,
      reset({ random, options }) {
        [place, visited, dice] = [options.from ?? 0, new Set(), random];
        return { observation: "Walk to 12.", info: { luck: random.below(9) } };
      },
      step(action) {
        calls.steps++;
        place += Number(action) * dice.below(3);
        const reward = visited.has(place) ? -0.1 : dice.normal();
        visited.add(place);
        const handOff = place === 3 ? "part two" : undefined;
        const info = { [`at${place}`]: true };
        return { observation: `At ${place}.`, reward, terminated: place >= 12, info, handOff };
      },
      verify: () => place >= 12,
      ...(offers ? snapshots : {}),
      ...overrides,
    };
  };
  return { source: sourceOf(build), calls };
}

const stage = (actions, more = {}) => ({ stage: { actions, ...more } });
const LONG = new Array(10).fill("0");
const MAX_STEPS = { contract: { use: "max_steps", steps: 3 } };
const WAITING = {
  act: ({ description, lanes }) => batchOf(description.actionSpace, waits(lanes.length)),
};

/** It also holds the lanes to the environment's own count. */
async function stepsOfResets(settings, options, count = 4) {
  const { source, calls } = walks(settings);
  const game = await drive("walk", { source, wrappers: [stage(LONG)], ...options });
  const counts = [];
  for (let i = 0; i < count; i++) {
    calls.steps = 0;
    counts.push(await game.reset([1]).then(() => calls.steps, String));
    expect(game.lanes.cost(0)).toBe(calls.steps);
  }
  return counts;
}

/** Lanes that start after any Stages, as a lesson's or a search's do. */
async function openWalks(laneCount = 1, options = {}) {
  const { source, calls } = walks({ stepLimit: 1000 });
  const lanes = await Lanes.open(source, { id: "walk" }, laneCount, options);
  onTestFinished(() => lanes.close());
  const base = new WrapperSet(lanes.description);
  const setOf = (actions) => base.with([new Stage({ actions })]);
  const start = async (routes, hookSeed = undefined) => {
    const all = range(routes.length);
    const plans = routes.map((actions) => planFor({ seed: 1n }, setOf(actions), hookSeed));
    await lanes.start(all, plans);
    return all.map((lane) => [lanes.replayed(lane), lanes.skipped(lane)]);
  };
  return { lanes, calls, setOf, start, source };
}

const waits = (count) => new Array(count).fill("0");

test("an episode is the same from a snapshot as from a replay", async () => {
  const actions = (minLength) =>
    fc.array(fc.constantFrom("-1", "0", "1", "1"), { minLength, maxLength: 26, size: "max" });
  const starts = fc.array(fc.tuple(fc.nat(1), fc.nat(1), fc.nat(1)), { minLength: 6 });
  let skipped = 0;
  const same = async (text, staged, played, resets) => {
    const run = async (offers) => {
      const { source } = walks({ text, offers });
      const wrappers = [stage(staged), { contract: { use: "max_steps", steps: 9 } }];
      const game = await drive("walk", { source, wrappers, lanes: 2, autoreset: "next_step" });
      const seen = [];
      for (const [first, second, from] of resets) {
        const rows = await game.reset([first, second], { options: { from } }).catch(String);
        seen.push(rows, game.lanes.frame.taskTexts[1]);
        if (Array.isArray(rows)) for (const each of played) seen.push(await game.step([each, "1"]));
      }
      return JSON.stringify(seen, (key, value) => {
        if (key === "skipped") skipped += value;
        if (key === "replayed" || key === "skipped") return undefined;
        return key === "plan" ? String(value?.seed) : value;
      });
    };
    expect(await run(true)).toBe(await run(false));
  };
  const property = fc.asyncProperty(fc.boolean(), actions(6), actions(0), starts, same);
  await fc.assert(property, { seed: 1, numRuns: 15 });
  expect(skipped).toBeGreaterThan(100);
});

/** Two replays to the step limit of 24, a restore that is played to there, and the start itself. */
const CHECKED = 24 + 24 + 15 + 1;

test("a Stage's third start is checked, and later ones play only its last action", async () => {
  expect(await stepsOfResets()).toEqual([10, 10, CHECKED, 1]);
});

test("a Stage restores its longest known prefix, and replays the rest", async () => {
  const { start } = await openWalks();
  for (const _ of range(3)) await start([waits(100)]);
  expect(await start([[...waits(100), "-1", "0"]])).toEqual([[3, 99]]);
  expect(await start([waits(35)])).toEqual([[4, 31]]);
  expect(await start([waits(35)])).toEqual([[1, 34]]);
  expect(await start([["-1", ...waits(99)]])).toEqual([[100, 0]]);
});

test("lanes that start together replay a new prefix only once", async () => {
  const { start } = await openWalks(3);
  for (const _ of range(3)) await start([waits(2)]);
  expect(await start([waits(50), waits(50), waits(52)])).toEqual([
    [49, 1],
    [1, 49],
    [3, 49],
  ]);
});

test("snapshots outlive their lanes only in a cache that is handed on", async () => {
  const snapshots = new SnapshotCache();
  const { start } = await openWalks(1, { snapshots });
  for (const _ of range(3)) await start([LONG]);
  expect(await (await openWalks(1, { snapshots })).start([LONG])).toEqual([[1, 9]]);
  expect(await (await openWalks()).start([LONG])).toEqual([[10, 0]]);
});

test.each([40, 150, 400, 2000])("a budget of %i pays for real steps and checks", async (limit) => {
  const { lanes, calls, setOf } = await openWalks(4);
  const cut = (await compileWrappers([MAX_STEPS], lanes)).wrappers;
  const jobs = range(40).map((seed) => ({
    task: { seed: 1n },
    set: setOf(LONG).with(cut),
    random: new Random(BigInt(seed)),
  }));
  const budget = new Budget(limit);
  const rollouts = await rollOut(lanes, WAITING, jobs, { budget });
  expect(budget.spent).toBe(calls.steps);
  expect(budget.spent).toBeLessThanOrEqual(limit);
  expect(sum(rollouts.map(({ steps, replayed }) => steps + replayed))).toBe(calls.steps);
  expect(budget.skipped).toBe(sum(rollouts.map(({ skipped }) => skipped)));
  expect(budget.skipped > 0).toBe(limit >= 400);
});

test("a lesson's hook seed decides the chance after its Stage, restored or replayed", async () => {
  const { lanes, start, setOf } = await openWalks();
  const luckOf = async (actions, hookSeed) => {
    await start([actions], hookSeed);
    const rewards = [];
    for (const _ of range(8)) {
      await lanes.step([0], batchOf(lanes.description.actionSpace, ["-1"]));
      rewards.push(lanes.frame.rewards[0]);
    }
    return rewards.join();
  };
  for (const actions of [LONG, []]) {
    const [one, other] = [1n, 2n].map((seed) => drawHookSeed(setOf(actions), new Random(seed)));
    const seen = [];
    for (const _ of range(3))
      for (const hookSeed of [undefined, one, other]) seen.push(await luckOf(actions, hookSeed));
    expect(new Set(seen).size).toBe(3);
    expect(seen.slice(6)).toEqual(seen.slice(0, 3));
    // That of an evaluation, or of a stored trace, seeds only the hooks.
    expect(await luckOf(actions, new Random(1n).seed())).toBe(seen[0]);
  }
});

test("a sample costs what any other episode does, and replays with its chance", async () => {
  const { lanes, setOf, start, source } = await openWalks(1, { samples: () => true });
  const hookSeed = drawHookSeed(setOf(LONG), new Random(1n));
  for (const _ of range(3)) await start([LONG]);
  expect(await start([LONG], hookSeed)).toEqual([[1, 9]]);
  let ended = [];
  while (ended.length === 0)
    ended = await lanes.step([0], batchOf(lanes.description.actionSpace, ["1"]));
  const sample = parseTrace(parseJson(stringifyJson(ended[0].sample)));
  expect(sample.start.environment.map(({ action }) => action)).toEqual([undefined, ...LONG]);
  expect((await replayTrace(source, sample)).difference).toBeUndefined();
});

test.each([
  ["is recorded", { record: true }],
  ["has a wrapper inside", { wrappers: [stage([]), stage(LONG)] }],
])("a Stage that %s is always replayed", async (_, options) => {
  expect(await stepsOfResets({}, options)).toEqual([10, 10, 10, 10]);
});

test("an environment that does not replay from its seed is not made to seem to", async () => {
  let count = 0;
  const { source } = walks({ step: () => ({ observation: count++ }) });
  const game = await drive("walk", { source, wrappers: [stage(LONG)] });
  for (const _ of range(5)) {
    await game.reset([1]);
    expect(game.lanes.skipped(0)).toBe(0);
  }
});

test("a snapshot too large for the cache is not kept", async () => {
  const snapshot = () => new Uint8Array(9 << 20);
  expect(await stepsOfResets({ snapshot })).toEqual([10, 10, 10, 10]);
});

test("the least recently used snapshots make room", () => {
  const cache = new SnapshotCache();
  const snapshot = { state: new Uint8Array(7 << 20), length: 500, opening: 0, arrival: 0 };
  const routes = range(10).map((seed) => new ActionSequence({ seed: BigInt(seed) }, waits(500)));
  for (const route of routes) {
    cache.longest(routes[0]);
    cache.add(route, snapshot);
  }
  expect(routes.filter((route) => !cache.longest(route))).toEqual([routes[1]]);
});

test("the hash is checked after a restore too", async () => {
  const wrappers = [stage(LONG, { reaches: "0123456789abcdef" })];
  const refusals = await stepsOfResets({}, { wrappers });
  expect(refusals[0]).toContain("it should reach");
  expect(new Set(refusals).size).toBe(1);
});

test.each([
  ["restores nothing", { restore() {} }],
  ["cannot be restored", { restore: () => Promise.reject(new Error("Too old.")) }],
  ["cannot be copied", { snapshot: () => () => {} }],
])("a snapshot that %s faults no episode, and Stages are replayed", async (_, flaw) => {
  const counts = await stepsOfResets(flaw, {}, 5);
  expect(counts).toEqual([10, expect.any(Number), expect.any(Number), 10, 10]);
});
