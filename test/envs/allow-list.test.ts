import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AllowList, checkKwargs } from "../../src/envs/allow-list.js";
import { Catalog } from "../../src/envs/catalog.js";
import { compileWrappers, targetOf } from "../../src/wrappers/config/compile.js";
import { folderWith } from "../support/commands.js";

test.each([
  ["gym:MiniGrid-*", "gym:MiniGrid-Empty-5x5-v0", true],
  ["gym:MiniGrid-*", "gym:CartPole-v1", false],
  ["gym:CartPole-v?", "gym:CartPole-v1", true],
  ["py:my.envs:make", "py:myXenvs:make", false],
  ["gym:*", "gym:some_module:Env-v0", false],
  ["gym:MiniGrid-*", "gym:MiniGrid-x:Env-v0", false],
  ["gym:my_envs:*", "gym:my_envs:Env-v0", true],
  ["js:envs/*", "js:./envs/maze.ts", true],
  ["js:envs/*", "js:envs/../other/maze.ts", false],
  ["alfworld:games", "alfworld:./games/", true],
  ["qa:sets/*", "qa:sets/../other.csv", false],
  ["py:my_envs:*", "py:my_envs:make", true],
  ["py:my_envs:*", "py:my_envs:os.getcwd", false],
  ["py:my_envs.*", "py:my_envs.mazes:os.getcwd", false],
  ["py:my_envs:Maze.*", "py:my_envs:Maze.small", true],
  ["*", "gym:some_module:Env-v0", true],
])("the pattern %s and the id %s: allowed is %s", (pattern, id, isAllowed) => {
  expect(new AllowList([pattern]).allows(id)).toBe(isAllowed);
});

test('".." after a link leads where the list took it to lead', async () => {
  const folder = folderWith({
    "sets/quiz.csv": "id,question,answer\nallowed,Q,A",
    "private/quiz.csv": "id,question,answer\nprivate,Q,A",
    "private/shared/notes.txt": "",
  });
  symlinkSync(join(folder, "private/shared"), join(folder, "sets/link"));
  const catalog = new Catalog({ allowed: [`qa:${folder}/sets/*`] });
  onTestFinished(() => catalog.close());
  const { tasks } = await catalog.describe({ id: `qa:${folder}/sets/link/../quiz.csv` });
  expect(tasks.training).toEqual(["allowed"]);
});

const RULES = { "gym:Ant-*": { xml_file: ["models/*"], blob: ["*"] }, "gym:Other": { "*": ["*"] } };

test.each([
  [
    { size: 8, map_name: "8x8", desc: ["SF", "HG"], hint: "Go left, then stop.", rate: "0.5" },
    true,
  ],
  [{ a: { $array: { dtype: "uint8", shape: [3], data: "////" } }, b: { $float: "-inf" } }, true],
  [{ a: { $tuple: [{ $scalar: { dtype: "str", value: "word" } }] } }, true],
  [{ xml_file: "models/ant.xml", blob: { $bytes: "AA==" } }, true],
  [{ xml_file: "models/../ant.xml" }, false],
  [{ other: "models/ant.xml" }, false],
  [{ a: "ant.xml" }, false],
  [{ a: "LICENSE" }, false],
  [{ a: "module:factory" }, false],
  [{ a: [{ b: "http://service.invalid" }] }, false],
  [{ a: { "~/key": 1 } }, false],
  [{ $map: [["a", "some/path"]] }, false],
  [{ a: { $bytes: "d29yZA" } }, false],
  [{ a: { $array: { dtype: "<U1", shape: [1], data: "YQAAAA" } } }, false],
  [{ a: { $scalar: { dtype: "bytes", value: [47] } } }, false],
])("env_kwargs of %j: allowed is %s", (kwargs, isAllowed) => {
  const check = () => checkKwargs({ id: "gym:Ant-v5", kwargs: JSON.stringify(kwargs) }, RULES);
  if (isAllowed) check();
  else expect(check).toThrow(/could name a file, a module or a URL/);
});

test("the list covers a Chain's legs and their env_kwargs, however deep", async () => {
  const source = "export default class { reset() {} step() {} }";
  const folder = folderWith({ "in.mjs": source, "out.mjs": source });
  const [id, other] = ["in", "out"].map((name) => `js:${join(folder, `${name}.mjs`)}`);
  const catalog = new Catalog({ allowed: [id], allowedKwargs: { [id]: { map: ["maps/*"] } } });
  onTestFinished(() => catalog.close());
  const target = await targetOf(catalog, { id });
  const chain = (leg) => [{ chain: { then: [leg] } }];
  const compile = (leg) => compileWrappers(chain({ wrappers: chain(leg) }), target);
  await compile({ env_kwargs: { map: "maps/a.txt" } });
  for (const leg of [{ env: other }, { env_kwargs: { map: "other/a.txt" } }]) {
    await expect(compile(leg)).rejects.toMatchObject({ code: "not_allowed" });
  }
});
