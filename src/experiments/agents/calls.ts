import {
  isObject,
  type Json,
  type JsonObject,
  stringifyJson,
  tryParseJson,
} from "../../core/json.js";
import { isToolCall } from "../../core/membership.js";
import type { Tool } from "../../core/spaces.js";

/** A tool whose arguments are all required strings. */
export function stringTool(name: string, description: string, ...keys: string[]): Tool {
  const properties = Object.fromEntries(keys.map((key) => [key, { type: "string" }]));
  return { name, description, parameters: { type: "object", properties, required: keys } };
}

/** For a model that acts by text. */
export function showTools(tools: readonly Tool[]): string {
  const lines = tools.map(
    ({ name, description, parameters }) =>
      `- ${name} ${stringifyJson(parameters.properties ?? {})}: ${description}`,
  );
  const how = 'To use one, give its name and a JSON object as your action: NAME {"key": "value"}';
  return [how, ...lines].join("\n");
}

export interface AgentToolCall<T extends Tool> {
  readonly tool: T;
  /** Undefined where they cannot be read. */
  readonly given: JsonObject | undefined;
}

/** The call that an action makes to one of these tools, as a tool call or as text. */
export function callIn<T extends Tool>(
  action: Json,
  tools: readonly T[],
): AgentToolCall<T> | undefined {
  const [, word, rest = ""] =
    /^([\w-]+)\s*(.*)$/s.exec(typeof action === "string" ? action : "") ?? [];
  const name = isToolCall(action) ? action.name : word;
  const tool = tools.find((each) => each.name === name);
  if (!tool) return undefined;
  return { tool, given: isToolCall(action) ? (action.arguments ?? {}) : argumentsIn(rest, tool) };
}

function argumentsIn(text: string, { parameters }: Tool): JsonObject | undefined {
  if (!text.startsWith("{")) {
    const [only, ...others] = Object.keys(parameters.properties ?? {});
    if (text === "") return {};
    return only !== undefined && others.length === 0 ? { [only]: text } : undefined;
  }
  const value = tryParseJson(text);
  return isObject(value) ? value : undefined;
}

export const UNREADABLE_ARGUMENTS = "Give the tool's arguments as one JSON object.";
