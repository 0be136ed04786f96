// One attempt at one call, through the AI SDK's providers. They load on first use.

import type {
  EmbeddingModelV3,
  JSONSchema7,
  LanguageModelV3,
  LanguageModelV3GenerateResult,
  LanguageModelV3Message,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import { invalid } from "../core/errors.js";
import { isObject, type JsonObject, tryParseJson } from "../core/json.js";
import type { Endpoint } from "./endpoint.js";
import type { TokenCounts } from "./meter.js";
import type { Message, ModelReply, ModelRequest, ModelToolCall } from "./model.js";

export interface ModelAttempt<Reply = ModelReply> {
  /** Undefined where the provider answered, but not with a reply that can be read. */
  readonly reply: Reply | undefined;
  readonly used: { readonly [Kind in keyof TokenCounts]: number | undefined };
}

const MALFORMED_REPLY: ModelReply = { text: "", toolCalls: [], finish: "malformed" };

/** A redirect could carry the key to another host. */
const fetchDirectly: typeof fetch = (input, init) => fetch(input, { ...init, redirect: "manual" });

async function loadProvider({ provider, url, key }: Endpoint) {
  // Both are always given, so that the SDK reads no variables of its own.
  const options = { baseURL: url, apiKey: key ?? "none", fetch: fetchDirectly };
  if (provider === "google") {
    return (await import("@ai-sdk/google")).createGoogleGenerativeAI(options);
  }
  if (provider === "anthropic") {
    return (await import("@ai-sdk/anthropic")).createAnthropic(options);
  }
  return (await import("@ai-sdk/openai")).createOpenAI(options);
}

export async function loadModel(endpoint: Endpoint): Promise<LanguageModelV3> {
  const { id, isCustom } = endpoint;
  const provider = await loadProvider(endpoint);
  if (!("responses" in provider)) return provider.languageModel(id);
  return isCustom ? provider.chat(id) : provider.responses(id);
}

export async function loadEmbedder(endpoint: Endpoint): Promise<EmbeddingModelV3> {
  if (endpoint.provider !== "anthropic") {
    return (await loadProvider(endpoint)).embeddingModel(endpoint.id);
  }
  throw invalid(
    `${endpoint.settings.model} gives no embeddings. Name an openai or google embedding model.`,
  );
}

export async function attemptEmbedding(
  model: EmbeddingModelV3,
  values: string[],
  abortSignal: AbortSignal,
): Promise<ModelAttempt<number[][]>> {
  const { embeddings, usage } = await model.doEmbed({ values, abortSignal });
  const isWhole =
    embeddings.length === values.length &&
    embeddings.every(({ length }) => length > 0 && length === embeddings[0]?.length);
  return {
    reply: isWhole ? embeddings : undefined,
    used: { input: usage?.tokens, cachedInput: 0, output: 0 },
  };
}

export async function attempt(
  model: LanguageModelV3,
  request: ModelRequest,
): Promise<ModelAttempt> {
  const { system, messages, tools = [], schema, maxOutputTokens, temperature, signal } = request;
  const generating = model.doGenerate({
    prompt: [{ role: "system", content: system }, ...messages.map(encodeMessage)],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, parameters }) => ({
        type: "function",
        name,
        description,
        inputSchema: parameters as JSONSchema7,
      })),
    }),
    ...(schema && { responseFormat: { type: "json", schema: schema as JSONSchema7 } }),
    ...(maxOutputTokens !== undefined && { maxOutputTokens }),
    ...(temperature !== undefined && { temperature }),
    ...(signal && { abortSignal: signal }),
    // Strict mode refuses any schema that has an optional field.
    providerOptions: { openai: { strictJsonSchema: false } },
  });
  let result: LanguageModelV3GenerateResult;
  try {
    result = await generating;
  } catch (error) {
    const { statusCode, responseBody } = Object(error);
    // The SDK rejects a whole completion for one tool call that it cannot read.
    if (statusCode !== 200 || !chatMessageIn(tryParseJson(String(responseBody)))) throw error;
    return {
      reply: MALFORMED_REPLY,
      used: { input: undefined, cachedInput: 0, output: undefined },
    };
  }
  const { inputTokens, outputTokens } = result.usage;
  return {
    reply: decodeReply(result),
    used: {
      input: inputTokens.total,
      cachedInput: inputTokens.cacheRead,
      output: outputTokens.total,
    },
  };
}

function encodeMessage(message: Message): LanguageModelV3Message {
  const text = { type: "text", text: message.text } as const;
  if (message.role === "user") return { role: "user", content: [text] };
  const { toolCall } = message;
  if (!toolCall) return { role: "assistant", content: [text] };
  const names = { toolCallId: toolCall.id, toolName: toolCall.name };
  if (message.role === "tool") {
    const output = { type: "text", value: message.text } as const;
    return { role: "tool", content: [{ type: "tool-result", ...names, output }] };
  }
  const providerOptions = (toolCall.signature ?? {}) as SharedV3ProviderOptions;
  const call = { type: "tool-call", ...names, input: toolCall.arguments, providerOptions } as const;
  return { role: "assistant", content: message.text === "" ? [call] : [text, call] };
}

function decodeReply(result: LanguageModelV3GenerateResult): ModelReply | undefined {
  const { content, finishReason } = result;
  const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
  if (finishReason.unified === "length") return { text, toolCalls: [], finish: "length" };
  const message = chatMessageIn(result.response?.body);
  if (finishReason.unified === "content-filter" || message?.refusal) {
    return { text, toolCalls: [], finish: "refusal" };
  }
  if (/MALFORMED|TOOL_CALL/.test(finishReason.raw ?? "")) return MALFORMED_REPLY;
  const saysNothing = finishReason.unified === "other" && content.length === 0 && !message;
  if (finishReason.unified === "error" || saysNothing) return undefined;
  const toolCalls: ModelToolCall[] = [];
  for (const part of content) {
    if (part.type !== "tool-call") continue;
    const given = parseArguments(part.input);
    const written = given
      ? { arguments: given }
      : { arguments: {}, malformedArguments: part.input };
    // Gemini refuses a history whose calls lack their thought signatures.
    const google = part.providerMetadata?.google as JsonObject | undefined;
    const signature = google && { signature: { google } };
    toolCalls.push({ id: part.toolCallId, name: part.toolName, ...written, ...signature });
  }
  return { text, toolCalls, finish: "stop" };
}

/** The model's message in an OpenAI chat completion. It marks a refusal in a field that the SDK drops. */
function chatMessageIn(body: unknown): JsonObject | undefined {
  const message = (body as { choices?: { message?: unknown }[] } | undefined)?.choices?.[0]
    ?.message;
  return isObject(message) ? message : undefined;
}

function parseArguments(text: string): JsonObject | undefined {
  const value = tryParseJson(text.trim() || "{}");
  return isObject(value) ? value : undefined;
}
