// Where many seeds give the same task, only the environment can keep held-out tasks apart, so it is
// told which seeds are held out.

import type { EnvironmentRef } from "../core/environment.js";
import { stringifyJson } from "../core/json.js";
import { SeedSet, type TaskSelection } from "../core/tasks.js";
import { objectText, typedValuesOf } from "../wrappers/parameters.js";

const ARGUMENT = "held_out_seeds";

export function withHeldOutSeeds(
  ref: EnvironmentRef,
  heldOut: TaskSelection | undefined,
): EnvironmentRef {
  if (!heldOut || !("seeds" in heldOut)) return ref;
  const ranges = stringifyJson(new SeedSet(heldOut.seeds).ranges);
  const kwargs = new Map(typedValuesOf(ref.kwargs ?? "")).set(ARGUMENT, ranges);
  return { ...ref, kwargs: objectText(kwargs) };
}

export function hasHeldOutSeeds({ kwargs = "" }: EnvironmentRef): boolean {
  return typedValuesOf(kwargs).has(ARGUMENT);
}
