import { z } from "zod";
import type { JsonObject } from "../../core/json.js";
import { chainSchema, legSchema } from "../chain.js";
import type { StockHook } from "../hook.js";
import { STOCK_HOOKS } from "../hooks/index.js";
import { parametersSchema } from "../parameters.js";
import { stageSchema } from "../stage.js";
import { codeSchema, WRAPPER_NAMES } from "./parse.js";

const reference = (name: string) => ({ $ref: `#/definitions/${name}` });

const holdingOnly = (key: string, value: JsonObject) => ({
  type: "object",
  properties: { [key]: value },
  required: [key],
  additionalProperties: false,
});

/** The options that are checked by hand, where zod has no more to say than "any value". */
const REFINED = new Map<unknown, JsonObject>([
  [legSchema.shape.wrappers, reference("wrappers")],
  [
    legSchema.shape.success,
    {
      anyOf: [
        { enum: ["terminated", "truncated", "positive_reward"] },
        holdingOnly("return_at_least", { type: "number" }),
        holdingOnly("info", { type: "string" }),
      ],
    },
  ],
  [
    stageSchema.shape.seed,
    { anyOf: [{ type: "integer", minimum: 0 }, holdingOnly("$int", { type: "string" })] },
  ],
]);

/** A JSON Schema of wrapper sets, for editors and for models that write them. */
export function wrappersJsonSchema(): JsonObject {
  const hooks = [...STOCK_HOOKS.values()];
  const entries = Object.entries(WRAPPER_NAMES).map(([name, kind]) => [name, reference(kind)]);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Rigline wrapper set",
    allOf: [reference("wrappers")],
    definitions: {
      wrappers: {
        description: "Wrappers, innermost first.",
        type: "array",
        items: {
          type: "object",
          properties: { ...Object.fromEntries(entries), parameters: reference("parameters") },
          additionalProperties: false,
          minProperties: 1,
          maxProperties: 1,
        },
      },
      stage: {
        description: "Replays actions after the reset, so that the episode starts elsewhere.",
        ...convert(stageSchema),
        anyOf: [{ required: ["actions"] }, { required: ["by_task"] }],
      },
      contract: {
        description: "Hooks on each step: a stock hook, or code.",
        anyOf: [...hooks.map((hook) => hook.name), "code"].map(reference),
      },
      chain: {
        description: "Runs further environments in the same episode, under one budget.",
        ...convert(chainSchema),
      },
      parameters: {
        description: "Values of the environment's parameters. It must be the set's first entry.",
        ...convert(parametersSchema),
      },
      code: convert(codeSchema),
      ...Object.fromEntries(hooks.map((hook) => [hook.name, hookSchema(hook)])),
    },
  };
}

function hookSchema({ name, description, options }: StockHook): JsonObject {
  const use = z.literal(name).describe(description);
  return { description, ...convert(z.strictObject({ use, ...options.shape })) };
}

function convert(schema: z.ZodType): JsonObject {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    target: "draft-7",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      Object.assign(jsonSchema, REFINED.get(zodSchema));
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return converted as JsonObject;
}
