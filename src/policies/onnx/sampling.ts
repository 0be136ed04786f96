import { type TensorColumn, tensorColumn } from "../../core/batch.js";
import { castTensor, numberAt, setScalar, type Tensor } from "../../core/dtypes.js";
import type { Random } from "../../core/random.js";
import { at } from "../../util/arrays.js";
import { badPolicy, type Gaussian } from "./model.js";

/** One generator a row to sample with, or undefined for the arg-max or the mean. */
export type Sampling = readonly Random[] | undefined;

/** Each row holds one group of logits for each element of the action, side by side. */
export function fromLogits(
  logits: TensorColumn,
  groups: readonly number[],
  actions: TensorColumn,
  rows: number,
  sampling: Sampling,
  starts?: Tensor,
): TensorColumn {
  const values = castTensor(logits, logits.dtype === "float32" ? "float32" : "float64").data;
  const rooms = groups.map((count) => new Float64Array(count));
  const firsts = groups.map((_, element) => (starts ? numberAt(starts, element) : 0));
  for (let row = 0, offset = 0; row < rows; row++) {
    for (let element = 0; element < rooms.length; element++) {
      const group = rooms[element] as Float64Array;
      for (let index = 0; index < group.length; index++) group[index] = values[offset++] as number;
      const choice = (firsts[element] as number) + choose(group, sampling?.[row]);
      setScalar(actions, row * actions.width + element, choice);
    }
  }
  return actions;
}

/** It overwrites the logits. */
function choose(group: Float64Array, random: Random | undefined): number {
  let best = 0;
  let hasNaN = false;
  for (let index = 0; index < group.length; index++) {
    if ((group[index] as number) > (group[best] as number)) best = index;
    hasNaN ||= Number.isNaN(group[index]);
  }
  const top = group[best] as number;
  if (hasNaN || !Number.isFinite(top)) {
    throw badPolicy(`The model gave logits that are not finite: [${group.join(", ")}].`);
  }
  if (!random) return best;
  for (let index = 0; index < group.length; index++)
    group[index] = index === best ? 1 : Math.exp((group[index] as number) - top);
  return random.weighted(group);
}

export function fromBinaryLogits(logits: TensorColumn, actions: TensorColumn, sampling: Sampling) {
  for (let place = 0; place < actions.data.length; place++) {
    const chance = 1 / (1 + Math.exp(-numberAt(logits, place)));
    if (Number.isNaN(chance)) throw badPolicy("The model gave a logit that is NaN.");
    const threshold = sampling ? at(sampling, Math.floor(place / actions.width)).next() : 0.5;
    setScalar(actions, place, chance > threshold ? 1 : 0);
  }
  return actions;
}

/** A sample is squashed between the model's bounds, or else clipped to them. */
export function fromGaussian(gaussian: Gaussian, rows: number, sampling: Sampling): TensorColumn {
  const { kind, values: mean, logStd, bounds } = gaussian;
  const isSquashed = kind === "mean_before_tanh";
  if (!sampling && !isSquashed && !bounds) return mean;
  const actions = tensorColumn(mean.dtype, mean.shape, rows);
  const limit = isSquashed ? 1 : Infinity;
  for (let place = 0; place < actions.data.length; place++) {
    let value = numberAt(mean, place);
    if (sampling) {
      const spread = Math.exp(numberAt(logStd, place % logStd.data.length));
      value += spread * at(sampling, Math.floor(place / mean.width)).normal();
    }
    const low = bounds ? numberAt(bounds.low, place % mean.width) : -limit;
    const high = bounds ? numberAt(bounds.high, place % mean.width) : limit;
    if (isSquashed) {
      if (!Number.isFinite(high - low)) {
        throw badPolicy(`The model gives "${kind}", whose bounds must be finite.`);
      }
      value = low + ((Math.tanh(value) + 1) / 2) * (high - low);
    }
    setScalar(actions, place, Math.min(Math.max(value, low), high));
  }
  return actions;
}
