import type { ActionMask } from "../../core/action-masks.js";
import {
  type Batch,
  emptyBatch,
  isTensorColumn,
  type TensorColumn,
  tensorColumn,
} from "../../core/batch.js";
import { castTensor, isFloat, numberAt, setScalar, type Tensor } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import type { Random } from "../../core/random.js";
import {
  choicesAt,
  isTensorSpace,
  leavesOf,
  showShape,
  showSpace,
  sizeOf,
  type TensorSpace,
} from "../../core/spaces.js";
import { at, range, sum } from "../../util/arrays.js";
import type { Policy } from "../policy.js";
import { withMaskedLogits, withMaskInput } from "./masks.js";
import type { ActionBounds, Gaussian, NamedColumn, OnnxModel, Outputs } from "./model.js";
import { badPolicy } from "./signature.js";
import type { EpisodeState } from "./state.js";

export function onnxPolicy(model: OnnxModel, deterministic: boolean): Policy {
  const outputName = model.signature.output.name;
  /** By the episode's generator. Lane numbers would clash when several calls share the policy. */
  const states = new WeakMap<Random, EpisodeState>();
  const stateOf = (random: Random, isStart: boolean) => {
    const state = (!isStart && states.get(random)) || new Map();
    states.set(random, state);
    return state;
  };
  const run = async (
    { observationSpace, actionSpace }: Description,
    observations: Batch,
    rows: number,
    signal: AbortSignal | undefined,
    episodes: () => readonly EpisodeState[],
    masks?: readonly ActionMask[],
  ) => {
    const named = leavesOf(observationSpace).flatMap(({ path }, index): NamedColumn[] => {
      const column = at(observations, index);
      return isTensorColumn(column) ? [{ name: path, column }] : [];
    });
    if (!isTensorSpace(actionSpace)) {
      throw badPolicy(
        `An ONNX policy gives one tensor, but the actions are ${showSpace(actionSpace)}.`,
      );
    }
    const inputs = withMaskInput(model.signature, named, actionSpace, masks, rows);
    const given = await model.run(inputs, rows, signal, episodes);
    const outputs =
      given.kind === "other" ? interpret(given.values, outputName, actionSpace) : given;
    return { actionSpace, outputs: withMaskedLogits(outputs, actionSpace, masks) };
  };
  return {
    isDeterministic: deterministic,
    recipe: { onnx: model.bytes, deterministic, actionNoises: [] },
    async act({ description, observations, randoms, episodeStarts, signal, actionMasks }) {
      const rows = randoms.length;
      const episodes = () =>
        randoms.map((random, row) => stateOf(random, episodeStarts[row] === 1));
      const { actionSpace, outputs } = await run(
        description,
        observations,
        rows,
        signal,
        episodes,
        actionMasks,
      );
      return [
        actionsIn(actionSpace, outputs, outputName, rows, deterministic ? undefined : randoms),
      ];
    },
    // Only a run shows the outputs' real shapes. Its values, for a made-up observation, mean nothing.
    async check(description, signal) {
      const rows = 2;
      const blank = blankObservations(description, rows);
      const { actionSpace, outputs } = await run(description, blank, rows, signal, () =>
        range(rows).map(() => new Map()),
      );
      const values = tensorColumn(outputs.values.dtype, outputs.values.shape, rows);
      actionsIn(actionSpace, { ...outputs, values }, outputName, rows, undefined);
    },
  };
}

/** Reads a sole output with another name as scores if it has one for each choice, and else as the action. */
function interpret(values: TensorColumn, name: string, space: TensorSpace): Outputs {
  if (space.kind === "box" || !isFloat(values.dtype)) return { kind: "action", values };
  if (space.kind === "multi_binary") {
    throw badPolicy(
      `The model's output "${name}" holds ${values.dtype}, which for ${showSpace(space)} could be logits, ` +
        'probabilities or the bits themselves. Name it "logits" or "action".',
    );
  }
  const groups = range(sizeOf(space.shape)).map((index) => Number(choicesAt(space, index)));
  if (values.width === groups.length && sum(groups) > groups.length)
    return { kind: "action", values };
  return { kind: "logits", values: asLogits(values, groups), bounds: undefined };
}

/** How far from 1 the sum of a softmax may be, in half precision too. */
const PROBABILITY_TOLERANCE = 2e-3;

/** Takes the logarithm of each group of scores that are probabilities. */
function asLogits(scores: TensorColumn, groups: readonly number[]): TensorColumn {
  if (scores.width !== sum(groups)) return scores;
  const data = Float64Array.from(castTensor(scores, "float64").data as Float64Array);
  for (let offset = 0, element = 0; offset < data.length; element++) {
    const group = data.subarray(offset, offset + at(groups, element % groups.length));
    offset += group.length;
    const total = group.reduce((soFar, score) => soFar + score);
    if (Math.abs(total - 1) < PROBABILITY_TOLERANCE && group.every((score) => score >= 0))
      group.set(group.map(Math.log));
  }
  return { ...scores, dtype: "float64", data };
}

/** Serves a model with no environment in sight: without bounds, logits become an index from 0. */
export async function actOnTensors(
  model: OnnxModel,
  observations: readonly NamedColumn[],
  rows: number,
  sampling: Sampling,
  signal?: AbortSignal,
): Promise<TensorColumn> {
  const outputs = await model.run(observations, rows, signal);
  const { values } = outputs;
  if ("logStd" in outputs) return fromGaussian(outputs, rows, sampling);
  if (outputs.kind !== "logits") return values;
  if (outputs.bounds) return choicesWithin(outputs.bounds, values, rows, sampling);
  const shape = values.shape.slice(0, -1);
  const groups = new Array(sizeOf(shape)).fill(values.shape.at(-1) ?? 1);
  return fromLogits(values, groups, tensorColumn("int64", shape, rows), rows, sampling);
}

function choicesWithin(
  bounds: ActionBounds,
  logits: TensorColumn,
  rows: number,
  sampling: Sampling,
) {
  const { low, high, shape } = bounds;
  const actions = tensorColumn("int64", shape, rows);
  const groups = range(actions.width).map((i) => numberAt(high, i) - numberAt(low, i) + 1);
  const areBits = groups.every((count, i) => count === 2 && numberAt(low, i) === 0);
  if (areBits && logits.width === groups.length) return fromBinaryLogits(logits, actions, sampling);
  if (logits.width !== sum(groups) || !groups.every(Number.isInteger)) {
    throw badPolicy(
      `The model's output "logits" has shape ${showShape(["N", ...logits.shape])}, ` +
        `but its bounds allow [${groups.join(", ")}] choices.`,
    );
  }
  return fromLogits(logits, groups, actions, rows, sampling, low);
}

/** The value nearest to zero that is in the space. */
function blankObservations({ observationSpace }: Description, rows: number): Batch {
  const batch = emptyBatch(observationSpace, rows);
  for (const [index, { space }] of leavesOf(observationSpace).entries()) {
    const column = at(batch, index);
    if (!isTensorColumn(column) || !isTensorSpace(space)) continue;
    for (let place = 0; place < column.data.length; place++) {
      const [low, high] = [space.low, space.high].map((bound) =>
        numberAt(bound, place % column.width),
      );
      setScalar(column, place, Math.min(Math.max(0, low ?? 0), high ?? 0));
    }
  }
  return batch;
}

function actionsIn(
  space: TensorSpace,
  outputs: Outputs,
  name: string,
  rows: number,
  sampling: Sampling,
) {
  const { kind, values } = outputs;
  const needs = (shape: readonly number[]) =>
    badPolicy(
      `The model's output "${name}" has shape ${showShape(["N", ...values.shape])}, ` +
        `but ${showSpace(space)} needs ${showShape(["N", ...shape])}.`,
    );
  if (kind !== "action" && (kind === "logits") === (space.kind === "box")) {
    const right = space.kind === "box" ? '"mean" with "log_std"' : '"logits"';
    throw badPolicy(
      `The model gives "${kind}" of shape ${showShape(["N", ...values.shape])}, ` +
        `but ${showSpace(space)} needs ${right}, or "action".`,
    );
  }
  const size = sizeOf(space.shape);
  if (kind !== "logits") {
    if (values.width !== size) throw needs(space.shape);
    const actions = "logStd" in outputs ? fromGaussian(outputs, rows, sampling) : values;
    return { ...actions, shape: space.shape };
  }
  const actions = tensorColumn(space.dtype, space.shape, rows);
  if (space.kind === "multi_binary") {
    if (values.width !== size) throw needs(space.shape);
    return fromBinaryLogits(values, actions, sampling);
  }
  const groups = range(size).map((index) => Number(choicesAt(space, index)));
  if (values.width !== sum(groups)) throw needs([sum(groups)]);
  return fromLogits(values, groups, actions, rows, sampling, space.low);
}

/** One generator a row to sample with, or undefined for the arg-max or the mean. */
type Sampling = readonly Random[] | undefined;

/** Each row holds one group of logits for each element of the action, side by side. */
function fromLogits(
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

function fromBinaryLogits(logits: TensorColumn, actions: TensorColumn, sampling: Sampling) {
  for (let place = 0; place < actions.data.length; place++) {
    const chance = 1 / (1 + Math.exp(-numberAt(logits, place)));
    if (Number.isNaN(chance)) throw badPolicy("The model gave a logit that is NaN.");
    const threshold = sampling ? at(sampling, Math.floor(place / actions.width)).next() : 0.5;
    setScalar(actions, place, chance > threshold ? 1 : 0);
  }
  return actions;
}

/** A sample is squashed between the model's bounds, or else clipped to them. */
function fromGaussian(gaussian: Gaussian, rows: number, sampling: Sampling): TensorColumn {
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
