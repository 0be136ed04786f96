import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { isDtype } from "../core/dtypes.js";
import type { EnvironmentRef } from "../core/environment.js";
import { notAllowed } from "../core/errors.js";
import { isList, isObject, type Json, parseObject, show } from "../core/json.js";
import { canonicalUrlId, globOf, PREFIX as URL_PREFIX, urlMatcher } from "./openenv/address.js";

/** Ids that hold a path, which is compared in its resolved form so that ".." leads nowhere new. */
const PATH_PREFIXES = ["js:", "alfworld:", "textworld:", "harbor:", "swebench:", "qa:", "mcp:"];

/** The environment ids that the operator allowed. In a pattern, `*` is any text and `?` one character. */
export class AllowList {
  private readonly matchers: readonly ((id: string) => boolean)[];

  constructor(readonly patterns: readonly string[]) {
    this.matchers = patterns.map((pattern) => {
      if (pattern === "*") return () => true;
      if (pattern.startsWith(URL_PREFIX)) return urlMatcher(pattern);
      const expression = globOf(canonicalId(pattern));
      return (id) =>
        expression.test(canonicalId(id)) &&
        // `gym:module:ID` imports the module, so "gym:*" alone does not reach it.
        (namesModule(pattern) || !namesModule(id)) &&
        // `py:module:os.system` would leave the module, through something that it imported.
        (pattern === "py:*" || attributeSteps(id) <= attributeSteps(pattern));
    });
  }

  allows(id: string): boolean {
    return this.matchers.some((matches) => matches(id));
  }
}

/** One spelling for all those of a path or a URL. */
export function canonicalId(id: string): string {
  if (id.startsWith(URL_PREFIX)) return canonicalUrlId(id);
  const prefix = PATH_PREFIXES.find((each) => id.startsWith(each));
  if (prefix === undefined || id === `${prefix}*`) return id;
  return prefix + resolve(id.slice(prefix.length));
}

function namesModule(id: string): boolean {
  return /^gym:.*:/s.test(id);
}

function attributeSteps(id: string): number {
  const [, factory = ""] = /^py:[^:]*:(.*)$/s.exec(id) ?? [];
  return factory.split(".").length;
}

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
export function checkKwargs(
  { id, kwargs }: EnvironmentRef,
  allowed: AllowedKwargs,
  exempt: readonly string[] = [],
): void {
  if (!kwargs) return;
  parseObject(kwargs, "env_kwargs");
  // With its tags, since a worker turns those into bytes and arrays.
  const tagged: Record<string, Json> = JSON.parse(kwargs);
  for (const [key, value] of Object.entries(tagged)) {
    const globs = globsFor(id, key, allowed);
    if (globs.includes("*") || exempt.includes(key)) continue;
    const isAllowed = (text: string) =>
      isPlain(text) || (!CLIMBS.test(text) && globs.some((glob) => globOf(glob).test(text)));
    for (const text of textsIn(key.startsWith("$") ? { [key]: value } : value)) {
      if (text !== OPAQUE && isAllowed(text)) continue;
      const what = text === OPAQUE ? "binary text" : show(text);
      throw notAllowed(
        `env_kwargs[${show(key)}] holds ${what}, which could name a file, a module or a URL. ` +
          `The server's operator can allow it for ${id} under env_kwargs in the config.`,
      );
    }
  }
}

/** Refuses a question file's `columns` unless the operator allowed them, since they choose what is shown. */
export function checkColumns({ id, kwargs }: EnvironmentRef, allowed: AllowedKwargs): void {
  const { columns } = parseObject(kwargs ?? "", "env_kwargs");
  if (columns === undefined || globsFor(id, "columns", allowed).includes("*")) return;
  throw notAllowed(
    `env_kwargs["columns"] could show a file's answers as its questions. The server's operator can ` +
      `allow it for ${id} with columns: ["*"] under env_kwargs in the config.`,
  );
}

function globsFor(id: string, key: string, allowed: AllowedKwargs): string[] {
  return Object.entries(allowed)
    .filter(([pattern]) => new AllowList([pattern]).allows(id))
    .flatMap(([, rule]) => Object.entries(rule))
    .flatMap(([name, each]) => (name === key || name === "*" ? each : []));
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
