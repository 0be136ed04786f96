// The hooks that delay, hide or disturb an observation.
import { z } from "zod";
import {
  type Batch,
  copyRows,
  emptyLike,
  isTensorColumn,
  type TensorColumn,
} from "../../core/batch.js";
import { numberAt, type Scalar, setScalar } from "../../core/dtypes.js";
import type { Random } from "../../core/random.js";
import { isTensorSpace, mainText, showSpace, sizeOf, type TensorSpace } from "../../core/spaces.js";
import { at, pick, range } from "../../util/arrays.js";
import { eachLane, repeatsObservation, stockHook, tellBlocked } from "../hook.js";
import { badWrapper, positiveInteger } from "../options.js";
import { clipToSpace, fitText, lacking, type ObservedLeaf, sensedLeaves } from "./observed.js";

/** Each lane holds this many observations at most. */
const MAX_DELAY = 100;

interface DelayBuffer {
  /** The latest observations, in a ring. */
  readonly rows: Batch;
  seen: number;
}

export const delayObservation = stockHook({
  name: "delay_observation",
  description: "Shows each observation some steps late, and the first one until then.",
  options: z.strictObject({
    steps: positiveInteger.max(MAX_DELAY).describe("How many steps late."),
  }),
  prepare: ({ steps }, description) => ({
    steps,
    text: mainText(description.observationSpace),
    columns: sensedLeaves(description, undefined).map(({ column }) => column),
  }),
}).runs<DelayBuffer>({
  onObservation: eachLane(({ frame, staging }, lane, episode) => {
    const { steps, text, columns } = episode.settings;
    const all = frame.observations;
    const observations = columns.length === all.length ? all : pick(all, columns);
    const size = steps + 1;
    episode.memory ??= { rows: emptyLike(observations, size), seen: 0 };
    const history = episode.memory;
    const isBlocked = repeatsObservation(frame, lane);
    // A blocked step brings nothing new, and its reason must not come late.
    if (!isBlocked) copyRows(history.rows, [history.seen++ % size], observations, [lane]);
    copyRows(observations, [lane], history.rows, [Math.max(0, history.seen - size) % size]);
    if (isBlocked && text && !staging) tellBlocked(frame, lane, text);
  }),
});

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
    key: z
      .string()
      .optional()
      .describe('The part to hide, such as "a.b"; all but masks and goals by default.'),
    indices: z
      .array(z.int().min(0))
      .optional()
      .describe("The elements of one tensor to hide, counted row-major; all by default."),
    value: z.number().optional().describe("What hidden elements read; 0 by default."),
  }),
  prepare({ key, indices, value = 0 }, description) {
    const leaves = sensedLeaves(description, key);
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

interface Box {
  readonly space: TensorSpace;
  readonly column: number;
}

/** An epoch's lessons share one list, which then stays in the processor's cache. */
let lastBoxes: readonly Box[] = [];

export const observationNoise = stockHook({
  name: "observation_noise",
  description: "Adds Gaussian noise to Box observations, clipped to their bounds.",
  options: z.strictObject({
    std: z.number().min(0).describe("The standard deviation of the noise."),
    key: z
      .string()
      .optional()
      .describe("The part to disturb; every Box but masks and goals by default."),
  }),
  prepare({ std, key }, description) {
    const boxes = sensedLeaves(description, key).flatMap(({ space, column }) =>
      space.kind === "box" ? [{ space, column }] : [],
    );
    if (boxes.length === 0) throw lacking("noise needs a Box", description, key);
    const isSame = (box: Box, index: number) =>
      box.space === lastBoxes[index]?.space && box.column === lastBoxes[index].column;
    if (boxes.length !== lastBoxes.length || !boxes.every(isSame)) lastBoxes = boxes;
    return { std, boxes: lastBoxes };
  },
}).runs({
  onObservation: eachLane(({ frame }, lane, { settings: { std, boxes }, random }) => {
    if (std === 0) return;
    for (const { space, column } of boxes) {
      addNoise(space, frame.observations[column] as TensorColumn, lane, std, random);
    }
  }),
});

/** One row's draws. It grows to the widest row. */
let draws = new Float64Array(64);

function addNoise(
  space: TensorSpace,
  column: TensorColumn,
  lane: number,
  std: number,
  random: Random,
): void {
  const { width, dtype } = column;
  if (draws.length < width) draws = new Float64Array(width);
  const noise = draws;
  random.normals(noise, width);
  if (dtype !== "float32" && dtype !== "float64") {
    for (let i = 0, place = lane * width; i < width; i++, place++) {
      const noisy = numberAt(column, place) + std * (noise[i] as number);
      setScalar(column, place, clipToSpace(space, i, noisy));
    }
    return;
  }
  // The usual dtypes need no conversion, and this loop is several times quicker.
  const data = column.data as Float64Array;
  const low = space.low.data as Float64Array;
  const high = space.high.data as Float64Array;
  for (let i = 0, place = lane * width; i < width; i++, place++) {
    const noisy = (data[place] as number) + std * (noise[i] as number);
    const isInside = noisy > (low[i] as number) && noisy < (high[i] as number);
    data[place] = isInside ? noisy : Math.min(Math.max(noisy, low[i] as number), high[i] as number);
  }
}
