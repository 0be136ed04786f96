// What a model's inputs and outputs are for, as their names and shapes say.

import type { InferenceSession } from "onnxruntime-web";
import { isDtype } from "../../core/dtypes.js";
import { RiglineError } from "../../core/errors.js";
import { showShape } from "../../core/spaces.js";
import type { Signature } from "./session.js";

export type Input = Extract<InferenceSession.ValueMetadata, { isTensor: true }>;

/** `other` is a sole output with any other name, whose meaning depends on the action space. */
export type OutputKind = "logits" | "mean" | "mean_before_tanh" | "action" | "other";

export const BOUNDS = ["action_low", "action_high"];

export interface PolicySignature {
  readonly inputs: readonly Input[];
  /** For each input that may be recurrent state, the name of the output that feeds it. */
  readonly feedback: ReadonlyMap<Input, string>;
  /** The output that the actions come from. */
  readonly output: { readonly kind: OutputKind; readonly name: string };
  readonly isBounded: boolean;
  /** It was exported with a batch of 1. */
  readonly takesOneRow: boolean;
}

export function badPolicy(message: string): RiglineError {
  return new RiglineError("invalid_policy", message);
}

export function isDynamic(length: number | string): boolean {
  return typeof length === "string" || length < 0;
}

export function readSignature(signature: Signature): PolicySignature {
  const inputs = signature.inputs.map(checkType);
  const outputNames = signature.outputs.map(({ name }) => name);
  // A sole input is the observation, whatever the outputs are called.
  const feedback = new Map(
    (inputs.length > 1 ? inputs : []).flatMap((input) => {
      const matches = [input.name.replace(/_in(?![a-z])/, "_out"), `next_${input.name}`];
      const name = matches.find((each) => each !== input.name && outputNames.includes(each));
      return name === undefined ? [] : [[input, name] as const];
    }),
  );
  const observed = inputs.filter((input) => !feedback.has(input));
  for (const input of observed) checkBatch(input);
  const output = actionOutput(outputNames, [...feedback.values(), ...BOUNDS]);
  const batched = [...observed, ...signature.outputs.filter(({ name }) => name === output.name)];
  return {
    inputs,
    feedback,
    output,
    isBounded: BOUNDS.every((name) => outputNames.includes(name)),
    takesOneRow: batched.some((each) => each.isTensor && each.shape[0] === 1),
  };
}

function checkType(input: InferenceSession.ValueMetadata): Input {
  if (input.isTensor && isDtype(input.type)) return input;
  throw badPolicy(`The model's input "${input.name}" is not a tensor of numbers.`);
}

function checkBatch({ name, shape }: Input): void {
  const [batch = 1] = shape;
  if (batch === 1 || isDynamic(batch)) return;
  throw badPolicy(
    `The model's input "${name}" has shape ${showShape(shape)}, but its first dimension must be the ` +
      "batch. Export it with that axis dynamic, or with a batch of 1. If it is recurrent state, " +
      'it needs a matching output, such as "h_out" for "h_in".',
  );
}

/** `taken` are the outputs that have another purpose. */
function actionOutput(
  names: readonly string[],
  taken: readonly string[],
): PolicySignature["output"] {
  const means = names.includes("log_std") ? (["mean", "mean_before_tanh"] as const) : [];
  const kind = (["logits", ...means, "action"] as const).find((name) => names.includes(name));
  if (kind) return { kind, name: kind };
  const [name, another] = names.filter((each) => !taken.includes(each));
  // These two say by their names that they are not the action.
  const isHalfAGaussian = name === "mean_before_tanh" || name === "log_std";
  if (name !== undefined && another === undefined && !isHalfAGaussian)
    return { kind: "other", name };
  const has = names.map((each) => `"${each}"`).join(", ");
  throw badPolicy(
    `A policy's output must be "logits", "mean" with "log_std", or "action", or else be its only ` +
      `output besides recurrent state. This model has ${has}.`,
  );
}
