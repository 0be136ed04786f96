import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Meter } from "../../src/llm/meter.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { folderWith } from "../support/commands.js";
import { mockModel } from "../support/model-mock.js";

const countIn = ({ body }) => JSON.stringify(body).split('"type":"image_url"').length - 1;
const error = (status, message) => ({
  status,
  headers: { "retry-after": "0" },
  body: { error: { message } },
});

/** `ask` sends four images. `sent` gives how many each request had. */
async function open(script, { settings = {}, caps = {}, data = undefined } = {}) {
  const { ref, requests } = await mockModel(script);
  const meter = new Meter(caps);
  const models = openLanguageModels({
    env: {},
    data,
    models: [{ ...ref, retries: 1, ...settings }],
  });
  const model = models.open({ ...ref, cache: true }, meter);
  const ask = async (png = "AAAA") => {
    const images = Array(4).fill({ caption: "A frame:", png });
    const messages = [{ role: "user", text: "Look.", images }];
    return (await model.call({ system: "", messages, sample: "one" })).text;
  };
  return { ask, model, meter, requests, sent: () => requests.map(countIn) };
}

test.each([
  ["llama.cpp", 500, "image input is not supported - hint: provide the mmproj", [4, 0, 0]],
  ["Ollama", 400, "this model does not support image input", [4, 0, 0]],
  ["OpenRouter", 404, "No endpoints found that support image input", [4, 0, 0]],
  ["an older DeepSeek", 422, "messages[1]: invalid type: sequence, expected a string", [4, 0, 0]],
  ["vLLM with no images", 400, "At most 0 image(s) may be provided in one prompt.", [4, 0, 0]],
  ["a server that gives no reason", 500, "Internal Server Error", [4, 4, 0, 0]],
])("%s refuses images once, for free", async (_, status, message, counts) => {
  const { ask, sent, model, meter, requests } = await open((request) =>
    countIn(request) > 0 ? error(status, message) : "Seen.",
  );
  expect([await ask(), await ask()]).toEqual(["Seen.", "Seen."]);
  expect(sent()).toEqual(counts);
  expect(requests.at(-1).body.messages.at(-1).content).toBe("Look.");
  expect(model.imageRefusal).toContain(message);
  expect(meter.tokens).toBe(220);
});

test("a server that names its limit gets that many", async () => {
  const tooMany = error(400, "At most 1 image(s) may be provided in one prompt.");
  const { ask, sent } = await open((request) => (countIn(request) > 1 ? tooMany : "Seen."));
  await ask();
  await ask();
  expect(sent()).toEqual([4, 1, 1]);
});

test.each([
  [400, [4, 0, 4]],
  [503, [4, 4, 4]],
])("a failure with %i that is not the images' fault does not end them", async (status, counts) => {
  const { ask, sent, model } = await open([error(status, "No."), error(status, "No."), "Seen."]);
  await expect(ask()).rejects.toThrow(`HTTP ${status}`);
  await ask();
  expect([sent(), model.imageRefusal]).toEqual([counts, undefined]);
});

test("a prompt that overflows loses images before its reply loses room", async () => {
  const tooLong = error(400, "The maximum context length is 65536 tokens. Lower max_tokens.");
  const { ask, sent, requests, model } = await open((request) =>
    countIn(request) > 1 ? tooLong : "Seen.",
  );
  await ask();
  expect([sent(), model.imageRefusal]).toEqual([[4, 2, 1], undefined]);
  expect(requests.at(-1).body.max_tokens).toBe(32_768);
});

test.each([
  ["context_tokens", { settings: { context_tokens: 6000 } }, 2],
  ["a cap", { settings: { max_output_tokens: 1000 }, caps: { tokens: 11_000 } }, 3],
  ["max_images", { settings: { max_images: 0 } }, 0],
])("%s bounds the images, whatever their bytes", async (_, options, count) => {
  const { ask, sent } = await open(["Seen."], options);
  await ask("A".repeat(100_000));
  expect(sent()).toEqual([count]);
});

test("the cache tells images apart, and holds none", async () => {
  const data = folderWith({});
  const { ask } = await open(["First.", "Second."], { data });
  const [one, other] = ["A".repeat(4000), "B".repeat(4000)];
  expect([await ask(one), await ask(other), await ask(one)]).toEqual([
    "First.",
    "Second.",
    "First.",
  ]);
  const sizes = readdirSync(data, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name)).length);
  expect(sizes.map((size) => size < 1000)).toEqual([true, true]);
});
