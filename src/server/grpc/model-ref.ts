import { parseObject } from "../../core/json.js";
import type { ModelRef } from "../../llm/model.js";
import type * as pb from "../../wire/generated/messages.js";

export function decodeModelRef(message: pb.ModelRef__Output | null): ModelRef {
  const { model, url, effort, temperature, maxOutputTokens, contextTokens, extraBodyJson } =
    message ?? {};
  return {
    model: model || undefined,
    url: url || undefined,
    effort,
    temperature,
    max_output_tokens: maxOutputTokens,
    context_tokens: contextTokens,
    extra_body: extraBodyJson ? parseObject(extraBodyJson, "extra_body") : undefined,
  };
}
