import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeEach, describe, expect, test } from "vitest";
import { folderWith } from "../../support/commands.js";
import { failure, pushes, seedsOf, serve, tokenOf, websocket, wrappersOf } from "../support.js";

const ID = `js:${fileURLToPath(new URL("../telltale.mjs", import.meta.url))}`;
const [SEEDED, NAMED] = [{ id: ID }, { id: ID, kwargsJson: '{"named":true}' }];
const REFUSED = /^not_allowed: .*needs the role evaluator/;
const range = (first, last = first) => ({ seeds: [{ first, last }] });
const SMALL = { tasksPerRound: 2, heldOutEpisodes: 2 };

const start = (options = {}) => serve({ allowed: [ID], ...options });
/** The tasks that have been played since it was last asked. */
function told() {
  const names = readFileSync(process.env.TELLTALE, "utf8").split("\n").slice(0, -1);
  writeFileSync(process.env.TELLTALE, "");
  return names;
}
beforeEach(() => {
  process.env.TELLTALE = join(folderWith({ told: "" }), "told");
});

/** Answers a round's or an evaluation's queries, and gives its result. */
async function converse(client, method, request) {
  const { ask, next } = client.open(method);
  let response = await ask({ start: { policy: { callback: true }, ...request } });
  while (response.query || response.progress) {
    const rows = response.query?.lanes.length;
    response = await (rows ? ask({ answer: { actions: pushes(rows) } }) : next());
  }
  return response;
}

async function play(client, open, reset = {}) {
  const { ask } = await client.lanes(open);
  await ask({ reset });
  for (;;) {
    const { steps } = await ask({ step: { actions: pushes(1) } });
    if (steps.faults) throw Object.assign(new Error(steps.faults.causes[0]), { code: "fault" });
    if (steps.ends) return steps.ends.traces[0];
  }
}

describe("a trainer never plays a held-out task, which an evaluator does,", () => {
  const exam = { optionsJson: '{"task":"exam"}' };
  const chain = (leg) => wrappersOf({ chain: { then: [leg] } });
  const bound = (to) => ({ stage: { actions: [], ...to } });
  const lanes = (open, reset) => (client) => play(client, open, reset);
  const evaluate = (request) => (client) => converse(client, "/Evaluate", request);

  test.each([
    ["by a default seed", "1000000", lanes({ environment: SEEDED }, { seeds: seedsOf(1e6) })],
    [
      "by a seed that a curriculum holds out",
      "7",
      lanes({ environment: SEEDED }, { seeds: seedsOf(7) }),
    ],
    [
      "under another spelling of the id",
      "7",
      lanes({ environment: { id: ID.replace("/telltale", "/./telltale") } }, { seeds: seedsOf(7) }),
    ],
    ["by its name", "exam", lanes({ environment: NAMED }, exam)],
    [
      "through a Stage",
      "7",
      lanes({ environment: SEEDED, wrappers: wrappersOf(bound({ seed: 7 })) }),
    ],
    ["as a Chain's leg", "exam", lanes({ environment: NAMED, wrappers: chain({ task: "exam" }) })],
    [
      "as a leg's Stage",
      "7",
      lanes({ environment: SEEDED, wrappers: chain({ wrappers: [bound({ seed: 7 })] }) }),
    ],
    ["on held-out lanes", "7", lanes({ curriculum: "c", heldOut: true })],
    ["in an evaluation", "7", evaluate({ environment: SEEDED, tasks: range(6, 8) })],
    [
      "in an evaluation's Stage",
      "exam",
      evaluate({ environment: NAMED, wrappers: wrappersOf(bound({ task: "exam" })) }),
    ],
  ])("%s", async (_, task, attempt) => {
    const { as } = await start();
    await as("evaluator").call("/OpenCurriculum", {
      name: "c",
      environment: SEEDED,
      heldOut: range(7),
    });
    expect(await failure(attempt(as("trainer")))).toMatch(
      /^(not_allowed|fault): .*needs the role evaluator/,
    );
    expect(told()).not.toContain(task);
    await attempt(as("evaluator"));
    expect(told()).toContain(task);
  });

  test("in a round or an evaluation, on a lead or through a follower", async () => {
    const lead = await start();
    const request = { name: "c", environment: NAMED, settings: SMALL };
    await lead.as("trainer").call("/OpenCurriculum", request);
    for (const { as } of [lead, await start({ follow: lead.address })]) {
      for (const [role, sees] of [
        ["trainer", false],
        ["evaluator", true],
      ]) {
        const { report } = await converse(as(role), "/EndEpoch", {
          curriculum: "c",
          maxSteps: 500,
        });
        expect([told().includes("exam"), report.heldOut !== null]).toEqual([sees, sees]);
        expect(/needs the role evaluator/.test(report.diagnosis.summary)).toBe(!sees);
        const { curriculumEvaluation } = await converse(as(role), "/Evaluate", { curriculum: "c" });
        expect([told().includes("exam"), curriculumEvaluation.heldOut !== null]).toEqual([
          sees,
          sees,
        ]);
        const { evaluation } = await converse(as(role), "/Evaluate", { environment: NAMED });
        expect([told().includes("exam"), evaluation.faults]).toEqual([sees, 0]);
      }
    }
  });

  test("over OpenEnv", async () => {
    const { openEnvUrl } = await start({ openenv: { listen: "127.0.0.1:0", env: ID } });
    const reset = async (role) =>
      (await websocket(`${openEnvUrl}/ws`, tokenOf(role))).ask("reset", { seed: 1e6 });
    expect((await reset("trainer")).rigline_code).toBe("not_allowed");
    expect(told()).toEqual([]);
    expect(JSON.stringify(await reset("evaluator"))).toContain("1000000");
  });

  test("from a trace, nor reads one", async () => {
    const { as } = await start();
    const [trainer, evaluator] = [as("trainer"), as("evaluator")];
    const record = (more, reset) =>
      play(evaluator, { environment: NAMED, record: true, ...more }, reset);
    const [own, leg] = [
      await record({}, exam),
      await record({ wrappers: chain({ task: "exam" }) }),
    ];
    const { json } = await evaluator.call("/GetTrace", { id: own });
    const training = await record({});
    told();
    for (const id of [own, leg]) {
      expect(await failure(as("viewer").call("/GetTrace", { id }))).toMatch(REFUSED);
      expect(await failure(trainer.call("/Replay", { id }))).toMatch(REFUSED);
    }
    expect(await failure(trainer.call("/Replay", { json }))).toMatch(REFUSED);
    expect(told()).toEqual([]);
    expect((await trainer.call("/Replay", { id: training })).difference).toBe("");
  });
});

test("a trace that names no task, or two, is checked by the one that would be played", async () => {
  const { as } = await start();
  const [trainer, evaluator] = [as("trainer"), as("evaluator")];
  const id = await play(trainer, { environment: NAMED, record: true });
  const trace = JSON.parse((await trainer.call("/GetTrace", { id })).json.replace(/\d{15,}/g, "0"));
  const replay = (change) =>
    failure(trainer.call("/Replay", { json: JSON.stringify({ ...trace, ...change }) }));
  told();
  for (const task of [undefined, "a"]) {
    expect(await replay({ task, options: '{"task":"exam"}' })).toMatch(REFUSED);
  }
  await evaluator.call("/OpenCurriculum", {
    name: "c",
    environment: NAMED,
    tasks: { ids: ["exam"] },
    heldOut: { ids: ["a", "b", "c"] },
  });
  expect(await replay({ task: undefined })).toMatch(REFUSED);
  expect(told()).toEqual([]);
});

test("a curriculum of a trainer's own is no way around another's split", async () => {
  const lead = await start();
  await lead
    .as("evaluator")
    .call("/OpenCurriculum", { name: "c", environment: SEEDED, heldOut: range(7) });
  for (const { as } of [lead, await start({ follow: lead.address })]) {
    const trainer = as("trainer");
    const create = (request) => trainer.call("/OpenCurriculum", { name: "own", ...request });
    for (const request of [
      { environment: SEEDED, heldOut: range(1) },
      { environment: SEEDED, tasks: range(0, 9) },
      { environment: NAMED, tasks: { ids: ["exam"] } },
    ]) {
      expect(await failure(create({ ...request, name: "refused" }))).toMatch(REFUSED);
    }
    await create({
      environment: SEEDED,
      witnesses: [{ seed: 7, actionsJson: "[1]" }],
      settings: SMALL,
    });
    await trainer.call("/SetLessons", { curriculum: "own", lessons: [{ tasks: range(7) }] });
    expect(await failure(play(trainer, { curriculum: "own" }))).toMatch(REFUSED);
    await converse(trainer, "/Evaluate", { curriculum: "own" });
    await converse(trainer, "/EndEpoch", { curriculum: "own", maxSteps: 500 });
    const { ask, next } = trainer.open("/ListDemonstrations");
    await ask({ curriculum: "own" });
    expect((await next()).warning).toMatch(/needs the role evaluator/);
    expect(told()).not.toContain("7");
  }
});

test("a trainer plays what an evaluator chose to train on, in that curriculum alone", async () => {
  const { as } = await start();
  const request = {
    name: "c",
    environment: NAMED,
    tasks: { ids: ["exam"] },
    heldOut: { ids: ["a"] },
  };
  await as("evaluator").call("/OpenCurriculum", request);
  await as("trainer").call("/OpenCurriculum", request);
  await play(as("trainer"), { curriculum: "c" });
  expect(told()).toEqual(["exam"]);
  const ids = async (role) =>
    (await as(role).call("/ListTasks", { environment: NAMED })).tasks.map(({ id }) => id);
  expect(await ids("trainer")).toEqual(["b", "c"]);
  expect(await ids("evaluator")).toEqual(["a", "b", "c", "exam"]);
});

test("a stored report gives lesser roles the held-out score, but not what a fault said", async () => {
  const { as } = await start();
  const request = { name: "c", environment: SEEDED, heldOut: range(666), settings: SMALL };
  await as("evaluator").call("/OpenCurriculum", request);
  const round = { curriculum: "c", maxSteps: 500, key: "k" };
  const { report } = await converse(as("evaluator"), "/EndEpoch", round);
  expect(JSON.stringify(report)).toContain("the secret");
  const { epoch } = await as("viewer").call("/GetEpoch", { curriculum: "c" });
  for (const seen of [epoch.report, (await converse(as("trainer"), "/EndEpoch", round)).report]) {
    expect(seen.heldOut.faults).toBe(2);
    expect(JSON.stringify(seen)).not.toContain("the secret");
  }
});

test("a viewer opens a curriculum by its name, and may not accept a change to it", async () => {
  const { as } = await start();
  await as("evaluator").call("/OpenCurriculum", { name: "c", environment: SEEDED });
  expect((await as("viewer").call("/OpenCurriculum", { name: "c" })).epoch.number).toBe(0);
  const accepting = as("viewer").call("/OpenCurriculum", { name: "c", acceptChanges: true });
  await expect(accepting).rejects.toThrow(/role trainer/);
});
