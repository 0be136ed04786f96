// A stored curriculum whose environment refuses its data or arguments can be read, and mended.

import type { EnvironmentRef, EnvironmentSource } from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import { show } from "../core/json.js";
import { inspectEnvironment } from "../envs/fingerprint/environment.js";
import type { Store } from "../store/store.js";
import { ACCEPT } from "./changes.js";
import type { Curriculum } from "./curriculum.js";

const MAX_EPISODES_CHECKED = 1000;

/** What is stored does not fit the environment as it loads now. */
export class Unplayable extends RiglineError {}

/** Runs a part of loading a stored curriculum that depends on nothing in the request. */
export async function loadingStored<T>(name: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (!isRefusal(error)) throw error;
    throw new Unplayable(
      error.code,
      `Curriculum "${name}" cannot be played as it is stored. ${error.message} If other ` +
        `env_kwargs mend that, reopen it once with them and ${ACCEPT}. Until then, open it by ` +
        "its name alone to read or export its epochs.",
      { cause: error },
    );
  }
}

/**
 * A seed picks from the list of named tasks, so it picks another once that list changes, as it does
 * when a file's skipped rows come to load. The stored episodes show whether a task has changed sides.
 */
export function checkHeldOutUnmoved(curriculum: Curriculum, store: Store): void {
  const { name, definition, split, target } = curriculum;
  if (!target.description.tasks || !definition.heldOut || !("seeds" in definition.heldOut)) return;
  const trained = store.tallies.tasks(name).find((id) => split.heldOut.has({ id, seed: 0n }));
  const tested = store.episodes
    .list({ curriculum: name, source: "held_out" }, MAX_EPISODES_CHECKED)
    .find(({ task: id }) => split.isTraining({ id, seed: 0n }))?.task;
  if (trained === undefined && tested === undefined) return;
  const change =
    trained === undefined
      ? `${show(tested)} was held out and would be trained on`
      : `${show(trained)} was trained on and would be held out`;
  throw new Unplayable(
    "conflict",
    `Curriculum "${name}" cannot be played as it is stored. It holds out tasks by seed, and the ` +
      `list of tasks has changed, so the task ${change}. Create a new curriculum, and hold out ` +
      "tasks by id or split. Open this one by its name alone to read or export its epochs.",
  );
}

export async function isRefused(environments: EnvironmentSource, ref: EnvironmentRef) {
  return inspectEnvironment(environments, ref).then(() => false, isRefusal);
}

/** For a call that only reads: passes on the error of a curriculum that cannot be played, and throws any other. */
export function ifUnplayable(error: unknown): Unplayable {
  if (error instanceof Unplayable) return error;
  throw error;
}

function isRefusal(error: unknown): error is RiglineError {
  return error instanceof RiglineError && ["invalid_argument", "not_found"].includes(error.code);
}
