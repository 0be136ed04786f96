import { at, range, sum } from "../core/arrays.js";
import {
  type Batch,
  emptyBatch,
  isTensorColumn,
  type TensorColumn,
  tensorColumn,
} from "../core/batch.js";
import { numberAt, scalarAt, setScalar } from "../core/dtypes.js";
import type { Description } from "../core/environment.js";
import type { Random } from "../core/random.js";
import {
  choicesAt,
  isTensorSpace,
  leavesOf,
  showShape,
  showSpace,
  sizeOf,
  type TensorSpace,
} from "../core/spaces.js";
import { badPolicy, type NamedColumn, type OnnxModel, type Outputs } from "./onnx-model.js";
import type { Policy } from "./policy.js";

/** One generator a row to sample with, or undefined for the arg-max or the mean. */
type Sampling = readonly Random[] | undefined;

export function onnxPolicy(model: OnnxModel, deterministic: boolean): Policy {
  const run = async (
    { observationSpace, actionSpace }: Description,
    observations: Batch,
    rows: number,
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
    return { actionSpace, outputs: await model.run(named, rows) };
  };
  return {
    isDeterministic: deterministic,
    recipe: { onnx: model.bytes, deterministic, actionNoises: [] },
    async act({ description, observations, randoms }) {
      const { actionSpace, outputs } = await run(description, observations, randoms.length);
      return [actionsIn(actionSpace, outputs, randoms.length, deterministic ? undefined : randoms)];
    },
    // Only a run shows the outputs' real shapes. Its values, for a made-up observation, mean nothing.
    async check(description) {
      const rows = 2;
      const { actionSpace, outputs } = await run(
        description,
        blankObservations(description, rows),
        rows,
      );
      const values = tensorColumn(outputs.values.dtype, outputs.values.shape, rows);
      actionsIn(actionSpace, { ...outputs, values }, rows, undefined);
    },
  };
}

/** Serves a model with no environment in sight: logits become an index from 0. */
export async function actOnTensors(
  model: OnnxModel,
  observations: readonly NamedColumn[],
  rows: number,
  sampling: Sampling,
): Promise<TensorColumn> {
  const outputs = await model.run(observations, rows);
  const { values } = outputs;
  if (outputs.kind === "mean") return fromMean(values, outputs.logStd, rows, sampling);
  if (outputs.kind === "action") return values;
  const shape = values.shape.slice(0, -1);
  const groups = new Array(sizeOf(shape)).fill(values.shape.at(-1) ?? 1);
  return fromLogits(values, groups, tensorColumn("int64", shape, rows), rows, sampling);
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

function actionsIn(space: TensorSpace, outputs: Outputs, rows: number, sampling: Sampling) {
  const { kind, values } = outputs;
  const needs = (shape: readonly number[]) =>
    badPolicy(
      `The model's output "${kind}" has shape ${showShape(["N", ...values.shape])}, ` +
        `but ${showSpace(space)} needs ${showShape(["N", ...shape])}.`,
    );
  if (kind !== "action" && (kind === "mean") !== (space.kind === "box")) {
    const right = space.kind === "box" ? '"mean" with "log_std"' : '"logits"';
    throw badPolicy(
      `The model gives "${kind}" of shape ${showShape(["N", ...values.shape])}, ` +
        `but ${showSpace(space)} needs ${right}, or "action".`,
    );
  }
  const size = sizeOf(space.shape);
  if (kind !== "logits") {
    if (values.width !== size) throw needs(space.shape);
    const actions =
      outputs.kind === "mean" ? fromMean(values, outputs.logStd, rows, sampling) : values;
    return { ...actions, shape: space.shape };
  }
  const actions = tensorColumn(space.dtype, space.shape, rows);
  if (space.kind === "multi_binary") {
    if (values.width !== size) throw needs(space.shape);
    return fromBinaryLogits(values, actions, sampling);
  }
  const groups = range(size).map((index) => Number(choicesAt(space, index)));
  if (values.width !== sum(groups)) throw needs([sum(groups)]);
  return fromLogits(values, groups, actions, rows, sampling, space);
}

/** Each row holds one group of logits for each element of the action, side by side. */
function fromLogits(
  logits: TensorColumn,
  groups: readonly number[],
  actions: TensorColumn,
  rows: number,
  sampling: Sampling,
  space?: TensorSpace,
): TensorColumn {
  for (let row = 0, offset = 0; row < rows; row++) {
    for (const [element, count] of groups.entries()) {
      const group = new Float64Array(count);
      let best = 0;
      for (let index = 0; index < count; index++) {
        group[index] = numberAt(logits, offset++);
        if (at(group, index) > at(group, best)) best = index;
      }
      const top = at(group, best);
      if (!Number.isFinite(top) || group.some(Number.isNaN)) {
        throw badPolicy(`The model gave logits that are not finite: [${group.join(", ")}].`);
      }
      const choice = sampling
        ? at(sampling, row).weighted(group.map((x) => Math.exp(x - top)))
        : best;
      const start = space ? Number(scalarAt(space.low, element)) : 0;
      setScalar(actions, row * actions.width + element, start + choice);
    }
  }
  return actions;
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

function fromMean(mean: TensorColumn, logStd: TensorColumn, rows: number, sampling: Sampling) {
  if (!sampling) return mean;
  const actions = tensorColumn(mean.dtype, mean.shape, rows);
  for (let place = 0; place < actions.data.length; place++) {
    const spread = Math.exp(numberAt(logStd, place % logStd.data.length));
    const noise = at(sampling, Math.floor(place / mean.width)).normal();
    setScalar(actions, place, numberAt(mean, place) + spread * noise);
  }
  return actions;
}
