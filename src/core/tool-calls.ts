import { canonicalJson, isObject, type Json, type JsonObject } from "./json.js";
import { isToolCall } from "./membership.js";
import type { Space, Tool } from "./spaces.js";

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

const CALL = /^(\w+)\s*\((.*)\)$/s;
const STRING = String.raw`'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"`;
const SCALAR = String.raw`${STRING}|-?\d+(?:\.\d+)?|[Tt]rue|[Ff]alse`;
const LIST = String.raw`\[\s*(?:(?:${SCALAR})\s*(?:,\s*|(?=\])))*\]`;
const ARGUMENT = new RegExp(String.raw`(?:(\w+)\s*=\s*)?(${SCALAR}|${LIST})\s*(?:,\s*|$)`, "gys");
const ITEM = new RegExp(SCALAR, "gs");
const ESCAPES: Readonly<Record<string, string>> = {
  n: "\n",
  r: "\r",
  t: "\t",
  "\\": "\\",
  "'": "'",
  '"': '"',
};
const MAX_CALL_LENGTH = 100_000;

/** The tool call that a text such as `fill('12', value="Ann")` spells. It takes only literals. */
export function writtenCall(
  text: string,
  tools: readonly Tool[],
): { name: string; arguments: JsonObject } | undefined {
  if (tools.length === 0 || text.length > MAX_CALL_LENGTH) return undefined;
  const [, name, inside = ""] = CALL.exec(text.trim()) ?? [];
  const tool = tools.find((each) => each.name === name);
  if (!tool) return undefined;
  const { properties } = tool.parameters;
  const declared = isObject(properties) ? properties : {};
  const given = new Map<string, Json>();
  let unread = inside.trim().length;
  for (const [whole, keyword, literal = ""] of inside.trim().matchAll(ARGUMENT)) {
    const key = keyword ?? Object.keys(declared)[given.size];
    if (key === undefined || given.has(key)) return undefined;
    const schema = declared[key];
    const isText = isObject(schema) && schema.type === "string";
    // Models often leave the quotes off an id.
    given.set(key, isText && /^\d+$/.test(literal) ? literal : literalValue(literal));
    unread -= whole.length;
  }
  return unread === 0 ? { name: tool.name, arguments: Object.fromEntries(given) } : undefined;
}

function literalValue(literal: string): Json {
  if (literal.startsWith("[")) return (literal.match(ITEM) ?? []).map(literalValue);
  if (/^[tf]/i.test(literal)) return /^t/i.test(literal);
  if (!/^['"]/.test(literal)) return Number(literal);
  return literal
    .slice(1, -1)
    .replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)/gs, (whole, code: string) =>
      code.length > 1
        ? String.fromCharCode(Number.parseInt(code.slice(1), 16))
        : (ESCAPES[code] ?? whole),
    );
}
