import { z } from "zod";
import type { TensorColumn } from "../../core/batch.js";
import { numberAt, setScalar } from "../../core/dtypes.js";
import type { Random } from "../../core/random.js";
import type { TensorSpace } from "../../core/spaces.js";
import { eachLane, stockHook } from "../hook.js";
import { clipToSpace, lacking, observedLeaves } from "./observed.js";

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
    key: z.string().optional().describe("The part to disturb; every Box by default."),
  }),
  prepare({ std, key }, description) {
    const boxes = observedLeaves(description, key).flatMap(({ space, column }) =>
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
