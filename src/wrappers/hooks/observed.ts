import { isFloat, type Scalar, scalarAt } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import { type Leaf, leavesOf, showSpace, type TensorSpace } from "../../core/spaces.js";
import { suggest } from "../../util/text.js";
import { badWrapper } from "../options.js";

export interface ObservedLeaf extends Leaf {
  readonly column: number;
}

/** The leaves of the observation at or under `key`, or all of them. */
export function observedLeaves(description: Description, key: string | undefined): ObservedLeaf[] {
  const space = description.observationSpace;
  const leaves = leavesOf(space).map((leaf, column) => ({ ...leaf, column }));
  if (key === undefined) return leaves;
  const chosen = leaves.filter(({ path }) => path === key || path.startsWith(`${key}.`));
  if (chosen.length > 0) return chosen;
  const hint = suggest(key, leaves.map(({ path }) => path).filter(Boolean));
  throw badWrapper(["key"], `the observation, ${showSpace(space)}, has no key "${key}".${hint}`);
}

/** The refusal of a hook whose kind of leaf is not there. */
export function lacking(needs: string, description: Description, key: string | undefined): Error {
  const where = key === undefined ? "" : ` at "${key}"`;
  const space = showSpace(description.observationSpace);
  return badWrapper([], `${needs}, and the observation, ${space}, has none${where}.`);
}

/** The nearest value that one element of the space can take. */
export function clipToSpace(space: TensorSpace, index: number, value: number): Scalar {
  const [low, high] = [scalarAt(space.low, index), scalarAt(space.high, index)];
  const cast = isFloat(space.dtype) ? value : Math.round(value);
  if (cast < low) return low;
  if (cast > high) return high;
  return cast;
}
