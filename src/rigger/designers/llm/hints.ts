// Tells a block's reason that only refuses from one that tells the agent what to do.

import { isList, isObject, type Json } from "../../../core/json.js";

/** The stock hooks' own reasons are no longer. More words have room for advice in any wording. */
export const MAX_REASON_WORDS = 6;

/** Shorter words, such as "in" and "on", name nothing. */
const NAME = /^(\p{L}{3,}|\d+)$/u;

/** Whether a reason is long, or names some part of `actions` that is not in what it blocked. */
export function givesHint(reason: string, blocked: Json, actions: readonly Json[]): boolean {
  const words = wordsIn(reason);
  if (words.length > MAX_REASON_WORDS) return true;
  const [own, others] = [new Set(wordsIn(blocked)), new Set(wordsIn(actions))];
  return words.some((word) => NAME.test(word) && others.has(word) && !own.has(word));
}

function wordsIn(value: Json): string[] {
  if (isList(value)) return value.flatMap(wordsIn);
  if (isObject(value)) return Object.values(value).flatMap(wordsIn);
  return `${value ?? ""}`.toLowerCase().match(/\p{L}+|\d+/gu) ?? [];
}
