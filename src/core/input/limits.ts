import { z } from "zod";
import { type ErrorCode, invalid, RiglineError } from "../errors.js";
import type { Json } from "../json.js";

export const MEGABYTE = 2 ** 20;

/** Protobuf holds no message of 2 GiB. */
const MAX_MB = 2047;

/** Chains nested deeper than this would only exhaust the stack. */
export const MAX_CHAIN_DEPTH = 16;
export const MAX_CODE_LENGTH = 1_048_576;

const count = z.int().min(1);

/** The config's `limits` key: what a server takes from its clients. */
export const limitsSchema = z.strictObject({
  message_mb: count.max(MAX_MB).default(1024),
  http_message_mb: count.max(256).default(16),
  model_mb: count.max(MAX_MB).default(512),
  document_mb: count.max(256).default(64),
  lanes: count.max(2 ** 24).default(65_536),
  total_lanes: count.default(1_048_576),
  streams: count.default(16_384),
  calls_per_second: count.default(20_000),
  lessons: count.default(100_000),
  wrappers: count.max(4096).default(1024),
  chain_depth: count.max(MAX_CHAIN_DEPTH).default(MAX_CHAIN_DEPTH),
  nesting: count.max(1000).default(200),
  stage_actions: count.default(100_000),
  code_characters: count.max(MAX_CODE_LENGTH).default(65_536),
});

export type Limits = z.output<typeof limitsSchema>;

export const DEFAULT_LIMITS: Limits = limitsSchema.parse({});

/** `fact` says what was asked for. The rest of the sentence names the setting. */
export function overLimit(limits: Limits, setting: keyof Limits, fact: string): string {
  const limit = `${limits[setting].toLocaleString("en-US")}${setting.endsWith("_mb") ? " MB" : ""}`;
  return `${fact}, over the limit of ${limit} (limits.${setting} in the server's config).`;
}

export function checkBytes(
  limits: Limits,
  setting: keyof Limits & `${string}_mb`,
  what: string,
  bytes: number,
  code: ErrorCode = "invalid_argument",
): void {
  if (bytes <= limits[setting] * MEGABYTE) return;
  const megabytes = Math.ceil((10 * bytes) / MEGABYTE) / 10;
  const fact = `${what} is ${megabytes.toLocaleString("en-US")} MB`;
  throw new RiglineError(code, overLimit(limits, setting, fact));
}

/** Refuses data so deep that a walk through it could exhaust the stack. */
export function checkNesting(limits: Limits, what: string, data: Json): void {
  let level = [data];
  for (let depth = 1; level.length > 0; depth++) {
    const containers = level.filter((value) => typeof value === "object" && value !== null);
    if (containers.length > 0 && depth > limits.nesting) {
      const fact = `${what} nests at least ${depth} deep`;
      throw invalid(overLimit(limits, "nesting", fact));
    }
    level = containers.flatMap((container): Json[] => Object.values(container));
  }
}
