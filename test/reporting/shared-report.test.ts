import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { reportOn } from "../../src/dashboard/report.js";
import { reportFiles } from "../../src/reporting/experiment/index.js";
import { ROUTES } from "../../src/reporting/views/api.js";
import { openFolders } from "../../src/reporting/views/folders.js";
import { withoutPaths } from "../../src/reporting/without-paths.js";
import { WORKED } from "../experiments/worked-records.js";
import { folderWith } from "../support/commands.js";
import { openCurricula } from "../support/rig.js";
import { CORRIDOR, play, start } from "./support.js";

test("a report names no folder of this machine, in an id, a Chain, a fault or a round's notes", async () => {
  const folder = folderWith({
    "q.jsonl": [1, 2, 3, 4, 5].map((n) => `{"question": "${n}?", "answer": "7"}`).join("\n"),
    "corridor.mjs": readFileSync(CORRIDOR.slice("js:".length)),
  });
  const [questions, env] = [`qa:${join(folder, "q.jsonl")}`, `js:${join(folder, "corridor.mjs")}`];
  const { rig, get, dashboardUrl } = await start({ allowed: [questions, env] });
  await rig.curriculum("sums", { env: questions });
  const curriculum = await rig.curriculum("walls", { env, tasksPerRound: 2 });
  await curriculum.endEpoch("random", { maxSteps: 600 });
  await curriculum.set([{ wrappers: [{ chain: { then: [{ env }] } }] }]);
  await play(await curriculum.make({ record: true }), [1, 1, 1, 1, 2]);

  const { html } = await reportOn({ get }, { bytes: 1e7, episodes: 5, hasFrames: false });
  for (const kept of ['"qa:q.jsonl"', '"js:corridor.mjs"', "the wall fell"])
    expect(html.includes(kept), kept).toBe(true);
  for (const secret of [folder, dirname(folder), process.cwd(), new URL(dashboardUrl).host])
    expect(
      html
        .split(secret)
        .slice(0, -1)
        .map((before) => before.slice(-80)),
    ).toEqual([]);
});

test("an experiment's own report names an updater without its folders", () => {
  const rows = WORKED.map((row) => ({ ...row, method: "js:/home/me/learn.ts" }));
  const text = [...reportFiles(rows).values()].join();
  expect([text.includes("js:learn.ts"), text.includes("/home/me")]).toEqual([true, false]);
});

test.each([
  [
    ["home/me/runs/a", "scratch/b"],
    ["a/c", "b/c"],
  ],
  [
    ["home/me/ppo/0", "scratch/dqn/0"],
    ["ppo/0/c", "dqn/0/c"],
  ],
])("the folders %j are named by as much as tells them apart", async (paths, names) => {
  const root = folderWith({});
  const folders = paths.map((path) => join(root, path));
  for (const folder of folders)
    await openCurricula({ folder }).open({ name: "c", ref: { id: "cartpole" } });
  const views = await openFolders(folders);
  onTestFinished(views.close);
  expect((await views.get(ROUTES.index())).curricula.map(({ name }) => name)).toEqual(names);
});

test.each([
  [{ environment: "js:/home/me/My Runs/env.mjs" }, { environment: "js:env.mjs" }],
  [{ id: String.raw`py:C:\Users\me\env.py:make` }, { id: "py:env.py:make" }],
  [{ note: 'Allow "js:/home/me/env.mjs" first.' }, { note: 'Allow "js:env.mjs" first.' }],
  [
    { notes: ['File "/Users/Jo Bloggs/runs/env.py", line 3'] },
    { notes: ['File "env.py", line 3'] },
  ],
  [{ environment: "gym:ALE/Pong-v5", task: "tasks/a/b", note: "See https://a.test/b/c." }],
  [{ observation: "qa:/app/data/q.jsonl", wrappers: [{ contract: { text: "Read /app/a.txt" } }] }],
  [{ name: "js:/a/name" }],
])("a shared view of %j", (view, expected = view) => {
  expect(withoutPaths(view, new Set(["js:/a/name"]))).toEqual(expected);
});
