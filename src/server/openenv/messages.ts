// What a client sends with a reset or a step, and Rigline's spaces and values in OpenEnv's form,
// where every action and observation is an object.

import { isFloat, scalarAt, type Tensor } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import { invalid, RiglineError } from "../../core/errors.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import { MAX_SEED } from "../../core/random.js";
import { type Space, showSpace, type TensorSpace, type Tool } from "../../core/spaces.js";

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

export function schemasOf({ actionSpace, observationSpace }: Description): JsonObject {
  const observation =
    observationSpace.kind === "dict"
      ? schemaOf(observationSpace)
      : objectOf({ value: schemaOf(observationSpace) });
  const state = objectOf({
    episode_id: { type: ["string", "null"] },
    step_count: { type: "integer", minimum: 0 },
    done: { type: "boolean" },
    rigline: { type: "object" },
  });
  return {
    // With exactly one required field, trainers put a model's bare reply in it.
    action: { title: "RiglineAction", ...objectOf({ action: schemaOf(actionSpace) }) },
    observation: { title: "RiglineObservation", ...observation },
    state: { title: "RiglineState", ...state },
  };
}

export function observationFields(space: Space, value: Json): JsonObject {
  return space.kind === "dict" && isObject(value) ? value : { value };
}

function objectOf(properties: JsonObject): JsonObject {
  return { type: "object", properties, required: Object.keys(properties) };
}

export function schemaOf(space: Space): JsonObject {
  switch (space.kind) {
    case "dict":
      return objectOf(
        Object.fromEntries(space.spaces.map((child, i) => [space.keys[i], schemaOf(child)])),
      );
    case "tuple":
      return { ...listOf(space.spaces.length), prefixItems: space.spaces.map(schemaOf) };
    case "text": {
      const { minLength, maxLength } = space;
      return { type: "string", minLength, ...(maxLength !== undefined && { maxLength }) };
    }
    case "agent_action":
      if (space.tools.length === 0) return { type: "string" };
      return { anyOf: [{ type: "string" }, ...space.tools.map(callSchema)] };
    case "json":
      return {};
    case "sequence":
    case "one_of":
    case "graph":
      return { description: showSpace(space) };
    default:
      return { description: showSpace(space), ...tensorSchema(space) };
  }
}

function callSchema({ name, description, parameters }: Tool): JsonObject {
  return { description, ...objectOf({ name: { const: name }, arguments: parameters }) };
}

function listOf(length: number): JsonObject {
  return { type: "array", minItems: length, maxItems: length };
}

function tensorSchema({ kind, dtype, shape, low, high }: TensorSpace): JsonObject {
  const type = dtype === "bool" ? "boolean" : isFloat(dtype) ? "number" : "integer";
  // A Box's bounds are not enforced, so only its description gives them.
  const isBounded = kind !== "box" && low.data.length > 0;
  const bounds = isBounded && { minimum: extreme(low, -1), maximum: extreme(high, 1) };
  return shape.reduceRight<JsonObject>((items, length) => ({ ...listOf(length), items }), {
    type,
    ...bounds,
  });
}

function extreme(bound: Tensor, sign: 1 | -1): Json {
  const values = Array.from({ length: bound.data.length }, (_, index) => scalarAt(bound, index));
  return values.reduce((best, value) => (value > best === sign > 0 ? value : best));
}
