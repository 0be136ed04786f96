import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { ROUTES } from "../../src/reporting/views/api.js";
import { packSample } from "../../src/store/episodes.js";
import { Store } from "../../src/store/store.js";
import { folderWith } from "../support/commands.js";
import { CORRIDOR, play, soon, start } from "./support.js";

const code = (text) => ({ contract: { code: `export function ${text}` } });

async function newest(get, filter = {}) {
  await soon(async () => (await get(ROUTES.episodes(filter))).total).toBeGreaterThan(0);
  const {
    episodes: [{ id }],
  } = await get(ROUTES.episodes(filter));
  return { ...(await get(ROUTES.episode(id))), drawn: await get(ROUTES.frames(id)) };
}

test.each(["training", "recorded"])(
  "a %s episode marks each thing that a wrapper did, beside its frame",
  async (source) => {
    const { rig, get } = await start();
    const curriculum = await rig.curriculum("c", { env: CORRIDOR });
    const wrappers = [
      { stage: { actions: [1, 1] } },
      { chain: { then: [{ env: CORRIDOR, wrappers: [{ stage: { actions: [1, 1, 1] } }] }] } },
      code(`onAction(action, ctx) { return action === 2 ? ctx.block("no") : 1; }`),
      code("onObservation(seen, ctx) { return seen === 3 && ctx.step < 3 ? 99 : seen; }"),
    ];
    await curriculum.set([{ wrappers }]);
    await play(await curriculum.make({ record: source === "recorded" }), [2, 0, 1, 1]);
    const { moments, drawn, ...episode } = await newest(get);
    expect(episode).toMatchObject({
      source,
      curriculum: "c",
      epoch: 1,
      outcome: "success",
      steps: 4,
      notes: [],
    });
    expect(episode.legs.map(({ success }) => success)).toEqual([true, true]);
    const rows = moments.map(({ kind, agent, environment, frame, blocked, handOff, rewritten }) =>
      [
        kind,
        agent ? `${agent.action}>${agent.observation}` : "-",
        environment ? `${environment.action}>${environment.observation}` : "-",
        drawn.frames[frame].text,
        ...[blocked, handOff && "hand-off", ...rewritten].filter(Boolean),
      ].join(" "),
    );
    expect(rows).toEqual([
      "reset - null>0 @",
      "stage - 1>1 .@",
      "stage - 1>2 ..@",
      "start null>2 null>2 ..@",
      "step 2>2 - ..@ no",
      "step 0>99 1>3 ...@ action observation",
      "step 1>3 1>4 ....@ hand-off",
      "reset - null>0 @",
      "stage - 1>1 .@",
      "stage - 1>2 ..@",
      "stage null>3 1>3 ...@",
      "step 1>4 1>4 ....@",
    ]);
  },
);

test("an episode that a wrapper cut short has no verdict if nothing could have judged it", async () => {
  const text = `export default class {
    reset = () => ({ observation: "Go." });
    step = () => ({ observation: "On." });
  }`;
  const unjudged = `js:${join(folderWith({ "env.mjs": text }), "env.mjs")}`;
  const { rig, get } = await start({ allowed: [unjudged, CORRIDOR] });
  const options = { wrappers: [{ contract: { use: "max_steps", steps: 1 } }], record: true };
  await play(await rig.make(unjudged, options), ["go"]);
  expect(await newest(get)).toMatchObject({ outcome: "unknown", score: null });
  await play(await rig.make(CORRIDOR, options), [1]);
  expect(await newest(get)).toMatchObject({ outcome: "failure", score: 0 });
});

test("frames stop where the replay leaves the record, or where the episode faulted", async () => {
  const { rig, get } = await start();
  await play(
    await rig.make(CORRIDOR, { record: true, envKwargs: { drifting: true } }),
    [1, 1, 1, 1],
  );
  expect((await newest(get)).drawn).toEqual({
    frames: [{ text: "@" }],
    note: expect.stringMatching(/did not replay/),
  });
  await play(await rig.make(CORRIDOR, { record: true }), [1, 2]);
  const { drawn, moments, outcome } = await newest(get);
  expect([outcome, drawn]).toEqual([
    "fault",
    { frames: [{ text: "@" }, { text: ".@" }], note: null },
  ]);
  expect(moments.at(-1)).toMatchObject({
    fault: expect.stringContaining("the wall fell"),
    environment: null,
  });
});

test("an agent's episode is a transcript, in which restating the task after a Stage is no rewrite", async () => {
  const folder = folderWith({
    "echo.mjs": `export default class {
      reset() { return { observation: { text: "Say done.", data: null } }; }
      step(said) { return { observation: { text: said, data: { n: 1 / 3 } }, terminated: said === "done" }; }
      render() { throw new Error("It was played again."); } }`,
  });
  const env = `js:${join(folder, "echo.mjs")}`;
  const { rig, get } = await start({ allowed: [env] });
  const wrappers = [{ stage: { actions: ["<b>hi</b>"] } }];
  await play(await rig.make(env, { wrappers, record: true }), ["done"]);
  const { moments, drawn } = await newest(get);
  const data = "\n\ndata: {n: 0.33333}";
  expect(moments).toMatchObject([
    { kind: "reset", environment: { observation: "Say done." } },
    { kind: "stage", environment: { action: "<b>hi</b>", observation: `<b>hi</b>${data}` } },
    { kind: "start", agent: { observation: `Say done.\n\n<b>hi</b>${data}` }, rewritten: [] },
    { kind: "step", agent: { action: "done", terminated: true }, rewritten: [] },
  ]);
  expect(drawn).toEqual({ frames: [], note: null });
});

test("a sample of a long episode with large observations is cut short, and keeps its outcome", async () => {
  const folder = folderWith({
    "wide.mjs": `export default class {
    observationSpace = { kind: "box", shape: [2000], dtype: "uint8", low: 0, high: 255 };
    actionSpace = { kind: "discrete", n: 2 };
    reset() { this.steps = 0; return { observation: new Uint8Array(2000) }; }
    step() { return { observation: new Uint8Array(2000), terminated: ++this.steps === 1002 }; }
    verify() { return true; } }`,
  });
  const env = `js:${join(folder, "wide.mjs")}`;
  const { rig, get } = await start({ allowed: [env] });
  await play(await (await rig.curriculum("c", { env })).make(), Array(1002).fill(0));
  const { moments, notes, outcome } = await newest(get);
  expect([moments.length, outcome, notes]).toEqual([
    1001,
    "success",
    ["Only the first 1,000 steps of 1,002 can be shown."],
  ]);
  expect(moments[1].agent.observation).toMatch(/^2,000 bytes of numbers, with the hash/);
});

test("few of a trainer's episodes are kept, all are counted, and sampling changes no step", async () => {
  const train = async ({ rig }) => {
    const curriculum = await rig.curriculum("c", { env: CORRIDOR });
    await curriculum.set([{}, { wrappers: [{ stage: { actions: [1, 1] } }] }]);
    const envs = await curriculum.makeVec(20, { autoreset: "same_step" });
    const rows = (await envs.reset({ seed: 1 })).rows();
    for (let step = 0; step < 20; step++) rows.push(...(await envs.step(Array(20).fill(1))).rows());
    return rows;
  };
  const watched = await start();
  const rows = await train(watched);
  expect(rows).toEqual(await train(await start({ dashboard: undefined })));
  const ended = rows.filter(({ terminated }) => terminated).length;
  await soon(
    async () => (await watched.get(ROUTES.curriculum("c"))).epochs[1].training?.episodes,
  ).toBe(ended);
  expect((await watched.get(ROUTES.episodes())).total).toBe(4);
});

test("episodes are listed newest first, by pages and by filters", async () => {
  const { rig, get } = await start();
  const envs = await rig.makeVec(CORRIDOR, 60, { record: true });
  await envs.reset({ seed: 100 });
  for (const last of [1, 1, 1, 2]) await envs.step([...Array(59).fill(1), last]);
  const first = await get(ROUTES.episodes());
  const second = await get(ROUTES.episodes({ before: first.next }));
  const tasks = [...first.episodes, ...second.episodes].map(({ task }) => task);
  expect(tasks).toEqual(Array.from({ length: 60 }, (_, age) => `seed ${159 - age}`));
  expect([first.total, second.total, second.next]).toEqual([60, 60, null]);
  expect((await get(ROUTES.episodes({ outcome: "fault" }))).episodes).toMatchObject([
    { task: "seed 159" },
  ]);
  const [{ wrapperSet }] = first.episodes;
  expect((await get(ROUTES.episodes({ wrapperSet, outcome: "success" }))).total).toBe(59);
  expect((await get(ROUTES.episodes({ task: "seed 100", outcome: "success" }))).total).toBe(1);
});

const FACTS = {
  source: "training",
  environment: "e",
  curriculum: "c",
  epoch: 0,
  task: "t",
  wrapperSet: null,
  outcome: "success",
  steps: 1,
  envReturn: Infinity,
};

test("the oldest samples go once there are 64 MB", () => {
  const store = Store.open();
  const gzip = randomBytes(2 ** 20);
  store.transaction(() => {
    for (let epoch = 0; epoch < 70; epoch++)
      store.episodes.addSample({ facts: { ...FACTS, epoch }, gzip });
  });
  const epochs = store.episodes.list({}, 100).map(({ epoch }) => epoch);
  expect([epochs.length, epochs[0], epochs.at(-1)]).toEqual([63, 69, 7]);
  store.close();
});

test("keep_traces takes old samples too, and no list names what is gone", async () => {
  const folder = folderWith({});
  const store = Store.open(folder);
  const keep = async (task) => {
    await store.traces.put([{ data: task, facts: { ...FACTS, source: "recorded", task } }]);
    store.transaction(() => store.episodes.addSample(packSample({ ...FACTS, task }, task)));
  };
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 3 * 86_400_000 });
  await keep("old");
  vi.useRealTimers();
  await keep("new");
  store.close();
  const pruned = Store.open(folder, { days: 2 });
  expect(pruned.episodes.list({}, 9).map(({ id }) => pruned.episodes.trace(id))).toEqual([
    "new",
    "new",
  ]);
  pruned.close();
});
