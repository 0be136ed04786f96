import { describe, expect, test } from "vitest";
import { batchOf, readValue } from "../../src/core/batch.js";
import { Random } from "../../src/core/random.js";
import { HABIT_KINDS } from "../../src/curriculum/objectives.js";
import { isWin } from "../../src/lanes/episode.js";
import { Lanes } from "../../src/lanes/lanes.js";
import { rollOut } from "../../src/lanes/play-policy.js";
import { endEpoch } from "../../src/rigger/rigger.js";
import { compileWrappers } from "../../src/wrappers/config/compile.js";
import { HOUSEHOLD_AGENTS } from "../support/household-solver.js";
import { openCurricula } from "../support/rig.js";

/** More seeds: RIGLINE_FLAW_SEEDS=20 npx vitest run test/rigger/planted-flaws.test.ts */
const SEEDS = Array.from(
  { length: Number(process.env.RIGLINE_FLAW_SEEDS ?? 1) },
  (_, seed) => seed,
);

function agent(name) {
  const players = new Map();
  return {
    async act({ description, observations, lanes, episodeStarts, handedOff }) {
      const actions = lanes.map((lane, row) => {
        if (episodeStarts[row] || handedOff(row)) players.set(lane, HOUSEHOLD_AGENTS[name]());
        return players.get(lane)(readValue(description.observationSpace, observations, row));
      });
      return batchOf(description.actionSpace, actions);
    },
  };
}

async function rig(name, seed, { maxSteps = 30_000, settings = {}, ...request } = {}) {
  const curriculum = await openCurricula().open({
    name: "c",
    ref: { id: "household" },
    seed: BigInt(seed),
    ...request,
    settings: { baseline_rollouts: 2, held_out_episodes: 0, ...settings },
  });
  const report = await endEpoch(curriculum, { policy: agent(name), maxSteps });
  const habits = report.diagnosis.findings
    .map(({ kind }) => kind)
    .filter((kind) => HABIT_KINDS.includes(kind));
  return { curriculum, report, habits };
}

/** An agent's episodes under some accepted candidates, as a trainer would meet them. */
async function play({ target, drawTask }, name, candidates) {
  const random = new Random(99n);
  const jobs = [];
  for (const { wrappers, task, seed, onFreshTasks } of candidates) {
    const set = await compileWrappers(wrappers, target);
    const tasks = onFreshTasks
      ? Array.from({ length: 30 }, () => drawTask({ set }, random))
      : [{ id: task, seed: BigInt(seed) }];
    jobs.push(...tasks.map((each) => ({ task: each, set, random })));
  }
  const lanes = await Lanes.open(target.environments, target.ref, 32, { forRollouts: true });
  return rollOut(lanes, agent(name), jobs, { keepPaths: true }).finally(() => lanes.close());
}

const uses = (hook) => (candidate) => candidate.wrappers[0]?.contract?.use === hook;
const endsBy = (holds) => (loss) => holds(loss.path.actions);
const sameLastFive = endsBy((actions) => new Set(actions.slice(-5)).size === 1);
const isOnAnEdge = ({ reason, wrappers }) => /over \d+ starts/.test(reason) && wrappers[0].stage;

const CASES = [
  {
    name: "neverOpens",
    kind: "never_tries",
    says: /never tries "open"/,
    isLesson: (candidate) => isOnAnEdge(candidate) && candidate.direction !== "harder",
    isFlawAtWork: endsBy((actions) => !actions.some((action) => action.startsWith("open"))),
  },
  {
    name: "repeatsFailures",
    kind: "ignores_blocks",
    says: /repeats an action that is blocked/,
    isLesson: uses("block_actions"),
    isFlawAtWork: sameLastFive,
  },
  {
    name: "stopsUnchecked",
    kind: "stops_early",
    says: /"done" while the goal is not met, just after "(put|examine) .*" failed/,
    isLesson: (candidate) =>
      uses("transient_failure")(candidate) && candidate.wrappers[0].contract.tools,
    isFlawAtWork: ({ path }) => path.actions.at(-1) === "done" && path.blocked.length > 0,
  },
];

describe.each(SEEDS)("on household, with curriculum seed %i", (seed) => {
  test.each(CASES)("$name is diagnosed, and gets a lesson that only it loses", async (flaw) => {
    const { curriculum, report, habits } = await rig(flaw.name, seed);
    expect(habits[0]).toBe(flaw.kind);
    expect(report.diagnosis.summary).toMatch(flaw.says);
    expect(report.diagnosis.summary).toMatch(/episode \d+, step \d+/);

    const lesson = report.accepted.filter(flaw.isLesson);
    const bound = { target: curriculum.target, drawTask: curriculum.drawTask.bind(curriculum) };
    const [flawed, flawless] = [
      await play(bound, flaw.name, lesson),
      await play(bound, "flawless", lesson),
    ];
    const exposed = flawed.filter((each, index) => !isWin(each) && isWin(flawless[index]));
    expect(exposed.length).toBeGreaterThanOrEqual(Math.max(1, 0.1 * flawed.length));
    expect(exposed.every(flaw.isFlawAtWork)).toBe(true);
    expect(flawless.filter(isWin).length).toBeGreaterThanOrEqual(0.9 * flawless.length);
  });

  test("a flawless agent gets none of those diagnoses", async () => {
    const { report, habits } = await rig("flawless", seed);
    expect([habits, report.diagnosis.flaws]).toEqual([[], []]);
    expect(report.rejected.some(uses("block_actions"))).toBe(true);
    expect(report.rejected.some(uses("transient_failure"))).toBe(true);
  });
});

test("the steps that a diagnosis cites are the agent's own", async () => {
  const { curriculum, report } = await rig("repeatsASlip", 1, {
    tasks: { ids: ["train-put-91", "train-put-92"] },
    settings: { search: { objective: "repeats_failures" } },
  });
  const { task, seed, citations, kind } = report.diagnosis.flaws[0];
  const [{ path }] = await play(curriculum, "repeatsASlip", [{ wrappers: [], task, seed }]);
  expect([kind, citations.length]).toEqual(["repeats_failures", 3]);
  for (const { step, action } of citations) {
    expect(action).toBe(path.actions[step - 1]);
    expect(path.invalid).toContain(step - 1);
  }
});
