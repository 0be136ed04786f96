import { describe, expect, onTestFinished, test } from "vitest";
import { Random } from "../../../src/core/random.js";
import { Budget } from "../../../src/lanes/budget.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { randomPolicy } from "../../../src/policies/random.js";
import { Player } from "../../../src/rigger/player.js";
import { endEpoch } from "../../../src/rigger/rigger.js";
import { backoffSchema, takeOffer } from "../../../src/rigger/search/backoff.js";
import { Search } from "../../../src/rigger/search/search.js";
import { proveAndShorten } from "../../../src/rigger/search/shorten.js";
import { demonstrations } from "../../../src/rigger/wins/demonstrations.js";
import { range } from "../../../src/util/arrays.js";
import { openCurricula, policyOf } from "../../support/rig.js";
import { source } from "./environments.js";

/** Rounds of search on one curriculum, whose memory goes through JSON as it does in the store. */
async function searching(id, { settings = {}, ref = {}, seeds = range(100).slice(1) } = {}) {
  const request = { name: "c", ref: { id, ...ref }, settings };
  const curriculum = await openCurricula({ source }).open(request);
  const lanes = await Lanes.open(source, curriculum.target.ref, 4, { forRollouts: true });
  onTestFinished(() => lanes.close());
  const playerWith = (steps) => new Player(lanes, curriculum.base, new Budget(steps), undefined);
  const run = { curriculum, playerWith, wins: [], notes: [], spent: 0, tasks: 0, rounds: 0 };
  let memory = null;
  run.round = async (steps, { wanted = 1, policy = undefined, isStored = true } = {}) => {
    const search = new Search(curriculum, memory);
    const known = [...run.wins];
    run.notes = [];
    const round = {
      player: playerWith(steps),
      policy,
      random: new Random(0n, run.rounds++),
      known,
      nextTask: () => (run.tasks < seeds.length ? { seed: BigInt(seeds[run.tasks++]) } : undefined),
      note: (text) => run.notes.push(text),
    };
    while (known.length < wanted) {
      const win = await search.next(round);
      if (!win) break;
      known.push(win);
    }
    search.finish(round);
    expect(round.player.budget.spent).toBeLessThanOrEqual(steps);
    run.spent += round.player.budget.spent;
    if (isStored) [memory, run.wins] = [JSON.parse(JSON.stringify(search.memory)), known];
    return known;
  };
  run.until = async (wanted, limit, steps = 4000) => {
    for (let left = limit; run.wins.length < wanted && left > 0; left -= steps)
      await run.round(steps, { wanted });
    return run.wins;
  };
  run.replay = (wins) =>
    playerWith(Infinity).play(wins.map((win) => ({ ...win, set: curriculum.base })));
  return run;
}

test.each([
  ["errands", 2, 24_000],
  ["switchback", 2, 24_000],
  ["replayed", 1, 60_000],
  ["signs", 16, 4000],
  ["lock", 12, 32_000],
  ["one-hot-lock", 4, 16_000],
  ["flickering-lock", 4, 16_000],
  ["screen", 1, 8000],
])("on %s, small rounds find %i wins within %i steps", async (id, wanted, limit) => {
  const run = await searching(id);
  const played = await run.replay(await run.until(wanted, limit));
  expect(played.map(({ won }) => won)).toEqual(new Array(wanted).fill(true));
});

test("finds a win that consists of lasting, under the user's step limit", async () => {
  const run = await searching("cartpole", { ref: { maxEpisodeSteps: 150 } });
  const [played] = await run.replay(await run.until(1, 40_000));
  expect([played.won, played.actions.length]).toEqual([true, 150]);
});

test("a witness loses no life", async () => {
  const run = await searching("screen");
  const [{ actions }] = await run.until(1, 8000);
  const player = run.playerWith(Infinity);
  await player.play([{ task: { seed: 1n }, set: player.base, actions }]);
  expect(JSON.parse(player.lanes.frame.infos[0]).lives).toBe(100);
});

test("a seeded search repeats exactly", async () => {
  const [first, second] = [await searching("errands"), await searching("errands")];
  expect(await first.until(1, 24_000)).toHaveLength(1);
  expect([await second.until(1, 24_000), second.spent]).toEqual([first.wins, first.spent]);
});

describe("between rounds", () => {
  test("it goes on with one task, and is not reported as failed for want of steps", async () => {
    const run = await searching("switchback");
    await run.round(400);
    expect(run.notes).toEqual([expect.stringContaining("will go on with its task")]);
    expect(await run.until(1, 20_000, 400)).toHaveLength(1);
    expect(run.tasks).toBe(1);
  });

  test("a win outlives a round that was not stored", async () => {
    const run = await searching("signs");
    const lost = await run.round(4000, { isStored: false });
    expect(lost).toHaveLength(1);
    expect(await run.round(0)).toEqual(lost);
    expect(await run.round(0, { wanted: 2 })).toEqual(lost);
  });

  test("a task that cannot be won is given up for the next", async () => {
    const run = await searching("corridor", { seeds: [0, 1] });
    expect((await run.round(4000)).map(({ task }) => task.seed)).toEqual([1n]);
  });

  test("a search that has run out of places says so, with what to do", async () => {
    const run = await searching("corridor", { seeds: [0] });
    await run.round(4000);
    expect(run.notes).toEqual([expect.stringMatching(/found no win.*max_steps.*witnesses=/)]);
  });

  test("one win serves every task of a fixed map", async () => {
    const run = await searching("corridor");
    await run.round(4000);
    const before = run.spent;
    expect(await run.round(4000, { wanted: 6 })).toHaveLength(6);
    expect(run.spent - before).toBeLessThanOrEqual(5 * (run.wins[0].actions.length + 1));
  });

  test("after long with no win it takes ever fewer rounds, unless the budget is raised", () => {
    const backoff = backoffSchema.parse({ stepsSinceWin: 60_000, lastOffer: 4000 });
    const taken = range(20).filter(() => takeOffer(backoff, 4000, 50_000) > 0);
    expect(taken).toEqual([1, 3, 7, 15]);
    expect(takeOffer(backoff, 300_000, 50_000)).toBe(300_000);
  });
});

describe("the policy's actions", () => {
  const reader = () => policyOf(([, sign]) => sign);

  test("find a win that random ones do not", async () => {
    const [alone, helped] = [await searching("many_signs"), await searching("many_signs")];
    expect(await alone.round(300)).toHaveLength(0);
    expect(await helped.round(300, { policy: reader() })).toHaveLength(1);
  });

  test("are not asked for where each has a price", async () => {
    const run = await searching("signs");
    const policy = {
      maxUnlimitedSteps: 100,
      act: () => Promise.reject(new Error("It was asked.")),
    };
    expect(await run.round(4000, { policy })).toHaveLength(1);
  });
});

describe("cell=", () => {
  test("finds places by a part of the info", async () => {
    const told = await searching("blind", { settings: { cell: ["puck.place"] } });
    const untold = await searching("blind");
    expect(await told.until(1, 12_000)).toHaveLength(1);
    expect(await untold.until(1, told.spent)).toHaveLength(0);
  });

  test("takes positions in a vector", async () => {
    const run = await searching("errands", { settings: { cell: ["0", "1", "2"] } });
    expect(await run.until(1, 24_000)).toHaveLength(1);
  });

  test("refuses an unknown path, and lists the known ones", async () => {
    const run = await searching("blind", { settings: { cell: ["speed", "puck.plaice"] } });
    await expect(run.round(4000)).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringMatching(
        /"puck.plaice".*observation has speed.*info has puck, puck.place/,
      ),
    });
  });
});

describe("a witness", () => {
  const prove = async (id, seed, actions, steps = 100_000) => {
    const player = (await searching(id)).playerWith(steps);
    const witness = await proveAndShorten(player, { seed }, [actions], new Random(0n));
    return { witness, spent: player.budget.spent };
  };

  test("ends at its first success, where the episode goes on", async () => {
    expect((await prove("beacon", 0n, new Array(40).fill(1))).witness).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test("that ends before its episode still gives lessons and demonstrations", async () => {
    const tasks = { seeds: [[0n, 0n]] };
    const request = { name: "c", ref: { id: "beacon" }, tasks };
    const curriculum = await openCurricula({ source }).open(request);
    const policy = policyOf((_, random) => Number(random.next() < 0.3));
    const { accepted } = await endEpoch(curriculum, { policy, maxSteps: 20_000 });
    expect(accepted.length).toBeGreaterThan(0);
    const found = [];
    for await (const { actions } of demonstrations(curriculum, { warn: expect.unreachable }))
      found.push(actions);
    expect(found).toEqual([[1, 1, 1, 1, 1, 1]]);
  });

  test("is not given by a task that is won at reset", async () => {
    expect((await prove("beacon", 1n, [0, 1])).witness).toBeUndefined();
    expect((await prove("gift", 0n, [0])).witness).toBeUndefined();
    const run = await searching("beacon", { seeds: [1, 2] });
    const wins = await run.round(4000, { wanted: 2, policy: randomPolicy });
    expect(wins.map(({ task }) => task.seed)).toEqual([2n]);
    expect(run.notes).toEqual([expect.stringContaining("skipped 1 task")]);
  });

  test("that is long and has nothing to spare costs few replays", async () => {
    const { witness, spent } = await prove("long_corridor", 1n, new Array(2000).fill(1));
    expect(witness).toHaveLength(2000);
    expect(spent).toBeLessThan(5 * 2000);
  });
});
