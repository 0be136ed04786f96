// Rigline's spaces and values in OpenEnv's form, where every action and observation is an object.

import { isFloat, scalarAt, type Tensor } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import { isObject, type Json, type JsonObject } from "../../core/json.js";
import { type Space, showSpace, type TensorSpace, type Tool } from "../../core/spaces.js";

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

function schemaOf(space: Space): JsonObject {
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
