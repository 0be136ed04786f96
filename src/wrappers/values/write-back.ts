import { type Batch, isTensorColumn, type TensorColumn, writableColumn } from "../../core/batch.js";
import { isFloat, type Scalar, scalarAt, setScalar } from "../../core/dtypes.js";
import type { Frame } from "../../core/frame.js";
import { infoText } from "../../core/info.js";
import { isList, isObject, type Json, type JsonObject, show } from "../../core/json.js";
import { elementMisfit, flatten, misfit } from "../../core/membership.js";
import {
  isTensorSpace,
  joinPath,
  leavesOf,
  type Space,
  showSpace,
  type TensorSpace,
} from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { suggest, wellFormed } from "../../util/text.js";
import { patchText, same } from "./typed-text.js";

/**
 * Writes into a lane's row what differs between `before` and `after`, or says why it does not fit
 * the space. The rest is neither checked nor touched. A row that does not fit may be half written.
 */
export function writeChanges(
  space: Space,
  batch: Batch,
  lane: number,
  before: Json,
  after: Json,
): string | undefined {
  let next = 0;
  const write = (part: Space, old: Json, value: Json, path: string): string | undefined => {
    if (same(old, value)) {
      next += leavesOf(part).length;
      return undefined;
    }
    if (part.kind === "dict" || part.kind === "tuple") {
      const keys = part.kind === "dict" ? part.keys : part.spaces.map((_, i) => String(i));
      if (!hasKeys(value, keys) || isList(value) !== isList(old)) {
        return misfit(part, value, "checked", path) ?? `expected ${showSpace(part)}`;
      }
      for (const [i, key] of keys.entries()) {
        const [was, is] = [(old as JsonObject)[key] ?? null, (value as JsonObject)[key] ?? null];
        const why = write(at(part.spaces, i), was, is, joinPath(path, key));
        if (why) return why;
      }
      return undefined;
    }
    const index = next++;
    const column = at(batch, index);
    if (isTensorColumn(column) && isTensorSpace(part)) {
      const elements = flatten(value, part.shape);
      if (!elements) return misfit(part, value, "checked", path);
      const why = writeElements(part, batch, index, lane, elements);
      return why && path !== "" ? `${why}, at "${path}"` : why;
    }
    const why = misfit(part, value, "checked", path);
    if (why || isTensorColumn(column)) return why;
    const { texts } = column;
    texts[lane] =
      part.kind === "text" ? wellFormed(String(value)) : patchText(at(texts, lane), old, value);
    return undefined;
  };
  return write(space, before, after, "");
}

function hasKeys(value: Json, keys: readonly string[]): boolean {
  if (typeof value !== "object" || value === null) return false;
  return (
    Object.keys(value).length === keys.length && keys.every((key) => Object.hasOwn(value, key))
  );
}

function writeElements(
  space: TensorSpace,
  batch: Batch,
  index: number,
  lane: number,
  elements: readonly Scalar[],
): string | undefined {
  let column = batch[index] as TensorColumn;
  for (const [i, element] of elements.entries()) {
    const place = lane * column.width + i;
    if (same(scalarAt(column, place), element)) continue;
    const why = elementMisfit(space, i, element, "checked");
    if (why) return why;
    if (!isFloat(space.dtype) && !Number.isInteger(Number(element))) {
      return `${element} is not an integer, as ${showSpace(space)} needs`;
    }
    column = batch[index] = writableColumn(column, space.dtype);
    setScalar(column, place, element);
  }
  return undefined;
}

const STEP_KEYS = ["action", "observation", "reward", "terminated", "truncated", "info"];

/** Where Rigline's own facts go on the client. */
const RESERVED_KEY = "rigline";

/** Writes the step that `onTransition` returned into the frame, or says what is wrong with it. */
export function writeStep(
  space: Space,
  frame: Frame,
  lane: number,
  before: { readonly observation: Json; readonly info: JsonObject },
  after: Json,
): string | undefined {
  if (!isObject(after)) return `${show(after)}, not the step`;
  const unknown = Object.keys(after).find((key) => !STEP_KEYS.includes(key));
  if (unknown !== undefined) {
    return `a step with the unknown key ${show(unknown)}.${suggest(unknown, STEP_KEYS)}`;
  }
  const { observation, reward, terminated, truncated, info } = after;
  const wrong = (key: string, wanted: string) =>
    after[key] === undefined
      ? `a step without "${key}": return {...step, reward: 0}, for example`
      : `a step whose ${key} is ${show(after[key])}, not ${wanted}`;
  if (observation === undefined) return wrong("observation", "");
  if (typeof reward !== "number" || !Number.isFinite(reward)) {
    return wrong("reward", "a finite number");
  }
  if (typeof terminated !== "boolean") return wrong("terminated", "true or false");
  if (typeof truncated !== "boolean") return wrong("truncated", "true or false");
  if (!isObject(info)) return wrong("info", "an object");
  const why = writeChanges(space, frame.observations, lane, before.observation, observation);
  if (why) return `an observation outside the space: ${why}`;

  if (reward !== frame.rewards[lane]) frame.rewards[lane] = reward;
  if (terminated) frame.terminated[lane] = 1;
  if (truncated) frame.truncated[lane] = 1;
  const { [RESERVED_KEY]: _planted, ...allowed } = info;
  const own = before.info[RESERVED_KEY];
  const kept = own === undefined ? allowed : { ...allowed, [RESERVED_KEY]: own };
  frame.infos[lane] = patchText(infoText(at(frame.infos, lane)), before.info, kept);
  return undefined;
}
