import type { z } from "zod";
import { suggest } from "../../util/text.js";
import { type ErrorCode, RiglineError } from "../errors.js";
import { isObject, type Json, show } from "../json.js";

/** Keys and indexes that lead to a place in some data. */
export type DataPath = readonly (string | number)[];

/** An error about one place in data that a user wrote. */
export class LocatedError extends RiglineError {
  constructor(
    code: ErrorCode,
    readonly path: DataPath,
    readonly problem: string,
    /** Where the place is a text of several lines: the line within it, from 1. */
    readonly lineWithin?: number,
  ) {
    super(code, path.length === 0 ? problem : `${showPath(path)}: ${problem}`);
  }
}

export function showPath(path: DataPath): string {
  return path
    .map((key, index) => (typeof key === "number" ? `[${key}]` : index === 0 ? key : `.${key}`))
    .join("");
}

/** The same error, with `path` put in front of its own. */
export function relocate(error: unknown, path: DataPath): unknown {
  if (error instanceof LocatedError) {
    return new LocatedError(error.code, [...path, ...error.path], error.problem, error.lineWithin);
  }
  return error instanceof RiglineError ? new LocatedError(error.code, path, error.message) : error;
}

/** Runs `work`, and places its errors under `path`. */
export function under<T>(path: DataPath, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw relocate(error, path);
  }
}

export async function underAsync<T>(path: DataPath, work: () => Promise<T> | T): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw relocate(error, path);
  }
}

/** Checks data against a schema. A misspelt key is reported first: it explains a missing one. */
export function parseWith<Schema extends z.ZodType>(
  schema: Schema,
  value: Json,
  code: ErrorCode = "invalid_argument",
): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const { issues } = result.error;
  const issue = issues.find((each) => each.code === "unrecognized_keys") ?? issues[0];
  if (!issue) throw new LocatedError(code, [], "this is not valid.");
  const path = issue.path.map((key) => (typeof key === "number" ? key : String(key)));
  const input = issue.input as Json | undefined;
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0] ?? "";
    const hint = suggest(key, keysAt(schema, path));
    throw new LocatedError(code, [...path, key], `unknown option "${key}".${hint}`);
  }
  if (input === undefined) throw new LocatedError(code, path, "this option is required.");
  if (issue.code === "invalid_value" && typeof input === "string") {
    const names = issue.values.map(String);
    const hint = names.includes(input) ? " Write it without quotes." : suggest(input, names);
    throw new LocatedError(code, path, `unknown value ${show(input)}.${hint}`);
  }
  const wanted = issue.message.replace(/^Invalid input: /, "").replace(/, received .*$/, "");
  const got = issue.code === "custom" && isObject(input) ? "" : `, got ${show(input)}`;
  const problem = `${wanted.charAt(0).toLowerCase()}${wanted.slice(1)}${got}.`;
  const fix = issue.code === "invalid_type" ? typeFix(issue.expected, input) : "";
  throw new LocatedError(code, path, problem + fix);
}

function typeFix(expected: string, input: Json): string {
  if (input === null) return " Give it a value, or leave the option out.";
  if (typeof input === "object") return "";
  if (expected === "array") return " Put it in [ ].";
  if (expected === "string") return " Put it in quotes.";
  const isQuotedNumber = typeof input === "string" && /^-?[\d.]+$/.test(input);
  return expected === "number" && isQuotedNumber ? " Write it without quotes." : "";
}

interface Container {
  readonly innerType?: z.ZodType;
  readonly element?: z.ZodType;
  readonly valueType?: z.ZodType;
  readonly shape?: Record<string, z.ZodType>;
}

function keysAt(schema: z.ZodType | undefined, path: DataPath): string[] {
  const container = schema?.def as Container | undefined;
  if (container?.innerType) return keysAt(container.innerType, path);
  const [key, ...rest] = path;
  if (key === undefined) return Object.keys(container?.shape ?? {});
  return keysAt(container?.shape?.[key] ?? container?.element ?? container?.valueType, rest);
}

/** The error for bad input at a place in some data. */
export function invalidAt(path: DataPath, problem: string): LocatedError {
  return new LocatedError("invalid_argument", path, problem);
}
