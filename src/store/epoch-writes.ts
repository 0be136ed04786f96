import { type Json, stringifyInTurns, stringifyJson } from "../core/json.js";
import type { Write } from "./writer.js";

export interface EpochRow {
  readonly number: number;
  readonly origin: string;
  readonly lessons: Json;
  /** What the designer carries from one round to the next. */
  readonly memory: Json;
  readonly report?: Json | undefined;
}

export const PUT_WRAPPER_SET = "INSERT OR IGNORE INTO wrapper_sets VALUES (?, ?)";
export const PUT_CURRICULUM =
  "INSERT INTO curricula VALUES (?, ?) ON CONFLICT DO UPDATE SET definition = excluded.definition";
const ADD_EPOCH = "INSERT INTO epochs VALUES (?, ?, ?, ?, ?, ?, ?)";
const ADD_EPOCH_KEY = "INSERT INTO epoch_keys VALUES (?, ?, ?)";

export function wrapperSetWrite({ hash, data }: { hash: string; data: Json }): Write {
  return [PUT_WRAPPER_SET, hash, stringifyJson(data)];
}

/** What stores an epoch, the key of the call that started it, and a new curriculum's definition. */
export async function epochWrites(
  curriculum: string,
  { number, origin, lessons, memory, report }: EpochRow,
  { key, definition }: { key: string | undefined; definition: Json | undefined },
): Promise<Write[]> {
  const texts = [
    await stringifyInTurns(lessons),
    await stringifyInTurns(memory),
    report === undefined ? null : await stringifyInTurns(report),
  ];
  const writes: Write[] = [
    [ADD_EPOCH, curriculum, number, origin, new Date().toISOString(), ...texts],
  ];
  if (definition) writes.unshift([PUT_CURRICULUM, curriculum, stringifyJson(definition)]);
  if (key) writes.push([ADD_EPOCH_KEY, curriculum, key, number]);
  return writes;
}
