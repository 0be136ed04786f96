// A request in the form that the AI SDK takes, with what each provider needs beside it.

import type {
  JSONSchema7,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3ReasoningPart,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { JsonObject } from "../core/json.js";
import type { Api, Endpoint } from "./endpoint.js";
import { imagesOf } from "./images.js";
import type { Message, ModelRequest } from "./model.js";
import { ToolNames } from "./tool-names.js";

/** What a reply's `reasoning.data` holds. */
export interface ReasoningData {
  /** Claude's signed blocks, or OpenAI's encrypted items. */
  readonly parts: LanguageModelV3ReasoningPart[];
  /** A chat completion's reasoning, under the name that its server gave it. */
  readonly fields: Record<string, string>;
  /** What came with the text: Gemini's signature, or OpenAI's item id and phase. */
  readonly textOptions?: SharedV3ProviderOptions | undefined;
}

const CACHED = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Low detail is 512 pixels a side, so it loses nothing, and it bounds what an image costs. */
const LOW_DETAIL = { openai: { imageDetail: "low" } };

/** These go into the body directly, since the SDK drops an effort that it does not know. */
const EFFORT_FIELDS: Record<Api, (effort: string) => JsonObject> = {
  anthropic: (effort) => ({ output_config: { effort } }),
  google: (thinkingLevel) => ({ generationConfig: { thinkingConfig: { thinkingLevel } } }),
  responses: (effort) => ({ reasoning: { effort } }),
  chat: (effort) => ({ reasoning_effort: effort }),
};

export function bodyPatches({ api, settings }: Endpoint): JsonObject[] {
  const { effort, extra_body: extra = {} } = settings;
  return [effort === undefined ? {} : EFFORT_FIELDS[api](effort), extra];
}

export function encodeRequest(
  { api, id }: Endpoint,
  { system, messages, tools = [], schema, temperature }: ModelRequest,
): LanguageModelV3CallOptions {
  const names = new ToolNames(tools);
  const thoughts = messages.flatMap((message) => reasoningOf(message) ?? []);
  // DeepSeek wants the field on every turn, even on one that had no reasoning.
  const blank = Object.fromEntries(
    thoughts.flatMap(({ fields }) => Object.keys(fields).map((field) => [field, ""])),
  );
  const turns = messages.map((message) => encodeMessage(message, names, blank));
  // Claude caches only up to a mark, and charges for it, so a lone question gets none.
  const last = turns.at(-1);
  if (last && (tools.length > 0 || turns.length > 1))
    last.providerOptions = { ...last.providerOptions, ...CACHED };
  const holdsBlocks = id.includes("claude") && thoughts.some(({ parts }) => parts.length > 0);
  return {
    prompt: [{ role: "system", content: system, providerOptions: CACHED }, ...turns],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, parameters }) => ({
        type: "function",
        name: names.toProvider(name),
        description,
        inputSchema: parameters as JSONSchema7,
        // Otherwise the Responses API makes every optional field required.
        ...(api === "responses" && { strict: false }),
      })),
    }),
    ...(schema && { responseFormat: { type: "json", schema: schema as JSONSchema7 } }),
    ...(temperature !== undefined && { temperature }),
    providerOptions: {
      // Strict mode refuses any schema that has an optional field. With nothing stored, reasoning
      // comes back encrypted, which also works for accounts that retain no data.
      openai: { strictJsonSchema: false, ...(api === "responses" && { store: false }) },
      openaiCompatible: { strictJsonSchema: false },
      // A thinking block is bound to all that came before it, which changes when steps are dropped.
      anthropic: holdsBlocks
        ? { thinking: { type: "adaptive", blockBinding: { prefixMismatchBehavior: "drop_block" } } }
        : {},
    },
  };
}

function reasoningOf(message: Message): ReasoningData | undefined {
  if (message.role !== "assistant") return undefined;
  return message.reasoning?.data as ReasoningData | undefined;
}

function encodeMessage(
  message: Message,
  names: ToolNames,
  blank: Record<string, string>,
): LanguageModelV3Message {
  const { text } = message;
  if (message.role === "user") {
    const images = imagesOf(message).flatMap(({ caption, png }) => [
      { type: "text", text: caption } as const,
      { type: "file", mediaType: "image/png", data: png, providerOptions: LOW_DETAIL } as const,
    ]);
    return { role: "user", content: [{ type: "text", text }, ...images] };
  }
  if (message.role === "tool") {
    const { id: toolCallId, name } = message.toolCall;
    const result = { toolCallId, toolName: names.toProvider(name) };
    const output = { type: "text", value: text } as const;
    return { role: "tool", content: [{ type: "tool-result", ...result, output }] };
  }
  const { toolCall } = message;
  const { parts = [], fields, textOptions = {} } = reasoningOf(message) ?? {};
  const content: Extract<LanguageModelV3Message, { role: "assistant" }>["content"] = [...parts];
  if (text !== "" || !toolCall) content.push({ type: "text", text, providerOptions: textOptions });
  if (toolCall) {
    content.push({
      type: "tool-call",
      toolCallId: toolCall.id,
      toolName: names.toProvider(toolCall.name),
      input: toolCall.arguments,
      providerOptions: (toolCall.signature ?? {}) as SharedV3ProviderOptions,
    });
  }
  const providerOptions = { openaiCompatible: { ...blank, ...fields } };
  return { role: "assistant", content, providerOptions };
}
