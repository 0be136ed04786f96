import { describe, expect, test } from "vitest";
import { canonicalJson, contentHash } from "../../../src/core/json.js";
import { Random } from "../../../src/core/random.js";
import { generateWorld, TASKS } from "../../../src/envs/builtin/household/generate.js";
import { Household } from "../../../src/envs/builtin/household/household.js";
import { Lanes } from "../../../src/lanes/lanes.js";
import { catalog, drive } from "../../support/drive.js";
import { hideTarget, householdSearcher, solveHousehold } from "../../support/household-solver.js";
import { playAll, randomWinRate } from "../support.js";

const IDS = TASKS.map((task) => task.id);
const ONE_OF_EACH = IDS.filter((id) => id.endsWith("-0"));
const worldsOf = (split) => IDS.filter((id) => id.startsWith(split)).map(generateWorld);

// In train-heat-0 the agent starts in the study, and the dumpling is in the bathroom's hamper.
const FETCH = ["go hall", "go bathroom", "open hamper", "take white dumpling", "go kitchen"];

async function started(task, options = {}) {
  const game = await drive("household", options);
  const [start] = await game.reset([0], { options: { task } });
  return { ...game, start };
}

/** Plays one copy directly, which is quick enough for every task. Gives the steps of a win. */
function stepsToWin(task, player, opening = []) {
  const house = new Household();
  let last = house.reset({ task });
  for (let step = 0; step < house.stepLimit; step++) {
    last = house.step(opening[step] ?? player(last.observation.data));
    if (last.invalid) throw new Error(`${task}: ${last.observation.text}`);
    if (last.terminated) return house.verify() ? step + 1 : Infinity;
  }
  return Infinity;
}

describe("household's tasks", () => {
  test("are fixed by their ids, for good", async () => {
    expect(contentHash(IDS.map(generateWorld))).toMatchInlineSnapshot(`"c96f1f33b623c424"`);
    const game = await drive("household", { lanes: 2 });
    const [one, other] = await game.reset([1, 2], { options: { task: "ood-cool-3" } });
    expect(one.observation).toEqual(other.observation);
  });

  test("are all won by a solver that sees the state, in 17 steps at most", () => {
    const steps = IDS.map((id) => stepsToWin(id, () => "done", solveHousehold(generateWorld(id))));
    expect(Math.max(...steps)).toBe(17);
    expect(Math.min(...steps)).toBeGreaterThanOrEqual(3);
  });

  test("are all won by searching, with room to spare after a Stage that hides the target", () => {
    const steps = IDS.map((id) =>
      stepsToWin(id, householdSearcher(), hideTarget(generateWorld(id)).actions),
    );
    expect(Math.max(...steps)).toBe(30);
  });

  test("are rarely won by random valid play", () => {
    expect(randomWinRate(new Household(), new Random(0n))).toBeLessThan(0.03);
  });

  test("are mostly lost by an agent that never opens containers", () => {
    const wins = IDS.filter(
      (id) => stepsToWin(id, householdSearcher({ opensContainers: false })) < Infinity,
    );
    expect(wins.length / IDS.length).toBeCloseTo(0.36, 2);
  });

  test("are all different, and come in three splits of six types", async () => {
    expect(new Set(IDS.map((id) => canonicalJson(generateWorld(id)))).size).toBe(840);
    const { tasks } = await catalog.describe({ id: "household" });
    expect(tasks.training).toHaveLength(600);
    expect(tasks.matching({ split: ["test", "ood"], task_type: "put_two" })).toHaveLength(40);
  });

  test("of the test split use only what training has, and those of the ood split none of it", () => {
    const features = (world) => [
      ...[...world.rooms, ...world.places, world.lamp].map((each) => each.name),
      ...world.objects.flatMap((thing) => thing.name.split(" ")),
      `layout ${world.rooms.map((room) => room.exits.length).sort()}`,
    ];
    const trained = new Set(worldsOf("train").flatMap(features));
    expect(
      worldsOf("test")
        .flatMap(features)
        .filter((each) => !trained.has(each)),
    ).toEqual([]);
    expect(
      worldsOf("ood")
        .flatMap(features)
        .filter((each) => trained.has(each)),
    ).toEqual([]);
  });

  test("never give two places one name", () => {
    for (const { places } of IDS.map(generateWorld)) {
      expect(new Set(places.map((place) => place.name)).size).toBe(places.length);
    }
  });
});

describe("household's observations", () => {
  /** Random play, with one action in three taken from those that were valid at some time. */
  function* wander(task) {
    const [house, random, known] = [new Household(), new Random(1n), []];
    house.reset({ task });
    for (let step = 0; step < 200; step++) {
      const valid = house.validActions();
      known.push(...valid);
      const action = random.pick(step % 3 === 0 ? known : valid);
      const before = canonicalJson(house.stateView());
      const result = house.step(action);
      yield { house, before, action, wasListed: valid.includes(action), ...result };
      if (result.terminated) house.reset({ task });
    }
  }

  test.each(ONE_OF_EACH)("of %s follow from the state and the action, and keep secrets", (task) => {
    const seen = new Map();
    for (const { house, before, action, wasListed, observation, invalid } of wander(task)) {
      const world = house.stateView();
      const shown = JSON.stringify(observation);
      expect(seen.get(before + action) ?? shown).toBe(shown);
      seen.set(before + action, shown);
      expect(observation.text).toMatch(new RegExp(`^Task: .*\nYou are in the ${world.room},`, "m"));
      expect(!invalid).toBe(wasListed);
      if (invalid) expect(canonicalJson(world)).toBe(before);
      const closed = world.places
        .filter((place) => place.open === false)
        .map((place) => place.name);
      const hidden = world.objects.filter((thing) => closed.includes(thing.place));
      expect(hidden.filter(({ name }) => shown.includes(name) && !action.includes(name))).toEqual(
        [],
      );
    }
    expect(seen.size).toBeLessThan(200);
  });

  test("read as they always have", async () => {
    const row = await playAll(await started("train-heat-0"), [
      ...FETCH,
      "heat white dumpling",
      "open fridge",
    ]);
    expect(row.observation.text).toMatchInlineSnapshot(`
      "You open the fridge.

      Task: put a hot dumpling on the counter in the kitchen.
      You are in the kitchen, holding a white dumpling (hot).
      On the counter you see a white pie, a yellow fork.
      The cupboard is closed.
      In the sink, which can clean things, you see nothing.
      The microwave, which can heat things, is closed.
      The fridge, which can cool things, is open, and holds nothing.
      Doors lead to: bathroom.
      Commands, with full names and no articles: go ROOM, open CONTAINER, close CONTAINER, take OBJECT, put OBJECT in|on PLACE, clean OBJECT, heat OBJECT, cool OBJECT, turn on|off LAMP, examine OBJECT, look, done."
    `);
  });

  test("answer a guess at a hidden object as they answer one at no object", async () => {
    const game = await started("train-heat-0");
    const hidden = await playAll(game, ["take yellow plate"]);
    const absent = await playAll(game, ["take purple plate"]);
    expect(hidden.observation.text.replace("yellow", "purple")).toBe(absent.observation.text);
  });

  test("hold the task and the room after a refused tool call too", async () => {
    const game = await started("train-heat-0");
    const { observation } = await playAll(game, ["look", { name: "go", arguments: {} }]);
    const reason = 'The call to "go" is refused: "room" is missing.';
    expect(observation).toEqual({
      ...game.start.observation,
      text: `${reason}\n\n${game.start.observation.text}`,
    });
  });
});

describe("a household episode", () => {
  test.each(ONE_OF_EACH.slice(0, 6))(
    "of %s goes the same by tool calls as by text",
    async (task) => {
      const game = await drive("household", { lanes: 2 });
      await game.reset([0, 0], { options: { task } });
      let rows = [];
      for (const command of solveHousehold(generateWorld(task))) {
        const [name, rest] = command.split(/ (.*)/);
        const values = ["put", "turn"].includes(name)
          ? rest.split(/ ?\b(in|on) /).filter(Boolean)
          : [rest];
        const { required } = game.lanes.tools(0).find((tool) => tool.name === name).parameters;
        const call = {
          name,
          arguments: Object.fromEntries(required.map((key, i) => [key, values[i]])),
        };
        rows = await game.step([command, call]);
        expect(rows[1].observation).toEqual(rows[0].observation);
      }
      for (const row of rows) {
        expect(row).toMatchObject({ reward: 1, terminated: true });
        expect(row.episode.result).toMatchObject({ verdict: { success: true }, envReturn: 1 });
      }
    },
  );

  test.each([
    ["never heated", ["put white dumpling on counter"]],
    [
      "cooled again",
      ["heat white dumpling", "cool white dumpling", "put white dumpling on counter"],
    ],
    ["in the wrong place", ["heat white dumpling", "put white dumpling in sink"]],
    ["still in hand after a failed put", ["heat white dumpling", "put white dumpling in counter"]],
  ])("is lost by saying done with the object %s", async (_, actions) => {
    const last = await playAll(await started("train-heat-0"), [...FETCH, ...actions, "done"]);
    expect(last).toMatchObject({ reward: 0, terminated: true });
    expect(last.episode).toMatchObject({
      steps: 6 + actions.length,
      result: { verdict: { success: false } },
    });
  });

  test("is lost at the step limit by repeating a failed action", async () => {
    const last = await playAll(await started("train-heat-0"), new Array(50).fill("go kitchen"));
    expect(last).toMatchObject({
      truncated: true,
      episode: { result: { verdict: { success: false } } },
    });
  });

  test("has no spelling that gets past a block", async () => {
    const wrappers = [{ contract: { use: "block_actions", actions: ["go hall"] } }];
    const game = await started("train-heat-0", { wrappers });
    const call = (room) => ({ name: "go", arguments: { room } });
    for (const action of ["GO  Hall ", "go to hall", "go the hall", "go hall.", call(" Hall")]) {
      expect((await playAll(game, [action])).observation.data.room).toBe("study");
    }
  });

  test("renders the whole house as ansi", async () => {
    const { set } = await drive("household");
    const lanes = await Lanes.open(catalog, { id: "household" }, 1, { renderMode: "ansi" });
    await lanes.start([0], [{ task: "train-heat-0", set }]);
    expect(JSON.parse((await lanes.render([0]))[0])).toContain("hamper [closed]: a white dumpling");
  });
});

describe("the canonical Stage", () => {
  const task = IDS.find(
    (id) => stepsToWin(id, householdSearcher({ opensContainers: false })) < Infinity,
  );
  const { actions, object, container } = hideTarget(generateWorld(task));
  const wrappers = [{ stage: { task, actions } }];

  async function finish(game, player) {
    let row = game.start;
    const played = [];
    while (!row.episode) {
      played.push(player(row.observation.data));
      row = await playAll(game, played.slice(-1));
    }
    return { played, ...row.episode };
  }

  test("shows the task and the true observation, with the target out of sight", async () => {
    const bare = await started(task);
    const { start, lanes } = await started(task, { wrappers });
    expect(start.observation).toEqual((await playAll(bare, actions)).observation);
    expect(start.observation.text).toContain(bare.start.observation.text.split("\n")[0]);
    expect(JSON.stringify(start.observation)).not.toContain(object);
    const [world] = await lanes.stateViews([0]);
    expect(world.objects.find((thing) => thing.name === object).place).toBe(container);
    expect(world.places.find((place) => place.name === container).open).toBe(false);
  });

  test("makes the agent search, and can still be won", async () => {
    const lazy = async (options) =>
      (await finish(await started(task, options), householdSearcher({ opensContainers: false })))
        .result;
    expect((await lazy({})).verdict.success).toBe(true);
    expect((await lazy({ wrappers })).verdict.success).toBe(false);
    const { played, steps, result } = await finish(
      await started(task, { wrappers }),
      householdSearcher(),
    );
    expect(played).toContain(`open ${container}`);
    expect([steps, result.verdict.success]).toEqual([played.length, true]);
  });

  test.each([
    [["go hall", "open hamper"], /action 2 of 2, "open hamper", is invalid there/],
    [
      solveHousehold(generateWorld("train-heat-0")),
      /"put white dumpling on counter", ends the episode/,
    ],
  ])(
    "is refused when it holds an invalid action, or ends the episode (%#)",
    async (actions, why) => {
      await expect(started("train-heat-0", { wrappers: [{ stage: { actions } }] })).rejects.toThrow(
        why,
      );
    },
  );
});
