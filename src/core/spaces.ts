import { at, sum } from "../util/arrays.js";
import {
  allocate,
  type Dtype,
  itemSize,
  narrow,
  type Scalar,
  scalarAt,
  setScalar,
  type Tensor,
} from "./dtypes.js";
import { canonicalJson, type Json, type JsonObject, nest } from "./json.js";

/** Box, Discrete, MultiDiscrete and MultiBinary: elements between bounds, both included. */
export interface TensorSpace {
  readonly kind: "box" | "discrete" | "multi_discrete" | "multi_binary";
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  readonly low: Tensor;
  readonly high: Tensor;
  /** Gymnasium tells MultiBinary(n) from MultiBinary([n]). */
  readonly declaredByLength?: boolean;
}

export interface TextSpace {
  readonly kind: "text";
  readonly minLength: number;
  readonly maxLength?: number | undefined;
  readonly charset?: string | undefined;
}

export interface Tool {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema for the call's arguments. */
  readonly parameters: JsonObject;
}

export type JsonLeafSpace =
  | { readonly kind: "sequence"; readonly feature: Space; readonly stack: boolean }
  | { readonly kind: "one_of"; readonly spaces: readonly Space[] }
  | { readonly kind: "graph"; readonly node: Space; readonly edge?: Space | undefined }
  | { readonly kind: "json" }
  | { readonly kind: "agent_action"; readonly tools: readonly Tool[] };

export type LeafSpace = TensorSpace | TextSpace | JsonLeafSpace;

export type Space =
  | LeafSpace
  | { readonly kind: "dict"; readonly keys: readonly string[]; readonly spaces: readonly Space[] }
  | { readonly kind: "tuple"; readonly spaces: readonly Space[] };

/** A leaf of a space. Its index is that of its column in a batch. */
export interface Leaf {
  /** Keys and tuple positions joined with "."; "" for a space that is itself a leaf. */
  readonly path: string;
  readonly space: LeafSpace;
}

export function sizeOf(shape: readonly number[]): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function isTensorSpace(space: Space): space is TensorSpace {
  return "dtype" in space;
}

type Bound = Scalar | readonly Scalar[];

export function tensorSpace(
  kind: TensorSpace["kind"],
  dtype: Dtype,
  shape: readonly number[],
  low: Bound,
  high: Bound,
): TensorSpace {
  const fill = (bound: Bound): Tensor => {
    const tensor = { dtype, data: allocate(dtype, sizeOf(shape)) };
    for (let index = 0; index < tensor.data.length; index++) {
      setScalar(tensor, index, typeof bound === "object" ? at(bound, index) : bound);
    }
    return tensor;
  };
  return { kind, dtype, shape, low: fill(low), high: fill(high) };
}

/** A bound is one value for all elements, or a flat list with one for each. */
export function box(
  low: Bound,
  high: Bound,
  shape: readonly number[],
  dtype: Dtype = "float32",
): TensorSpace {
  return tensorSpace("box", dtype, shape, low, high);
}

export function discrete(n: number, start = 0): TensorSpace {
  return tensorSpace("discrete", "int64", [], start, start + n - 1);
}

export function dict(spaces: Readonly<Record<string, Space>>): Space {
  return { kind: "dict", keys: Object.keys(spaces), spaces: Object.values(spaces) };
}

export const ANY_TEXT: TextSpace = { kind: "text", minLength: 0 };

/** What every agent environment observes. */
export const AGENT_OBSERVATION: Space = dict({ text: ANY_TEXT, data: { kind: "json" } });

/** How many values one element of a discrete tensor space can take. */
export function choicesAt(space: TensorSpace, index: number): Scalar {
  return narrow(BigInt(scalarAt(space.high, index)) - BigInt(scalarAt(space.low, index)) + 1n);
}

const leafCache = new WeakMap<Space, readonly Leaf[]>();

export function leavesOf(space: Space): readonly Leaf[] {
  const known = leafCache.get(space);
  if (known) return known;
  const leaves = collectLeaves(space, "");
  leafCache.set(space, leaves);
  return leaves;
}

/** The size of one value's tensors. */
export function bytesOfRow(space: Space): number {
  const tensors = leavesOf(space)
    .map((leaf) => leaf.space)
    .filter(isTensorSpace);
  return sum(tensors.map(({ shape, dtype }) => sizeOf(shape) * itemSize(dtype)));
}

function collectLeaves(space: Space, path: string): Leaf[] {
  if (space.kind !== "dict" && space.kind !== "tuple") return [{ path, space }];
  return space.spaces.flatMap((child, index) =>
    collectLeaves(child, joinPath(path, space.kind === "dict" ? at(space.keys, index) : index)),
  );
}

export function joinPath(path: string, key: string | number): string {
  return path === "" ? String(key) : `${path}.${key}`;
}

/** A Text in an observation, and its column in a batch. */
export interface ObservedText {
  readonly space: TextSpace;
  readonly column: number;
}

/** The text that an agent reads: the whole observation, or its "text". */
export function mainText(space: Space): ObservedText | undefined {
  for (const [column, { path, space: leaf }] of leavesOf(space).entries()) {
    if ((path === "text" || path === "") && leaf.kind === "text") return { space: leaf, column };
  }
  return undefined;
}

/** The column of that text, if it may hold anything. */
export function agentTextColumn(space: Space): number | undefined {
  const text = mainText(space);
  const isFree = text?.space.maxLength === undefined && text?.space.charset === undefined;
  return isFree ? text?.column : undefined;
}

export function showShape(shape: readonly (number | string)[]): string {
  return `(${shape.join(", ")}${shape.length === 1 ? "," : ""})`;
}

/** The space in Gymnasium's notation, for messages. */
export function showSpace(space: Space): string {
  switch (space.kind) {
    case "box": {
      const bounds = `${showBound(space.low)}, ${showBound(space.high)}`;
      return `Box(${bounds}, ${showShape(space.shape)}, ${space.dtype})`;
    }
    case "discrete": {
      const start = scalarAt(space.low, 0);
      return `Discrete(${choicesAt(space, 0)}${start === 0 ? "" : `, start=${start}`})`;
    }
    case "multi_discrete": {
      const nvec = Array.from({ length: sizeOf(space.shape) }, (_, i) => choicesAt(space, i));
      return `MultiDiscrete([${nvec.join(", ")}])`;
    }
    case "multi_binary":
      return `MultiBinary(${showShape(space.shape)})`;
    case "text":
      return space.maxLength === undefined
        ? "Text"
        : `Text(${space.minLength}, ${space.maxLength})`;
    case "dict": {
      const entries = space.spaces.map((child, i) => `${space.keys[i]}: ${showSpace(child)}`);
      return `Dict(${entries.join(", ")})`;
    }
    case "tuple":
      return `Tuple(${space.spaces.map(showSpace).join(", ")})`;
    case "one_of":
      return `OneOf(${space.spaces.map(showSpace).join(", ")})`;
    case "sequence":
      return `Sequence(${showSpace(space.feature)})`;
    case "graph":
      return `Graph(${showSpace(space.node)}, ${space.edge ? showSpace(space.edge) : "None"})`;
    case "json":
      return "Json";
    case "agent_action":
      return "AgentAction";
  }
}

function showBound(bound: Tensor): string {
  const values = Array.from({ length: bound.data.length }, (_, index) => {
    const value = scalarAt(bound, index);
    return Number.isInteger(Number(value)) ? value : Number(Number(value).toPrecision(4));
  });
  if (values.every((value) => value === values[0])) return String(values[0] ?? "[]");
  return `[${values.slice(0, 8).join(", ")}${values.length > 8 ? ", ..." : ""}]`;
}

/** Everything that decides which values fit. An agent environment's tools do not. */
export function spaceOutline(space: Space): Json {
  if (isTensorSpace(space)) {
    const [low, high] = [nest(space.low, space.shape), nest(space.high, space.shape)];
    return [space.kind, space.dtype, space.shape, low, high];
  }
  switch (space.kind) {
    case "text":
      return [space.kind, space.minLength, space.maxLength ?? null, space.charset ?? null];
    case "dict":
      return [space.kind, space.keys, space.spaces.map(spaceOutline)];
    case "tuple":
    case "one_of":
      return [space.kind, space.spaces.map(spaceOutline)];
    case "sequence":
      return [space.kind, spaceOutline(space.feature)];
    case "graph":
      return [space.kind, spaceOutline(space.node), space.edge ? spaceOutline(space.edge) : null];
    default:
      return space.kind;
  }
}

export function sameSpace(a: Space, b: Space): boolean {
  return a === b || canonicalJson(spaceOutline(a)) === canonicalJson(spaceOutline(b));
}

/** Whether actions are commands or tool calls, and so come in kinds. */
export function isWritten({ kind }: Space): boolean {
  return kind === "agent_action" || kind === "text";
}
