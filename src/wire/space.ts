import { bytesOf, type Dtype, scalarAt } from "../core/dtypes.js";
import type { Description } from "../core/environment.js";
import { invalid } from "../core/errors.js";
import { parseJson, parseObject, stringifyJson } from "../core/json.js";
import { choicesAt, type Space, showShape, sizeOf, tensorSpace } from "../core/spaces.js";
import { parseSuccessRule } from "../core/verdict.js";
import { summarizeWarnings } from "../core/warnings.js";
import { range } from "../util/arrays.js";
import { decodeData, decodeDtype, encodeDtype } from "./batch.js";
import type {
  Description__Output,
  Description as DescriptionMessage,
} from "./generated/rigline/v1/Description.js";
import type { Dtype__Output } from "./generated/rigline/v1/Dtype.js";
import type { Space__Output, Space as SpaceMessage } from "./generated/rigline/v1/Space.js";

export function encodeSpace(space: Space): SpaceMessage {
  switch (space.kind) {
    case "box": {
      const [low, high] = [bytesOf(space.low.data), bytesOf(space.high.data)];
      return { box: { dtype: encodeDtype(space.dtype), shape: [...space.shape], low, high } };
    }
    case "discrete": {
      const [n, start] = [String(choicesAt(space, 0)), String(scalarAt(space.low, 0))];
      return { discrete: { dtype: encodeDtype(space.dtype), n, start } };
    }
    case "multi_discrete": {
      const elements = range(sizeOf(space.shape));
      const nvec = elements.map((index) => String(choicesAt(space, index)));
      const start = elements.map((index) => String(scalarAt(space.low, index)));
      return {
        multiDiscrete: { dtype: encodeDtype(space.dtype), shape: [...space.shape], nvec, start },
      };
    }
    case "multi_binary":
      return { multiBinary: { shape: [...space.shape], declaredByLength: space.declaredByLength } };
    case "text": {
      const { minLength, maxLength, charset } = space;
      return { text: { minLength, maxLength, charset } };
    }
    case "dict":
      return { dict: { keys: [...space.keys], spaces: space.spaces.map(encodeSpace) } };
    case "tuple":
      return { tuple: { spaces: space.spaces.map(encodeSpace) } };
    case "sequence":
      return { sequence: { feature: encodeSpace(space.feature), stack: space.stack } };
    case "one_of":
      return { oneOf: { spaces: space.spaces.map(encodeSpace) } };
    case "graph":
      return {
        graph: { node: encodeSpace(space.node), edge: space.edge && encodeSpace(space.edge) },
      };
    case "json":
      return { json: {} };
    case "agent_action": {
      const tools = space.tools.map(({ name, description, parameters }) => ({
        name,
        description,
        parametersJson: stringifyJson(parameters),
      }));
      return { agentAction: { tools } };
    }
  }
}

/** NumPy's own limit. */
const MAX_AXES = 64;
/** For a shape that comes with no data of its size, so that a few bytes cannot ask for gigabytes. */
const MAX_ELEMENTS_WITHOUT_BOUNDS = 2 ** 24;
/** Rows that hold nothing still take room as nested lists. */
const MAX_EMPTY_ROWS = 2 ** 16;

function check(holds: boolean, problem: string): void {
  if (!holds) throw invalid(`A space is malformed: ${problem}.`);
}

/** `lengths` are those of the lists that must have an entry for each element. */
function checkShape(shape: readonly number[], ...lengths: number[]): void {
  check(shape.length <= MAX_AXES, `it has ${shape.length} axes`);
  const [size, shown] = [sizeOf(shape), showShape(shape)];
  const fits = lengths.every((length) => length === size);
  check(fits, `its shape is ${shown}, but its bounds have ${lengths.join(" and ")} elements`);
  const most = size > 0 ? (lengths[0] ?? MAX_ELEMENTS_WITHOUT_BOUNDS) : MAX_EMPTY_ROWS;
  check(sizeOf(shape.map((length) => length || 1)) <= most, `its shape ${shown} is too large`);
}

function countingDtype(message: Dtype__Output): Dtype {
  const dtype = decodeDtype(message);
  check(dtype !== "float16", "a Discrete or MultiDiscrete space cannot have the dtype float16");
  return dtype;
}

export function decodeSpace(message: Space__Output | null): Space {
  const { box, discrete, multiDiscrete, multiBinary, text, dict, tuple } = message ?? {};
  const { sequence, oneOf, graph, json, agentAction } = message ?? {};
  if (box) {
    const dtype = decodeDtype(box.dtype);
    const bound = (bytes: Uint8Array) => ({ dtype, data: decodeData(dtype, bytes) });
    const [low, high] = [bound(box.low), bound(box.high)];
    checkShape(box.shape, low.data.length, high.data.length);
    return { kind: "box", dtype, shape: box.shape, low, high };
  }
  if (discrete) {
    const start = BigInt(discrete.start);
    const last = start + BigInt(discrete.n) - 1n;
    return tensorSpace("discrete", countingDtype(discrete.dtype), [], start, last);
  }
  if (multiDiscrete) {
    const { dtype, shape, nvec } = multiDiscrete;
    checkShape(shape, nvec.length);
    const low = nvec.map((_, index) => BigInt(multiDiscrete.start[index] ?? 0));
    const high = nvec.map((n, index) => (low[index] ?? 0n) + BigInt(n) - 1n);
    return tensorSpace("multi_discrete", countingDtype(dtype), shape, low, high);
  }
  if (multiBinary) {
    const { shape, declaredByLength } = multiBinary;
    checkShape(shape);
    return { ...tensorSpace("multi_binary", "int8", shape, 0, 1), declaredByLength };
  }
  if (text) {
    const { minLength, maxLength, charset } = text;
    return { kind: "text", minLength, maxLength, charset };
  }
  if (dict) {
    check(dict.keys.length === dict.spaces.length, "a Dict needs a key for each of its spaces");
    return { kind: "dict", keys: dict.keys, spaces: dict.spaces.map(decodeSpace) };
  }
  if (tuple) return { kind: "tuple", spaces: tuple.spaces.map(decodeSpace) };
  if (sequence) {
    return { kind: "sequence", feature: decodeSpace(sequence.feature), stack: sequence.stack };
  }
  if (oneOf) return { kind: "one_of", spaces: oneOf.spaces.map(decodeSpace) };
  if (graph) {
    const edge = graph.edge ? decodeSpace(graph.edge) : undefined;
    return { kind: "graph", node: decodeSpace(graph.node), edge };
  }
  if (json) return { kind: "json" };
  if (!agentAction) throw invalid("A space has no kind.");
  const tools = agentAction.tools.map(({ name, description, parametersJson }) => ({
    name,
    description,
    parameters: parseObject(parametersJson),
  }));
  return { kind: "agent_action", tools };
}

export function encodeDescription(description: Description): DescriptionMessage {
  const { name, stepLimit, successRule, metadata, renderMode, hasStateView } = description;
  return {
    name,
    stepLimit,
    renderMode,
    hasStateView,
    observationSpace: encodeSpace(description.observationSpace),
    actionSpace: encodeSpace(description.actionSpace),
    actionNames: description.actionNames && [...description.actionNames],
    warning: summarizeWarnings(description),
    metadataJson: metadata,
    successJson: successRule && stringifyJson(successRule),
  };
}

export function decodeDescription(message: Description__Output): Description {
  return {
    name: message.name,
    observationSpace: decodeSpace(message.observationSpace),
    actionSpace: decodeSpace(message.actionSpace),
    actionNames: message.actionNames.length > 0 ? message.actionNames : undefined,
    stepLimit: message.stepLimit || undefined,
    successRule: message.successJson ? parseSuccessRule(parseJson(message.successJson)) : undefined,
    metadata: message.metadataJson,
    renderMode: message.renderMode || undefined,
    hasStateView: message.hasStateView,
  };
}
