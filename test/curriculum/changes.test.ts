import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesNamed, harborTasks, pathDigest } from "../../src/envs/fingerprint/files.js";
import { dataFingerprint, moduleFingerprint } from "../../src/envs/fingerprint/javascript.js";
import { Store } from "../../src/store/store.js";
import { changedParts } from "../../src/util/code-fingerprint.js";
import { folderWith } from "../support/commands.js";
import { openCurricula } from "../support/rig.js";

const MODULE = {
  "env.ts": `import { GOAL } from "./rules.js";
    // A walk.
    export default class Walk {
      observationSpace = { kind: "discrete", n: 9 };
      actionSpace = { kind: "discrete", n: 2 };
      place: number = 0;
      reset() { return { observation: (this.place = 0) }; }
      step() { return { observation: ++this.place, reward: 0, terminated: this.place === GOAL }; }
    }`,
  "rules.ts": "export const GOAL = 3;",
};
const QUESTIONS = "question,answer\n1+1?,2\n";

test("an edit to a module's import is a conflict, and a comment is not", async () => {
  const folder = folderWith(MODULE);
  const request = { name: "c", ref: { id: `js:${join(folder, "env.ts")}` } };
  const reopen = (more = {}) => openCurricula({ folder }).open({ ...request, ...more });
  await (await reopen()).rollback(0);
  writeFileSync(join(folder, "rules.ts"), "/** Near. */\nexport const GOAL: number =\n  3;\n");
  expect((await reopen()).epoch.number).toBe(1);

  writeFileSync(join(folder, "rules.ts"), "export const GOAL = 4;");
  const conflict = { code: "conflict", message: expect.stringContaining("differs: rules.ts.") };
  await expect(reopen()).rejects.toMatchObject(conflict);
  const restarted = openCurricula({ folder });
  expect((await restarted.open({ name: "c" })).epoch.number).toBe(1);
  await expect(restarted.get("c")).rejects.toMatchObject(conflict);
  await restarted.open({ name: "c", acceptChanges: true });
  expect((await restarted.get("c")).epoch.number).toBe(1);
  expect((await reopen()).epoch.number).toBe(1);
});

test("an edit to a question file is a conflict, and a new name gets the new questions", async () => {
  const file = join(folderWith({ "q.csv": QUESTIONS }), "q.csv");
  const [curricula, ref] = [openCurricula(), { id: `qa:${file}` }];
  await curricula.open({ name: "c", ref });
  writeFileSync(file, QUESTIONS);
  await curricula.open({ name: "c", ref });
  writeFileSync(file, `${QUESTIONS}2+2?,4\n`);
  await expect(curricula.open({ name: "c", ref })).rejects.toThrow(/the content of .*q\.csv/);
  await expect(curricula.open({ name: "c", acceptChanges: true })).rejects.toThrow(/Restart/);
  expect((await curricula.open({ name: "d", ref })).target.description.tasks.all).toHaveLength(2);
});

test("a change to the environment of a Chain's leg is a conflict", async () => {
  const file = join(folderWith({ "q.csv": QUESTIONS }), "q.csv");
  const data = [{ chain: { then: [{ env: `qa:${file}` }] } }];
  const request = { name: "c", ref: { id: "game24" }, wrappers: { data, explain: (e) => e } };
  const curricula = openCurricula();
  await curricula.open(request);
  writeFileSync(file, QUESTIONS.replace("2", "11"));
  await expect(curricula.open(request)).rejects.toThrow(/q\.csv \(in qa:/);
});

test("a curriculum that was stored with no fingerprint takes one when it is opened", async () => {
  const folder = folderWith({ "q.csv": QUESTIONS });
  const request = { name: "c", ref: { id: `qa:${join(folder, "q.csv")}` } };
  await openCurricula({ folder }).open(request);
  const store = Store.open(folder);
  store.putCurriculum("c", { ...(store.curriculum("c") as object), fingerprint: undefined });
  store.close();
  writeFileSync(join(folder, "q.csv"), QUESTIONS.replace("2", "two"));
  await openCurricula({ folder }).open({ name: "c" });
  writeFileSync(join(folder, "q.csv"), QUESTIONS);
  await expect(openCurricula({ folder }).open(request)).rejects.toMatchObject({ code: "conflict" });
});

test.each([
  ["set/one/tests/test.sh", true, harborTasks],
  ["set/one/environment/.bashrc", true, harborTasks],
  ["set/two/task.toml", true, harborTasks],
  ["set/one/tests/__pycache__/a.pyc", false, harborTasks],
  ["set/one/runs/rigline.db", false, harborTasks],
  ["train.py", false, harborTasks],
  ["set/game.tw-pddl", true, filesNamed(/\.tw-pddl$/)],
  ["set/notes.txt", false, filesNamed(/\.tw-pddl$/)],
])("in a folder of tasks, writing %s is a change: %s", async (file, isChange, select) => {
  const folder = folderWith({ "set/one/task.toml": "", "set/game.tw-pddl": "" });
  const moved = folderWith({});
  cpSync(folder, moved, { recursive: true });
  symlinkSync(moved, join(moved, "set/loop"));
  mkdirSync(join(moved, file, ".."), { recursive: true });
  writeFileSync(join(moved, file), "new");
  expect((await pathDigest(moved, select)) !== (await pathDigest(folder, select))).toBe(isChange);
});

test.each([
  ["map.txt", "##", "the file map.txt"],
  ["levels.csv", "2", "the file levels.csv"],
  ["node_modules/rules/package.json", '{"version": "2.0.0"}', "the version of rules"],
])("a module's fingerprint covers %s", async (file, text, part) => {
  const folder = folderWith({
    "env.mjs": 'import "rules/chess";\nreadFileSync(new URL("map.txt", import.meta.url));',
    "map.txt": "#",
    "levels.csv": "1",
    "node_modules/rules/package.json": '{"version": "1.0.0"}',
  });
  const path = join(folder, "env.mjs");
  const now = async () => ({
    ...(await moduleFingerprint(path)),
    ...(await dataFingerprint(path, '{"levels": "levels.csv"}')),
  });
  const before = await now();
  writeFileSync(join(folder, file), text);
  expect(changedParts(before, await now())).toBe(part);
});

test.each([
  ["level.json", 'readFileSync("level.json")'],
  ["levels/one.json", 'readFileSync(join(import.meta.dirname, "levels", "one.json"))'],
  ["level1.json", `readFileSync(\`level\${n}.json\`)`],
  ["levels/1.json", 'readFileSync("levels/" + this.n + ".json")'],
])("a module that writes logs is still known by %s", async (file, read) => {
  const code = `const LOG = "steps.txt";\nappendFileSync(LOG, ${read});\nwriteFile("last.json", "");`;
  const folder = folderWith({ "env.mjs": code, [file]: "1", "steps.txt": "", "last.json": "" });
  const before = await dataFingerprint(join(folder, "env.mjs"), "");
  for (const name of [file, "steps.txt", "last.json"]) writeFileSync(join(folder, name), "2");
  const after = await dataFingerprint(join(folder, "env.mjs"), "");
  expect(changedParts(before, after)).toBe(`the file ${file}`);
});

test("a module is known by the environment variables that it reads", async () => {
  const path = join(folderWith({ "env.mjs": "process.env.MAZE_GOAL ?? 3;" }), "env.mjs");
  const before = await dataFingerprint(path, "");
  process.env.MAZE_GOAL = "fifty";
  const after = await dataFingerprint(path, "");
  delete process.env.MAZE_GOAL;
  expect(changedParts(before, after)).toBe("the environment variable MAZE_GOAL");
  expect(JSON.stringify(after)).not.toContain("fifty");
});
