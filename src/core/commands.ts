import { canonicalJson, isObject, type Json } from "./json.js";
import { isToolCall } from "./membership.js";
import type { Space, Tool } from "./spaces.js";
import { writtenCall } from "./written-call.js";

export function toolsOf(space: Space): readonly Tool[] {
  return space.kind === "agent_action" ? space.tools : [];
}

/**
 * One spelling for an agent's action, so that a rule cannot be dodged by respelling it: lower case
 * with single spaces, and a tool call as its name and then its arguments' values, even one that
 * is written as text.
 */
export function commandOf(given: Json, tools: readonly Tool[]): string {
  const action: Json = (typeof given === "string" && writtenCall(given, tools)) || given;
  const words = isToolCall(action)
    ? [action.name, ...valuesInOrder(action.arguments ?? {}, action.name, tools)]
    : [action];
  const text = words.map((word) => (typeof word === "string" ? word : canonicalJson(word)));
  return text.join(" ").trim().replace(/\s+/g, " ").toLowerCase().normalize();
}

function valuesInOrder(
  given: Readonly<Record<string, Json>>,
  name: string,
  tools: readonly Tool[],
): Json[] {
  const properties = tools.find((tool) => tool.name === name)?.parameters.properties;
  const declared = isObject(properties) ? Object.keys(properties) : [];
  return [...new Set([...declared, ...Object.keys(given).sort()])]
    .filter((key) => Object.hasOwn(given, key))
    .map((key) => given[key] ?? null);
}
