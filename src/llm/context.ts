// How a prompt and its reply are fitted into a model's context.

import { stringifyJson } from "../core/json.js";
import { sum } from "../util/arrays.js";
import type { Streamed } from "./decode.js";
import { imagesOf, TOKENS_PER_IMAGE } from "./images.js";
import type { Message, ModelRequest } from "./model.js";

/** Qwen3's authors recommend this much for thinking. */
export const DEFAULT_OUTPUT_TOKENS = 32_768;
/** The default limit is never lowered beyond this. */
export const MIN_OUTPUT_TOKENS = 1024;
/** Prose has about 4, and code and numbers have fewer. */
const BYTES_PER_TOKEN = 3;

/** An estimate, since each model has its own tokenizer. */
export function tokensIn(message: Message): number {
  const captions = imagesOf(message).map(({ caption }) => caption);
  const bytes = Buffer.byteLength(message.text + captions.join(""));
  if (message.role !== "assistant")
    return bytes / BYTES_PER_TOKEN + captions.length * TOKENS_PER_IMAGE;
  const written = Buffer.byteLength(stringifyJson(message.toolCall?.arguments ?? null));
  return Math.max((bytes + written) / BYTES_PER_TOKEN, message.reasoning?.tokens ?? 0);
}

export function promptTokens({ system, messages, tools = [] }: ModelRequest): number {
  const fixed = Buffer.byteLength(system + stringifyJson(tools.map((tool) => ({ ...tool }))));
  return Math.ceil(fixed / BYTES_PER_TOKEN + sum(messages.map(tokensIn)));
}

/** A reply may have half of a context. */
export function outputShareOf(context: number): number {
  return Math.ceil(context / 2);
}

/**
 * The default limit to try once a server has refused `output`, or undefined if the prompt has to
 * shrink instead. A caller that can trim its prompt does so before the reply loses its share.
 */
export function lowerLimit(output: number, context: number | undefined, canTrim: boolean) {
  if (context !== undefined && output > outputShareOf(context)) return outputShareOf(context);
  if ((context !== undefined && canTrim) || output <= MIN_OUTPUT_TOKENS) return undefined;
  return Math.max(MIN_OUTPUT_TOKENS, Math.floor(output / 2));
}

/** Whether the end of the context cut a reply off, before it reached its own limit. */
export function ranOutOfContext({ finish, usage }: Streamed, limit: number): boolean {
  if (finish?.raw === "model_context_window_exceeded") return true;
  const [input = 0, output = limit] = [usage?.inputTokens.total, usage?.outputTokens.total];
  // llama.cpp says only "length". It stops within a token or two of a multiple of 256.
  return finish?.raw === "length" && output < limit && (input + output + 2) % 256 <= 4;
}

/** Ollama drops what does not fit, and says nothing. It then counts fewer tokens than there were words. */
export function wasTruncated({ isFromOllama, usage }: Streamed, request: ModelRequest): boolean {
  const read = usage?.inputTokens.total;
  if (!isFromOllama || !read) return false;
  const texts = [request.system, ...request.messages.map(({ text }) => text)];
  return read < sum(texts.map((text) => text.match(/\S+/g)?.length ?? 0));
}
