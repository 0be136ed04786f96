// The settings that shape a model's replies. Each may come from the config or from a caller.

import { z } from "zod";
import { notAllowed } from "../core/errors.js";
import { parseWith } from "../core/input/located.js";
import { definedFields, isObject, type Json, type JsonObject } from "../core/json.js";

/** The allow-list, the caps and the reading of a reply depend on these fields of a request. */
const OWN_FIELDS = [
  "model",
  "messages",
  "input",
  "contents",
  "stream",
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "maxOutputTokens",
];

function ownFieldIn(body: JsonObject): string | undefined {
  const given = { ...body, ...(isObject(body.generationConfig) && body.generationConfig) };
  return OWN_FIELDS.find((field) => field in given);
}

const extraBody = z.record(z.string(), z.custom<Json>()).superRefine((body, context) => {
  const field = ownFieldIn(body);
  if (field === undefined) return;
  const advice = field.startsWith("max") ? "Set max_output_tokens instead" : "Leave it out";
  context.addIssue({
    code: "custom",
    message: `the field "${field}" cannot be changed here. ${advice}`,
  });
});

export const modelOptionsSchema = z.strictObject({
  /** In the provider's own words. */
  effort: z.string().min(1).max(100).optional(),
  temperature: z.number().min(0).optional(),
  max_output_tokens: z.int().min(1).optional(),
  context_tokens: z.int().min(1).optional(),
  /** Merged into each request, as a JSON merge patch. */
  extra_body: extraBody.optional(),
});

export type ModelOptions = z.output<typeof modelOptionsSchema>;

export const MODEL_OPTIONS = modelOptionsSchema.keyof().options;

/** The options among these fields that are set. */
export function optionsIn(fields: ModelOptions): JsonObject {
  return definedFields(Object.fromEntries(MODEL_OPTIONS.map((name) => [name, fields[name]])));
}

/** A caller's options over the config's. Only the operator may overrule the config, or add to a request. */
export function mergeOptions(
  configured: ModelOptions,
  asked: ModelOptions,
  isOperator: boolean,
): ModelOptions {
  const given = parseWith(modelOptionsSchema, optionsIn(asked));
  for (const name of isOperator ? [] : MODEL_OPTIONS) {
    const isFixed = name === "extra_body" || configured[name] !== undefined;
    if (!isFixed || given[name] === undefined || given[name] === configured[name]) continue;
    throw notAllowed(`On this server only the operator sets this model's ${name}. Leave it out.`);
  }
  return { ...optionsIn(configured), ...given };
}
