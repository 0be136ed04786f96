import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { TrainingClock } from "../../src/curriculum/clock.js";
import { costToLevel, curveOf, firstAt } from "../../src/reporting/learning-curves.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { comparisonOf } from "../../src/reporting/views/comparison.js";
import { openFolders } from "../../src/reporting/views/folders.js";
import { rateOf } from "../../src/reporting/views/rates.js";
import { totalSteps } from "../../src/rigger/report.js";
import { intervalOverRuns } from "../../src/stats/runs.js";
import { folderWith, riglineWithInput } from "../support/commands.js";
import { CORRIDOR, play, soon, start } from "./support.js";

const HARMLESS = { env: CORRIDOR, envKwargs: { harmless: true }, tasksPerRound: 2 };

const stepsOfRound = async (get, name, epoch) =>
  totalSteps((await get(ROUTES.round(name, epoch))).report.steps);

/** Runs the command, and parses each line that it prints. */
function linesOf(...words) {
  const { status, stdout, stderr } = riglineWithInput(words);
  expect(status, stderr).toBe(0);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

test("a score lies at every step that was simulated before it, and an evaluation is the headline", async () => {
  const data = folderWith({});
  const { rig, get, close } = await start({ data });
  const curriculum = await rig.curriculum("c", HARMLESS);
  await curriculum.set([{ wrappers: [{ stage: { actions: [1, 1] } }] }]);
  const env = await curriculum.make();
  // The second episode is still running at the round, and both replayed two steps.
  for (const actions of [
    [1, 1],
    [0, 0, 0],
  ])
    await play(env, actions);
  const report = await curriculum.endEpoch("random", { maxSteps: 3000 });
  const roundSteps = await stepsOfRound(get, "c", report.epoch);
  await env.step(0);
  const { heldOut, lessons } = await curriculum.evaluate("random", { episodes: 30 });

  const figures = ({ successes, episodes, faults, interval }) => ({
    successes,
    episodes,
    faults,
    interval,
  });
  const evaluated = { ...figures(heldOut), epoch: 2, source: "evaluate" };
  const view = await get(ROUTES.curriculum("c"));
  expect(view.scores).toMatchObject([
    {
      ...figures(report.heldOut),
      epoch: report.epoch,
      source: "round",
      steps: 9 + roundSteps,
    },
    { ...evaluated, steps: 10 + roundSteps },
  ]);
  expect(view.scores[1].seconds).toBeGreaterThan(view.scores[0].seconds);
  expect(view.epochs[2]).toMatchObject({ heldOut: figures(report.heldOut), evaluated });
  expect((await get(ROUTES.index())).curricula[0].heldOut).toMatchObject(evaluated);
  expect((await get(ROUTES.comparison(), "viewer")).methods[0].runs[0].scores).toEqual(view.scores);

  const [first, ...others] = linesOf("export", data, "--format", "evaluations");
  expect(first).toMatchObject({
    epoch: 2,
    view: "held_out",
    policy: "random",
    successes: heldOut.successes,
    episodes: 30,
    total_steps: 10 + roundSteps,
  });
  expect(others.map((row) => row.success_rate)).toEqual(lessons.map((each) => each.successRate));
  expect(linesOf("export", data, "--format", "metrics")[2]).toMatchObject({
    epoch: report.epoch,
    held_out_success_rate: report.heldOut.successRate,
    evaluated_success_rate: heldOut.successRate,
    rigger_steps: roundSteps,
  });

  // Another server goes on from the same count and the same clock, and its round is the headline.
  await close();
  const next = await start({ data });
  const later = await (await next.rig.curriculum("c")).endEpoch("random", { maxSteps: 3000 });
  const last = (await next.get(ROUTES.curriculum("c"))).scores.at(-1);
  expect(last).toMatchObject({
    epoch: 3,
    steps: 10 + roundSteps + (await stepsOfRound(next.get, "c", later.epoch)),
  });
  expect(last.seconds).toBeGreaterThan(view.scores[1].seconds);
  expect((await next.get(ROUTES.index())).curricula[0].heldOut).toMatchObject({
    epoch: 3,
    source: "round",
  });
});

test("a round that fails is paid for in every later score, and in the totals", async () => {
  const { rig, get } = await start({ data: folderWith({}) });
  const curriculum = await rig.curriculum("c", HARMLESS);
  const evaluate = () => curriculum.evaluate("random", { episodes: 1 });
  await evaluate();
  let [calls, played] = [0, 0];
  const failing = ({ lanes }) => {
    if (++calls > 3) throw new Error("out of memory");
    played += lanes.length;
    return lanes.map(() => 0);
  };
  await expect(curriculum.endEpoch(failing)).rejects.toThrow("out of memory");
  await soon(async () => (await get(ROUTES.frontier("c"))).steps.failed).toBe(played);
  expect(played).toBeGreaterThan(0);
  await evaluate();
  await curriculum.endEpoch("random", { maxSteps: 600 });

  const all = played + (await stepsOfRound(get, "c", 1));
  const { scores, spent } = await get(ROUTES.curriculum("c"));
  expect(scores.map(({ steps }) => steps)).toEqual([0, played, all]);
  expect(spent.riggerSteps).toBe(all);
});

test("a control has no lessons, is scored as a rigged run is, and is compared across folders", async () => {
  const root = folderWith({});
  const folders = [0, 1].map((seed) => join(root, `seed-${seed}`));
  for (const [seed, data] of folders.entries()) {
    const { rig, get, close } = await start({ data });
    const reports = [];
    for (const designer of ["search", "none"]) {
      const curriculum = await rig.curriculum(designer, { ...HARMLESS, seed, designer });
      await play(await curriculum.make(), [0, 0]);
      reports.push(await curriculum.endEpoch("random"));
    }
    const [rigged, control] = reports;
    expect(await stepsOfRound(get, "search", 1)).toBeGreaterThan(
      await stepsOfRound(get, "none", 1),
    );
    expect(control).toMatchObject({ accepted: [], rejected: [], heldOut: rigged.heldOut });
    expect(await stepsOfRound(get, "none", 1)).toBe(control.heldOut.steps);
    expect((await (await rig.curriculum("none")).epoch()).lessons).toMatchObject([
      { wrappers: [] },
    ]);
    await close();
  }

  const out = join(root, "both.html");
  const [{ comparison }] = linesOf("report", ...folders, "--out", out, "--no-frames", "--json");
  expect(comparison).toMatchObject([
    { method: "search", runs: ["seed-0/search", "seed-1/search"], control: false, episodes: 40 },
    { method: "none", runs: ["seed-0/none", "seed-1/none"], control: true, steps_to_level: null },
  ]);
  expect(readFileSync(out, "utf8")).not.toContain(root);

  const views = await openFolders(folders);
  const name = "seed-1/search";
  expect(await views.get(ROUTES.round(name, 1))).toMatchObject({ curriculum: name });
  const { episodes } = await views.get(ROUTES.episodes({ curriculum: name, epoch: 1 }));
  expect(episodes[0].curriculum).toBe(name);
  expect((await views.get(ROUTES.episode(episodes[0].id))).curriculum).toMatch(/^seed-\d\/search$/);
  views.close();
  await expect(openFolders([folders[0], `${folders[0]}/`])).rejects.toThrow("named twice");
  await expect(openFolders([folders[0], root])).rejects.toMatchObject({ code: "not_found" });
});

test("the clock leaves out the time between a pause and the next use", () => {
  let now = 5000;
  const clock = new TrainingClock(10, () => now);
  const after = (ms) => {
    now += ms;
    return clock.tick();
  };
  expect([after(1000), after(2000)]).toEqual([10, 12]);
  clock.pause();
  expect([after(60_000), after(500)]).toEqual([12, 12.5]);
});

const score = (steps, wins, episodes = 10, faults = 0) => ({
  ...rateOf(wins, episodes, faults),
  steps,
  epoch: 1,
});

describe("runs are seeds of one method", () => {
  const run = (path, seed, settings = {}, kwargs = undefined) => {
    const [name, ...folder] = path.split("/").reverse();
    const definition = { env: { id: "e", kwargs }, seed, wrappers: [], witnesses: [], settings };
    return {
      name,
      folder: folder.reverse().join("/") || undefined,
      definition,
      scores: [score(1, 1)],
    };
  };
  test.each([
    [
      "if a name ends in its seed",
      [run("ppo-0", 0), run("ppo_seed12", 12), run("ppo-s3", 3)],
      { ppo: 3 },
    ],
    ["if they have one name", [run("a/c", 0), run("b/c", 1)], { c: 2 }],
    ["but not under other names", [run("ppo", 0), run("dqn", 1)], { ppo: 1, dqn: 1 }],
    [
      "nor if the number is no seed",
      [run("lr-0.1", 1), run("lr-0.2", 2)],
      { "lr-0.1": 1, "lr-0.2": 1 },
    ],
    ["nor with one seed", [run("a/c", 0), run("b/c", 0)], { "a/c": 1, "b/c": 1 }],
    [
      "nor with other settings",
      [run("a/c", 0), run("b/c", 1, { overhead: 0.1 })],
      { "a/c": 1, "b/c": 1 },
    ],
    ["nor on another task", [run("a/c", 0), run("b/c", 1, {}, '{"n":2}')], { "a/c": 1, "b/c": 1 }],
    [
      "by their folders, where seeds repeat",
      [run("ppo/0/c", 0), run("ppo/1/c", 1), run("dqn-0/c", 0), run("dqn-1/c", 1)],
      { "ppo/c": 2, "dqn/c": 2 },
    ],
  ])("%s", (_, runs, expected) => {
    const sizes = comparisonOf(runs).methods.map((method) => [method.name, method.runs.length]);
    expect(Object.fromEntries(sizes)).toEqual(expected);
  });
});

test("a curve takes no score before it was measured, and keeps an ended run's last", () => {
  const runs = [
    { scores: [score(10, 0), score(30, 10)] },
    { scores: [score(20, 2, 10, 3), score(40, 6)] },
  ];
  expect(curveOf(runs, "steps")).toEqual([
    {
      x: 20,
      y: 0.1,
      interval: intervalOverRuns([0, 0.2], [0, 1]),
      sample: "2 runs, 20 episodes, 3 faults",
    },
    expect.objectContaining({ x: 30, y: 0.6 }),
    expect.objectContaining({ x: 40, y: 0.8, sample: "2 runs, 20 episodes, 1 ended" }),
  ]);
});

test("a lucky episode reaches no level, and a run that never does counts against the median", () => {
  expect(firstAt(0.9, [score(1, 1, 1), score(2, 0, 9), score(3, 4, 4), score(4, 6, 6)]).steps).toBe(
    4,
  );
  const [early, late, never] = [[score(10, 9)], [score(5, 1), score(30, 10)], [score(1, 8)]];
  const medianOf = (...all) =>
    costToLevel(
      all.map((scores) => ({ scores })),
      0.9,
      "steps",
    ).median;
  expect([medianOf(early, late), medianOf(early, late, never)]).toEqual([20, 30]);
  expect([medianOf(early, never), medianOf(early, never, never)]).toEqual([null, null]);
});
