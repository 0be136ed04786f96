// A curriculum's parameters, and the path along which they move from their easy values to their targets.

import { z } from "zod";
import type { Description, EnvironmentRef } from "../core/environment.js";
import { invalid } from "../core/errors.js";
import { invalidAt, parseWith, under } from "../core/input/located.js";
import { canonicalJson, type Json, parseJson, show, stringifyJson } from "../core/json.js";
import { at, groupBy, range } from "../util/arrays.js";
import { suggest } from "../util/text.js";
import { anyValue } from "../wrappers/options.js";
import {
  cannotBuild,
  checkName,
  entryOf,
  type GivenValues,
  objectText,
  type TypedValues,
  typedValuesOf,
} from "../wrappers/parameters.js";

const MAX_PARAMETERS = 32;
const MAX_LEVELS = 1000;

/** The path has up to this many steps at first. The rigger adds more where one proves too large. */
const FIRST_STEPS = 16;

const parameterSchema = z.strictObject({
  via: z.enum(["options", "kwargs"]).default("options"),
  range: z.tuple([z.number(), z.number()], "expected [easy, target]").optional(),
  integer: z.boolean().optional(),
  /** Each is typed JSON. */
  levels: z.array(z.string()).max(MAX_LEVELS).optional(),
});

/** As they are stored, by name. */
export const declaredSchema = z.record(z.string(), parameterSchema);

type Parameter = z.output<typeof parameterSchema>;
export type Declared = z.output<typeof declaredSchema>;

/** Checks a declaration, and returns its one stored form. */
export function parseDeclared(given: Json): Declared {
  const entries = Object.entries(parseWith(declaredSchema, given));
  for (const name of Object.keys(given as object)) checkName(name);
  if (entries.length > MAX_PARAMETERS)
    throw invalidAt([], `there are ${entries.length}, and the limit is ${MAX_PARAMETERS}.`);
  const checked = entries
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, parameter]) => [name, under([name], () => checkParameter(parameter))]);
  return Object.fromEntries(checked);
}

/** The same, from a config file, in which levels are plain values. */
export function parseWritten(given: Json): Declared {
  const schema = parameterSchema.extend({ levels: z.array(anyValue).optional() });
  const entries = Object.entries(parseWith(z.record(z.string(), schema), given)).map(
    ([name, each]) => [name, { ...each, levels: each.levels?.map(stringifyJson) }],
  );
  return parseDeclared(Object.fromEntries(entries));
}

/** A new curriculum's parameters: those that were asked for, or else its environment's. */
export function parametersFor(asked: Declared | undefined, description: Description) {
  const { defaultParameters: own = {} } = description;
  const declared = asked ?? under(["default_parameters"], () => parseDeclared(own));
  return Object.keys(declared).length > 0 ? declared : undefined;
}

function checkParameter({ via, range: ends, integer, levels }: Parameter): Parameter {
  if (levels && !ends && integer === undefined) {
    const values = levels.map((text, index) => under(["levels", index], () => parseJson(text)));
    if (values.length < 2)
      throw invalidAt(
        [],
        `it needs at least two levels, from easy to the target, not ${show(values)}.`,
      );
    const repeated = [...groupBy(values, canonicalJson).values()].find(({ length }) => length > 1);
    if (repeated) throw invalidAt([], `the level ${show(repeated[0])} is listed twice.`);
    return { via, levels: levels.map((text) => text.trim()) };
  }
  if (levels || !ends) throw invalidAt([], "give either a range or levels.");
  const [easy, target] = ends;
  if (easy === target)
    throw invalidAt(
      [],
      `the range from ${easy} to ${target} is empty. Give an easy value, then the target.`,
    );
  if (!Number.isFinite(target - easy)) throw invalidAt([], `the range ${show(ends)} is too wide.`);
  const isWhole = ends.every(Number.isSafeInteger);
  // JSON and YAML readers give the same number for 3 and 3.0.
  if (isWhole && integer === undefined)
    throw invalidAt(
      [],
      `say whether the values in ${show(ends)} are whole numbers, with integer: true or false.`,
    );
  if (integer && !isWhole) throw invalidAt([], `${show(ends)} is not a range of integers.`);
  return { via, range: ends, integer: integer ?? false };
}

/** The parameters move together. Position 0 has all their easy values, and position 1 their targets. */
export class ParameterPath {
  readonly names: readonly string[];
  private readonly kinds: readonly string[];

  constructor(private readonly declared: Declared) {
    this.names = Object.keys(declared);
    this.kinds = [...new Set(Object.values(declared).map(kindOf))];
  }

  /** `positionOf` may give each parameter a position of its own. */
  valuesAt(positionOf: number | ((name: string) => number)): GivenValues {
    return this.byRoute((parameter, name) => {
      const position = typeof positionOf === "number" ? positionOf : positionOf(name);
      // Each rounds at another point, so that two coarse parameters do not step at once. Those with
      // the same values do, since they may be a width and a height, or a least and a most.
      const rounding = (this.kinds.indexOf(kindOf(parameter)) + 1) / (this.kinds.length + 1);
      return valueAt(parameter, position, rounding);
    });
  }

  /** Evenly spaced positions that have different values, from 0 to 1. */
  get positions(): number[] {
    const all = range(FIRST_STEPS + 1).map((step) => step / FIRST_STEPS);
    const runs = [...groupBy(all, (each) => this.keyAt(each)).values()];
    return [0, ...runs.slice(1, -1).map((run) => at(run, run.length >> 1)), 1];
  }

  keyAt(position: number): string {
    return canonicalJson(entryOf(this.valuesAt(position)));
  }

  /** Checks the values that a lesson names. The other parameters are at their targets. */
  chosen(given: TypedValues): GivenValues {
    const unknown = [...given.keys()].find((name) => !this.names.includes(name));
    if (unknown !== undefined)
      throw invalid(
        `The curriculum has no parameter ${show(unknown)}.${suggest(unknown, this.names)}`,
      );
    return this.byRoute((parameter, name) => {
      const text = given.get(name);
      return text === undefined ? valueAt(parameter, 1, 0) : checkValue(name, parameter, text);
    });
  }

  private byRoute(textOf: (parameter: Parameter, name: string) => string) {
    const values = { options: new Map<string, string>(), kwargs: new Map<string, string>() };
    for (const [name, parameter] of Object.entries(this.declared))
      values[parameter.via].set(name, textOf(parameter, name));
    return values;
  }
}

/** A curriculum's environment is built with its targets, so that it is the task itself. */
export function withTargets(ref: EnvironmentRef, declared: Declared | undefined): EnvironmentRef {
  if (!declared || Object.keys(declared).length === 0) return ref;
  const { kwargs: targets, options } = new ParameterPath(declared).valuesAt(1);
  const given = typedValuesOf(ref.kwargs ?? "");
  for (const [name, text] of targets) {
    if (isSameValue(given.get(name) ?? text, text)) continue;
    throw invalid(`${show(name)} is in both env_kwargs and parameters. Remove it from env_kwargs.`);
  }
  const kwargs = targets.size > 0 ? objectText(new Map([...given, ...targets])) : ref.kwargs;
  return { ...ref, kwargs, probeOptions: objectText(options) || undefined };
}

/** If the constructor was given targets and raised, the error names them, as it does other values. */
export function withTargetsNamed(
  error: unknown,
  ref: EnvironmentRef,
  declared: Declared | undefined,
) {
  const targets = declared && new ParameterPath(declared).valuesAt(1).kwargs;
  return targets?.size ? cannotBuild(ref, targets, error) : error;
}

function kindOf({ range: ends, levels }: Parameter): string {
  return JSON.stringify(levels ?? ends);
}

/** `rounding`, from 0 to 1, is added to a fractional number of steps before it is rounded down. */
function valueAt({ levels, range: ends, integer }: Parameter, position: number, rounding: number) {
  if (levels) return at(levels, Math.floor(position * (levels.length - 1) + rounding));
  const [easy, target] = ends as [number, number];
  if (position === 0 || position === 1) return numberText(position ? target : easy, integer);
  // A step from 2 to 4 is usually harder than one from 38 to 40, so the ratio is kept where it can be.
  const hasRatio = Math.sign(easy) === Math.sign(target) && Number.isFinite(target / easy);
  const exact = hasRatio ? easy * (target / easy) ** position : easy + position * (target - easy);
  const steps = Math.floor(Math.abs(exact - easy) + rounding);
  const digits = 3 + Math.max(0, Math.ceil(Math.log10(Math.abs(exact / (target - easy)))));
  const value = integer
    ? easy + Math.sign(target - easy) * steps
    : Number(exact.toPrecision(Math.min(17, digits)));
  return numberText(
    Math.min(Math.max(value, Math.min(easy, target)), Math.max(easy, target)),
    integer,
  );
}

function checkValue(name: string, { levels, range: ends, integer }: Parameter, text: string) {
  const value = parseJson(text);
  if (levels) {
    const level = levels.find((each) => isSameValue(each, text));
    if (level !== undefined) return level;
    const known = show(levels.map((each) => parseJson(each)));
    throw invalid(
      `The parameter ${show(name)} has no level ${show(value)}. Its levels are ${known}.`,
    );
  }
  const [easy, target] = ends as [number, number];
  const isInside =
    typeof value === "number" && value >= Math.min(easy, target) && value <= Math.max(easy, target);
  if (isInside && (!integer || Number.isInteger(value))) return numberText(value, integer);
  const wanted = `${integer ? "an integer" : "a number"} from ${easy} to ${target}`;
  throw invalid(`The parameter ${show(name)} must be ${wanted}, not ${show(value)}.`);
}

function isSameValue(first: string, second: string): boolean {
  return canonicalJson(parseJson(first)) === canonicalJson(parseJson(second));
}

function numberText(value: number, isInteger = false): string {
  const text = String(value);
  return isInteger || /[.e]/.test(text) ? text : `${text}.0`;
}
