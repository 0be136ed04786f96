import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { fileDocument } from "../../src/core/input/document.js";
import { Random } from "../../src/core/random.js";
import { sampleAction } from "../../src/core/sample.js";
import { chainSchema, legSchema } from "../../src/wrappers/chain.js";
import { wrappersJsonSchema } from "../../src/wrappers/config/json-schema.js";
import { STOCK_HOOKS } from "../../src/wrappers/hooks/index.js";
import { stageSchema } from "../../src/wrappers/stage.js";
import { drive } from "../support/drive.js";

const ROOT = join(import.meta.dirname, "../..");
const read = (path) => readFileSync(join(ROOT, path), "utf8");

const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
];

/** Every YAML block that names an environment or is a list. The others are configs. */
const examples = pages
  .filter((page) => page.endsWith(".md") && existsSync(join(ROOT, page)))
  .flatMap((page) =>
    [...read(page).matchAll(/^( *)```yaml\n(.*?)^\1```/gms)].map(({ 2: text, index, input }) => ({
      where: `${page}:${input.slice(0, index).split("\n").length}`,
      env: /^ *# on (\S+)/.exec(text)?.[1],
      text,
    })),
  )
  .filter(({ env, text }) => env || /^( *#.*\n)* *- /.test(text))
  .map((example) => ({
    ...example,
    load: () => fileDocument(Buffer.from(example.text), example.where, "invalid_wrappers").data,
  }));

const schema = JSON.parse(read("schema/wrappers.schema.json"));
const isValid = new Ajv().compile(schema);

test.each(examples)("the set at $where fits the schema, and plays", async ({ env, load }) => {
  expect(env, 'it must start with "# on ENV_ID"').toBeDefined();
  const wrappers = load();
  expect(isValid(wrappers), JSON.stringify(isValid.errors)).toBe(true);
  const lane = await drive(env, { wrappers, autoreset: "same_step" });
  await lane.reset([lane.set.boundTo.seed ?? 0]);
  const random = new Random(0n);
  for (let step = 0; step < 20; step++) {
    const [valid] = await lane.lanes.validActions([0]);
    const [row] = await lane.step([sampleAction(lane.description.actionSpace, valid, random)]);
    expect(row.fault).toBeUndefined();
  }
});

describe("docs/wrappers.md", () => {
  const page = read("docs/wrappers.md");

  test.each([...STOCK_HOOKS.keys()])("has an example of %s", (name) => {
    const shown = examples.filter(({ where }) => where.startsWith("docs/wrappers.md"));
    expect(shown.flatMap(({ load }) => load()).map(({ contract }) => contract?.use)).toContain(
      name,
    );
  });

  test("has every option of a Stage, a Chain and a leg", () => {
    const firstCells = page.match(/^\| `[^|]*/gm).join();
    const options = [stageSchema, chainSchema, legSchema].flatMap(({ shape }) =>
      Object.keys(shape),
    );
    expect(options.filter((option) => !firstCells.includes(`\`${option}\``))).toEqual([]);
  });
});

describe("the editors' schema", () => {
  test("is current: if not, run npm run docs", () => {
    expect(schema).toEqual(wrappersJsonSchema());
  });

  test.each([
    { contrat: { use: "max_steps", steps: 1 } },
    { contract: { use: "max_step", steps: 1 } },
    { contract: { use: "max_steps", steps: 1, step: 1 } },
    { contract: { use: "max_steps", steps: 0.5 } },
    { contract: { use: "max_steps" } },
    { contract: { use: "block_invalid", code: "" } },
    { contract: { use: "require_before", first: { tool: [] } } },
    { stage: {} },
    { stage: { actions: [], seed: -1 } },
    { stage: { actions: [] }, chain: { then: [{}] } },
    { link: { use: "mask_observation" } },
    { chain: { then: [{ when: "sucess" }] } },
    { chain: { then: [{ success: "termnated" }] } },
    { chain: { then: [{ wrappers: [{ stag: { actions: [] } }] }] } },
  ])("rejects %j", (wrapper) => {
    expect(isValid([wrapper])).toBe(false);
  });
});
