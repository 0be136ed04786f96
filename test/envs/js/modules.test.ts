import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Catalog } from "../../../src/envs/catalog.js";
import { checkEnvironment } from "../../../src/envs/check/check.js";
import { folderWith } from "../../support/commands.js";
import { catalog, drive } from "../../support/drive.js";

const METHODS = `
  constructor(kwargs) { this.name = kwargs.name; }
  reset() { return { observation: greeting + this.name }; }
  step() { throw new Error("no steps"); }`;

const idIn = (files) => `js:${join(folderWith(files), Object.keys(files)[0])}`;

describe("js:FILE", () => {
  const ESM = `import { greeting } from "./lib/words.js";\nexport default class {${METHODS}}`;
  const CJS = `const { greeting } = require("./words.cjs");\nmodule.exports = class {${METHODS}}`;
  const WORDS = 'export const greeting = "Hello, ";';
  const CJS_WORDS = 'exports.greeting = "Hello, ";';

  test.each([
    [
      "TypeScript",
      {
        "env.ts": ESM,
        "lib/words.ts": 'enum Word { hi = "Hello, " }\nexport const greeting: string = Word.hi;',
      },
    ],
    [
      "an ES module",
      { "env.mjs": ESM, "lib/words.js": WORDS, "package.json": '{"type":"module"}' },
    ],
    ["an ES module in no package", { "env.js": ESM, "lib/words.js": WORDS }],
    ["CommonJS", { "env.cjs": CJS, "words.cjs": CJS_WORDS }],
    ["CommonJS named .js", { "env.js": CJS, "words.cjs": CJS_WORDS }],
    [
      "a file with a BOM and CRLF",
      { "env.ts": `\ufeff${ESM.replaceAll("\n", "\r\n")}`, "lib/words.ts": WORDS },
    ],
    [
      "an async factory, with top-level await and a type import",
      {
        "env.mts": `import type { SingleEnvironment } from "rigline";
          const greeting = await Promise.resolve("Hello, ");
          class Env {${METHODS}}
          export default async (kwargs: object): Promise<SingleEnvironment> => new Env(kwargs);`,
      },
    ],
  ])("loads %s, and passes it env_kwargs", async (_, files) => {
    const game = await drive({ id: idIn(files), kwargs: '{"name":"Ada"}' });
    expect((await game.reset([0]))[0].observation).toEqual({ text: "Hello, Ada", data: null });
  });

  test("gives a fault the line in the TypeScript source", async () => {
    const game = await drive(
      idIn({ "env.ts": `type A = {\n  b: 1 };\n${ESM}`, "lib/words.ts": WORDS }),
    );
    await game.reset([0]);
    expect((await game.step(["go"]))[0].fault).toMatch(/Error: no steps\n.*env\.ts:7:/);
  });

  test.each([
    [{ "env.ts": "\nexport default class { reset( }" }, /syntax error: .*env\.ts:2:/],
    [{ "env.mjs": "\nexport default class { reset( }" }, /syntax error: .*env\.mjs:2:/],
    [{ "env.ts": 'import "./gone.js";' }, /Cannot find module '.\/gone.js' in .*env\.ts/],
    [
      { "env.ts": 'throw new Error("no licence");' },
      /importing it threw Error: no licence\n.*env\.ts:1/,
    ],
    [{ "env.ts": "export class Maze {}" }, /needs a default export .*It exports only: Maze\./],
    [{ "env.js": "" }, /needs a default export/],
    [{ "env.js": "export default { reset() {}, step() {} };" }, /each lane needs its own/],
    [{ "env.ts": "export default class { reset() {} }" }, /has no step\(\) method/],
    [
      { "env.ts": "export default () => {};" },
      /factory must return an environment, but returned nothing/,
    ],
    [{ "env.ts": "export default class { constructor() { null.x; } }" }, /it threw TypeError/],
    [{ "env.py": "class Env: pass" }, /name ends in one of \.ts/],
  ])("names the cause when it cannot load %j", async (files, message) => {
    const failure = catalog.describe({ id: idIn(files) });
    await expect(failure).rejects.toThrow(message);
    await expect(failure).rejects.toMatchObject({
      name: "RiglineError",
      message: expect.stringMatching(/^Cannot load js:/),
    });
  });

  test("says where it looked for a missing file", async () => {
    await expect(catalog.describe({ id: "js:gone.ts" })).rejects.toThrow(
      `there is no file ${join(process.cwd(), "gone.ts")}.`,
    );
  });

  test("imports nothing that the operator did not allow", async () => {
    const id = idIn({ "env.cjs": 'require("fs").writeFileSync(__filename + ".ran", "");' });
    const strict = new Catalog({ allowed: ["js:examples/*"] });
    await expect(strict.describe({ id })).rejects.toMatchObject({ code: "not_allowed" });
    const mark = `${id.slice("js:".length)}.ran`;
    expect(existsSync(mark)).toBe(false);
    await expect(catalog.describe({ id })).rejects.toThrow(/needs a default export/);
    expect(existsSync(mark)).toBe(true);
  });
});

describe("the code-breaker example", () => {
  const ref = { id: "js:examples/environments/code-breaker.ts", kwargs: '{"length":2}' };

  test("passes every check", async () => {
    const { checks } = await checkEnvironment(catalog, ref);
    expect(checks.filter((check) => check.status !== "passed")).toEqual([]);
  });

  test("gives hints, and is won by its secret", async () => {
    const game = await drive(ref);
    await game.reset([1]);
    const [{ secret }] = await game.lanes.stateViews([0]);
    const [hint] = await game.step([`guess ${secret[1]}${secret[0]}`]);
    expect(hint.observation.data).toEqual({ placed: 0, misplaced: 2 });
    const [last] = await game.step([{ name: "guess", arguments: { code: secret } }]);
    expect(last.episode.result.verdict.success).toBe(true);
  });
});
