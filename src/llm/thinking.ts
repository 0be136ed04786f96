import type { ReasoningData } from "./encode.js";
import type { Reasoning } from "./model.js";

/** As much of a model's thinking as its provider shows in plain text. */
export function thinkingIn(reasoning: Reasoning | undefined): string {
  const { parts = [], fields = {} } = (reasoning?.data ?? {}) as Partial<ReasoningData>;
  return parts.map(({ text }) => text).join("\n") || (Object.values(fields)[0] ?? "");
}
