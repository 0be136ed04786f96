import { z } from "zod";
import type { Description } from "../core/environment.js";
import { type DataPath, LocatedError, parseWith, under } from "../core/input/located.js";
import type { Json } from "../core/json.js";
import { type BoxBounds, misfit } from "../core/membership.js";
import { MAX_SEED } from "../core/random.js";

/** Plain data of any form, such as an action. */
export const anyValue = z.custom<Json>((value) => value !== undefined);

export const positiveInteger = z.int().min(1);

export const writtenSeed = z.union(
  [z.int().min(0), z.bigint().min(0n).max(MAX_SEED)],
  "expected a seed",
);
export const chance = z.number().min(0).max(1);

export function parseOptions<Schema extends z.ZodType>(schema: Schema, value: Json) {
  return parseWith(schema, value, "invalid_wrappers");
}

export function badWrapper(path: DataPath, problem: string, lineWithin?: number): LocatedError {
  return new LocatedError("invalid_wrappers", path, problem, lineWithin);
}

/** Refuses a `task` option that names no task of the environment `name`. */
export function checkTask(task: string | undefined, name: string, { tasks }: Description): void {
  if (task === undefined) return;
  if (!tasks) throw badWrapper(["task"], `${name} has no named tasks.`);
  under(["task"], () => tasks.known(task));
}

/** Refuses a value that is no action of this environment. */
export function checkAction(
  description: Description,
  action: Json,
  path: DataPath,
  bounds: BoxBounds = "ignored",
): void {
  const why = misfit(description.actionSpace, action, bounds);
  if (why) throw badWrapper(path, `this is not an action of ${description.name}: ${why}.`);
}
