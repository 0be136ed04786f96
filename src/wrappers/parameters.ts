// The values that an episode gives to its environment's parameters. They are the first entry of a
// wrapper set's data, so whatever stores, sends or replays a set does the same for them.

import { z } from "zod";
import type { Description, EnvironmentRef, EnvironmentSource, Start } from "../core/environment.js";
import { invalid, RiglineError } from "../core/errors.js";
import { invalidAt, LocatedError, under } from "../core/input/located.js";
import { withMaskedId } from "../core/input/passwords.js";
import {
  isList,
  isObject,
  type Json,
  type JsonObject,
  mergeObjectTexts,
  parseObject,
  show,
  stringifyJson,
} from "../core/json.js";
import { sameSpace, showSpace } from "../core/spaces.js";
import { shorten } from "../util/text.js";
import { anyValue, badWrapper, parseOptions } from "./options.js";
import { membersOf, same } from "./values/typed-text.js";

/** Values by name, each as typed JSON, so that 3.0 stays a float and a tuple stays a tuple. */
export type TypedValues = ReadonlyMap<string, string>;

/** The values for `reset(options=)`, and those for the constructor. */
export type GivenValues = Readonly<Record<"options" | "kwargs", TypedValues>>;

const valuesSchema = z.union([z.string(), z.record(z.string(), anyValue)]);

export const parametersSchema = z.strictObject({
  options: valuesSchema.optional().describe("Values for reset(options=): an object, or its JSON."),
  kwargs: valuesSchema.optional().describe("Values for the constructor: an object, or its JSON."),
});

/** The values, checked against one environment. */
export class ParameterValues {
  /** The entry in a wrapper set's data. */
  readonly data: JsonObject;
  /** All the values, and those for `reset(options=)`, as typed JSON objects. */
  readonly text: string;
  readonly options: string;

  private constructor(
    readonly given: GivenValues,
    /** All of the constructor's arguments, or "" if they are those that the lanes were opened with. */
    readonly kwargs: string,
    /** The environment as those arguments build it. */
    readonly description: Description,
  ) {
    this.data = entryOf(given);
    this.text = objectText(new Map([...given.options, ...given.kwargs]));
    this.options = objectText(given.options);
  }

  /** Builds the environment if its arguments change, which also applies the operator's allow-list. */
  static async checked(
    given: GivenValues,
    target: { environments: EnvironmentSource; ref: EnvironmentRef; description: Description },
  ): Promise<ParameterValues> {
    const { environments, ref, description } = target;
    if (description.tasks && given.options.has("task"))
      throw invalid(`${ref.id} has named tasks, so a parameter cannot be called "task".`);
    const opened = typedValuesOf(ref.kwargs ?? "");
    if ([...given.kwargs].every(([name, text]) => opened.get(name) === text))
      return new ParameterValues(given, "", description);
    const shown = showValues(given.kwargs);
    if (!description.rebuildsCopies) {
      const rule = 'Only Python and js: environments take a parameter with via="kwargs".';
      throw invalid(`${ref.id} cannot be built anew for each episode with ${shown}. ${rule}`);
    }
    const kwargs = objectText(new Map([...opened, ...given.kwargs]));
    const built = await environments.describe({ ...ref, kwargs }).catch((error) => {
      throw cannotBuild(ref, given.kwargs, error);
    });
    const change = changeBetween(description, built);
    if (change) throw invalid(`With ${shown}, ${ref.id} ${change}`);
    return new ParameterValues(given, kwargs, built);
  }

  /** The plan, with these values among its options and kwargs. */
  appliedTo<Plan extends Start>(plan: Plan): Plan & { parameters: ParameterValues } {
    const options = mergeObjectTexts(plan.options ?? "", this.options) || undefined;
    const { kwargs, description } = this;
    return { ...plan, options, kwargs, stepLimit: description.stepLimit, parameters: this };
  }

  /** Refuses a trainer's reset options that name a parameter, since its facts would then be wrong. */
  refuseOverlap(options: string): void {
    const given = parseObject(options, "The reset options");
    const name = [...this.given.options.keys()].find((each) => Object.hasOwn(given, each));
    if (name === undefined) return;
    throw invalid(
      `The reset option ${show(name)} is a parameter, so each episode's lesson sets it. Leave it out, or choose it with curriculum.set.`,
    );
  }

  get plain(): JsonObject {
    return parseObject(this.text);
  }

  toString(): string {
    return showValues(typedValuesOf(this.text));
  }
}

export function cannotBuild(
  ref: EnvironmentRef,
  kwargs: TypedValues,
  error: unknown,
): RiglineError {
  const { code, message } = RiglineError.from(error);
  const problem = `${withMaskedId(ref).id} cannot be built with ${showValues(kwargs)}. ${message}`;
  return new RiglineError(code === "fault" ? "invalid_argument" : code, problem);
}

function changeBetween(usual: Description, built: Description): string | undefined {
  for (const what of ["observation", "action"] as const) {
    const [before, after] = [usual[`${what}Space`], built[`${what}Space`]];
    if (sameSpace(before, after)) continue;
    return (
      `has the ${what} space ${showSpace(after)}, not ${showSpace(before)}. One policy plays ` +
      "every value, so a parameter may not change the spaces. Pad them to one size."
    );
  }
  const idsOf = ({ tasks }: Description) => tasks?.all.map(({ id }) => id) ?? [];
  if (same(idsOf(usual), idsOf(built))) return undefined;
  return "lists other tasks. A parameter may not change them, since some are held out.";
}

export function entryOf(given: GivenValues): JsonObject {
  const parts = Object.entries(given).filter(([, values]) => values.size > 0);
  return { parameters: Object.fromEntries(parts.map(([via, each]) => [via, objectText(each)])) };
}

/**
 * Separates a set's entry of values from its wrappers, and runs `work` on those. Errors keep their
 * places in the whole of `data`.
 */
export async function splitParameters<Result>(
  data: Json,
  work: (wrappers: Json) => Promise<Result>,
): Promise<[GivenValues | undefined, Result]> {
  const [first, ...rest] = isList(data) ? data : [];
  if (!isObject(first) || Object.keys(first).join() !== "parameters")
    return [undefined, await work(data)];
  const given = under([0, "parameters"], () => parseEntry(first.parameters ?? null));
  try {
    return [given, await work(rest)];
  } catch (error) {
    if (!(error instanceof LocatedError)) throw error;
    const [index, ...path] = error.path;
    if (typeof index !== "number") throw error;
    throw new LocatedError(error.code, [index + 1, ...path], error.problem, error.lineWithin);
  }
}

function parseEntry(body: Json): GivenValues {
  if (!isObject(body)) throw badWrapper([], `expected options or kwargs, got ${show(body)}.`);
  const entry = parseOptions(parametersSchema, body);
  const read = (via: keyof GivenValues) =>
    under([via], () => {
      const given = entry[via] ?? "";
      const values = typedValuesOf(typeof given === "string" ? given : stringifyJson(given));
      for (const name of values.keys()) checkName(name);
      return values;
    });
  const [options, kwargs] = [read("options"), read("kwargs")];
  const twice = [...options.keys()].find((name) => kwargs.has(name));
  if (twice) throw badWrapper([], `${show(twice)} is in both options and kwargs. Keep one.`);
  if (options.size + kwargs.size === 0) throw badWrapper([], "it gives no value. Leave it out.");
  return { options, kwargs };
}

/** Typed JSON's tags start with "$", and the masks of batched infos with "_". */
export function checkName(name: string): void {
  if (/^[^$_]/.test(name)) return;
  throw invalidAt(
    [],
    `a parameter's name cannot be empty or start with $ or _, as ${show(name)} does.`,
  );
}

/** The values in a stored set's data, as a typed JSON object, or "" if it has none. */
export function parametersTextIn(data: Json): string {
  const first = isList(data) ? data[0] : undefined;
  if (!isObject(first) || !isObject(first.parameters)) return "";
  const { options = "", kwargs = "" } = first.parameters;
  return typeof options === "string" && typeof kwargs === "string"
    ? mergeObjectTexts(options, kwargs)
    : "";
}

/** The members of a typed JSON object, for which "" stands for {}. */
export function typedValuesOf(text: string): TypedValues {
  parseObject(text, "The values");
  return new Map([...membersOf(text.trim())].map(([name, { value }]) => [name, value]));
}

/** The same text for the same values in any order, and "" for none. */
export function objectText(values: TypedValues): string {
  const names = [...values.keys()].sort();
  const members = names.map((name) => `${JSON.stringify(name)}:${values.get(name)}`);
  return members.length > 0 ? `{${members.join()}}` : "";
}

function showValues(values: TypedValues): string {
  return [...values].map(([name, text]) => `${name}=${shorten(text)}`).join(", ");
}
