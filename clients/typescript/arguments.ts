import { batchOf } from "../../dist/core/batch.js";
import { messageOf, RiglineError } from "../../dist/core/errors.js";
import { plainCopy } from "../../dist/core/input/plain-copy.js";
import { isList, type Json, type JsonObject, show, stringifyJson } from "../../dist/core/json.js";
import { misfit } from "../../dist/core/membership.js";
import type { Space } from "../../dist/core/spaces.js";
import { encodeBatch } from "../../dist/wire/batch.js";

/** From 0 to 2^64 - 1. Beyond 2^53 it must be a bigint. */
export type Seed = number | bigint;

export interface Cancellable {
  /** An aborted call fails with the code "cancelled", and the signal's reason as its cause. */
  readonly signal?: AbortSignal | undefined;
}

export interface EnvironmentOptions extends Cancellable {
  readonly wrappers?: readonly object[] | undefined;
  readonly success?: string | JsonObject | undefined;
  readonly envKwargs?: JsonObject | undefined;
  readonly maxEpisodeSteps?: number | undefined;
}

/** Seeds, a range of them with both ends included, ids of named tasks, or their attributes. */
export type Tasks =
  | { readonly seeds: readonly (Seed | { readonly first: Seed; readonly last: Seed })[] }
  | { readonly ids: readonly string[] }
  | { readonly filter: JsonObject };

export function invalid(message: string): RiglineError {
  return new RiglineError("invalid_argument", message);
}

/** Protobuf would wrap or round what does not fit. */
export function unsigned(name: string, value: Seed, bits: 32 | 64): bigint {
  if (typeof value === "bigint" || Number.isSafeInteger(value)) {
    if (value >= 0 && value < 2n ** BigInt(bits)) return BigInt(value);
  }
  const hint = bits === 64 ? ", and a bigint beyond 2^53" : "";
  throw invalid(`${name} must be an integer from 0 to 2^${bits} - 1${hint}, got ${show(value)}.`);
}

export function uint32(name: string, value: number | undefined): number | undefined {
  return value === undefined ? undefined : Number(unsigned(name, value, 32));
}

export function uint64(name: string, value: Seed | undefined): string | undefined {
  return value === undefined ? undefined : String(unsigned(name, value, 64));
}

export function jsonText(value: unknown): string | undefined {
  return value === undefined ? undefined : stringifyJson(plainCopy(value));
}

export function wrappersMessage(wrappers: readonly object[] | undefined) {
  return wrappers && { json: jsonText(wrappers) };
}

export function sourceMessages(id: string | undefined, options: EnvironmentOptions) {
  const environment = {
    id,
    kwargsJson: jsonText(options.envKwargs),
    successJson: jsonText(options.success),
    maxEpisodeSteps: uint32("maxEpisodeSteps", options.maxEpisodeSteps),
  };
  const isGiven = Object.values(environment).some((field) => field !== undefined);
  return {
    environment: isGiven ? environment : undefined,
    wrappers: wrappersMessage(options.wrappers),
  };
}

export function tasksMessage(tasks: Tasks | undefined) {
  if (tasks === undefined) return undefined;
  const { seeds, ids, filter } = Object(tasks) as Partial<AllOf<Tasks>>;
  if (filter) return { filterJson: jsonText(filter) };
  if (ids?.length) return { ids: [...ids] };
  // On the wire, an empty list would select the call's default.
  if (!seeds?.length) throw invalid("Tasks are {seeds}, {ids} or {filter}, and not empty.");
  const ranges = seeds.map((one) => (typeof one === "object" ? one : { first: one, last: one }));
  return {
    seeds: ranges.map(({ first, last }) => ({
      first: uint64("A seed", first),
      last: uint64("A seed", last),
    })),
  };
}

type AllOf<Union> = (Union extends unknown ? (one: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

/** One action for each of `rows`. Each is checked here, since a cast would hide a misfit. */
export function actionsMessage(space: Space, actions: ArrayLike<unknown>, rows: number) {
  const refusal = (why: string) => new RiglineError("invalid_action", `Invalid action: ${why}`);
  let plain: Json;
  try {
    plain = plainCopy(actions);
  } catch (error) {
    throw refusal(messageOf(error));
  }
  if (!isList(plain) || plain.length !== rows) {
    throw refusal(`expected a list of ${rows}, one for each lane, got ${show(plain)}.`);
  }
  for (const [row, action] of plain.entries()) {
    const why = misfit(space, action, "ignored");
    if (why) throw refusal(`in row ${row}, ${why}.`);
  }
  return encodeBatch(batchOf(space, plain));
}
