import type { InferenceSession } from "onnxruntime-web";
import { castColumn, type TensorColumn } from "../../core/batch.js";
import { isDtype, numberAt } from "../../core/dtypes.js";
import { messageOf, RiglineError, throwIfCancelled } from "../../core/errors.js";
import { showShape, sizeOf } from "../../core/spaces.js";
import { withDataInside } from "./external-data.js";
import { openSession } from "./process.js";
import type { OnnxSession, PlainTensor, Tensors } from "./session.js";

type Input = Extract<InferenceSession.ValueMetadata, { isTensor: true }>;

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
  | { readonly kind: "action"; readonly values: TensorColumn };

const BOUNDS = ["action_low", "action_high"];

export function badPolicy(message: string): RiglineError {
  return new RiglineError("invalid_policy", message);
}

/** A loaded ONNX model that follows the conventions for a policy's inputs and outputs. */
export class OnnxModel {
  private constructor(
    private readonly session: OnnxSession,
    private readonly inputs: readonly Input[],
    readonly outputKind: Outputs["kind"],
    /** Kept so that a lead and its followers can pass the model on. */
    readonly bytes: Uint8Array,
  ) {}

  /** `folder` is where the model may keep weights in other files. */
  static async load(given: Uint8Array, folder?: string): Promise<OnnxModel> {
    const bytes = selfContained(given, folder);
    const session = await openSession(bytes).catch((error) => {
      throw unloadable(error);
    });
    const { inputs, outputNames } = session.signature;
    return new OnnxModel(session, inputs.map(checkInput), outputKindOf(outputNames), bytes);
  }

  async run(
    observations: readonly NamedColumn[],
    rows: number,
    signal?: AbortSignal,
  ): Promise<Outputs> {
    const feeds = Object.fromEntries(
      this.inputs.map((input) => [input.name, this.feed(input, observations, rows)]),
    );
    const kind = this.outputKind;
    const isGaussian = kind === "mean" || kind === "mean_before_tanh";
    const isBounded = BOUNDS.every((name) => this.session.signature.outputNames.includes(name));
    const names = [kind, ...(isGaussian ? ["log_std"] : []), ...(isBounded ? BOUNDS : [])];
    const results = await this.session.run(feeds, names, signal).catch((error) => {
      throwIfCancelled(signal);
      throw badPolicy(`The model failed to run: ${messageOf(error)}`);
    });
    const values = columnOf(results[kind] as PlainTensor, kind, rows);
    if (kind === "action") return { kind, values };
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
    const [meanDims = [], spreadDims = []] = [results[kind]?.dims, results.log_std?.dims];
    const fitting = [meanDims, meanDims.slice(1), [1, ...meanDims.slice(1)]].map(String);
    if (fitting.includes(String(spreadDims)) || spreadDims.every((length) => length === 1)) {
      return { kind, values, logStd, bounds };
    }
    const [mean, spread] = [meanDims, spreadDims].map(showShape);
    throw badPolicy(`The model's "${kind}" has shape ${mean}, but its "log_std" has ${spread}.`);
  }

  private feed(input: Input, observations: readonly NamedColumn[], rows: number): PlainTensor {
    const { name, column } = this.partFor(input, observations);
    const wanted = input.shape.slice(1);
    // A scalar may go in as a column of one.
    const shape = column.shape.length === 0 && wanted.length === 1 ? [1] : column.shape;
    const fits = (length: number | string, axis: number) =>
      typeof length === "string" || length < 0 || length === shape[axis];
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

  private partFor(input: Input, observations: readonly NamedColumn[]): NamedColumn {
    const named = observations.find(({ name }) => name === input.name);
    const [only, another] = observations;
    if (named) return named;
    if (only && !another && this.inputs.length === 1) return only;
    const parts = observations.map(
      ({ name, column }) =>
        `${name === "" ? "one" : `"${name}"`} of shape ${showShape(["N", ...column.shape])}`,
    );
    const shape = showShape(["N", ...input.shape.slice(1)]);
    throw badPolicy(
      `The model's input "${input.name}", of shape ${shape}, matches no part of the observation. ` +
        `Inputs are named after its keys. Its tensors are: ${parts.join(", ") || "none"}.`,
    );
  }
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

function checkInput(input: InferenceSession.ValueMetadata): Input {
  if (!input.isTensor || !isDtype(input.type)) {
    throw badPolicy(`The model's input "${input.name}" is not a tensor of numbers.`);
  }
  const [batch] = input.shape;
  if (typeof batch !== "number" || batch < 0) return input;
  throw badPolicy(
    `The model's input "${input.name}" has shape ${showShape(input.shape)}, but its first dimension ` +
      "must be a batch of any size. Export it with that axis dynamic.",
  );
}

function outputKindOf(names: readonly string[]): Outputs["kind"] {
  if (names.includes("logits")) return "logits";
  if (names.includes("mean") && names.includes("log_std")) return "mean";
  if (names.includes("mean_before_tanh") && names.includes("log_std")) return "mean_before_tanh";
  if (names.includes("action")) return "action";
  const has = names.map((name) => `"${name}"`).join(", ");
  throw badPolicy(
    `A policy's output must be "logits", "mean" with "log_std", or "action". This model has ${has}.`,
  );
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
