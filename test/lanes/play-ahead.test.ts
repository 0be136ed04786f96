import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Random } from "../../src/core/random.js";
import { Catalog } from "../../src/envs/catalog.js";
import { GymnasiumEnvironment } from "../../src/envs/python/gymnasium.js";
import { PythonWorker } from "../../src/envs/python/worker.js";
import { Budget } from "../../src/lanes/budget.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { randomPolicy } from "../../src/policies/random.js";
import { Player } from "../../src/rigger/player.js";
import { range } from "../../src/util/arrays.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";

vi.stubEnv("PYTHONPATH", import.meta.dirname);
const folder = mkdtempSync(join(tmpdir(), "rigline-"));
const log = join(folder, "steps");
vi.stubEnv("STEP_LOG", log);
const catalog = new Catalog({ allowed: ["gym:eventful:Eventful-v0"], workers: 2 });
afterAll(async () => {
  await catalog.close();
  rmSync(folder, { recursive: true });
});

async function open({ wrappers = [], maxEpisodeSteps, crashes = false }) {
  const kwargs = JSON.stringify({ crashes });
  const target = await targetOf(catalog, {
    id: "gym:eventful:Eventful-v0",
    kwargs,
    maxEpisodeSteps,
  });
  const lanes = await Lanes.open(catalog, target.ref, 4);
  onTestFinished(() => lanes.close());
  const player = new Player(
    lanes,
    await compileWrappers(wrappers, target),
    new Budget(),
    undefined,
  );
  writeFileSync(log, "");
  return player;
}

const taskOf = (seed: number) => ({ seed: BigInt(seed) });

function randomRollouts({ lanes, base, budget }: Player, seeds: number[]) {
  const jobs = seeds.map((seed) => ({
    task: taskOf(seed),
    set: base,
    random: new Random(0n, seed),
  }));
  return rollOut(lanes, randomPolicy, jobs, { budget, keepPaths: true });
}

function scripts(player: Player, seeds: number[]) {
  const actions = range(90).map((step) => 1 + (step % 3));
  return player.play(
    seeds.map((seed) => ({ task: taskOf(seed), set: player.base, actions, ifMasked: "stop" })),
  );
}

async function measure(play, options, playsAhead: boolean) {
  const player = await open(options);
  const requests = vi.spyOn(PythonWorker.prototype, "borrow");
  if (!playsAhead) vi.spyOn(GymnasiumEnvironment.prototype, "playAhead").mockReturnValue();
  // After the first mask nothing is played ahead, so that seed comes last.
  const results = await play(player, [0, 1, 2, 4, 5, 6, 7, 8, 10, 11, 13, 14, 9]);
  const requestCount = requests.mock.calls.length;
  vi.restoreAllMocks();
  // Closing waits for any steps that the workers are still playing.
  await player.lanes.close();
  return {
    // A traceback names the worker's own functions.
    results: JSON.stringify(results, (_, value) =>
      typeof value === "bigint" || typeof value === "string"
        ? String(value).replace(/Traceback.*(?=ValueError)/s, "")
        : value,
    ),
    counted: player.budget.spent,
    simulated: readFileSync(log).length,
    requestCount,
  };
}

describe.each([
  ["random rollouts", randomRollouts],
  ["scripts", scripts],
])("%s that are played ahead", (_, play) => {
  test.each([
    ["no wrapper", {}],
    ["a time limit", { maxEpisodeSteps: 41 }],
    ["a step budget", { wrappers: [{ contract: { use: "max_steps", steps: 41 } }] }],
    ["a Stage", { wrappers: [{ stage: { actions: [1, 2] } }] }],
  ])("give the same results for the same steps in fewer requests, under %s", async (_, options) => {
    const { requestCount, ...stepByStep } = await measure(play, options, false);
    const ahead = await measure(play, options, true);
    expect(ahead).toMatchObject(stepByStep);
    expect(ahead.simulated).toBe(ahead.counted);
    expect(ahead.requestCount).toBeLessThan(requestCount);
  });

  test("leave a hook that changes actions its say", async () => {
    const options = { wrappers: [{ contract: { use: "block_actions", actions: [1] } }] };
    expect(await measure(play, options, true)).toEqual(await measure(play, options, false));
  });
});

test("a crash in a random rollout is still traced to its own step", async () => {
  const [rollout] = await randomRollouts(await open({ crashes: true }), [4]);
  expect(rollout).toMatchObject({ steps: 19, fault: { kind: "crash" } });
});
