import type { Description, EnvironmentRef, EnvironmentSource } from "../../core/environment.js";
import { under, underAsync } from "../../core/input/located.js";
import { withMaskedId } from "../../core/input/passwords.js";
import { type Json, stringifyJson } from "../../core/json.js";
import { sameSpace, showSpace } from "../../core/spaces.js";
import { parseSuccessRule } from "../../core/verdict.js";
import { Chain, describeWrapped, type Leg } from "../chain.js";
import { Contract } from "../contract.js";
import { STOCK_HOOKS } from "../hooks/index.js";
import { checkPatterns } from "../hooks/pattern.js";
import { badWrapper, checkTask } from "../options.js";
import { entryOf, ParameterValues, splitParameters } from "../parameters.js";
import { compileCode } from "../sandbox/index.js";
import { Stage } from "../stage.js";
import type { Wrapper } from "../wrapper.js";
import { WrapperSet } from "../wrapper-set.js";
import { type ParsedLeg, type ParsedWrapper, parseWrappers } from "./parse.js";

/** The environment that a wrapper set is for, and where its Chain legs come from. */
export interface Target {
  readonly environments: EnvironmentSource;
  readonly ref: EnvironmentRef;
  readonly description: Description;
}

export async function targetOf(
  environments: EnvironmentSource,
  ref: EnvironmentRef,
): Promise<Target> {
  const description = await environments.describe(ref);
  return { environments, ref: withMaskedId(ref), description };
}

/** Checks plain data against an environment. Errors are located in `data`. */
export async function compileWrappers(data: Json, target: Target): Promise<WrapperSet> {
  const [given, set] = await splitParameters(data, async (rest) =>
    compileParsed(parseWrappers(rest), target),
  );
  if (!given) return set;
  return set.at(await underAsync([0, "parameters"], () => ParameterValues.checked(given, target)));
}

/** Throws for an id that could name no environment. */
type IdCheck = (id: string) => void;

/** Checks all that needs no environment, and returns the canonical form. */
export async function checkWrappers(data: Json, checkId?: IdCheck): Promise<Json> {
  const [given, wrappers] = await splitParameters(data, async (rest) => {
    const parsed = parseWrappers(rest);
    await checkAll(parsed, checkId);
    return parsed.map((wrapper) => wrapper.data);
  });
  return given ? [entryOf(given), ...wrappers] : wrappers;
}

async function checkAll(parsed: readonly ParsedWrapper[], checkId?: IdCheck): Promise<void> {
  for (const [index, wrapper] of parsed.entries()) {
    await underAsync([index, wrapper.name], () => checkOne(wrapper, checkId));
  }
}

async function checkOne(wrapper: ParsedWrapper, checkId?: IdCheck): Promise<void> {
  if (wrapper.type === "code") await underAsync(["code"], () => compileCode(wrapper.code));
  if (wrapper.type === "stock" && STOCK_HOOKS.has(wrapper.hook.name)) {
    checkPatterns(wrapper.options);
    wrapper.hook.check?.(wrapper.options);
  }
  if (wrapper.type !== "chain") return;
  for (const [leg, { options, wrappers }] of wrapper.legs.entries()) {
    const { env } = options;
    if (env !== undefined) under(["then", leg, "env"], () => checkId?.(env));
    await underAsync(["then", leg, "wrappers"], () => checkAll(wrappers, checkId));
  }
}

async function compileParsed(
  parsed: readonly ParsedWrapper[],
  target: Target,
): Promise<WrapperSet> {
  const wrappers: Wrapper[] = [];
  const wrapped = () => ({ ...target, description: describeWrapped(target.description, wrappers) });
  let inside = wrapped();
  for (const [index, wrapper] of parsed.entries()) {
    wrappers.push(await underAsync([index, wrapper.name], () => compileOne(wrapper, inside)));
    if (wrapper.type === "chain") inside = wrapped();
  }
  return new WrapperSet(target.description, wrappers);
}

async function compileOne(wrapper: ParsedWrapper, target: Target): Promise<Wrapper> {
  switch (wrapper.type) {
    case "stage":
      return Stage.checked(wrapper.options, target.description);
    case "stock": {
      const { data, hook, options } = wrapper;
      return new Contract(data, hook, hook.prepare(options, target.description));
    }
    case "code": {
      const { hook, settings } = await underAsync(["code"], () => compileCode(wrapper.code));
      return new Contract(wrapper.data, hook, settings);
    }
    case "chain": {
      const legs: Leg[] = [];
      for (const [index, leg] of wrapper.legs.entries()) {
        legs.push(await underAsync(["then", index], () => compileLeg(leg, target)));
      }
      return new Chain(wrapper.data, legs, wrapper.budget);
    }
  }
}

async function compileLeg({ options, wrappers }: ParsedLeg, first: Target): Promise<Leg> {
  const { env, env_kwargs, success, task, when = "success" } = options;
  const ref: EnvironmentRef = {
    ...(env === undefined ? first.ref : { id: env }),
    ...(env_kwargs && { kwargs: stringifyJson(env_kwargs) }),
    ...(success !== undefined && { success: parseSuccessRule(success) }),
  };
  const target = await underAsync(["env"], () => targetOf(first.environments, ref));
  const { description } = target;
  for (const [key, what] of [
    ["observationSpace", "observation"],
    ["actionSpace", "action"],
  ] as const) {
    if (sameSpace(first.description[key], description[key])) continue;
    const [ours, theirs] = [first, target].map(
      (each) => `${each.ref.id} has ${showSpace(each.description[key])}`,
    );
    throw badWrapper(
      ["env"],
      `a Chain's legs need the same ${what} space, but ${ours} and ${theirs}.`,
    );
  }
  checkTask(task, ref.id, description);
  const set = await underAsync(["wrappers"], () => compileParsed(wrappers, target));
  const fixed = { seed: set.boundTo.seed, id: task ?? set.boundTo.id };
  return { ref: target.ref, description, wrappers: set.wrappers, bounds: set.bounds, fixed, when };
}
