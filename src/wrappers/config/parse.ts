import { z } from "zod";
import { messageOf } from "../../core/errors.js";
import { MAX_CHAIN_DEPTH } from "../../core/input/limits.js";
import { type DataPath, under } from "../../core/input/located.js";
import { maskPasswords } from "../../core/input/passwords.js";
import { isList, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { parseSuccessRule } from "../../core/verdict.js";
import { suggest } from "../../util/text.js";
import { chainSchema, type LegOptions } from "../chain.js";
import type { StockHook } from "../hook.js";
import { STOCK_HOOKS } from "../hooks/index.js";
import { NATIVE_HOOKS } from "../native-hook.js";
import { badWrapper, parseOptions } from "../options.js";
import { type StageOptions, stageSchema } from "../stage.js";

/** A wrapper whose form is right. Whether it fits an environment is not known yet. */
export type ParsedWrapper = {
  /** Its canonical plain form, and the name that the user gave it, for errors. */
  readonly data: JsonObject;
  readonly name: string;
} & (
  | { readonly type: "stage"; readonly options: StageOptions }
  | { readonly type: "stock"; readonly hook: StockHook; readonly options: Record<string, unknown> }
  | { readonly type: "code"; readonly code: string }
  | { readonly type: "chain"; readonly legs: readonly ParsedLeg[]; readonly budget: number }
);

export interface ParsedLeg {
  readonly options: LegOptions;
  readonly wrappers: readonly ParsedWrapper[];
}

export const WRAPPER_NAMES = {
  stage: "stage",
  setup: "stage",
  contract: "contract",
  rule: "contract",
  rules: "contract",
  chain: "chain",
  link: "chain",
} as const;

export const codeSchema = z.strictObject({
  code: z
    .string()
    .describe("JavaScript or TypeScript that exports onAction, onTransition or onObservation."),
});

const HOOK_KEYS = /^(use|code|hooks?|on_?(action|transition|observation))$/i;

export function parseWrappers(data: Json, nesting = 0): ParsedWrapper[] {
  if (!isList(data)) {
    const hint = isObject(data) ? ' Start each wrapper with "- ", or put it in [ ].' : "";
    throw badWrapper([], `a wrapper set is a list, not ${show(data)}.${hint}`);
  }
  if (nesting > MAX_CHAIN_DEPTH)
    throw badWrapper([], `Chains nest at most ${MAX_CHAIN_DEPTH} deep.`);
  return data.map((entry, index) => under([index], () => parseWrapper(entry, nesting)));
}

function parseWrapper(entry: Json, nesting: number): ParsedWrapper {
  const [name, second] = isObject(entry) ? Object.keys(entry) : [];
  if (!isObject(entry) || name === undefined) {
    throw badWrapper([], `expected a stage, a contract or a chain, got ${show(entry)}.`);
  }
  if (name === "parameters")
    throw badWrapper([name], "parameters go first in the whole set, in an entry of their own.");
  if (!Object.hasOwn(WRAPPER_NAMES, name)) {
    const hint = namesHook(name)
      ? " A hook goes in a contract, as in {contract: {use: max_steps, steps: 40}}."
      : suggest(name, Object.keys(WRAPPER_NAMES));
    throw badWrapper([name], `unknown wrapper "${name}".${hint}`);
  }
  if (second !== undefined) {
    const hint = `Indent it under "${name}" if it is an option, or start a new entry.`;
    throw badWrapper([second], `an entry holds one wrapper, and this one is a ${name}. ${hint}`);
  }
  const body = entry[name] ?? null;
  return under([name], () => {
    const kind = WRAPPER_NAMES[name as keyof typeof WRAPPER_NAMES];
    const hook = kind === "chain" ? pathToHook(body) : undefined;
    if (hook) {
      const fix = 'Hooks, those that shape observations too, go in a "contract".';
      throw badWrapper(hook, `a ${name} joins environments, and holds no hooks. ${fix}`);
    }
    if (!isObject(body)) throw badWrapper([], `expected its options, got ${show(body)}.`);
    switch (kind) {
      case "stage":
        return {
          type: "stage",
          name,
          data: { stage: body },
          options: parseOptions(stageSchema, body),
        };
      case "contract":
        return parseContract(name, body);
      case "chain":
        return parseChain(name, body, nesting);
    }
  });
}

/** Where a wrapper's body holds a hook, in any of the forms that people try. */
function pathToHook(body: Json): DataPath | undefined {
  if (isList(body)) return pathToHook(body[0] ?? null) && [0];
  if (typeof body === "string") return STOCK_HOOKS.has(body) ? [] : undefined;
  const key = isObject(body) ? Object.keys(body).find(namesHook) : undefined;
  return key === undefined ? undefined : [key];
}

function namesHook(key: string): boolean {
  return HOOK_KEYS.test(key) || STOCK_HOOKS.has(key);
}

function parseContract(name: string, body: JsonObject): ParsedWrapper {
  const { use, ...options } = body;
  if (use !== undefined && "code" in body) {
    throw badWrapper(["code"], 'a Contract has "use" or "code". For both, use two Contracts.');
  }
  if ("code" in body) {
    const code = parseOptions(codeSchema, body).code.replace(/\r\n?/g, "\n");
    return { type: "code", name, data: { contract: { code } }, code };
  }
  if (use === undefined) {
    const hintFor = (key: string) => suggest(key, ["use", "code"]);
    const stray = Object.keys(body).find((key) => hintFor(key).startsWith(" Did"));
    const hint = stray === undefined ? "" : ` It has "${stray}".${hintFor(stray)}`;
    const needs = 'a Contract needs "use", to name a stock hook, or "code".';
    throw badWrapper(stray === undefined ? [] : [stray], `${needs}${hint}`);
  }
  const typed = typeof use === "string" ? use : show(use);
  const hook = STOCK_HOOKS.get(typed) ?? NATIVE_HOOKS.get(typed);
  if (!hook) {
    const hint = suggest(typed, [...STOCK_HOOKS.keys(), ...NATIVE_HOOKS.keys()]);
    throw badWrapper(["use"], `unknown hook ${show(use)}.${hint}`);
  }
  const parsed = parseOptions(hook.options, options);
  return { type: "stock", name, data: { contract: body }, hook, options: parsed };
}

function parseChain(name: string, body: JsonObject, nesting: number): ParsedWrapper {
  const chain = parseOptions(chainSchema, body);
  const legs = chain.then.map((options, index) => {
    const { success, wrappers = [] } = options;
    try {
      if (success !== undefined) parseSuccessRule(success);
    } catch (error) {
      throw badWrapper(["then", index, "success"], messageOf(error));
    }
    return {
      options,
      wrappers: under(["then", index, "wrappers"], () => parseWrappers(wrappers, nesting + 1)),
    };
  });
  // A leg with no wrappers has one canonical form, however it was written.
  const then = legs.map(({ options: { wrappers: _, ...rest }, wrappers }) => ({
    ...(maskPasswords(rest as JsonObject) as JsonObject),
    wrappers: wrappers.map((wrapper) => wrapper.data),
  }));
  const data = { chain: { ...body, then } };
  return { type: "chain", name, data, legs, budget: chain.budget ?? Infinity };
}
