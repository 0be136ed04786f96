import { RiglineError } from "../core/errors.js";
import { type JsonObject, show, stringifyJson } from "../core/json.js";
import { storedLessonsSchema } from "../curriculum/definition.js";
import type { Store } from "../store/store.js";
import type { EpochSnapshot__Output } from "../wire/generated/rigline/v1/EpochSnapshot.js";

export type EpochSnapshot = EpochSnapshot__Output;

/** Read from the store alone, so that a follower's joining loads no environment on the lead. */
export function snapshotOf(store: Store, name: string, number?: number): EpochSnapshot {
  const row = store.epoch(name, number);
  if (!row) {
    const missing = number === undefined ? "no curriculum" : `no epoch ${number} of`;
    throw new RiglineError("not_found", `The lead has ${missing} ${show(name)}.`);
  }
  const hashes = new Set(storedLessonsSchema.parse(row.lessons).map((each) => each.wrapperSet));
  // Witnesses can be many, and only the rigger reads them.
  const definition = { ...(store.curriculum(name) as JsonObject), witnesses: [] };
  return {
    curriculum: name,
    definitionJson: stringifyJson(definition),
    number: row.number,
    origin: row.origin,
    lessonsJson: stringifyJson(row.lessons),
    wrapperSetsJson: [...hashes].map((hash) => stringifyJson(store.wrapperSet(hash))),
  };
}
