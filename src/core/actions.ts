import { at } from "../util/arrays.js";
import { counted } from "../util/text.js";
import {
  type Batch,
  type Column,
  castColumn,
  isTensorColumn,
  type TensorColumn,
  writableColumn,
} from "./batch.js";
import { isFloat, numberAt, scalarAt, setScalar, wordsIn } from "./dtypes.js";
import { messageOf, RiglineError } from "./errors.js";
import { parseJson } from "./json.js";
import { elementMisfit, misfit, textMisfit } from "./membership.js";
import {
  isTensorSpace,
  type LeafSpace,
  leavesOf,
  type Space,
  showShape,
  showSpace,
  type TensorSpace,
} from "./spaces.js";

/**
 * Refuses actions that no lane may take, and casts all but Box actions to their space's dtype.
 * Row i is for `lanes[i]`. The values of lanes that are `ignored` are not checked.
 */
export function checkActions(
  space: Space,
  actions: Batch,
  lanes: readonly number[],
  ignored?: (lane: number) => boolean,
): Batch {
  const leaves = leavesOf(space);
  if (actions.length !== leaves.length) {
    const needed = counted(leaves.length, "column");
    throw refusal(`${showSpace(space)} needs ${needed} of actions, got ${actions.length}.`);
  }
  return leaves.map(({ path, space: leaf }, index) => {
    const column = at(actions, index);
    const where = path === "" ? "" : ` at "${path}"`;
    const wrongForm = formMisfit(leaf, column, lanes.length);
    if (wrongForm) throw refusal(`Wrong action shape${where}: ${wrongForm}.`);
    const whyNot = areChoices(leaf, column) ? undefined : rowChecker(leaf, column);
    for (let row = 0; whyNot && row < lanes.length; row++) {
      const why = whyNot(row);
      if (!why) continue;
      if (!ignored?.(at(lanes, row))) {
        throw refusal(`The action for lane ${lanes[row]}${where} is refused: ${why}.`);
      }
      if (isTensorColumn(column)) clearRow(column, row);
    }
    const keepsDtype = !isTensorColumn(column) || !isTensorSpace(leaf) || leaf.kind === "box";
    return keepsDtype ? column : castColumn(column, leaf.dtype);
  });
}

/**
 * Casts now whatever a hook's change would cast. A column has one dtype, so a later cast for one
 * lane would change what the others receive, unknown to their traces.
 */
export function writableActions(space: Space, actions: Batch): Batch {
  return leavesOf(space).map(({ space: leaf }, index) => {
    const column = at(actions, index);
    return isTensorColumn(column) && isTensorSpace(leaf)
      ? writableColumn(column, leaf.dtype)
      : column;
  });
}

function refusal(message: string): RiglineError {
  return new RiglineError("invalid_action", message);
}

function clearRow(column: TensorColumn, row: number): void {
  for (let i = 0; i < column.width; i++) setScalar(column, row * column.width + i, 0);
}

function formMisfit(leaf: LeafSpace, column: Column, rows: number): string | undefined {
  if (!isTensorSpace(leaf)) {
    if (!isTensorColumn(column) && column.texts.length === rows) return undefined;
    const got = isTensorColumn(column) ? "a tensor" : column.texts.length;
    return `${showSpace(leaf)} needs ${counted(rows, "text")}, got ${got}`;
  }
  if (!isTensorColumn(column)) return `${showSpace(leaf)} needs a tensor, got text`;
  const { shape, width, data } = column;
  if (shape.length !== leaf.shape.length || shape.some((length, i) => length !== leaf.shape[i])) {
    const needed = showShape(leaf.shape);
    return `${showSpace(leaf)} needs ${needed} for each lane, got ${showShape(shape)}`;
  }
  if (data.length === rows * width) return undefined;
  return `expected ${counted(rows, "action")}, one for each lane, got ${data.length / width}`;
}

/** A quick pass for the usual case: int64 actions, all within a Discrete. */
function areChoices(leaf: LeafSpace, column: Column): boolean {
  if (leaf.kind !== "discrete" || !isTensorColumn(column) || column.dtype !== "int64") return false;
  const [low, high] = [numberAt(leaf.low, 0), numberAt(leaf.high, 0)];
  const words = wordsIn(column.data);
  for (let place = 0; place < words.length; place += 2) {
    const value = words[place] as number;
    if (value < low || value > high || words[place + 1] !== value >> 31) return false;
  }
  return true;
}

function rowChecker(leaf: LeafSpace, column: Column): (row: number) => string | undefined {
  if (isTensorColumn(column)) return tensorRowChecker(leaf as TensorSpace, column);
  if (leaf.kind === "text") return (row) => textMisfit(leaf, at(column.texts, row));
  return (row) => {
    try {
      return misfit(leaf, parseJson(at(column.texts, row), "its JSON"), "ignored");
    } catch (error) {
      return messageOf(error);
    }
  };
}

function tensorRowChecker(leaf: TensorSpace, column: TensorColumn) {
  const { width } = column;
  const isBox = leaf.kind === "box";
  const mayHaveFractions = !isBox && isFloat(column.dtype);
  const bounds = (bound: "low" | "high", open: number) =>
    Array.from({ length: width }, (_, i) => (isBox ? open : numberAt(leaf[bound], i)));
  const [low, high] = [bounds("low", -Infinity), bounds("high", Infinity)];
  return (row: number): string | undefined => {
    for (let i = 0; i < width; i++) {
      const value = scalarAt(column, row * width + i);
      const plainlyFits =
        typeof value === "number" &&
        value >= (low[i] as number) &&
        value <= (high[i] as number) &&
        !mayHaveFractions;
      const why = plainlyFits ? undefined : elementMisfit(leaf, i, value, "ignored");
      if (why) return why;
    }
    return undefined;
  };
}
