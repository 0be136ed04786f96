// An action mask has a byte for each choice of each element of the action, which is 1 if the choice
// is allowed. Only Discrete, MultiDiscrete and MultiBinary actions have masks.

import { range, sum } from "../util/arrays.js";
import { getOrSet } from "../util/cache.js";
import { allocate, numberAt, setScalar } from "./dtypes.js";
import { isList, type Json, nest } from "./json.js";
import type { Random } from "./random.js";
import { choicesAt, isTensorSpace, type Space, sizeOf, type TensorSpace } from "./spaces.js";

/** Undefined allows every action. */
export type ActionMask = Uint8Array | undefined;

/** One element of an action: its lowest value, and where its choices lie in a mask. */
interface Element {
  readonly low: number;
  readonly start: number;
  readonly count: number;
}

const layouts = new WeakMap<Space, readonly Element[]>();

function elementsOf(space: Space): readonly Element[] {
  return getOrSet(layouts, space, () => {
    if (!isTensorSpace(space) || space.kind === "box") return [];
    let end = 0;
    return range(sizeOf(space.shape)).map((index) => {
      const count = Number(choicesAt(space, index));
      end += count;
      return { low: numberAt(space.low, index), start: end - count, count };
    });
  });
}

/** The length of a mask, or 0 if the space can have none. */
export function maskWidth(space: Space): number {
  return sum(elementsOf(space).map(({ count }) => count));
}

function flatten(action: Json): number[] {
  return isList(action) ? action.flatMap(flatten) : [Number(action)];
}

export function maskAllows(space: Space, mask: ActionMask, action: Json): boolean {
  if (!mask) return true;
  const values = flatten(action);
  return elementsOf(space).every(
    ({ low, start }, index) => mask[start + (values[index] as number) - low] !== 0,
  );
}

function allowedValues({ low, start, count }: Element, mask: Uint8Array): number[] {
  return range(count).flatMap((choice) => (mask[start + choice] ? low + choice : []));
}

/** The actions that a Discrete space's mask allows. Those of other spaces are too many to list. */
export function allowedActions(space: Space, mask: ActionMask): number[] | undefined {
  const [only] = mask && space.kind === "discrete" ? elementsOf(space) : [];
  return only && mask && allowedValues(only, mask);
}

/** A uniform sample of the actions that the mask allows. */
export function sampleAllowed(space: Space, mask: Uint8Array, random: Random): Json {
  const { dtype, shape } = space as TensorSpace;
  const tensor = { dtype, data: allocate(dtype, sizeOf(shape)) };
  for (const [index, element] of elementsOf(space).entries())
    setScalar(tensor, index, random.pick(allowedValues(element, mask)));
  return nest(tensor, shape);
}

/** The masks of some rows, end to end, or undefined if no row has one. */
export function joinMasks(masks: readonly ActionMask[] | undefined): Uint8Array | undefined {
  const width = masks?.find(Boolean)?.length;
  if (!masks || width === undefined) return undefined;
  const joined = new Uint8Array(masks.length * width).fill(1);
  for (const [row, mask] of masks.entries()) if (mask) joined.set(mask, row * width);
  return joined;
}
