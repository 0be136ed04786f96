// Tasks and designers, as users write them in a file.

import { z } from "zod";
import { invalidAt, LocatedError, parseWith } from "../core/input/located.js";
import { isList, isObject, type Json, type JsonObject, show } from "../core/json.js";
import { MAX_SEED } from "../core/random.js";
import type { SeedRange, TaskSelection } from "../core/tasks.js";
import { MODEL_OPTIONS } from "../llm/options.js";
import { suggest } from "../util/text.js";
import { writtenSeed } from "../wrappers/options.js";
import { parseSettings } from "./definition.js";

export const seed = writtenSeed.transform(BigInt);

export function parseTasks(given: Json): TaskSelection {
  if (isObject(given) && Object.keys(given).length > 0) return { filter: given };
  if (isList(given) && given.length > 0) {
    if (given.every((id) => typeof id === "string")) return { ids: given };
    const seeds = parseWith(z.array(seed), given);
    return { seeds: seeds.map((each): SeedRange => [each, each]) };
  }
  const [, first, last] = (typeof given === "string" && /^(\d+) *- *(\d+)$/.exec(given)) || [];
  if (first && last && BigInt(first) <= BigInt(last) && BigInt(last) <= MAX_SEED) {
    return { seeds: [[BigInt(first), BigInt(last)]] };
  }
  const forms = "a range of seeds such as 0-99, a list of seeds or ids, or a filter";
  throw invalidAt([], `expected ${forms} such as {split: train}, got ${show(given)}.`);
}

const LLM_KEYS = ["model", "url", "objective", "instructions", ...MODEL_OPTIONS];
const SEARCH_KEYS = ["objective", "harder"];

/** The curriculum's settings. Any key that is not named here goes to their schema as it is. */
export function parseDesigner(given: Json): JsonObject {
  const options = typeof given === "string" ? { use: given } : given;
  if (!isObject(options)) throw invalidAt([], "expected search, llm, none, or {use: ...}.");
  const { use = "model" in options ? "llm" : "search", band, ...rest } = options;
  const entries = Object.entries(rest);
  const isOwn = ([key]: [string, Json]) =>
    use !== "none" && (use === "search" ? SEARCH_KEYS : LLM_KEYS).includes(key);
  const own = Object.fromEntries(entries.filter(isOwn));
  const settings: Record<string, Json> = {
    ...Object.fromEntries(entries.filter((entry) => !isOwn(entry))),
    ...(use === "llm" && { llm: own }),
    ...(use === "search" && given !== "search" && { search: own }),
    designer: use,
  };
  if (band !== undefined) {
    if (!isList(band) || band.length !== 2) {
      throw invalidAt(["band"], `expected a pair such as [0.2, 0.8], got ${show(band)}.`);
    }
    Object.assign(settings, { band_low: band[0], band_high: band[1] });
  }
  try {
    parseSettings(settings);
  } catch (error) {
    throw error instanceof LocatedError ? asWritten(error, options) : error;
  }
  return settings;
}

/** An error in the settings, under the key that the file has for them. */
function asWritten(error: LocatedError, options: JsonObject): LocatedError {
  const [first = "", second] = error.path.map(String);
  if (error.problem.startsWith("unknown option")) {
    if (LLM_KEYS.includes(first)) return invalidAt([first], 'only "use: llm" takes this option.');
    const hint = suggest(first, ["use", "band", "harder", ...LLM_KEYS]);
    const isNearer = first.length < 12 && hint.startsWith(" Did you");
    return isNearer ? invalidAt([first], `unknown option "${first}".${hint}`) : error;
  }
  if (Object.hasOwn(options, first)) return error;
  const key = { designer: "use", band_low: "band", band_high: "band", llm: second, search: second }[
    first
  ];
  return invalidAt([key ?? first], error.problem);
}
