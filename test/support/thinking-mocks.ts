// Mocks of five thinking models. Each refuses what its provider refuses, in the provider's words.

import { PNG } from "pngjs";
import { contentHash } from "../../src/core/json.js";
import { openLanguageModels } from "../../src/llm/models.js";
import { type Answer, mockModel, type Received } from "./model-mock.js";
import {
  chatStream,
  claudeStream,
  geminiStream,
  responsesStream,
  type Turn,
} from "./provider-streams.js";

type Body = Received["body"];

export const THINKING_TOKENS = 10_000;
/** It looks like an answer, in case it is read as one. */
const THOUGHT = 'Perhaps {"correct": "no"}.\nAction: wait\n'.padEnd(4 * THINKING_TOKENS, " hm,");

/** A request, as the provider sees it. */
interface Reading {
  readonly toolNames: readonly string[];
  readonly limit: number;
  /** The earlier replies whose reasoning is in the context. */
  readonly thoughts: number;
  /** What the reply's reasoning must come back with. */
  readonly signature?: string;
}

interface Provider {
  readonly entry: { readonly model: string; readonly api?: "responses" };
  readonly context: number;
  readonly toolName: RegExp;
  /** The finish reasons for a reply that meets its limit, and for one that meets the context's end. */
  readonly cutOff: readonly [limit: string, context?: string];
  /** These two throw the message of a 400. */
  read(request: Received): Reading;
  /** The request's PNG files, in base64. */
  images(body: Body): string[];
  readonly tokensPerImage: number;
  tooLong(input: number, limit: number, context: number): string | false;
  stream(turn: Turn): unknown[];
}

function demand(condition: unknown, message: string): void {
  if (!condition) throw new Error(message);
}

/** The parts of the user's messages. */
function partsIn(messages: readonly Body[], field = "content"): Body[] {
  return messages.flatMap((message) =>
    message.role === "user" && Array.isArray(message[field]) ? message[field] : [],
  );
}

function fromDataUrl(url: unknown): string {
  const [, png] = (typeof url === "string" && /^data:image\/png;base64,(.+)$/.exec(url)) || [];
  demand(png, "Invalid image URL: expected a base64-encoded data URL with an image MIME type.");
  return png as string;
}

function decodePng(png: string): PNG {
  const bytes = Buffer.from(png, "base64");
  demand(bytes.toString("base64") === png, "Invalid base64 data.");
  return PNG.sync.read(bytes);
}

function claudePrefix({ system, tools, messages }: Body, length: number): string {
  const omitsMarks = (key: string, value: unknown) => (key === "cache_control" ? undefined : value);
  return contentHash(JSON.stringify([system, tools, messages.slice(0, length)], omitsMarks));
}

const claude: Provider = {
  entry: { model: "anthropic/claude-opus-5-5" },
  context: 200_000,
  toolName: /^[\w-]{1,128}$/,
  cutOff: ["max_tokens", "model_context_window_exceeded"],
  read({ body, headers }) {
    const { messages, thinking } = body;
    const dropsBlocks = thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
    demand(body.temperature === undefined, "`temperature` is deprecated for this model.");
    demand(!thinking || thinking.type === "adaptive", "thinking.type is not supported.");
    demand(
      !dropsBlocks || headers["anthropic-beta"]?.includes("thinking-binding-controls"),
      "thinking.block_binding: Extra inputs are not permitted",
    );
    let thoughts = 0;
    for (const [index, { role, content }] of messages.entries()) {
      if (role !== "assistant") continue;
      const isCall = content.at(-1).type === "tool_use";
      demand(
        !isCall || content[0].type === "thinking",
        "Expected `thinking`, but found `tool_use`.",
      );
      if (content[0].type !== "thinking") continue;
      const isBound = content[0].signature === claudePrefix(body, index);
      demand(isBound || dropsBlocks, "The block is bound to a different conversation.");
      thoughts += Number(isBound);
    }
    return {
      toolNames: (body.tools ?? []).map(({ name }: Body) => name),
      limit: body.max_tokens,
      thoughts,
      signature: claudePrefix(body, messages.length),
    };
  },
  images: ({ messages }) =>
    partsIn(messages)
      .filter(({ type }) => !["text", "tool_result"].includes(type))
      .map(({ type, source }) => {
        demand(type === "image" && source.type === "base64", "Input tag does not match.");
        demand(source.media_type === "image/png", "Image does not match the provided media type.");
        return source.data;
      }),
  tokensPerImage: 350,
  tooLong: (input, _, context) =>
    input > context && `prompt is too long: ${input} tokens > ${context} maximum`,
  stream: claudeStream,
};

const gemini: Provider = {
  entry: { model: "google/gemini-3-pro-preview" },
  context: 1_048_576,
  toolName: /^[a-z_][\w.:-]{0,63}$/i,
  cutOff: ["MAX_TOKENS"],
  read({ body }) {
    const calls = body.contents
      .flatMap(({ parts }: Body) => parts)
      .filter(({ functionCall }: Body) => functionCall);
    demand(
      calls.every(({ thoughtSignature }: Body) => thoughtSignature === "c2ln"),
      "Function call is missing a thought_signature in functionCall parts.",
    );
    return {
      toolNames: (body.tools?.[0].functionDeclarations ?? []).map(({ name }: Body) => name),
      limit: body.generationConfig.maxOutputTokens,
      thoughts: calls.length,
      signature: "c2ln",
    };
  },
  images: ({ contents }) =>
    partsIn(contents, "parts")
      .filter((part) => !("text" in part || "functionResponse" in part))
      .map(({ inlineData }) => {
        demand(inlineData?.mimeType === "image/png", "Unsupported MIME type.");
        return inlineData.data;
      }),
  tokensPerImage: 1120,
  tooLong: (input, _, context) =>
    input > context &&
    `The input token count (${input}) exceeds the maximum number of tokens allowed (${context}).`,
  stream: geminiStream,
};

const responses: Provider = {
  entry: { model: "openai/gpt-5", api: "responses" },
  context: 272_000,
  toolName: /^[\w-]{1,64}$/,
  cutOff: ["max_output_tokens"],
  read({ body }) {
    const { input, tools = [] } = body;
    demand(body.temperature === undefined, "Unsupported parameter: 'temperature'.");
    // The real API takes this, and then makes every optional field required.
    demand(
      tools.every(({ strict }: Body) => strict === false),
      "A tool is strict.",
    );
    const thoughts = input.filter(({ type }: Body) => type === "reasoning");
    demand(
      thoughts.every((item: Body) => item.encrypted_content),
      "Items are not persisted when `store` is set to false.",
    );
    demand(
      input.filter(({ type }: Body) => type === "function_call").length <= thoughts.length,
      "Item of type 'function_call' was provided without its required 'reasoning' item.",
    );
    return {
      toolNames: tools.map(({ name }: Body) => name),
      limit: body.max_output_tokens,
      thoughts: thoughts.length,
      signature: body.include?.includes("reasoning.encrypted_content") && contentHash(input),
    };
  },
  images: ({ input }) =>
    partsIn(input)
      .filter(({ type }) => type !== "input_text")
      .map(({ type, image_url: url, detail }) => {
        demand(type === "input_image", `Invalid value: '${type}'.`);
        // The real API takes any detail, and may then charge more than a cap has set aside.
        demand(detail === "low", "An image is not of low detail.");
        return fromDataUrl(url);
      }),
  tokensPerImage: 85,
  tooLong: (input, _, context) =>
    input > context && "Your input exceeds the context window of this model.",
  stream: responsesStream,
};

function readChat({ body }: Received, field: string): Reading {
  return {
    toolNames: (body.tools ?? []).map((tool: Body) => tool.function.name),
    limit: body.max_tokens,
    thoughts: body.messages.filter((message: Body) => message[field]).length,
  };
}

function chatImages({ messages }: Body): string[] {
  return partsIn(messages)
    .filter(({ type }) => type !== "text")
    .map(({ type, image_url: image }) => {
      demand(type === "image_url", `Unknown part type: ${type}`);
      return fromDataUrl(image.url);
    });
}

/** For a model that reads only text. */
function refusingImages(message: string): Pick<Provider, "images" | "tokensPerImage"> {
  const images = (body: Body) => {
    demand(chatImages(body).length === 0, message);
    return [];
  };
  return { images, tokensPerImage: 0 };
}

const deepseek: Provider = {
  entry: { model: "openai/deepseek-reasoner" },
  context: 131_072,
  toolName: /^[\w-]{1,64}$/,
  cutOff: ["length"],
  read(request) {
    const { messages, response_format: format } = request.body;
    demand(format?.type !== "json_schema", "This response_format type is unavailable now");
    demand(
      messages.every(
        (message: Body) => !message.tool_calls || message.reasoning_content === THOUGHT,
      ),
      "The `reasoning_content` in the thinking mode must be passed back to the API.",
    );
    return readChat(request, "reasoning_content");
  },
  ...refusingImages(
    "Failed to deserialize the JSON body into the target type: messages[1]: " +
      "unknown variant `image_url`, expected `text` at line 1 column 62797",
  ),
  tooLong: (input, limit, context) =>
    input + limit > context &&
    `This model's maximum context length is ${context} tokens. However, you requested ` +
      `${input + limit} tokens (${input} in the messages, ${limit} in the completion).`,
  stream: chatStream,
};

const qwen: Provider = {
  entry: { model: "openai/Qwen/Qwen3-8B" },
  context: 40_960,
  toolName: /./,
  cutOff: ["length"],
  read: (request) => readChat(request, "reasoning"),
  ...refusingImages("Qwen/Qwen3-8B is not a multimodal model"),
  tooLong: (input, limit, context) =>
    input + limit > context &&
    `'max_tokens' or 'max_completion_tokens' is too large: ${limit}. This model's maximum ` +
      `context length is ${context} tokens and your request has ${input} input tokens.`,
  stream: (turn) => chatStream(turn, "reasoning"),
};

/** With no reasoning parser the thoughts stay in the text, and the template has opened their tag. */
const unparsedQwen: Provider = {
  ...qwen,
  stream: ({ thought, text = "", ...turn }) =>
    chatStream({ ...turn, text: turn.finish ? `${thought}` : `${thought}</think>\n\n${text}` }),
};

export const QWEN_VL: Provider = {
  ...qwen,
  entry: { model: "openai/Qwen/Qwen3-VL-8B-Thinking" },
  images: chatImages,
  tokensPerImage: 256,
};

export const PROVIDERS = { claude, gemini, responses, deepseek, qwen, unparsedQwen };

/** `say` gives the answer that follows the thinking. It gets the request as JSON, and its tools' names. */
export async function thinkingModel(
  provider: Provider,
  say: (
    asked: string,
    toolNames: readonly string[],
  ) => string | { name: string; arguments: object },
) {
  const refusals: string[] = [];
  /** Of each request that was answered. */
  const images: PNG[][] = [];
  const answer = (request: Received, index: number): Answer => {
    demand(request.body.stream || request.path.includes("alt=sse"), "Streaming is required.");
    const { toolNames, limit, thoughts, signature = "" } = provider.read(request);
    for (const name of toolNames) demand(provider.toolName.test(name), `Invalid name: ${name}`);
    const pngs = provider.images(request.body);
    const isText = (value: unknown) =>
      value !== THOUGHT && !pngs.some((png) => typeof value === "string" && value.endsWith(png));
    const asked = JSON.stringify(request.body, (_, value) => (isText(value) ? value : ""));
    const input =
      Math.ceil(asked.length / 4) +
      thoughts * THINKING_TOKENS +
      pngs.length * provider.tokensPerImage;
    const tooLong = provider.tooLong(input, limit, provider.context);
    demand(!tooLong, String(tooLong));
    images.push(pngs.map(decodePng));
    const [atLimit, atEnd] = provider.cutOff;
    const room = Math.min(limit, atEnd ? provider.context - input : Infinity);
    const turn = { thought: THOUGHT, signature, input, output: THINKING_TOKENS + 20 };
    if (room < turn.output) {
      const finish = (room < limit && atEnd) || atLimit;
      return { events: provider.stream({ ...turn, output: room, finish }) };
    }
    const said = say(asked, toolNames);
    const reply =
      typeof said === "string" ? { text: said } : { call: { id: `c${index}`, ...said } };
    return { events: provider.stream({ ...turn, ...reply }) };
  };
  const { url, requests } = await mockModel((request, index) => {
    try {
      return answer(request, index);
    } catch (error) {
      const { message } = error as Error;
      refusals.push(message);
      const fields = { type: "invalid_request_error", code: 400, status: "INVALID_ARGUMENT" };
      return { status: 400, body: { type: "error", error: { ...fields, message } } };
    }
  });
  const ref = { model: provider.entry.model, url };
  const env = { ANTHROPIC_API_KEY: "none", GEMINI_API_KEY: "none" };
  const models = openLanguageModels({ env, models: [{ ...provider.entry, url }] });
  return { ref, models, requests, refusals, images };
}
