import { z } from "zod";
import { isTensorColumn } from "../../core/batch.js";
import { type Scalar, setScalar } from "../../core/dtypes.js";
import { isTensorSpace, showSpace, sizeOf } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";
import { eachLane, stockHook } from "../hook.js";
import { badWrapper } from "../options.js";
import { clipToSpace, fitText, type ObservedLeaf, observedLeaves } from "./observed.js";

interface Mask {
  readonly column: number;
  readonly elements: readonly number[];
  readonly values: readonly Scalar[];
  readonly text: string;
}

export const maskObservation = stockHook({
  name: "mask_observation",
  description: "Hides part of each observation.",
  options: z.strictObject({
    key: z.string().optional().describe('The part to hide, such as "a.b"; all by default.'),
    indices: z
      .array(z.int().min(0))
      .optional()
      .describe("The elements of one tensor to hide, counted row-major; all by default."),
    value: z.number().optional().describe("What hidden elements read; 0 by default."),
  }),
  prepare({ key, indices, value = 0 }, description) {
    const leaves = observedLeaves(description, key);
    if (indices && leaves.length > 1) {
      const keys = leaves.map(({ path }) => path).join(", ");
      throw badWrapper(["indices"], `these need a "key" to name one tensor. The keys are ${keys}.`);
    }
    return leaves.map((leaf) => maskOf(leaf, indices, value));
  },
}).runs({
  onObservation: eachLane(({ frame }, lane, { settings: masks }) => {
    for (const { column: index, elements, values, text } of masks) {
      const column = at(frame.observations, index);
      if (!isTensorColumn(column)) column.texts[lane] = text;
      else {
        for (let i = 0; i < elements.length; i++) {
          setScalar(column, lane * column.width + at(elements, i), at(values, i));
        }
      }
    }
  }),
});

function maskOf(
  { space, column }: ObservedLeaf,
  indices: number[] | undefined,
  value: number,
): Mask {
  if (isTensorSpace(space)) {
    const size = sizeOf(space.shape);
    const beyond = indices?.findIndex((index) => index >= size) ?? -1;
    if (beyond >= 0) {
      const problem = `${indices?.[beyond]} is out of range: ${showSpace(space)} has ${size} elements.`;
      throw badWrapper(["indices", beyond], problem);
    }
    const elements = indices ?? range(size);
    return {
      column,
      elements,
      values: elements.map((i) => clipToSpace(space, i, value)),
      text: "",
    };
  }
  if (indices) throw badWrapper(["indices"], `${showSpace(space)} is not a tensor.`);
  const blank = { column, elements: [], values: [] };
  switch (space.kind) {
    case "text":
      return { ...blank, text: fitText(space, "") };
    case "json":
      return { ...blank, text: "null" };
    case "sequence":
      return { ...blank, text: "[]" };
    default:
      throw badWrapper(["key"], `${showSpace(space)} has no blank value. Name another key.`);
  }
}
