// One attempt at one call, through the AI SDK's providers. They load on first use.

import type { LanguageModelV3, ProviderV3 } from "@ai-sdk/provider";
import { invalid } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { ranOutOfContext, wasTruncated } from "./context.js";
import { decodeReply, readStream } from "./decode.js";
import { bodyPatches, encodeRequest } from "./encode.js";
import type { Endpoint } from "./endpoint.js";
import type { Progress } from "./exchange.js";
import { type CallFailure, MALFORMED, overflow } from "./failures.js";
import type { TokenCounts } from "./meter.js";
import type { ModelReply, ModelRequest } from "./model.js";

export type Outcome<Reply> = { readonly reply: Reply } | CallFailure;

/** It throws what the SDK throws. `used` has what the provider counted. */
export type Attempt<Reply> = (
  progress: Progress,
  signal: AbortSignal,
) => Promise<{
  readonly outcome: Outcome<Reply>;
  readonly used: { readonly [Kind in keyof TokenCounts]: number | undefined };
}>;

interface Connection {
  readonly baseURL: string;
  readonly apiKey: string;
  readonly fetch: typeof fetch;
}

/** OpenAI's own models have rules for chat completions that only its own provider knows. */
const OPENAI_MODEL = /^(gpt-\d|o\d)/;

async function loadConnector({ url, key }: Endpoint, patches: readonly JsonObject[]) {
  const { fetchFor } = await import("./exchange.js");
  // The URL and the key are always given, so that the SDK reads no variables of its own.
  return (progress: Progress): Connection => ({
    baseURL: url,
    apiKey: key ?? "none",
    fetch: fetchFor(progress, patches),
  });
}

async function loadProvider({ provider }: Endpoint): Promise<(to: Connection) => ProviderV3> {
  if (provider === "google") return (await import("@ai-sdk/google")).createGoogleGenerativeAI;
  if (provider === "anthropic") return (await import("@ai-sdk/anthropic")).createAnthropic;
  return (await import("@ai-sdk/openai")).createOpenAI;
}

async function loadModel(endpoint: Endpoint): Promise<(to: Connection) => LanguageModelV3> {
  const { api, id } = endpoint;
  if (api !== "chat") {
    const create = await loadProvider(endpoint);
    return (to) => create(to).languageModel(id);
  }
  if (OPENAI_MODEL.test(id)) {
    const { createOpenAI } = await import("@ai-sdk/openai");
    return (to) => createOpenAI(to).chat(id);
  }
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const options = { name: "openaiCompatible", includeUsage: true, supportsStructuredOutputs: true };
  return (to) => createOpenAICompatible({ ...to, ...options }).chatModel(id);
}

export async function prepareCall(
  endpoint: Endpoint,
  request: ModelRequest,
  maxOutputTokens: number,
): Promise<Attempt<ModelReply>> {
  const connect = await loadConnector(endpoint, bodyPatches(endpoint));
  const modelAt = await loadModel(endpoint);
  const options = { ...encodeRequest(endpoint, request), maxOutputTokens, includeRawChunks: true };
  return async (progress, abortSignal) => {
    const { stream } = await modelAt(connect(progress)).doStream({ ...options, abortSignal });
    const streamed = await readStream(stream);
    const reply = decodeReply(streamed, endpoint.api, request);
    const { inputTokens: input, outputTokens: output } = streamed.usage ?? {};
    // A stream that broke off has counted only a part of its work.
    const used = {
      input: reply && input?.total,
      cachedInput: input?.cacheRead,
      cacheWrite: input?.cacheWrite,
      output: output?.total,
    };
    if (!reply) return { outcome: MALFORMED, used };
    if (wasTruncated(streamed, request))
      return { outcome: overflow("Ollama left out a part of the prompt"), used };
    if (request.canTrim && ranOutOfContext(streamed, maxOutputTokens))
      return { outcome: overflow("the context ended before the reply did"), used };
    return { outcome: { reply }, used };
  };
}

export async function prepareEmbedding(
  endpoint: Endpoint,
  values: string[],
): Promise<Attempt<number[][]>> {
  if (endpoint.provider === "anthropic") {
    throw invalid(
      `${endpoint.settings.model} gives no embeddings. Name an openai or google embedding model.`,
    );
  }
  const connect = await loadConnector(endpoint, [endpoint.settings.extra_body ?? {}]);
  const create = await loadProvider(endpoint);
  return async (progress, abortSignal) => {
    const model = create(connect(progress)).embeddingModel(endpoint.id);
    const { embeddings, usage } = await model.doEmbed({ values, abortSignal });
    const isWhole =
      embeddings.length === values.length &&
      embeddings.every(({ length }) => length > 0 && length === embeddings[0]?.length);
    return {
      outcome: isWhole ? { reply: embeddings } : MALFORMED,
      used: { input: usage?.tokens, cachedInput: 0, output: 0 },
    };
  };
}
