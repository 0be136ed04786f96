import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { resolveEndpoint } from "../../src/llm/endpoint.js";
import { CapSpent, Meter } from "../../src/llm/meter.js";
import { ContextOverflow } from "../../src/llm/model.js";
import { mayBeTrained, openLanguageModels } from "../../src/llm/models.js";
import { ToolNames } from "../../src/llm/tool-names.js";
import { range } from "../../src/util/arrays.js";
import { folderWith } from "../support/commands.js";
import { mockModel } from "../support/model-mock.js";
import { chatStream } from "../support/provider-streams.js";

const KEY = "test-key-0123456789";
const ASK = {
  system: "Hi",
  messages: [{ role: "user", text: "Hello" }],
  sample: "0",
};

async function open(script, { settings = {}, caps = {}, ...options } = {}) {
  const { ref, requests } = await mockModel(script);
  const models = openLanguageModels({
    env: {},
    models: [{ ...ref, max_output_tokens: 20, ...settings }],
    ...options,
  });
  const meter = new Meter(caps);
  return {
    model: models.open(ref, meter),
    another: () => models.open(ref, meter),
    meter,
    requests,
  };
}

describe("finding a model, which calls nothing", () => {
  const local = "http://127.0.0.1:1/v1";
  const find = (ref, env = {}) => resolveEndpoint(ref, { env, anyModel: true });

  test("a key crosses the network unencrypted only to a URL that was set beside it", () => {
    const keyFor = (url, env = {}) =>
      find({ model: "openai/m", url }, { OPENAI_API_KEY: KEY, ...env }).key;
    const plain = "http://gpu.invalid:8000/v1";
    expect(keyFor(plain)).toBeUndefined();
    expect(keyFor(plain, { OPENAI_BASE_URL: plain })).toBe(KEY);
    expect(["https://gpu.invalid/v1", "http://localhost:8000"].map((url) => keyFor(url))).toEqual([
      KEY,
      KEY,
    ]);
  });

  test.each([
    [{}, /set RIGLINE_MODEL/],
    [{ model: "qwen" }, /provider\/name/],
    [{ model: "constructor/x" }, /provider\/name/],
    [{ model: "openai/x" }, /Set OPENAI_API_KEY/],
    [{ model: "anthropic/x", url: local }, /Set ANTHROPIC_API_KEY/],
    [{ model: "google/x" }, /GEMINI_API_KEY or GOOGLE_API_KEY or GOOGLE_GENERATIVE_AI_API_KEY/],
    [{ model: "openai/x", url: "localhost:8000" }, /must start with http/],
    [{ model: "openai/x", url: "http://me:secret@127.0.0.1:1" }, /^(?!.*secret).*no user/],
  ])("%j is refused", (ref, why) => expect(() => find(ref)).toThrow(why));

  test("the default URL serves only the default model's provider", () => {
    const env = {
      RIGLINE_MODEL: "openai/Qwen/7B",
      RIGLINE_MODEL_URL: local,
      ANTHROPIC_API_KEY: KEY,
    };
    expect(find({ model: "", url: "" }, env)).toMatchObject({
      id: "Qwen/7B",
      url: local,
      key: undefined,
    });
    expect(find({ model: "anthropic/x" }, env).url).toBe("https://api.anthropic.com/v1");
  });

  test("a shared server takes only its operator's models and URLs", () => {
    const models = [{ model: "openai/qwen", url: local }, { model: "openai/gpt" }];
    const shared = (ref) => resolveEndpoint(ref, { models, env: { OPENAI_API_KEY: KEY } });
    expect(shared({ model: "openai/qwen" }).url).toBe(local);
    expect(shared({ model: "openai/qwen", url: `${local}/` }).url).toBe(local);
    expect(() => shared({ model: "openai/qwem" })).toThrow(
      /not among.*Did you mean "openai\/qwen"/,
    );
    expect(() => shared({ model: "openai/gpt", url: local })).toThrow(/only at the URL/);
  });

  test("only OpenAI's own address has the Responses API by default", () => {
    const apiAt = (url) => find({ model: "openai/gpt-5", url }, { OPENAI_API_KEY: KEY }).api;
    expect([undefined, "https://api.openai.com", local].map(apiAt)).toEqual([
      "responses",
      "responses",
      "chat",
    ]);
  });

  test("a caller's settings overrule the config's only on a private server", () => {
    const models = [{ model: "openai/x", url: local, effort: "low" }];
    const settings = (given, anyModel = false) =>
      resolveEndpoint({ model: "openai/x", ...given }, { models, anyModel, env: {} }).settings;
    expect(settings({ temperature: 0 })).toMatchObject({ effort: "low", temperature: 0 });
    expect(settings({ effort: "max" }, true).effort).toBe("max");
    expect(() => settings({ effort: "max" })).toThrow(/only the operator sets.*effort/);
    expect(() => settings({ extra_body: { n: 9 } })).toThrow(/only the operator.*extra_body/);
    expect(() => settings({ temperature: -1 }, true)).toThrow(/temperature/);
    expect(() => settings({ extra_body: { max_tokens: 9 } }, true)).toThrow(/max_output_tokens/);
  });

  test("a model may have a key of its own, and then never gets the provider's", () => {
    const models = [{ model: "openai/x", url: local, api_key_env: "OTHER_KEY" }];
    const own = (env) => resolveEndpoint({ model: "openai/x" }, { models, env });
    expect(own({ OPENAI_API_KEY: KEY, OTHER_KEY: "other\n" }).key).toBe("other");
    expect(() => own({ OPENAI_API_KEY: KEY })).toThrow(/Set OTHER_KEY/);
    expect(() => own({ OTHER_KEY: "two\nlines" })).toThrow(/^OTHER_KEY holds more than one word/);
  });
});

describe("calls", () => {
  test("all users of a model share its concurrency limit", async () => {
    let [running, most] = [0, 0];
    const slow = async () => {
      most = Math.max(most, ++running);
      await expect.poll(() => most).toBeGreaterThanOrEqual(3);
      // Time for a fourth call to arrive, if the limit let it.
      await setTimeout(100);
      running--;
      return "ok";
    };
    const { another } = await open(slow, { settings: { concurrency: 3 } });
    await Promise.all(range(7).map(() => another().call(ASK)));
    expect(most).toBe(3);
  });

  test("tool arguments that are not a JSON object are passed on as they were written", async () => {
    const { model, meter } = await open([{ tool: { name: "go", arguments: '{"to": ' } }, "ok"]);
    expect((await model.call(ASK)).toolCalls).toMatchObject([
      { name: "go", arguments: {}, malformedArguments: '{"to": ' },
    ]);
    expect(meter.usage.calls).toBe(1);
  });

  test("a Retry-After date an hour away fails at once", async () => {
    const headers = { "retry-after": new Date(Date.now() + 3_600_000).toUTCString() };
    const { model } = await open([{ status: 429, headers }]);
    await expect(model.call(ASK)).rejects.toThrow(/after 1 attempt.*wait of over 120 s/);
  });

  test("the time-out measures silence, so a long reply does not meet it", async () => {
    // Each attempt has one timer, which must start again whenever a part arrives.
    const timers = vi.spyOn(globalThis, "setTimeout");
    onTestFinished(() => timers.mockRestore());
    const sent = chatStream({ thought: "hm", text: "ok", input: 9, output: 9 });
    async function* events() {
      const index = timers.mock.calls.findIndex(([, ms]) => ms === 600_000);
      const restart = vi.spyOn(timers.mock.results[index].value, "refresh");
      for (const event of sent) {
        restart.mockClear();
        yield event;
        await vi.waitUntil(() => restart.mock.calls.length, { timeout: 60_000, interval: 5 });
      }
    }
    const { model } = await open([{ events: events() }]);
    expect((await model.call(ASK)).text).toBe("ok");
  });

  test("a null in extra_body removes a field", async () => {
    const { model, requests } = await open(["ok"], {
      settings: { extra_body: { temperature: null } },
    });
    await model.call({ ...ASK, temperature: 0 });
    expect(requests[0].body).not.toHaveProperty("temperature");
  });

  test.each([
    ['"auto" tool choice requires --enable-auto-tool-choice', {}, /--tool-call-parser NAME/],
    ["reasoning_effort: unknown value", { effort: "utmost" }, /model's effort/],
    ["Unknown field: top_j", { extra_body: { top_j: 1 } }, /model's extra_body/],
    ["The valid range of max_tokens is [1, 8]", {}, /model's max_output_tokens/],
  ])("the refusal %j is the user's to mend", async (message, settings, advice) => {
    const { model } = await open([{ status: 400, body: { object: "error", message } }], {
      settings,
    });
    const failure = { kind: "misconfigured", message: expect.stringMatching(advice) };
    await expect(model.call(ASK)).rejects.toMatchObject(failure);
  });

  test.each([
    ["max_tokens=32768 cannot be greater than max_model_len=max_total_tokens=8192.", 4096],
    ["The maximum context length is 4096 tokens. You requested 32768 in the output.", 2048],
    ["Invalid max_tokens value, the valid range of max_tokens is [1, 16384]", 16_384],
  ])("the refusal %j lowers the default limit to %i", async (message, limit) => {
    const settings = { max_output_tokens: undefined };
    const script = [{ status: 400, body: { error: { message } } }, "ok"];
    const { model, requests } = await open(script, { settings });
    await model.call(ASK);
    expect(requests.map(({ body }) => body.max_tokens)).toEqual([32_768, limit]);
  });

  test.each([
    [{ message: "The engine died" }, "outage", 1],
    [{ message: "Bad tool call", type: "invalid_request_error" }, "rejected", 0],
  ])("the error %j within a stream is %s", async (error, kind, calls) => {
    const { model, meter } = await open([{ events: [{ error }] }], { settings: { retries: 0 } });
    await expect(model.call(ASK)).rejects.toMatchObject({ kind });
    expect(meter.usage.calls).toBe(calls);
  });

  test("a prompt that Ollama has truncated is an overflow", async () => {
    const turn = { text: "ok", input: 4096, output: 1 };
    const events = chatStream(turn, "reasoning", { system_fingerprint: "fp_ollama" });
    const { model } = await open([{ events }]);
    const ask = (words) => model.call({ ...ASK, system: "word ".repeat(words) });
    expect((await ask(4000)).text).toBe("ok");
    await expect(ask(5000)).rejects.toThrow(/Ollama left out.*OLLAMA_CONTEXT_LENGTH/);
  });

  test("a reply that llama.cpp's context cuts off is an overflow for a caller that can trim", async () => {
    const cutAt = (input) => ({ events: chatStream({ finish: "length", input, output: 12 }) });
    const { model } = await open([cutAt(8180), cutAt(8180), cutAt(8000)]);
    await expect(model.call({ ...ASK, canTrim: true })).rejects.toBeInstanceOf(ContextOverflow);
    expect((await model.call(ASK)).finish).toBe("length");
    expect((await model.call({ ...ASK, canTrim: true })).finish).toBe("length");
  });

  test("tool names are made fit for any provider, and stay apart", () => {
    const own = ["fs.read", "fs_read", "fs/read", "web.get", "3d", "开门", "x".repeat(70)];
    const names = new ToolNames(own.map((name) => ({ name })));
    const sent = own.map((name) => names.toProvider(name));
    for (const name of sent) expect(name).toMatch(/^[a-z_][\w-]{0,63}$/);
    expect(sent).toEqual(expect.arrayContaining(["fs_read", "web_get"]));
    expect(sent.map((name) => names.fromProvider(name))).toEqual(own);
  });

  test("a redirect is not followed", async () => {
    const elsewhere = await mockModel(["ok"]);
    const { model } = await open([{ status: 307, headers: { location: elsewhere.url } }]);
    await expect(model.call(ASK)).rejects.toMatchObject({ kind: "misconfigured" });
    expect(elsewhere.requests).toEqual([]);
  });

  test("cancelling ends a call that hangs", async () => {
    const cancel = new AbortController();
    const { model } = await open(() => {
      cancel.abort();
      return { hang: true };
    });
    await expect(model.call({ ...ASK, signal: cancel.signal })).rejects.toMatchObject({
      code: "cancelled",
    });
  });
});

describe("the meter", () => {
  const prices = { input: 1000, output: 1000 };

  test.each([{ tokens: 1000 }, { cost: 1 }])("calls at once never overdraw %j", async (caps) => {
    const { model, meter, requests } = await open(["ok"], { caps, settings: { prices } });
    const outcomes = await Promise.allSettled(range(30).map(() => model.call(ASK)));
    const refused = outcomes.filter(({ reason }) => reason instanceof CapSpent);
    expect([requests.length, refused.length, meter.tokens]).toEqual([8, 22, 880]);
    expect(meter.usage.cost).toBeCloseTo(0.88);
  });

  test("attempts that time out spend the cap, and those that are refused do not", async () => {
    const caps = { tokens: 300 };
    const slow = await open([{ hang: true }], { caps, settings: { timeout_seconds: 0.05 } });
    await expect(slow.model.call(ASK)).rejects.toBeInstanceOf(CapSpent);
    expect(slow.meter.usage).toMatchObject({ calls: 2, outputTokens: 40 });
    const busy = await open([{ status: 429, headers: { "retry-after": "0" } }], { caps });
    await expect(busy.model.call(ASK)).rejects.toMatchObject({ kind: "outage" });
    expect(busy.meter.tokens).toBe(0);
  });

  test("a small cap lowers the default limit on output", async () => {
    const settings = { max_output_tokens: undefined };
    const { model, requests } = await open(["ok"], { caps: { tokens: 40_000 }, settings });
    await model.call(ASK);
    expect(requests[0].body.max_tokens).toBe(8192);
  });

  test("input that is written to Claude's cache costs a quarter more", async () => {
    const meter = new Meter();
    const used = { input: 1000, cachedInput: 200, cacheWrite: 400, output: 0 };
    (await meter.reserve(used, prices))(used);
    expect(meter.usage.cost).toBeCloseTo(1.1);
  });

  test("without prices the cost is unknown, and a cost cap is refused", async () => {
    const { model, meter } = await open(["ok"]);
    await model.call(ASK);
    expect(meter.usage).toMatchObject({ calls: 1, cost: undefined });
    await expect(open(["ok"], { caps: { cost: 1 } })).rejects.toThrow(/needs the prices/);
  });

  test("a server that reports no usage is charged the worst case", async () => {
    const choices = [{ index: 0, message: { content: "ok" }, finish_reason: "stop" }];
    const { model, meter } = await open([{ body: { choices } }]);
    await model.call(ASK);
    expect(meter.usage.outputTokens).toBe(20);
    expect(meter.usage.inputTokens).toBeGreaterThan(64);
  });
});

test("a model whose URL is in the config or a variable is not cached", async () => {
  const { ref, requests } = await mockModel(["ok"]);
  const places = [
    { models: [ref], env: {} },
    { env: { RIGLINE_MODEL_URL: ref.url } },
    { env: { OPENAI_BASE_URL: ref.url } },
  ];
  for (const place of places) {
    const models = openLanguageModels({ ...place, anyModel: true, data: folderWith({}) });
    for (const _ of [1, 2]) await models.open({ model: ref.model }, new Meter()).call(ASK);
  }
  expect(requests).toHaveLength(6);
  const hosted = openLanguageModels({ anyModel: true, env: { OPENAI_API_KEY: KEY } });
  expect(mayBeTrained(hosted.open({ model: ref.model }, new Meter()))).toBe(false);
});

test("the cache repeats only the same draw, holds no key, and survives damage", async () => {
  const data = folderWith({});
  const { model, another, meter } = await open((_, index) => `${index} ${KEY}`, {
    data,
    cachesEveryModel: true,
    env: { OPENAI_API_KEY: KEY },
  });
  const texts = [];
  for (const sample of ["a", "b", "a", undefined, undefined]) {
    texts.push((await another().call({ ...ASK, sample })).text);
  }
  expect(texts).toEqual([0, 1, 0, 2, 3].map((index) => `${index} [key]`));
  expect(meter.usage).toMatchObject({ calls: 4, cacheHits: 1, inputTokens: 400 });

  const files = readdirSync(data, { recursive: true }).filter((name) => name.endsWith(".json"));
  expect(files).toHaveLength(2);
  for (const file of files) {
    expect(readFileSync(join(data, file), "utf8")).not.toContain(KEY);
    writeFileSync(join(data, file), "{");
  }
  expect((await model.call({ ...ASK, sample: "a" })).text).toBe("4 [key]");
});

// A miss would cost its owner the call again. The cap lets no call be made.
test("a committed cache still answers the question that it was written for", async () => {
  const ref = { model: "openai/m", url: "http://model.invalid/v1", max_output_tokens: 20 };
  const data = folderWith({});
  cpSync("test/llm/model-cache", join(data, "model-cache"), { recursive: true });
  const models = openLanguageModels({ env: {}, models: [ref], data, cachesEveryModel: true });
  const reply = await models.open(ref, new Meter({ tokens: 1 })).call(ASK);
  expect(reply).toMatchObject({ text: "Hello, you.", toolCalls: [] });
});
