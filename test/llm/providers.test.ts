import { describe, expect, test } from "vitest";
import { Meter } from "../../src/llm/meter.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { mockModel } from "../support/model-mock.js";
import {
  chatStream,
  claudeStream,
  geminiStream,
  responsesStream,
} from "../support/provider-streams.js";

const KEY = "test-key-0123456789";
const SCHEMA = { type: "object", properties: { to: { type: "string" } }, required: ["to"] };
const TOOL = { name: "go", description: "Walk.", parameters: SCHEMA };
const ASK = { system: "Be brief.", messages: [{ role: "user", text: "Hello" }], sample: "0" };

/** Each API's own format. Every reply used 100 input tokens, of which 60 were cached, and 10 output. */
const APIS = {
  openai: {
    model: "openai/qwen",
    variables: ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
    path: "/v1/chat/completions",
    header: { authorization: `Bearer ${KEY}` },
    stream: chatStream,
    cutOff: "length",
    refusal: "content_filter",
    withEffort: { reasoning_effort: "low", temperature: 0.5 },
    error: (message) => ({ error: { message, type: "api_error", param: null, code: null } }),
    wrongKeyStatus: 401,
    asked: {
      model: "qwen",
      max_tokens: 32_768,
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hello" },
      ],
    },
    withTools: {
      tools: [{ type: "function", function: TOOL }],
      messages: [
        {},
        {},
        { tool_calls: [{ id: "c1" }] },
        { role: "tool", tool_call_id: "c1", content: "A hall." },
      ],
    },
    withSchema: { response_format: { type: "json_schema", json_schema: { schema: SCHEMA } } },
  },
  responses: {
    model: "openai/gpt-4.1",
    entry: { api: "responses" },
    variables: ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
    path: "/v1/responses",
    header: { authorization: `Bearer ${KEY}` },
    stream: responsesStream,
    cutOff: "max_output_tokens",
    refusal: "content_filter",
    withEffort: { reasoning: { effort: "low" }, temperature: 0.5 },
    error: (message) => ({ error: { message, type: "api_error", param: null, code: null } }),
    wrongKeyStatus: 401,
    asked: { model: "gpt-4.1", max_output_tokens: 32_768, store: false },
    withTools: {
      tools: [{ ...TOOL, strict: false }],
      input: [
        {},
        {},
        { type: "function_call", call_id: "c1" },
        { call_id: "c1", output: "A hall." },
      ],
    },
    withSchema: { text: { format: { type: "json_schema", schema: SCHEMA, strict: false } } },
  },
  anthropic: {
    model: "anthropic/claude-sonnet-4-5",
    variables: ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
    path: "/v1/messages",
    header: { "x-api-key": KEY, "anthropic-version": "2023-06-01" },
    stream: claudeStream,
    cutOff: "max_tokens",
    refusal: "refusal",
    withEffort: { output_config: { effort: "low" }, temperature: 0.5 },
    error: (message) => ({ type: "error", error: { type: "api_error", message } }),
    wrongKeyStatus: 401,
    asked: {
      model: "claude-sonnet-4-5",
      max_tokens: 32_768,
      system: [{ text: "Be brief." }],
      messages: [{ role: "user", content: [{ text: "Hello" }] }],
    },
    withTools: {
      tools: [{ name: "go", input_schema: SCHEMA }],
      messages: [
        {},
        { content: [{ type: "tool_use", id: "c1", input: { to: "hall" } }] },
        { role: "user", content: [{ type: "tool_result", tool_use_id: "c1", content: "A hall." }] },
      ],
    },
    withSchema: { output_config: { format: { type: "json_schema", schema: SCHEMA } } },
  },
  google: {
    model: "google/gemini-2.5-flash",
    variables: ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
    path: "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse",
    header: { "x-goog-api-key": KEY },
    stream: geminiStream,
    cutOff: "MAX_TOKENS",
    refusal: "SAFETY",
    withEffort: {
      generationConfig: { thinkingConfig: { thinkingLevel: "low" }, temperature: 0.5 },
    },
    error: (message) => ({ error: { code: 500, message, status: "INTERNAL" } }),
    wrongKeyStatus: 400,
    asked: {
      generationConfig: { maxOutputTokens: 32_768 },
      systemInstruction: { parts: [{ text: "Be brief." }] },
      contents: [{ role: "user", parts: [{ text: "Hello" }] }],
    },
    withTools: {
      tools: [{ functionDeclarations: [{ name: "go" }] }],
      contents: [
        {},
        { role: "model", parts: [{ functionCall: { name: "go" }, thoughtSignature: "c2ln" }] },
        { parts: [{ functionResponse: { name: "go", response: { content: "A hall." } } }] },
      ],
    },
    withSchema: { generationConfig: { responseMimeType: "application/json" } },
  },
};

describe.each(Object.entries(APIS))("%s", (_, api) => {
  const says = (turn) => ({ events: api.stream({ input: 100, cached: 60, output: 10, ...turn }) });
  const fails = (status, message, wait = "0") => ({
    status,
    headers: { "retry-after": wait },
    body: api.error(message),
  });

  async function open(script, settings = {}) {
    const { url, requests } = await mockModel(script);
    const [keyVariable, urlVariable] = api.variables;
    const env = { [keyVariable]: KEY, [urlVariable]: new URL(url).origin };
    const meter = new Meter();
    const models = openLanguageModels({
      env,
      models: [{ model: api.model, ...api.entry, ...settings }],
    });
    return { model: models.open({ model: api.model }, meter), meter, requests };
  }

  test("a call has the API's form, and cached tokens count once", async () => {
    const prices = { input: 2, cached_input: 0.5, output: 10 };
    const { model, meter, requests } = await open([says({ text: "Hi" })], { prices });
    expect(await model.call(ASK)).toMatchObject({ text: "Hi", toolCalls: [], finish: "stop" });
    expect(requests).toMatchObject([{ path: api.path, headers: api.header, body: api.asked }]);
    expect(meter.usage).toEqual({
      calls: 1,
      cacheHits: 0,
      inputTokens: 100,
      cachedInputTokens: 60,
      outputTokens: 10,
      cost: (40 * 2 + 60 * 0.5 + 10 * 10) / 1e6,
    });
  });

  test("a tool call arrives, and goes back with its result", async () => {
    const call = { id: "c1", name: "go", arguments: { to: "hall" } };
    const { model, requests } = await open([says({ call, signature: "c2ln" })]);
    const [toolCall] = (await model.call({ ...ASK, tools: [TOOL] })).toolCalls;
    expect(toolCall).toMatchObject({ name: "go", arguments: { to: "hall" } });
    const messages = [
      ...ASK.messages,
      { role: "assistant", text: "", toolCall },
      { role: "tool", text: "A hall.", toolCall },
    ];
    await model.call({ ...ASK, messages, tools: [TOOL] });
    expect(requests[1].body).toMatchObject(api.withTools);
  });

  test("a schema asks for structured output", async () => {
    const { model, requests } = await open([says({ text: '{"to":"hall"}' })]);
    expect((await model.call({ ...ASK, schema: SCHEMA })).text).toBe('{"to":"hall"}');
    expect(requests[0].body).toMatchObject(api.withSchema);
  });

  test("refusals and cut-off output are marked, and metered", async () => {
    const { model, meter } = await open([
      says({ finish: api.refusal }),
      says({ text: "I was", finish: api.cutOff }),
    ]);
    expect((await model.call(ASK)).finish).toBe("refusal");
    expect(await model.call(ASK)).toMatchObject({ text: "I was", finish: "length" });
    expect(meter.tokens).toBe(220);
  });

  test("effort, temperature and extra fields reach the request", async () => {
    const settings = { effort: "low", temperature: 0.5, extra_body: { labels: { run: "a" } } };
    const { model, requests } = await open([says({ text: "Hi" })], settings);
    await model.call(ASK);
    expect(requests[0].body).toMatchObject({ ...api.asked, labels: { run: "a" } });
    expect(requests[0].body).toMatchObject(api.withEffort);
  });

  test("a stream that ends early is an outage, and is charged its worst case", async () => {
    const events = says({ text: "I was" }).events.slice(0, api.stream === geminiStream ? -1 : -2);
    const { model, meter } = await open([{ events }], { retries: 0 });
    await expect(model.call(ASK)).rejects.toMatchObject({ kind: "outage" });
    expect(meter.usage).toMatchObject({ calls: 1, outputTokens: 32_768 });
  });

  test("a 429 is retried no sooner than Retry-After says", async () => {
    const times = [];
    const { model } = await open((_, index) => {
      times.push(performance.now());
      return index === 0 ? fails(429, "Slow down", "0.6") : says({ text: "Hi" });
    });
    expect((await model.call(ASK)).text).toBe("Hi");
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(600);
  });

  test("an outage fails after five attempts", async () => {
    const { model, requests } = await open([fails(500, "Broken"), fails(503, "Overloaded")]);
    await expect(model.call(ASK)).rejects.toMatchObject({
      kind: "outage",
      message: `${api.model} failed after 5 attempts: HTTP 503: Overloaded.`,
    });
    expect(requests).toHaveLength(5);
  });

  test.each([
    [{ body: "<html>" }, "malformed"],
    [{ body: { unexpected: true } }, "malformed"],
    [{ hang: true }, "sent nothing for 0.1 s"],
  ])("the answer %j is an outage", async (answer, why) => {
    const timeout_seconds = "hang" in answer ? 0.1 : 30;
    const { model } = await open([answer], { retries: 0, timeout_seconds });
    const failure = { kind: "outage", message: expect.stringContaining(why) };
    await expect(model.call(ASK)).rejects.toMatchObject(failure);
  });

  test("a wrong key or a bad request is not retried, and the key is never quoted", async () => {
    const { model, requests } = await open([
      fails(api.wrongKeyStatus, `API key not valid: ${KEY}`),
      fails(400, "The prompt is too long"),
    ]);
    const error = await model.call(ASK).catch((thrown) => thrown);
    expect(error.kind).toBe("misconfigured");
    expect(error.message).toContain("API key not valid: [key]");
    expect(error.cause).toBeUndefined();
    await expect(model.call(ASK)).rejects.toMatchObject({ kind: "rejected" });
    expect(requests).toHaveLength(2);
  });
});

test("a prompt that Gemini blocks is a refusal", async () => {
  const { url } = await mockModel([{ events: [{ promptFeedback: { blockReason: "SAFETY" } }] }]);
  const models = openLanguageModels({ anyModel: true, env: { GOOGLE_API_KEY: KEY } });
  const model = models.open({ model: "google/gemini-2.5-flash", url }, new Meter());
  expect((await model.call(ASK)).finish).toBe("refusal");
});

test("Gemini's wait is read from the body", async () => {
  const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "3600s" }];
  const error = { code: 429, message: "Quota exceeded", status: "RESOURCE_EXHAUSTED", details };
  const { url } = await mockModel([{ status: 429, body: { error } }]);
  const models = openLanguageModels({ anyModel: true, env: { GOOGLE_API_KEY: KEY } });
  const model = models.open({ model: "google/gemini-2.5-flash", url }, new Meter());
  await expect(model.call(ASK)).rejects.toThrow(/after 1 attempt.*wait of over 120 s/);
});

test("an OpenAI model behind a proxy keeps its own rules for chat completions", async () => {
  const { url, requests } = await mockModel(["Hi"]);
  const models = openLanguageModels({ anyModel: true, env: {} });
  await models.open({ model: "openai/gpt-5", url }, new Meter()).call({ ...ASK, temperature: 0 });
  expect(requests[0].body).toMatchObject({ max_completion_tokens: 32_768 });
  expect(requests[0].body).not.toHaveProperty("temperature");
});
