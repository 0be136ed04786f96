import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { reportOn } from "../../src/dashboard/report.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { sum } from "../../src/util/arrays.js";
import { folderWith } from "../support/commands.js";
import { CORRIDOR, play, soon, start } from "./support.js";

const MAZE = `js:${fileURLToPath(new URL("../curriculum/maze.mjs", import.meta.url))}`;

/** Walks right for this many steps of each episode, and then stands still. */
async function train(curriculum, reach, episodes) {
  const env = await curriculum.make();
  await env.reset({ seed: 0 });
  for (let episode = 0; episode < episodes; episode++) {
    for (let step = 0, ended = false; !ended; step++) {
      const { terminated, truncated } = await env.step(Number(step < reach));
      ended = terminated || truncated;
    }
    await env.reset();
  }
  await env.close();
}

const meanOf = ({ spots }) =>
  sum(spots.map(([value, weight]) => value * weight)) / sum(spots.map(([, weight]) => weight));

test("starts that move back along a win are charted, called harder, and named as the cause", async () => {
  const { rig, get } = await start();
  const curriculum = await rig.curriculum("c", {
    env: CORRIDOR,
    envKwargs: { harmless: true },
    tasksPerRound: 1,
    witnesses: [{ seed: 1, actions: [1, 1, 1, 1] }],
  });
  await train(curriculum, 0, 130);
  const first = await curriculum.endEpoch();
  await train(curriculum, 3, 40);
  const second = await curriculum.endEpoch();

  const { tracks, steps } = await get(ROUTES.frontier("c"));
  const win = tracks.find(({ name }) => name === "seed 1");
  expect(win).toMatchObject({ family: "start", easy: 0, target: 4 });
  for (const [place, report] of [first, second].entries()) {
    const own = [...report.accepted, ...report.onTrial].filter(({ seed }) => Number(seed) === 1);
    const spots = win.epochs[place].spots.map(([value, weight, won, played]) => [
      value,
      weight,
      played > 0 ? won / played : undefined,
    ]);
    expect(spots).toEqual(
      own.map(({ witness, weight, successRate }) => [
        witness.length,
        expect.closeTo(weight, 2),
        successRate,
      ]),
    );
  }
  expect(meanOf(win.epochs[1])).toBeGreaterThan(meanOf(win.epochs[0]));

  const { cause, changes, report } = await get(ROUTES.round("c", 2));
  expect(cause).toMatch(/^The frontier moved back along \d+ wins?: /);
  const moved = [...changes, ...report.candidates].flatMap((each) => each.moved ?? []);
  expect(new Set(moved)).toEqual(new Set(["harder"]));
  const { spent, epochs } = await get(ROUTES.curriculum("c"));
  expect(sum(Object.values(steps))).toBe(
    spent.trainerSteps + spent.replayedSteps + spent.riggerSteps,
  );
  expect(epochs[2].mix).toMatchObject({
    mixed: 0,
    stage: expect.closeTo(sum([...second.accepted, ...second.onTrial].map(({ weight }) => weight))),
  });
});

test("each parameter has a chart in its own values, with the plain task at its target", async () => {
  const { rig, get } = await start({ allowed: [MAZE] });
  const curriculum = await rig.curriculum("c", {
    env: MAZE,
    parameters: { length: { range: [1, 9], integer: true }, map: { levels: ["open", "u"] } },
  });
  for (const reach of [1, 2, 5]) {
    await train(curriculum, reach, 40);
    await curriculum.endEpoch();
  }
  const [length, map] = (await get(ROUTES.frontier("c"))).tracks;
  expect(length).toMatchObject({ name: "length", easy: 1, target: 9 });
  expect(map).toMatchObject({ name: "map", easy: 0, target: 1, labels: ["open", "u"] });
  expect(length.epochs[0].spots).toContainEqual([9, expect.any(Number), 0, expect.any(Number), 0]);
  for (const { spots } of length.epochs)
    expect(sum(spots.map(([, weight]) => weight))).toBeCloseTo(1, 1);
  expect(meanOf(length.epochs[2])).toBeGreaterThan(meanOf(length.epochs[0]));
  expect((await get(ROUTES.round("c", 3))).cause).toMatch(/^The parameters advanced/);
});

test("prefixes are charted for all solutions, and for each", async () => {
  const row = (n) => ({ question: `${n}?`, solution: "A.\nB.\nC.\nD.\nAnswer: 7", answer: "7" });
  const text = [1, 2, 3, 4].map((n) => JSON.stringify(row(n))).join("\n");
  const env = `qa:${join(folderWith({ "q.jsonl": text }), "q.jsonl")}`;
  const { rig, get } = await start({ allowed: [env] });
  const curriculum = await rig.curriculum("c", { env });
  for (const needed of ["D", "D", "D", "A", "A"]) {
    for (const draw of await curriculum.draw(24)) {
      const isHelped = draw.prefix.includes(needed);
      const isEasy = needed === "A" && draw.prefix.includes("B");
      await curriculum.observe(draw, [Number(isHelped), Number(isEasy)]);
    }
    await curriculum.endEpoch();
  }
  const [all, ...own] = (await get(ROUTES.frontier("c"))).tracks;
  expect(all).toMatchObject({ family: "prefix", name: null, easy: 1, target: 0 });
  expect(own.length).toBeGreaterThan(1);
  for (const { epochs } of [all, ...own])
    expect(meanOf(epochs.at(-1))).toBeLessThan(meanOf(epochs.find(({ epoch }) => epoch === 3)));
  expect((await get(ROUTES.round("c", 4))).cause).toMatch(/^The prefixes became shorter/);
});

test("a report's tracebacks name files without their folders", async () => {
  const { rig, get } = await start();
  await play(await rig.make(CORRIDOR, { record: true }), [2]);
  const { html } = await reportOn({ get }, { bytes: 1e7, episodes: 1, hasFrames: false });
  const fault = JSON.parse(/"fault":("(?:[^"\\]|\\.)+")/.exec(html)[1]);
  expect(fault).toMatch(/the wall fell\n +at \S+ \(corridor\.mjs:[^/]*$/);
});

test("a report holds an old episode with a Stage, and says why frames are missing", async () => {
  const { rig, get } = await start();
  const curriculum = await rig.curriculum("c", { env: CORRIDOR, envKwargs: { drifting: true } });
  const env = await curriculum.make({ record: true });
  await curriculum.set([{ wrappers: [{ stage: { actions: [1, 1, 1] } }] }]);
  await play(env, [1]);
  await curriculum.rollback(0);
  for (let count = 0; count < 3; count++) await play(env, [1, 1, 1, 1]);
  await soon(async () => (await get(ROUTES.episodes())).total).toBe(4);
  const { html, leftOut } = await reportOn({ get }, { bytes: 1e7, episodes: 1, hasFrames: true });
  expect(html).toMatch(/"kind":"stage","step"/);
  expect(leftOut).toEqual([
    expect.stringMatching(/^3 of 4 stored episodes/),
    expect.stringMatching(/^Some frames of 1 episode\. The environment did not replay/),
    expect.stringMatching(/^The server's/),
  ]);
});
