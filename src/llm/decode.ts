// A reply, read from the AI SDK's stream.

import type {
  LanguageModelV3FinishReason,
  LanguageModelV3ReasoningPart,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
  LanguageModelV3Usage,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import { isObject, type JsonObject, tryParseJson } from "../core/json.js";
import { getOrSet } from "../util/cache.js";
import type { ReasoningData } from "./encode.js";
import type { Api } from "./endpoint.js";
import type { ModelReply, ModelRequest, ModelToolCall } from "./model.js";
import { ToolNames } from "./tool-names.js";

/** All that a stream held. */
export interface Streamed {
  text: string;
  textOptions?: SharedV3ProviderOptions | undefined;
  readonly thoughts: Map<string, LanguageModelV3ReasoningPart>;
  readonly calls: LanguageModelV3ToolCall[];
  /** Servers differ in what they call it, and some refuse the other name. */
  reasoningField?: string | undefined;
  isFromOllama?: boolean;
  hasUnreadableCall?: boolean;
  finish?: LanguageModelV3FinishReason;
  usage?: LanguageModelV3Usage;
}

interface ChatChunk {
  readonly system_fingerprint?: unknown;
  readonly choices?: readonly { readonly delta?: JsonObject }[];
}

const MALFORMED_REPLY: ModelReply = { text: "", toolCalls: [], finish: "malformed" };
const END_OF_THOUGHT = "</think>";
/** The reasons that vLLM and DeepSeek give when they stop a reply for trouble of their own. */
const WAS_ABORTED = /^(abort|error|insufficient_system_resource)$/;

/** Throws what the provider reports in the stream, unless the model wrote a tool call that cannot be read. */
export async function readStream(stream: ReadableStream<LanguageModelV3StreamPart>) {
  const streamed: Streamed = { text: "", thoughts: new Map(), calls: [] };
  try {
    for await (const part of stream) take(streamed, part);
  } catch (error) {
    if (!isAboutToolCall(error)) throw error;
    streamed.hasUnreadableCall = true;
  }
  return streamed;
}

function take(streamed: Streamed, part: LanguageModelV3StreamPart): void {
  switch (part.type) {
    case "text-start":
    case "text-delta":
    case "text-end":
      if (part.type === "text-delta") streamed.text += part.delta;
      streamed.textOptions = part.providerMetadata ?? streamed.textOptions;
      break;
    case "reasoning-start":
    case "reasoning-delta":
    case "reasoning-end": {
      const thought = getOrSet(streamed.thoughts, part.id, newThought);
      if (part.type === "reasoning-delta") thought.text += part.delta;
      if (part.providerMetadata) thought.providerOptions = part.providerMetadata;
      break;
    }
    case "tool-call":
      streamed.calls.push(part);
      break;
    case "raw": {
      const { system_fingerprint: fingerprint, choices }: ChatChunk = Object(part.rawValue);
      const delta = choices?.[0]?.delta;
      streamed.reasoningField ??= ["reasoning_content", "reasoning"].find((name) => delta?.[name]);
      streamed.isFromOllama ||= fingerprint === "fp_ollama";
      break;
    }
    case "finish":
      streamed.finish = part.finishReason;
      streamed.usage = part.usage;
      break;
    case "error":
      throw part.error;
  }
}

function newThought(): LanguageModelV3ReasoningPart {
  return { type: "reasoning", text: "" };
}

/** The SDK fails a whole stream for one call with no name, or with arguments that are not text. */
function isAboutToolCall(error: unknown): boolean {
  const { name, data, value } = Object(error);
  if (name === "AI_InvalidResponseDataError") return isObject(data) && "function" in data;
  const { choices }: ChatChunk = Object(value);
  return name === "AI_TypeValidationError" && Object(choices?.[0]?.delta?.tool_calls).length > 0;
}

/** Undefined if the stream ended before the provider said that the reply was over. */
export function decodeReply(
  streamed: Streamed,
  api: Api,
  { tools, schema }: ModelRequest,
): ModelReply | undefined {
  const { finish } = streamed;
  if (streamed.hasUnreadableCall || /MALFORMED|TOOL_CALL/.test(finish?.raw ?? ""))
    return MALFORMED_REPLY;
  if (!finish || finish.unified === "error") return undefined;
  if (finish.unified === "other" && (!finish.raw || WAS_ABORTED.test(finish.raw))) return undefined;
  const mayHoldThoughts = api === "chat" && streamed.thoughts.size === 0;
  const text = mayHoldThoughts ? afterThoughts(streamed.text, Boolean(schema)) : streamed.text;
  if (finish.unified === "length") return { text, toolCalls: [], finish: "length" };
  if (finish.unified === "content-filter") return { text, toolCalls: [], finish: "refusal" };
  const names = new ToolNames(tools);
  const toolCalls = streamed.calls.map((call) => decodeCall(call, names));
  const data = reasoningData(streamed) as JsonObject | undefined;
  const tokens = streamed.usage?.outputTokens.total ?? 0;
  return { text, toolCalls, finish: "stop", ...(data && { reasoning: { data, tokens } }) };
}

/** A server with no reasoning parser leaves thoughts in the text, and Qwen's have no opening tag. */
function afterThoughts(text: string, isJson: boolean): string {
  // A JSON answer may quote the tag.
  if (isJson && isObject(tryParseJson(text))) return text;
  const end = isJson ? text.indexOf(END_OF_THOUGHT) : text.lastIndexOf(END_OF_THOUGHT);
  if (end >= 0) return text.slice(end + END_OF_THOUGHT.length).trimStart();
  return text.trimStart().startsWith("<think>") ? "" : text;
}

function reasoningData(streamed: Streamed): ReasoningData | undefined {
  const { reasoningField: field, textOptions } = streamed;
  const parts = [...streamed.thoughts.values()];
  if (field) return { parts: [], fields: { [field]: parts.map(({ text }) => text).join("") } };
  return parts.length > 0 || textOptions ? { parts, fields: {}, textOptions } : undefined;
}

function decodeCall(call: LanguageModelV3ToolCall, names: ToolNames): ModelToolCall {
  const given = tryParseJson(call.input.trim() || "{}");
  const written = isObject(given)
    ? { arguments: given }
    : { arguments: {}, malformedArguments: call.input };
  // Gemini refuses a history whose calls lack their thought signatures, by either of its APIs.
  const { google, openaiCompatible } = call.providerMetadata ?? {};
  const signed = (google ?? openaiCompatible) as JsonObject | undefined;
  const signature = signed && { signature: { google: signed } };
  return { id: call.toolCallId, name: names.fromProvider(call.toolName), ...written, ...signature };
}
