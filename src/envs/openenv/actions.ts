import { tryOrUndefined } from "../../core/errors.js";
import { readPlainJson, writePlainJson } from "../../core/input/plain-json.js";
import { isList, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { isToolCall, type ToolCall } from "../../core/membership.js";
import type { Tool } from "../../core/spaces.js";
import type { AgentAction } from "../single/interface.js";
import { type CallChecker, callChecker } from "../single/tools.js";

/** How an agent's text and tool calls become one server's actions. */
export interface ActionMapping {
  readonly tools: readonly Tool[];
  /** Follows the first observation, where no tool says how to act. */
  readonly help?: string;
  /** The action's fields, or why it has none. */
  read(action: AgentAction): JsonObject | string;
  list?(observation: JsonObject): readonly Json[] | null;
}

const STEP = "step";
const MAX_LISTED = 256;

/** The schema of a tool environment is that of a tool call, or of OpenEnv's bare base class. */
export function mayHaveTools(schema: JsonObject): boolean {
  const names = Object.keys(fieldsOf(schema));
  return names.every((name) => ["type", "tool_name", "arguments"].includes(name));
}

export async function toolActions(tools: readonly Tool[]): Promise<ActionMapping> {
  const whyRefused = await callChecker(tools);
  const names = tools.map(({ name }) => name).join(", ");
  return {
    tools,
    read(action) {
      const call: Json = typeof action === "string" ? (jsonIn(action) ?? null) : action;
      if (!isToolCall(call))
        return `Call a tool, as {"name": ..., "arguments": {...}}. The tools are: ${names}.`;
      const { name, arguments: args = {} }: ToolCall = call;
      return whyRefused(name, args) ?? { type: "call_tool", tool_name: name, arguments: args };
    },
  };
}

/** An action with one field that matters is that field's value as text. Any other is one tool. */
export async function fieldActions(
  schema: JsonObject,
  observed: JsonObject,
): Promise<ActionMapping> {
  const properties = fieldsOf(schema);
  const { description = "Takes one action.", ...rest } = schema;
  const tool = {
    name: STEP,
    description: String(description),
    parameters: { ...rest, properties },
  };
  const whyRefused = await callChecker([tool]);
  const [only, another] = isList(schema.required) ? schema.required : Object.keys(properties);
  if (typeof only === "string" && another === undefined)
    return valueActions(only, tool.parameters, observed, whyRefused);
  return {
    tools: [tool],
    read(action) {
      const fields = typeof action === "string" ? jsonIn(action) : action.arguments;
      if (isObject(fields)) return whyRefused(STEP, fields) ?? fields;
      return `Call "${STEP}", or send a JSON object with the fields ${show(Object.keys(properties))}.`;
    },
  };
}

function valueActions(
  field: string,
  schema: JsonObject,
  observed: JsonObject,
  whyRefused: CallChecker,
): ActionMapping {
  const properties = fieldsOf(schema);
  const declared = resolved(properties[field], schema);
  const { title: _, ...shown } = declared;
  const help = `Reply with the value of "${field}": ${asText(shown)}`;
  const fixed = valuesOf(declared)?.map(asText) ?? null;
  const listed = ({ legal_actions: legal }: JsonObject) =>
    isList(legal) ? legal.map(asText) : fixed;
  return {
    tools: [],
    help,
    read(action) {
      const text = String(action);
      const value = jsonIn(text);
      const isWhole =
        isObject(value) && field in value && Object.keys(value).every((key) => key in properties);
      const readings = isWhole ? [value] : [{ [field]: text }, { [field]: text.trim() }];
      if (!isWhole && value !== undefined) readings.push({ [field]: value });
      const fitting = readings.find((fields) => whyRefused(STEP, fields) === undefined);
      return fitting ?? `${show(text)} is not an action here. ${help}`;
    },
    ...((fixed || "legal_actions" in fieldsOf(observed)) && { list: listed }),
  };
}

function fieldsOf({ properties }: JsonObject): JsonObject {
  const { metadata: _, ...fields } = isObject(properties) ? properties : ({} as JsonObject);
  return fields;
}

/** Pydantic puts an enum class under `$defs`. */
function resolved(declared: Json | undefined, { $defs }: JsonObject): JsonObject {
  const { $ref, ...own } = isObject(declared) ? declared : ({} as JsonObject);
  const shared = isObject($defs) ? $defs[String($ref).replace("#/$defs/", "")] : undefined;
  return { ...(isObject(shared) && shared), ...own };
}

function valuesOf({ enum: values, type, minimum, maximum }: JsonObject) {
  if (isList(values)) return values;
  if (type === "boolean") return [false, true];
  const length = Number(maximum) - Number(minimum) + 1;
  if (type !== "integer" || !(length <= MAX_LISTED)) return undefined;
  return Array.from({ length }, (_, index) => Number(minimum) + index);
}

export function asText(value: Json): string {
  return typeof value === "string" ? value : writePlainJson(value);
}

export function jsonIn(text: string): Json | undefined {
  return tryOrUndefined(() => readPlainJson(text));
}
