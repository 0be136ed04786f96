import { existsSync } from "node:fs";
import { z } from "zod";
import { isDtype } from "../core/dtypes.js";
import type { EnvironmentRef } from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import { isList, isObject, type Json, parseObject, show } from "../core/json.js";
import { AllowList, globOf } from "./allow-list.js";

/** The config's `env_kwargs` key: for a pattern of ids, the globs that each argument may match. */
export const allowedKwargsSchema = z.record(z.string(), z.record(z.string(), z.array(z.string())));

export type AllowedKwargs = z.output<typeof allowedKwargsSchema>;

/** What paths, URLs, host names, dotted imports and variables have, and plain words lack. */
const LOCATOR = /[/\\~$%\0]|[:.]\S/;
const NUMBER = /^-?\d*\.\d+(e[+-]?\d+)?$/i;
const CLIMBS = /(^|[/\\])(\.|%2e){2}([/\\%]|$)/i;

/** Bytes and arrays of strings, which could spell anything. */
const OPAQUE = Symbol("opaque");

/** Refuses arguments that could name a file, a module or a URL, unless the operator allowed them. */
export function checkKwargs({ id, kwargs }: EnvironmentRef, allowed: AllowedKwargs): void {
  if (!kwargs) return;
  parseObject(kwargs, "env_kwargs");
  const rules = Object.entries(allowed).filter(([pattern]) => new AllowList([pattern]).allows(id));
  // With its tags, since a worker turns those into bytes and arrays.
  const tagged: Record<string, Json> = JSON.parse(kwargs);
  for (const [key, value] of Object.entries(tagged)) {
    const globs = rules
      .flatMap(([, rule]) => Object.entries(rule))
      .flatMap(([name, each]) => (name === key || name === "*" ? each : []));
    if (globs.includes("*")) continue;
    const isAllowed = (text: string) =>
      isPlain(text) || (!CLIMBS.test(text) && globs.some((glob) => globOf(glob).test(text)));
    for (const text of textsIn(key.startsWith("$") ? { [key]: value } : value)) {
      if (text !== OPAQUE && isAllowed(text)) continue;
      const what = text === OPAQUE ? "binary text" : show(text);
      throw new RiglineError(
        "not_allowed",
        `env_kwargs[${show(key)}] holds ${what}, which could name a file, a module or a URL. ` +
          `The server's operator can allow it for ${id} under env_kwargs in the config.`,
      );
    }
  }
}

function isPlain(text: string): boolean {
  return (!LOCATOR.test(text) || NUMBER.test(text)) && !existsSync(text);
}

function* textsIn(value: Json): Generator<string | typeof OPAQUE> {
  if (typeof value === "string") yield value;
  if (isList(value)) for (const item of value) yield* textsIn(item);
  if (!isObject(value)) return;
  for (const [key, item] of Object.entries(value)) {
    const { dtype, value: scalar } = isObject(item) ? item : { dtype: null, value: null };
    const isTyped = key === "$array" || key === "$scalar";
    if (isTyped && Object.keys(value).length === 1 && typeof dtype === "string" && isDtype(dtype))
      continue;
    if (key === "$bytes" || (isTyped && (key === "$array" || typeof scalar !== "string"))) {
      yield OPAQUE;
    }
    if (!/^\$(int|float|map|tuple|scalar|object)$/.test(key)) yield key;
    yield* textsIn(item);
  }
}
