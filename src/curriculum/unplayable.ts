// A stored curriculum whose environment refuses its data or arguments can be read, and mended.

import type { EnvironmentRef, EnvironmentSource } from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import { inspectEnvironment } from "../envs/fingerprint/environment.js";
import { ACCEPT } from "./changes.js";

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
