import { isList, isObject, type Json, stringifyJson } from "../../../core/json.js";

const SYMBOLS = ".abcdefghijklmnopqrstuvwxyz";
export const MAX_GRID_SIDE = 32;
const MAX_CHANNELS = 4;

/** The value with each small grid drawn as rows of characters and a legend, where that is shorter. */
export function withGridsDrawn(value: Json): Json {
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, withGridsDrawn(it)]));
  return (isGrid(value) && draw(value)) || value;
}

type Grid = readonly (readonly Json[])[];

function isGrid(value: Json): value is Grid {
  const isLine = (line: Json): line is readonly Json[] =>
    isList(line) && line.length <= MAX_GRID_SIDE;
  const isCell = (cell: Json) =>
    isList(cell)
      ? cell.length <= MAX_CHANNELS && cell.every(Number.isInteger)
      : Number.isInteger(cell);
  return isLine(value) && value.every((row) => isLine(row) && row.every(isCell));
}

function draw(grid: Grid): Json | undefined {
  const rows = grid.map((row) => row.map((cell) => stringifyJson(cell)));
  // Sorted, so that a cell keeps its character while the same kinds are in view.
  const kinds = [...new Set(rows.flat())].sort();
  if (kinds.length > SYMBOLS.length) return undefined;
  const drawn = {
    rows: rows.map((row) => row.map((cell) => SYMBOLS[kinds.indexOf(cell)]).join("")),
    legend: kinds.map((cell, index) => `${SYMBOLS[index]}=${cell}`).join(" "),
  };
  return stringifyJson(drawn).length < stringifyJson(grid).length ? drawn : undefined;
}
