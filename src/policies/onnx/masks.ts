// Action masks for ONNX policies: as a model's input, and applied to its logits.

import { type ActionMask, joinMasks, maskWidth } from "../../core/action-masks.js";
import { tensorColumn } from "../../core/batch.js";
import { numberAt } from "../../core/dtypes.js";
import type { TensorSpace } from "../../core/spaces.js";
import type { NamedColumn, Outputs } from "./model.js";
import type { PolicySignature } from "./signature.js";

const MASK_INPUT = "action_mask";
/** An allowed action keeps a finite logit, so one is chosen even if the model gave them all no chance. */
const LOWEST_LOGIT = -1e300;

/** Adds the mask for a model that takes it, unless the observation has a part of that name. */
export function withMaskInput(
  { inputs, feedback }: PolicySignature,
  observations: readonly NamedColumn[],
  space: TensorSpace,
  masks: readonly ActionMask[] | undefined,
  rows: number,
): readonly NamedColumn[] {
  const isMask = ({ name }: { name: string }) => name === MASK_INPUT;
  if (!inputs.some(isMask) || observations.some(isMask) || space.kind === "box")
    return observations;
  const column = tensorColumn("bool", [maskWidth(space)], rows);
  const joined = joinMasks(masks);
  if (joined) (column.data as Uint8Array).set(joined);
  else (column.data as Uint8Array).fill(1);
  // An observation of one tensor still goes to the only other input, whatever that is called.
  const [only, another] = inputs.filter((input) => !isMask(input) && !feedback.has(input));
  const isSole = only !== undefined && another === undefined && observations.length === 1;
  const parts = observations.map((part) => (isSole ? { ...part, name: only.name } : part));
  return [...parts, { name: MASK_INPUT, column }];
}

/** Leaves a masked action no chance. An output that is already the action stays as it is. */
export function withMaskedLogits(
  outputs: Outputs,
  space: TensorSpace,
  masks: readonly ActionMask[] | undefined,
): Outputs {
  const allowed = joinMasks(masks);
  if (!allowed || outputs.kind !== "logits") return outputs;
  const { values } = outputs;
  const data = Float64Array.from({ length: values.data.length }, (_, place) => {
    const logit = numberAt(values, place);
    if (space.kind !== "multi_binary")
      return allowed[place] ? Math.max(logit, LOWEST_LOGIT) : -Infinity;
    // A bit has one logit, and two places in the mask.
    if (allowed[2 * place] && allowed[2 * place + 1]) return logit;
    return allowed[2 * place] ? -Infinity : Infinity;
  });
  return { ...outputs, values: { ...values, dtype: "float64", data } };
}
