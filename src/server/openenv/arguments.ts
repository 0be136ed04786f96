// What a client sends with a reset or a step.

import { invalid, RiglineError } from "../../core/errors.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import { MAX_SEED } from "../../core/random.js";
import type { Space } from "../../core/spaces.js";

/** Whatever else a reset is given goes to the environment as its options. */
export function readReset(data: JsonObject) {
  const { seed = null, episode_id: id = null, group = null, ...options } = data;
  if (seed !== null && !(isInteger(seed) && seed >= 0 && seed <= MAX_SEED)) {
    throw invalid(`A seed is a whole number from 0 to 2^64 - 1, not ${show(seed)}.`);
  }
  if (id !== null && typeof id !== "string") {
    throw invalid(`An episode_id is a string, not ${show(id)}.`);
  }
  if (group !== null && !isInteger(group) && (typeof group !== "string" || group === "")) {
    throw invalid(`A group key is an integer or some text, not ${show(group)}.`);
  }
  return {
    seed: seed === null ? undefined : BigInt(seed),
    id: id ?? undefined,
    group: group === null ? "" : String(group),
    options: Object.keys(options).length > 0 ? stringifyJson(options) : undefined,
  };
}

export function readAction(space: Space, data: JsonObject): Json {
  requireFields(data, "action");
  const { action: given = null } = data;
  // Trainers parse a model's reply as JSON where they can, so the text "42" comes as a number.
  const wasText =
    (space.kind === "text" || space.kind === "agent_action") &&
    given !== null &&
    typeof given !== "string" &&
    !isObject(given);
  const action = wasText ? writePlainJson(given) : given;
  const problem = misfit(space, action, "ignored");
  if (problem === undefined) return action;
  throw new RiglineError("invalid_action", `The action is refused: ${problem}.`);
}

export function readToolCall(name: Json | undefined, given: Json | undefined) {
  const args = given ?? {};
  if (typeof name === "string" && isObject(args)) return { name, arguments: args };
  throw new RiglineError(
    "invalid_action",
    `A tool call has a name and an object of arguments, not ${show(name)} and ${show(args)}.`,
  );
}

/** Every OpenEnv action may also carry `metadata`. */
export function requireFields(data: JsonObject, required: string, ...optional: string[]): void {
  const known = [required, ...optional, "metadata"];
  const keys = Object.keys(data);
  if (keys.includes(required) && keys.every((key) => known.includes(key))) return;
  throw new RiglineError(
    "invalid_action",
    `This step takes the fields ${show([required, ...optional])}, not ${show(keys)}. See /schema.`,
  );
}

function isInteger(value: Json): value is number | bigint {
  return typeof value === "bigint" || Number.isSafeInteger(value);
}
