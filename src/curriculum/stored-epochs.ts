// Reads a curriculum's epochs from the store, which needs no environment.

import { notFound } from "../core/errors.js";
import type { Json } from "../core/json.js";
import type { EpochRow } from "../store/epoch-writes.js";
import type { Store } from "../store/store.js";
import { mapInTurns } from "../util/turns.js";
import { storedLessonSchema } from "./definition.js";
import type { PlainLesson } from "./lesson.js";

/** Without a number, it is the latest. */
export function storedEpoch(store: Store, name: string, number?: number): EpochRow {
  const row = store.epoch(name, number);
  if (row) return row;
  const have = `Its epochs are 0 to ${store.epoch(name)?.number ?? 0}.`;
  throw notFound(`Curriculum "${name}" has no epoch ${number}. ${have}`);
}

/** Maps over an epoch's lessons as plain data, yielding to the event loop as it goes. */
export function mapStoredLessons<Result>(
  store: Store,
  { lessons }: EpochRow,
  each: (lesson: PlainLesson) => Result | Promise<Result>,
): Promise<Result[]> {
  return mapInTurns(lessons as readonly Json[], (stored) => {
    const { wrapperSet: hash, ...rest } = storedLessonSchema.parse(stored);
    return each({ ...rest, set: { hash, data: store.wrapperSet(hash) } });
  });
}
