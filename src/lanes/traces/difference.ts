import { type DataPath, showPath } from "../../core/input/located.js";
import { canonicalJson, type Json, type JsonObject, show } from "../../core/json.js";
import { at } from "../../util/arrays.js";
import { giveWay } from "../../util/turns.js";
import { type ArrayLookup, expandArrays, lookupIn } from "./arrays.js";
import type { Trace, TraceStep } from "./trace.js";

const COMPARED = ["action", "observation", "reward", "terminated", "truncated"] as const;

/** A value of the record, and the same of the replay. */
type Pair = readonly [what: string, was: Json | undefined, is: Json | undefined];

/** Describes the first difference between a replay and its record, or returns undefined. */
export async function traceDifference(
  recorded: Trace,
  recordedArrays: ArrayLookup,
  replayed: Trace,
): Promise<string | undefined> {
  const replayedArrays = lookupIn(replayed.arrays);
  for (const pair of pairsOf(recorded, replayed)) {
    if (typeof pair === "string") return pair;
    const [what, was = null, is = null] = pair;
    await giveWay();
    if (canonicalJson(was) === canonicalJson(is)) continue;
    // Version 1 holds every array as nested lists. In version 2, the lists show which element differs.
    const expanded = expandArrays(was, recordedArrays);
    const hasLists = recorded.version === 1 || canonicalJson(expanded) !== canonicalJson(was);
    const found = firstDifference(expanded, hasLists ? expandArrays(is, replayedArrays) : is);
    if (!found) continue;
    const place = found.path.length === 0 ? "" : ` at ${showPath(found.path)}`;
    return `${what}${place} was ${found.was} in the record, but is ${found.is} in the replay.`;
  }
  return undefined;
}

/** What there is to compare, in order. A text is a difference that needs no comparing. */
function* pairsOf(recorded: Trace, replayed: Trace): Generator<Pair | string> {
  yield* pairsOfStep("At the start", recorded.start, replayed.start);
  for (const [index, step] of replayed.steps.entries())
    yield* pairsOfStep(`At step ${index + 1}`, at(recorded.steps, index), step);
  if (replayed.steps.length < recorded.steps.length)
    yield `The replay ended after ${replayed.steps.length} of ${recorded.steps.length} steps.`;
  const outcome = ({ result }: Trace) => (result && { ...result, info: null }) as Json;
  yield ["At the end, the result", outcome(recorded), outcome(replayed)];
}

function* pairsOfStep(
  where: string,
  was: Partial<TraceStep>,
  is: Partial<TraceStep>,
): Generator<Pair | string> {
  const [bareWas, bareIs] = [was.environment ?? [], is.environment ?? []];
  if (!was.fault !== !is.fault)
    yield `${where}, only the ${was.fault ? "record" : "replay"} has a fault: ${was.fault ?? is.fault}`;
  for (const key of [...COMPARED, "blocked", "hand_off"] as const)
    yield [`${where}, the agent's "${key}"`, was[key], is[key]];
  yield [`${where}, the number of the environment's own steps`, bareWas.length, bareIs.length];
  for (const [index, step] of bareIs.entries()) {
    // A sample has no results for the steps that a snapshot may stand in for.
    if (Number.isNaN(bareWas[index]?.reward)) continue;
    for (const key of COMPARED)
      yield [`${where}, the environment's "${key}"`, bareWas[index]?.[key], step[key]];
  }
}

interface Difference {
  readonly path: DataPath;
  readonly was: string;
  readonly is: string;
}

export function firstDifference(
  first: Json,
  second: Json,
  path: DataPath = [],
): Difference | undefined {
  if (canonicalJson(first) === canonicalJson(second)) return undefined;
  if (typeof first === "object" && typeof second === "object" && first && second) {
    for (const key of Object.keys(first)) {
      const [one, other] = [(first as JsonObject)[key], (second as JsonObject)[key]];
      if (one === undefined || other === undefined) break;
      const place = Array.isArray(first) ? Number(key) : key;
      const found = firstDifference(one, other, [...path, place]);
      if (found) return found;
    }
  }
  const [was, is] = fromFirstDifference(first, second);
  return { path, was: show(was), is: show(is) };
}

/** `show` cuts long texts short, which could hide the difference. */
function fromFirstDifference(first: Json, second: Json): Json[] {
  if (typeof first !== "string" || typeof second !== "string") return [first, second];
  let same = 0;
  while (first[same] === second[same]) same++;
  const CONTEXT = 40;
  return [first, second].map((text) =>
    same > CONTEXT ? `...${text.slice(same - CONTEXT)}` : text,
  );
}
