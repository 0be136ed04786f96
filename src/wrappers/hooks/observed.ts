import { z } from "zod";
import type { TextColumn } from "../../core/batch.js";
import { isFloat, type Scalar, scalarAt } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import type { DataPath } from "../../core/input/located.js";
import { textMisfit } from "../../core/membership.js";
import {
  type Leaf,
  leavesOf,
  type ObservedText,
  showSpace,
  type TensorSpace,
  type TextSpace,
} from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { suggest, wellFormed } from "../../util/text.js";
import { badWrapper } from "../options.js";

export interface ObservedLeaf extends Leaf {
  readonly column: number;
}

/** The leaves of the observation at or under `key`, or all of them. */
export function observedLeaves(description: Description, key: string | undefined): ObservedLeaf[] {
  const space = description.observationSpace;
  const leaves = leavesOf(space).map((leaf, column) => ({ ...leaf, column }));
  if (key === undefined) return leaves;
  const chosen = leaves.filter(({ path }) => path === key || path.startsWith(`${key}.`));
  if (chosen.length > 0) return chosen;
  const hint = suggest(key, leaves.map(({ path }) => path).filter(Boolean));
  throw badWrapper(["key"], `the observation, ${showSpace(space)}, has no key "${key}".${hint}`);
}

const MASKS_AND_GOALS = ["action_mask", "action_masks", "achieved_goal", "desired_goal"];

/** Whether a leaf is an action mask or a goal, which say what the task is and not what is sensed. */
export function isMaskOrGoal({ path }: Leaf): boolean {
  return path.split(".").some((key) => MASKS_AND_GOALS.includes(key));
}

/** The leaves that a hook may hide or disturb. It leaves masks and goals alone unless `key` names one. */
export function sensedLeaves(description: Description, key: string | undefined): ObservedLeaf[] {
  const isNamed = key?.split(".").some((part) => MASKS_AND_GOALS.includes(part));
  return observedLeaves(description, key).filter((leaf) => isNamed || !isMaskOrGoal(leaf));
}

/** The refusal of a hook whose kind of leaf is not there. */
export function lacking(needs: string, description: Description, key: string | undefined): Error {
  const where = key === undefined ? "" : ` at "${key}"`;
  const space = showSpace(description.observationSpace);
  return badWrapper([], `${needs}, and the observation, ${space}, has none${where}.`);
}

/** The nearest value that one element of the space can take. */
export function clipToSpace(space: TensorSpace, index: number, value: number): Scalar {
  const [low, high] = [scalarAt(space.low, index), scalarAt(space.high, index)];
  const cast = isFloat(space.dtype) ? value : Math.round(value);
  if (cast < low) return low;
  if (cast > high) return high;
  return cast;
}

export const textKey = z
  .string()
  .optional()
  .describe("The part of the observation; all its texts by default.");

/** The observation's texts at or under `key`. There must be one. */
export function observedTexts(description: Description, key: string | undefined): ObservedText[] {
  const texts = observedLeaves(description, key).flatMap(({ space, column }) =>
    space.kind === "text" ? [{ space, column }] : [],
  );
  if (texts.length > 0) return texts;
  throw lacking("this hook needs Text", description, key);
}

/** Refuses an option's text that could never be shown whole. */
export function checkText(texts: readonly ObservedText[], text: string, path: DataPath): void {
  for (const { space } of texts) {
    const why = textMisfit({ ...space, minLength: 0 }, text);
    if (why)
      throw badWrapper(path, `this does not fit the observation's ${showSpace(space)}: ${why}.`);
  }
}

/**
 * The nearest text in the space: strange characters dropped, then cut or padded to length. Those
 * of the `original` stay, since environments often declare a narrower set than they write.
 */
export function fitText(space: TextSpace, text: string, original = ""): string {
  if (!textMisfit(space, text)) return text;
  const { charset, minLength, maxLength } = space;
  const allowed = new Set((charset ?? text) + original);
  const kept = [...text].filter((character) => allowed.has(character));
  const padding = [...(charset ?? " ")].sort()[0] ?? "";
  return kept.slice(0, maxLength).join("") + padding.repeat(Math.max(0, minLength - kept.length));
}

export function textAt(frame: Frame, column: number, lane: number): string {
  return at((frame.observations[column] as TextColumn).texts, lane);
}

/** Changes one lane's texts, and keeps each in its space. */
export function changeTexts(
  frame: Frame,
  lane: number,
  texts: readonly ObservedText[],
  change: (text: string) => string,
): void {
  for (const { space, column } of texts) {
    const rows = (frame.observations[column] as TextColumn).texts;
    const changed = change(at(rows, lane));
    if (changed !== rows[lane]) rows[lane] = fitText(space, wellFormed(changed), rows[lane]);
  }
}
