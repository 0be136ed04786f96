import fc from "fast-check";
import { expect, test } from "vitest";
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

async function stepsOfResets(settings, options, count = 4) {
  const { source, calls } = walks(settings);
  const game = await drive("walk", { source, wrappers: [stage(LONG)], ...options });
  const counts = [];
  for (let i = 0; i < count; i++) {
    calls.steps = 0;
    counts.push(await game.reset([1]).then(() => calls.steps, String));
  }
  return counts;
}

test("an episode is the same from a snapshot as from a replay", async () => {
  const actions = (minLength) =>
    fc.array(fc.constantFrom("-1", "0", "1", "1"), { minLength, maxLength: 26, size: "max" });
  const starts = fc.array(fc.tuple(fc.nat(1), fc.nat(1), fc.nat(1)), { minLength: 6 });
  let skipped = 0;
  const same = async (text, staged, played, resets) => {
    const run = async (offers) => {
      const { source, calls } = walks({ text, offers });
      const wrappers = [stage(staged), { contract: { use: "max_steps", steps: 9 } }];
      const game = await drive("walk", { source, wrappers, lanes: 2, autoreset: "next_step" });
      const seen = [];
      for (const [first, second, from] of resets) {
        const rows = await game.reset([first, second], { options: { from } }).catch(String);
        seen.push(rows, game.lanes.replayed(0), game.lanes.frame.taskTexts[1]);
        if (Array.isArray(rows)) for (const each of played) seen.push(await game.step([each, "1"]));
      }
      skipped += offers ? -calls.steps : calls.steps;
      return JSON.stringify(seen, (key, value) => (key === "plan" ? String(value?.seed) : value));
    };
    expect(await run(true)).toBe(await run(false));
  };
  const property = fc.asyncProperty(fc.boolean(), actions(6), actions(0), starts, same);
  await fc.assert(property, { seed: 1, numRuns: 15 });
  expect(skipped).toBeGreaterThan(300);
});

test("from its third start on, a long Stage plays only its last action", async () => {
  expect(await stepsOfResets()).toEqual([10, 10, 1, 1]);
});

test.each([
  ["is short", { wrappers: [stage(LONG.slice(3))] }, 7],
  ["is recorded", { record: true }, 10],
  ["has a wrapper inside", { wrappers: [stage([]), stage(LONG)] }, 10],
])("a Stage that %s is always replayed", async (_, options, steps) => {
  expect(await stepsOfResets({}, options)).toEqual(new Array(4).fill(steps));
});

test("an environment that does not replay from its seed is not made to seem to", async () => {
  let count = 0;
  await stepsOfResets({ step: () => ({ observation: count++ }) });
  expect(count).toBe(40);
});

test("a snapshot too large for the cache is not kept", async () => {
  const snapshot = () => new Uint8Array(33 << 20);
  expect(await stepsOfResets({ snapshot })).toEqual([10, 10, 10, 10]);
});

test("the hash is checked after a restore too", async () => {
  const wrappers = [stage(LONG, { reaches: "0123456789abcdef" })];
  const refusals = await stepsOfResets({}, { wrappers });
  expect(refusals[0]).toContain("it should reach");
  expect(new Set(refusals).size).toBe(1);
});

test.each([
  [{ restore() {} }, 2, "Does snapshot() hold all the state?"],
  [{ restore: () => Promise.reject(new Error("Too old.")) }, 2, "restore() threw Error: Too old."],
  [{ snapshot: () => () => {} }, 1, "snapshot() returned something malformed"],
])("a faulty snapshot is one fault, and then Stages are replayed", async (flaw, when, cause) => {
  const expected = [10, 10, 10, 10, 10].with(when, expect.stringContaining(cause));
  expect(await stepsOfResets(flaw, {}, 5)).toEqual(expected);
});
