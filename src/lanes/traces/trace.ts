import { z } from "zod";
import { parseWith } from "../../core/input/located.js";
import type { Json } from "../../core/json.js";
import { MAX_SEED } from "../../core/random.js";
import { anyValue } from "../../wrappers/options.js";
import { changeSchema } from "./changes.js";

export const TRACE_FORMAT = "rigline-trace";
/** Version 2 adds `arrays`. A trace that has none is written as version 1. */
const VERSIONS = [1, 2] as const;

const bytes = z.custom<Uint8Array | string>(
  (item) => typeof item === "string" || item instanceof Uint8Array,
  "expected base64 text",
);

const outcome = { reward: z.number(), terminated: z.boolean(), truncated: z.boolean() };

/** What a bare environment received and returned. A reset has no action. */
const bareStep = z.object({
  env: z.string(),
  action: anyValue.optional(),
  staged: z.boolean(),
  observation: anyValue,
  ...outcome,
  reward: z.custom<number>((reward) => typeof reward === "number"),
  info: anyValue,
});

/** What the agent saw, and under `environment` what really happened meanwhile. */
const seen = { observation: anyValue, info: anyValue, environment: z.array(bareStep) };

export const stepSchema = z.object({
  /** The changes through members that came just before the action. */
  changes: z.array(changeSchema).optional(),
  action: anyValue,
  /** The dtype of each tensor leaf of the action, where a Box's was not its space's. */
  action_dtypes: z.array(z.string().nullable()).optional(),
  ...seen,
  ...outcome,
  blocked: z.string().optional(),
  hand_off: z.string().optional(),
  /** The words that a language model gave with the action. */
  said: z.string().optional(),
  fault: z.string().optional(),
});

const traceSchema = z.object({
  format: z.literal(TRACE_FORMAT),
  version: z.literal(VERSIONS, `this release reads trace versions ${VERSIONS.join(" and ")}`),
  env: z.string(),
  /** These two are typed JSON, kept as text so that their types survive. */
  env_kwargs: z.string().optional(),
  options: z.string().optional(),
  success: anyValue.optional(),
  max_episode_steps: z.int().min(1).optional(),
  seed: z.union([z.int().min(0), z.bigint().min(0n).max(MAX_SEED)]),
  hook_seed: z.int().min(0).optional(),
  task: z.string().optional(),
  epoch: z.int().optional(),
  wrappers: z.array(anyValue),
  /** For readers. A replay takes the values, with their types, from the first entry of `wrappers`. */
  parameters: z.record(z.string(), anyValue).optional(),
  /** The changes through members that came before the reset. Null if there were too many to keep. */
  changes: z.array(changeSchema).nullable().optional(),
  start: z.object(seen),
  steps: z.array(stepSchema),
  /** Absent after a fault, or if the episode did not end. */
  result: z
    .object({
      success: z.boolean().optional(),
      score: z.number().optional(),
      env_return: z.number(),
      legs: anyValue.optional(),
      info: anyValue.optional(),
    })
    .optional(),
  /** The large arrays that the steps name, by hash: as bytes, or in a file as base64. */
  arrays: z.record(z.string(), bytes).optional(),
});

/** One recorded episode, as plain data. */
export type Trace = z.output<typeof traceSchema>;
export type TraceStep = Trace["steps"][number];

export function parseTrace(data: Json): Trace {
  return parseWith(traceSchema, data);
}
