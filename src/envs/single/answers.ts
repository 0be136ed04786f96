import { RiglineError } from "../../core/errors.js";
import { plainCopy } from "../../core/input/plain-copy.js";
import { isList, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import { AGENT_OBSERVATION, type Space } from "../../core/spaces.js";
import type { Verified } from "../../core/verdict.js";
import { suggest } from "../../util/text.js";
import type { Judgement, ResetResult, StepResult } from "./interface.js";

type Fields = ReadonlyMap<string, "any" | "boolean" | "number" | "object" | "string">;

const RESET_FIELDS: Fields = new Map([
  ["observation", "any"],
  ["taskText", "string"],
  ["solution", "string"],
  ["answer", "any"],
  ["info", "object"],
]);

const STEP_FIELDS: Fields = new Map([
  ["observation", "any"],
  ["reward", "number"],
  ["terminated", "boolean"],
  ["truncated", "boolean"],
  ["invalid", "boolean"],
  ["info", "object"],
  ["handOff", "string"],
]);

const VERDICT_FIELDS: Fields = new Map([
  ["success", "boolean"],
  ["score", "number"],
  ["legs", "any"],
  ["info", "object"],
]);

const LEG_FIELDS: Fields = new Map([
  ["name", "string"],
  ["success", "boolean"],
  ["score", "number"],
]);

const AGENT_FIELDS: Fields = new Map([
  ["text", "string"],
  ["data", "any"],
]);

// Each reader copies what an author's method returned, and throws if it is malformed.

export function readReset(answer: unknown): ResetResult<Json> {
  const reset = readFields<ResetResult<Json>>(plainCopy(answer), RESET_FIELDS, "observation");
  if ([reset.answer ?? []].flat().every((each) => typeof each === "string")) return reset;
  // A client sees the cause of a fault, so it does not quote the answer.
  throw malformed('"answer" must be a string, or a list of strings.');
}

export function readStep(answer: unknown): StepResult<Json> {
  return readFields(plainCopy(answer), STEP_FIELDS, "observation");
}

export function readVerdict(answer: unknown): Verified {
  const given = typeof answer === "boolean" ? { success: answer } : plainCopy(answer);
  const read = readFields<Judgement>(given, VERDICT_FIELDS, "success", "a boolean or ");
  const { success, score, legs, info } = read;
  if (legs !== undefined && !isList(legs))
    throw malformed(`"legs" must be a list, got ${show(legs)}.`);
  const parts = legs && { legs: legs.map(readLeg) };
  return { success, score: score ?? Number(success), ...parts, ...(info && { info }) };
}

function readLeg(leg: Json): NonNullable<Verified["legs"]>[number] {
  type Given = NonNullable<Judgement["legs"]>[number];
  const { name, success, score } = readFields<Given>(leg, LEG_FIELDS, "name");
  if (success === undefined) return { name };
  return { name, verdict: { success, score: score ?? Number(success) } };
}

export function readValidActions(answer: unknown): readonly Json[] | null {
  const actions = plainCopy(answer);
  if (actions === null || isList(actions)) return actions;
  throw malformed(`expected a list of actions, got ${show(actions)}.`);
}

/** The observation in its space's own form. As in Gymnasium, it may stray outside a Box's bounds. */
export function readObservation(space: Space, observation: Json): Json {
  if (space !== AGENT_OBSERVATION) {
    const why = misfit(space, observation, "ignored");
    if (why) throw malformed(`the observation is not in observationSpace: ${why}.`);
    return observation;
  }
  if (typeof observation === "string") return { text: observation, data: null };
  const form = "an agent's observation (for any other, declare observationSpace): a string or ";
  return readFields(observation, AGENT_FIELDS, "text", form);
}

function readFields<T>(value: Json, fields: Fields, required: string, otherForm = ""): T {
  if (!isObject(value) || value[required] === undefined) {
    const form = `${otherForm}{${[...fields.keys()].join(", ")}}`;
    throw malformed(`expected ${form}, got ${show(value ?? undefined)}.`);
  }
  for (const key in value) checkField(value, key, fields);
  return value as T;
}

function checkField(object: JsonObject, key: string, fields: Fields): void {
  const [type, value] = [fields.get(key), object[key]];
  if (type === undefined) {
    const hint = key === "done" ? ' Use "terminated".' : suggest(key, [...fields.keys()]);
    throw malformed(`unknown field "${key}".${hint}`);
  }
  if (type === "any" || (type === "object" ? isObject(value) : typeof value === type)) {
    if (type !== "number" || Number.isFinite(value)) return;
  }
  const wanted = type === "object" ? "an object" : `a ${type === "number" ? "finite " : ""}${type}`;
  throw malformed(`"${key}" must be ${wanted}, got ${show(value)}.`);
}

function malformed(why: string): RiglineError {
  return new RiglineError("fault", why);
}
