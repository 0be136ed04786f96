import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { batchOf, emptyBatch, readValue, writeValue } from "../../src/core/batch.js";
import { Frame } from "../../src/core/frame.js";
import { parseJson, stringifyJson } from "../../src/core/json.js";
import { misfit } from "../../src/core/membership.js";
import { Random } from "../../src/core/random.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { replayTrace } from "../../src/lanes/traces/replay.js";
import { range, sum } from "../../src/util/arrays.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { STOCK_HOOKS } from "../../src/wrappers/hooks/index.js";
import { FAMILIES } from "./random-sets.js";
import { source } from "./small-environments.js";

const LANES = 4;
const SEED = 24;

/** A source that notes, for each lane, how every environment under it was reset. */
function watched(resets) {
  return {
    describe: source.describe,
    async open(ref, laneCount) {
      const environment = await source.open(ref, laneCount);
      const method = environment.resetAndReplay ? "resetAndReplay" : "reset";
      const reset = environment[method].bind(environment);
      environment[method] = (lanes, starts, ...rest) => {
        for (const [row, lane] of lanes.entries()) resets[lane].push({ ref, ...starts[row] });
        return reset(lanes, starts, ...rest);
      };
      return environment;
    },
  };
}

function rowOf(frame, observations, space, lane) {
  return {
    observation: readValue(space, observations, lane),
    reward: frame.rewards[lane],
    flags: [frame.terminated[lane], frame.truncated[lane]],
    info: frame.infos[lane],
    blocked: frame.blocked[lane],
  };
}

/** Plays one episode on each lane of one batch, each under its own set. */
async function playTogether({ ref, task: firstTask, act }, plays, record = true) {
  const target = await targetOf(source, ref);
  const { observationSpace, actionSpace } = target.description;
  const plans = [];
  for (const { wrappers, seed, task = firstTask } of plays) {
    plans.push({ seed: BigInt(seed), task, set: await compileWrappers(wrappers, target) });
  }
  const played = plays.map(() => ({ rows: [], actions: [], resets: [] }));
  const randoms = plans.map(({ seed }) => new Random(seed));
  const environments = watched(played.map(({ resets }) => resets));
  const lanes = await Lanes.open(environments, ref, plays.length, { record });
  try {
    let running = range(plays.length);
    await lanes.start(running, plans);
    for (let ended = []; running.length > 0; ) {
      for (const lane of lanes.frame.withoutFaults(running)) {
        played[lane].rows.push(rowOf(lanes.frame, lanes.observations, observationSpace, lane));
      }
      for (const lane of running) played[lane].fault = lanes.frame.faults[lane]?.code;
      for (const { lane, result, trace } of ended) Object.assign(played[lane], { result, trace });
      running = running.filter((lane) => !played[lane].fault && !played[lane].result);
      const actions = emptyBatch(actionSpace, plays.length);
      for (const [row, view] of (await lanes.stateViews(running)).entries()) {
        const lane = running[row];
        played[lane].actions.push(act(view, randoms[lane]));
        writeValue(actionSpace, actions, lane, played[lane].actions.at(-1));
      }
      ended = running.length > 0 ? await lanes.step(running, actions) : [];
    }
    return played;
  } finally {
    await lanes.close();
  }
}

/** What a fresh, bare environment makes of the steps that one leg recorded. */
async function playBare({ ref, seed, task }, steps) {
  const actions = steps.map(({ action }) => action);
  if (actions.length === 0) return { verdict: { success: false, score: 0 }, envReturn: 0 };
  const wrappers = [{ contract: { use: "max_steps", steps: actions.length } }];
  // A Stage's steps do not count towards the user's limit.
  const maxEpisodeSteps = ref.maxEpisodeSteps && Math.max(ref.maxEpisodeSteps, actions.length);
  const bare = { ref: { ...ref, maxEpisodeSteps }, act: () => actions.shift() };
  const [{ rows, result }] = await playTogether(bare, [{ wrappers, seed, task }], false);
  expect(rows.slice(1).map((row) => row.observation)).toEqual(steps.map((s) => s.observation));
  return result;
}

/** The bare steps of each leg that ran. A reset, which has no action, starts one. */
function legsIn({ start, steps }) {
  const legs = [];
  for (const step of [start, ...steps].flatMap(({ environment }) => environment)) {
    if (step.action === undefined) legs.push([]);
    else legs.at(-1).push(step);
  }
  return legs;
}

/** Every case met, to show that the properties held on more than dull episodes. */
const met = { sets: [], episodes: [] };

describe.each(Object.entries(FAMILIES))("over random wrapper stacks on %s", (_, family) => {
  const seed = fc.nat(999);
  const batches = fc.array(fc.record({ wrappers: family.sets, seed }), {
    minLength: LANES,
    maxLength: LANES,
  });
  const settings = { seed: SEED, numRuns: family.runs };
  // The properties meet the same batches, so each is played once.
  const known = new Map();
  const episodesOf = (plays) => {
    const key = stringifyJson(plays);
    if (!known.has(key)) known.set(key, playTogether(family, plays));
    return known.get(key);
  };
  const forEachEpisode = (check) =>
    fc.assert(
      fc.asyncProperty(batches, async (plays) => {
        for (const [lane, episode] of (await episodesOf(plays)).entries()) {
          await check(episode, plays[lane]);
        }
      }),
      settings,
    );

  beforeAll(() =>
    forEachEpisode((episode, { wrappers }) => {
      met.sets.push(wrappers);
      met.episodes.push(episode);
    }),
  );

  test("the empty set changes nothing", () =>
    fc.assert(
      fc.asyncProperty(seed, async (seed) => {
        const [{ rows, actions }] = await playTogether(family, [{ wrappers: [], seed }]);
        const environment = await source.open(family.ref, 1);
        const { observationSpace, actionSpace } = environment.description;
        const frame = new Frame(observationSpace, 1);
        await environment.reset([0], [{ seed: BigInt(seed), task: family.task }], frame);
        const expected = [rowOf(frame, frame.observations, observationSpace, 0)];
        for (const action of actions) {
          frame.clear([0]);
          await environment.step([0], batchOf(actionSpace, [action]), frame);
          if (expected.length === family.ref.maxEpisodeSteps) frame.truncated[0] = 1;
          expected.push(rowOf(frame, frame.observations, observationSpace, 0));
        }
        await environment.close();
        expect(rows).toEqual(expected);
      }),
      { ...settings, numRuns: 5 },
    ));

  test("each verdict is the bare environment's on the actions that it received", () =>
    forEachEpisode(async ({ result, trace, resets }) => {
      if (!result) return;
      const bare = [];
      for (const [leg, steps] of legsIn(trace).entries())
        bare.push(await playBare(resets[leg], steps));
      const reported = result.legs?.filter(({ ran }) => ran) ?? [result];
      expect(reported.map(({ verdict }) => verdict)).toEqual(bare.map(({ verdict }) => verdict));
      expect(result.envReturn).toBe(sum(bare.map(({ envReturn }) => envReturn)));
      if (result.verdict.success) expect(bare.at(-1).verdict.success).toBe(true);
    }));

  test("observations stay in their space", async () => {
    const { observationSpace } = await source.describe(family.ref);
    await forEachEpisode(({ rows }) => {
      expect(rows.map((row) => misfit(observationSpace, row.observation)).filter(Boolean)).toEqual(
        [],
      );
    });
  });

  test("episodes replay exactly from their saved traces", () =>
    forEachEpisode(async ({ trace }) => {
      if (!trace) return;
      const replay = await replayTrace(source, parseJson(stringifyJson(trace)));
      expect(replay.difference).toBeUndefined();
    }));

  test("each lane of a batch plays as it does alone", () =>
    forEachEpisode(async ({ rows, fault, result }, play) => {
      const [alone] = await playTogether(family, [play], false);
      expect({ rows, fault, result }).toEqual({
        rows: alone.rows,
        fault: alone.fault,
        result: alone.result,
      });
    }));
});

test("those stacks held every hook, and their episodes ended in every way", () => {
  const text = stringifyJson(met.sets);
  expect([...STOCK_HOOKS.keys()].filter((name) => !text.includes(`"${name}"`))).toEqual([]);
  const counts = Object.entries({
    won: ({ result }) => result?.verdict.success,
    lost: ({ result }) => result?.verdict.success === false,
    faulted: ({ fault }) => fault === "fault",
    blocked: ({ rows }) => rows.some((row) => row.blocked),
    staged: ({ trace }) =>
      trace &&
      legsIn(trace)
        .flat()
        .some((step) => step.staged),
    threeLegs: ({ resets }) => resets.length >= 3,
  }).map(([name, holds]) => [name, met.episodes.filter(holds).length]);
  expect(counts.filter(([, count]) => count < 5)).toEqual([]);
});
