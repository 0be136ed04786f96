import {
  castColumn,
  copyRows,
  type TensorColumn,
  takeRows,
  tensorColumn,
} from "../../core/batch.js";
import { isDtype, numberAt, setScalar } from "../../core/dtypes.js";
import { messageOf, RiglineError, throwIfCancelled } from "../../core/errors.js";
import { showShape, sizeOf } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";
import { withDataInside } from "./external-data.js";
import { openSession } from "./process.js";
import type { OnnxSession, PlainTensor, Tensors } from "./session.js";
import {
  BOUNDS,
  badPolicy,
  type Input,
  isDynamic,
  type PolicySignature,
  readSignature,
} from "./signature.js";
import { type EpisodeState, StateTensor } from "./state.js";

/** A part of the observation, named by its path. */
export interface NamedColumn {
  readonly name: string;
  readonly column: TensorColumn;
}

/** The least and the greatest value of each element of one action. `shape` is the action's. */
export interface ActionBounds {
  readonly low: TensorColumn;
  readonly high: TensorColumn;
  readonly shape: readonly number[];
}

export interface Gaussian {
  readonly kind: "mean" | "mean_before_tanh";
  readonly values: TensorColumn;
  readonly logStd: TensorColumn;
  readonly bounds: ActionBounds | undefined;
}

export type Outputs =
  | Gaussian
  | (Pick<Gaussian, "values" | "bounds"> & { readonly kind: "logits" })
  | { readonly kind: "action" | "other"; readonly values: TensorColumn };

/** A loaded ONNX model that follows the conventions for a policy's inputs and outputs. */
export class OnnxModel {
  private constructor(
    private readonly session: OnnxSession,
    readonly signature: PolicySignature,
    /** Kept so that a lead and its followers can pass the model on. */
    readonly bytes: Uint8Array,
  ) {}

  /** `folder` is where the model may keep weights in other files. */
  static async load(given: Uint8Array, folder?: string): Promise<OnnxModel> {
    const bytes = selfContained(given, folder);
    const session = await openSession(bytes).catch((error) => {
      throw unloadable(error);
    });
    return new OnnxModel(session, readSignature(session.signature), bytes);
  }

  /** A recurrent model needs `episodes`, which gives each row's state. The run updates those. */
  async run(
    observations: readonly NamedColumn[],
    rows: number,
    signal?: AbortSignal,
    episodes?: () => readonly EpisodeState[],
  ): Promise<Outputs> {
    const { feedback, takesOneRow } = this.signature;
    // An input that the observation fills is not state, even if the model also predicts its next value.
    const tensors = [...feedback]
      .filter(([input]) => !this.partFor(input, observations))
      .map(([input, outputName]) => new StateTensor(input, outputName));
    if (tensors.length > 0 && !episodes) {
      throw badPolicy(
        `The model's input "${at(tensors, 0).input.name}" is recurrent state, which a single batch ` +
          "cannot carry. Give the model to evaluate or end_epoch, which play whole episodes.",
      );
    }
    const states = tensors.length > 0 && episodes ? episodes() : [];
    if (!takesOneRow && !tensors.some(({ isUnbatched }) => isUnbatched))
      return this.runBatch(observations, rows, { tensors, states }, signal);
    const parts: Outputs[] = [];
    for (const row of range(rows)) {
      const own = observations.map(({ name, column }) => ({
        name,
        column: at(takeRows([column], [row]), 0) as TensorColumn,
      }));
      const recurrence = { tensors, states: states.slice(row, row + 1) };
      parts.push(await this.runBatch(own, 1, recurrence, signal));
      throwIfCancelled(signal);
    }
    return joinRows(parts);
  }

  private async runBatch(
    observations: readonly NamedColumn[],
    rows: number,
    { tensors, states }: { tensors: readonly StateTensor[]; states: readonly EpisodeState[] },
    signal: AbortSignal | undefined,
  ): Promise<Outputs> {
    const { inputs, output, isBounded, takesOneRow } = this.signature;
    const feeds = Object.fromEntries(
      inputs.map((input) => [
        input.name,
        tensors.find((tensor) => tensor.input === input)?.gather(states) ??
          this.feed(input, observations, rows),
      ]),
    );
    const { kind } = output;
    const isGaussian = kind === "mean" || kind === "mean_before_tanh";
    const names = [
      output.name,
      ...(isGaussian ? ["log_std"] : []),
      ...(isBounded ? BOUNDS : []),
      ...tensors.map(({ outputName }) => outputName),
    ];
    const results = await this.session.run(feeds, names, signal).catch((error) => {
      throwIfCancelled(signal);
      throw badPolicy(`The model failed to run: ${messageOf(error)}`);
    });
    for (const tensor of tensors) tensor.scatter(results[tensor.outputName] as PlainTensor, states);
    const given = results[output.name] as PlainTensor;
    // A model that takes one row may squeeze the batch axis out of its output.
    const meanDims = takesOneRow && given.dims[0] !== 1 ? [1, ...given.dims] : given.dims;
    const values = columnOf({ ...given, dims: meanDims }, output.name, rows);
    if (kind === "action" || kind === "other") return { kind, values };
    const bounds = isBounded ? boundsOf(results) : undefined;
    if (!isGaussian) return { kind, values, bounds };
    if (bounds && sizeOf(bounds.shape) !== values.width) {
      throw badPolicy(
        `The model's "${kind}" has shape ${showShape(["N", ...values.shape])}, ` +
          `but its "action_low" has ${showShape(bounds.shape)}.`,
      );
    }
    // A log_std that does not depend on the observation may have no batch dimension.
    const logStd = columnOf(results.log_std as PlainTensor, "log_std");
    const spreadDims = results.log_std?.dims ?? [];
    const fitting = [meanDims, meanDims.slice(1), [1, ...meanDims.slice(1)]].map(String);
    if (fitting.includes(String(spreadDims)) || spreadDims.every((length) => length === 1)) {
      return { kind, values, logStd, bounds };
    }
    const [mean, spread] = [meanDims, spreadDims].map(showShape);
    throw badPolicy(`The model's "${kind}" has shape ${mean}, but its "log_std" has ${spread}.`);
  }

  private feed(input: Input, observations: readonly NamedColumn[], rows: number): PlainTensor {
    const found = this.partFor(input, observations);
    if (!found) throw unmatched(input, observations);
    const { name, column } = found;
    const wanted = input.shape.slice(1);
    // A scalar may go in as a column of one, and any tensor as a sequence of one step.
    const shape = wanted.length === column.shape.length + 1 ? [1, ...column.shape] : column.shape;
    const fits = (length: number | string, axis: number) =>
      isDynamic(length) || length === shape[axis];
    if (input.shape.length > 0 && (wanted.length !== shape.length || !wanted.every(fits))) {
      const part = name === "" ? "the observation" : `the observation's "${name}"`;
      throw badPolicy(
        `The model's input "${input.name}" has shape ${showShape(["N", ...wanted])}, ` +
          `but ${part} has shape ${showShape(["N", ...column.shape])}.`,
      );
    }
    const { data } = isDtype(input.type) ? castColumn(column, input.type) : column;
    return { type: input.type, data, dims: [rows, ...shape] };
  }

  /** The part with the input's name. Names do not matter where there is one part and one input for it. */
  private partFor(input: Input, observations: readonly NamedColumn[]): NamedColumn | undefined {
    const named = observations.find(({ name }) => name === input.name);
    if (named || observations.length !== 1) return named;
    const { inputs, feedback } = this.signature;
    const isOnly = !feedback.has(input) && inputs.length === feedback.size + 1;
    return isOnly ? observations[0] : undefined;
  }
}

function unmatched(input: Input, observations: readonly NamedColumn[]): RiglineError {
  const parts = observations.map(
    ({ name, column }) =>
      `${name === "" ? "one" : `"${name}"`} of shape ${showShape(["N", ...column.shape])}`,
  );
  const shape = showShape(["N", ...input.shape.slice(1)]);
  return badPolicy(
    `The model's input "${input.name}", of shape ${shape}, matches no part of the observation. ` +
      `Inputs are named after its keys. Its tensors are: ${parts.join(", ") || "none"}. ` +
      'Any other input must be recurrent state with a matching output, such as "h_out" for "h_in".',
  );
}

/** Makes one batch of outputs that have one row each. */
function joinRows(parts: readonly Outputs[]): Outputs {
  const first = at(parts, 0);
  const { dtype, shape, width } = first.values;
  const values = tensorColumn(dtype, shape, parts.length);
  for (const [row, part] of parts.entries()) copyRows([values], [row], [part.values], undefined);
  if (!("logStd" in first)) return { ...first, values };
  const logStd = tensorColumn("float64", shape, parts.length);
  for (const [row, { logStd: own }] of (parts as readonly Gaussian[]).entries()) {
    for (let element = 0; element < width; element++)
      setScalar(logStd, row * width + element, numberAt(own, element % own.data.length));
  }
  return { ...first, values, logStd };
}

export function selfContained(bytes: Uint8Array, folder: string | undefined): Uint8Array {
  try {
    return withDataInside(bytes, folder);
  } catch (error) {
    throw error instanceof RiglineError ? error : unloadable(error);
  }
}

function unloadable(error: unknown): RiglineError {
  return badPolicy(`This is not an ONNX model that can be loaded: ${messageOf(error)}`);
}

function boundsOf(results: Tensors): ActionBounds {
  const [lows, highs] = [results.action_low as PlainTensor, results.action_high as PlainTensor];
  if (String(lows.dims) !== String(highs.dims)) {
    throw badPolicy(
      `The model's "action_low" has shape ${showShape(lows.dims)}, ` +
        `but its "action_high" has ${showShape(highs.dims)}.`,
    );
  }
  const [low, high] = [columnOf(lows, "action_low"), columnOf(highs, "action_high")];
  for (let element = 0; element < low.data.length; element++) {
    const [least, most] = [numberAt(low, element), numberAt(high, element)];
    if (!(least <= most)) {
      throw badPolicy(
        `The model's "action_low" is ${least} where its "action_high" is ${most}. The lower bound must not exceed the upper one.`,
      );
    }
  }
  return { low, high, shape: lows.dims };
}

function columnOf(tensor: PlainTensor, name: string, rows?: number): TensorColumn {
  const { type, dims, data } = tensor;
  if (!isDtype(type)) throw badPolicy(`The model's output "${name}" holds ${type}, not numbers.`);
  if (rows !== undefined && dims[0] !== rows) {
    throw badPolicy(
      `The model's output "${name}" has shape ${showShape(dims)} for a batch of ${rows}.`,
    );
  }
  const shape = dims.slice(1);
  return { dtype: type, data, shape, width: sizeOf(shape), numpyScalars: false };
}
