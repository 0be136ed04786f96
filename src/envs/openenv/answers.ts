import { isList, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { CopyFailure } from "../single/copies.js";
import { asText } from "./actions.js";

/** The server's answer to a reset or a step. */
export interface RemoteAnswer {
  readonly fields: JsonObject;
  readonly metadata: JsonObject;
  readonly reward: number;
  readonly done: boolean;
}

export function readAnswer(data: JsonObject, ignored: readonly string[]): RemoteAnswer {
  const { observation, reward = null, done = false } = data;
  const isReward = reward === null || ["number", "boolean"].includes(typeof reward);
  if (!isObject(observation) || !isReward || typeof done !== "boolean")
    throw new CopyFailure(`expected {observation, reward, done}, got ${show(data)}.`);
  const metadata = data.metadata ?? observation.metadata;
  return {
    fields: without(observation, ["metadata", ...ignored]),
    metadata: isObject(metadata) ? without(metadata, ignored) : {},
    reward: Number(reward),
    done,
  };
}

/** The state, less the id that is new in each episode. */
export function readState(state: JsonObject, ignored: readonly string[]): JsonObject {
  return without(state, ["episode_id", ...ignored]);
}

/** A tool environment's reset has no fields, so it puts its task in the metadata. */
export function openingFields({ fields, metadata }: RemoteAnswer): JsonObject {
  return Object.keys(fields).length > 0 ? fields : metadata;
}

/** The observation's flags are there too, for a success rule to read. */
export function infoOf({ fields, metadata }: RemoteAnswer): JsonObject {
  const flags = Object.entries(fields).filter(([, value]) => typeof value === "boolean");
  // Another Rigline's facts would be taken for ours.
  const { rigline, ...rest } = metadata;
  return {
    ...Object.fromEntries(flags),
    ...rest,
    ...(rigline !== undefined && { remote: rigline }),
  };
}

/** A lone text as it is, and otherwise a line for each field that holds something. */
export function textOf(fields: JsonObject): string {
  const filled = Object.entries(fields).filter(([, value]) => value !== null && value !== "");
  const [[, first] = []] = filled;
  if (filled.length === 1 && typeof first === "string") return first;
  return filled.map(([name, value]) => `${name}: ${asText(value)}`).join("\n");
}

/** What a tool said, out of MCP's envelope. A tool that could not be reached is a fault. */
export function readToolResult({ tool_name, result = null, error, ...rest }: JsonObject) {
  const { error_type: type, message = null } = isObject(error) ? error : ({} as JsonObject);
  if (type === "transport_error" || type === "timeout")
    throw new CopyFailure(`the tool ${show(tool_name)} gave ${type}: ${asText(message)}`);
  const said = type === undefined ? contentOf(result) : asText(message);
  const others = Object.entries(rest).filter(([, value]) => value !== said);
  const text = [said, textOf(Object.fromEntries(others))].filter(Boolean).join("\n");
  return { text, invalid: type !== undefined || (isObject(result) && result.is_error === true) };
}

function contentOf(result: Json): string {
  if (!isObject(result) || !isList(result.content)) return result === null ? "" : asText(result);
  const parts = result.content.filter(isObject);
  return parts.map(({ text, type = null }) => text ?? `(${asText(type)} content)`).join("\n");
}

function without(object: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)));
}
