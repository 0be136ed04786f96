import { at } from "../util/arrays.js";
import { dtypeRange, isFloat, roundToDtype, type Scalar, scalarAt } from "./dtypes.js";
import { isList, isObject, type Json, show } from "./json.js";
import {
  isTensorSpace,
  joinPath,
  type Space,
  showShape,
  showSpace,
  type TensorSpace,
  type TextSpace,
} from "./spaces.js";

/** Box actions pass unclipped, so their bounds are "ignored". */
export type BoxBounds = "checked" | "ignored";

/** Why a plain value is not in the space, or undefined when it is. */
export function misfit(
  space: Space,
  value: Json | undefined,
  bounds: BoxBounds = "checked",
  path = "",
): string | undefined {
  const here = (why: string | undefined) => (why && path !== "" ? `${why}, at "${path}"` : why);
  const expected = (what: string) => here(`expected ${what}, got ${show(value)}`);
  const first = (spaces: (index: number) => Space, items: readonly (Json | undefined)[]) => {
    for (const [index, item] of items.entries()) {
      const key = space.kind === "dict" ? at(space.keys, index) : index;
      const why = misfit(spaces(index), item, bounds, joinPath(path, key));
      if (why) return why;
    }
    return undefined;
  };

  if (value === undefined) return expected(showSpace(space));
  if (isTensorSpace(space)) return here(tensorMisfit(space, value, bounds));
  switch (space.kind) {
    case "text":
      return typeof value === "string" ? here(textMisfit(space, value)) : expected("a string");
    case "dict": {
      if (!isObject(value) || Object.keys(value).some((key) => !space.keys.includes(key))) {
        return expected(`an object with the keys ${space.keys.join(", ")}`);
      }
      const items = space.keys.map((key) => value[key]);
      return first((index) => at(space.spaces, index), items);
    }
    case "tuple":
      if (!isList(value) || value.length !== space.spaces.length) {
        return expected(`a list of ${space.spaces.length}`);
      }
      return first((index) => at(space.spaces, index), value);
    case "sequence":
      return isList(value) ? first(() => space.feature, value) : expected("a list");
    case "one_of": {
      const chosen = isList(value) && typeof value[0] === "number" && space.spaces[value[0]];
      if (!chosen || value.length !== 2) {
        return expected(`[index, value] with an index below ${space.spaces.length}`);
      }
      return misfit(chosen, value[1], bounds, path);
    }
    case "graph": {
      if (!isObject(value) || !isList(value.nodes)) return expected("a graph with nodes");
      const { nodes } = value;
      const [edges, links] = [value.edges ?? [], value.edge_links ?? []];
      const isNode = (end: Json) => typeof end === "number" && nodes[end] !== undefined;
      const isLink = (link: Json) => isList(link) && link.length === 2 && link.every(isNode);
      if (!isList(edges) || !isList(links) || !links.every(isLink)) {
        return expected("edge_links that join the graph's nodes");
      }
      const { edge } = space;
      if (edges.length !== (edge ? links.length : 0)) return expected("one edge for each link");
      return first(() => space.node, nodes) ?? (edge && first(() => edge, edges));
    }
    case "agent_action":
      return typeof value === "string" || isToolCall(value) || isMalformedCall(value)
        ? undefined
        : expected('a string or a tool call {"name", "arguments"}');
    case "json":
      return undefined;
  }
}

export type ToolCall = {
  readonly name: string;
  readonly arguments?: Readonly<Record<string, Json>>;
};

export function isToolCall(value: Json): value is ToolCall {
  if (!isObject(value) || typeof value.name !== "string") return false;
  return value.arguments === undefined || isObject(value.arguments);
}

/** A call whose arguments are no object, as models sometimes write. Playing it is an invalid step. */
export function isMalformedCall(value: Json): value is { name: string; arguments: Json } {
  return isObject(value) && typeof value.name === "string" && !isToolCall(value);
}

/** Nested lists as a flat list, or undefined when they do not have this shape. */
export function flatten(value: Json, shape: readonly number[]): Scalar[] | undefined {
  const flat: Scalar[] = [];
  const walk = (item: Json, axis: number): boolean => {
    if (axis < shape.length) {
      return isList(item) && item.length === shape[axis] && item.every((i) => walk(i, axis + 1));
    }
    if (typeof item === "boolean") flat.push(Number(item));
    else if (typeof item === "number" || typeof item === "bigint") flat.push(item);
    else return false;
    return true;
  };
  return walk(value, 0) ? flat : undefined;
}

function tensorMisfit(space: TensorSpace, value: Json, bounds: BoxBounds): string | undefined {
  const flat = flatten(value, space.shape);
  if (!flat) {
    const form = space.shape.length === 0 ? "a number" : `shape ${showShape(space.shape)}`;
    return `expected ${form} for ${showSpace(space)}, got ${show(value)}`;
  }
  const [lowest, highest] = dtypeRange(space.dtype);
  for (const [index, element] of flat.entries()) {
    const why = elementMisfit(space, index, element, bounds);
    if (why) return why;
    if (element < lowest || element > highest) return `${element} does not fit in ${space.dtype}`;
    if (!isFloat(space.dtype) && !Number.isInteger(Number(element))) {
      return `${element} is not an integer, as ${showSpace(space)} needs`;
    }
  }
  return undefined;
}

export function elementMisfit(
  space: TensorSpace,
  index: number,
  element: Scalar,
  bounds: BoxBounds,
): string | undefined {
  if (Number.isNaN(element)) return "it holds a NaN";
  if (space.kind === "box" && bounds === "ignored") return undefined;
  if (space.kind !== "box" && !Number.isInteger(Number(element))) {
    return `${element} is not an integer, as ${showSpace(space)} needs`;
  }
  const held = roundToDtype(space.dtype, element);
  const [low, high] = [scalarAt(space.low, index), scalarAt(space.high, index)];
  if (held >= low && held <= high) return undefined;
  return `${element} is out of range: ${showSpace(space)} takes ${low} to ${high}`;
}

export function textMisfit(space: TextSpace, text: string): string | undefined {
  const { minLength, maxLength = Infinity, charset } = space;
  if (minLength === 0 && maxLength === Infinity && charset === undefined) return undefined;
  const characters = [...text];
  if (characters.length < minLength || characters.length > maxLength) {
    return `${show(text)} has ${characters.length} characters, outside ${showSpace(space)}`;
  }
  const stranger = characters.find((character) => charset?.includes(character) === false);
  return stranger && `${show(stranger)} is not in the text space's character set`;
}
