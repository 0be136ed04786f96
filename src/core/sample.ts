import { at } from "../util/arrays.js";
import { type ActionMask, sampleAllowed } from "./action-masks.js";
import { allocate, isFloat, numberAt, setScalar } from "./dtypes.js";
import { type Json, nest } from "./json.js";
import type { Random } from "./random.js";
import { isTensorSpace, type Space, sizeOf, type TensorSpace } from "./spaces.js";

const LETTERS = "abcdefghijklmnopqrstuvwxyz";
const MAX_SAMPLE_LENGTH = 4;

/** A random value of the space: uniform where it is bounded. */
export function sampleValue(space: Space, random: Random): Json {
  if (isTensorSpace(space)) return sampleTensor(space, random);
  const some = (part: Space, count: number) =>
    Array.from({ length: count }, () => sampleValue(part, random));
  switch (space.kind) {
    case "text": {
      const characters = [...(space.charset ?? LETTERS)];
      const longest = Math.min(space.maxLength ?? Infinity, space.minLength + MAX_SAMPLE_LENGTH);
      const length = space.minLength + random.below(longest - space.minLength + 1);
      return Array.from({ length }, () => random.pick(characters)).join("");
    }
    case "dict":
      return Object.fromEntries(
        space.spaces.map((child, index) => [space.keys[index], sampleValue(child, random)]),
      );
    case "tuple":
      return space.spaces.map((child) => sampleValue(child, random));
    case "sequence":
      return some(space.feature, random.below(MAX_SAMPLE_LENGTH + 1));
    case "one_of": {
      const index = random.below(space.spaces.length);
      return [index, sampleValue(at(space.spaces, index), random)];
    }
    case "graph":
      return {
        nodes: some(space.node, 1 + random.below(MAX_SAMPLE_LENGTH)),
        edges: null,
        edge_links: null,
      };
    case "json":
      return null;
    case "agent_action":
      return "";
  }
}

function sampleTensor(space: TensorSpace, random: Random): Json {
  const tensor = { dtype: space.dtype, data: allocate(space.dtype, sizeOf(space.shape)) };
  for (let index = 0; index < tensor.data.length; index++) {
    const [low, high] = [numberAt(space.low, index), numberAt(space.high, index)];
    let value: number;
    if (!isFloat(space.dtype)) value = low + random.below(high - low + 1);
    else if (Number.isFinite(high - low)) value = low + random.next() * (high - low);
    else if (Number.isFinite(low)) value = low + Math.abs(random.normal());
    else if (Number.isFinite(high)) value = high - Math.abs(random.normal());
    else value = random.normal();
    setScalar(tensor, index, value);
  }
  return nest(tensor, space.shape);
}

/** One of the valid actions, where the environment lists any, or else any that the mask allows. */
export function sampleAction(
  space: Space,
  valid: readonly Json[] | null | undefined,
  random: Random,
  mask?: ActionMask,
): Json {
  if (valid?.length) return random.pick(valid);
  return mask ? sampleAllowed(space, mask, random) : sampleValue(space, random);
}
