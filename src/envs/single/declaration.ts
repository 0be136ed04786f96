import { z } from "zod";
import { type Dtype, dtypeRange, isDtype, isFloat } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import { invalidAt, parseWith, under } from "../../core/input/located.js";
import { plainCopy } from "../../core/input/plain-copy.js";
import { isObject, type Json, type JsonObject, show, stringifyJson } from "../../core/json.js";
import { flatten } from "../../core/membership.js";
import {
  AGENT_OBSERVATION,
  box,
  dict,
  discrete,
  type Space,
  showShape,
  sizeOf,
  tensorSpace,
} from "../../core/spaces.js";
import { NamedTasks } from "../../core/tasks.js";
import { at } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";
import { suggest } from "../../util/text.js";
import { mapInTurns } from "../../util/turns.js";
import { anyValue } from "../../wrappers/options.js";
import type { Copy } from "./interface.js";

export const RENDER_MODE = "ansi";

const OPTIONAL_METHODS = ["verify", "stateView", "validActions", "observe", "render", "close"];
const MAX_TIMEOUT_SECONDS = 24 * 60 * 60;

export const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

const object = z.custom<JsonObject>(isObject, "expected an object");
const size = z.int().min(1);
const dtype = z.custom<Dtype>((name) => isDtype(String(name)), 'expected a dtype like "float32"');

const declarationSchema = z.object({
  observationSpace: anyValue.optional(),
  actionSpace: anyValue.optional(),
  stepLimit: size.optional(),
  rolloutLanes: size.optional(),
  timeoutSeconds: z.number().positive().max(MAX_TIMEOUT_SECONDS).optional(),
  takesWholeReply: z.boolean().optional(),
  ownProcess: z.boolean().optional(),
  warnings: z.array(z.string()).optional(),
  tools: z
    .array(
      z.strictObject({
        name: z.string().min(1),
        description: z.string().default(""),
        parameters: object.default(NO_ARGUMENTS),
      }),
    )
    .default([]),
});

const taskSchema = z.preprocess(
  (task) => (typeof task === "string" ? { id: task } : task),
  z.strictObject({ id: z.string().min(1), attributes: object.default({}) }),
);

/** A list may hold many thousands of tasks, and is usually the same one for every copy. */
const taskLists = new WeakMap<object, Promise<NamedTasks>>();

/** What a constructor or factory gave, if it has an environment's methods. */
export function checkedCopy(built: unknown): Copy {
  if (!isObject(built)) {
    const got = typeof built === "function" ? "a function or class" : show(built as Json);
    throw invalidAt([], `its factory must return an environment, but returned ${got}.`);
  }
  const lacks = (name: string) => typeof built[name] !== "function";
  const missing = ["reset", "step"].filter(lacks).map((name) => `${name}()`);
  if (missing.length > 0)
    throw invalidAt([], `the environment has no ${missing.join(" or ")} method.`);
  const clash = OPTIONAL_METHODS.find((name) => built[name] !== undefined && lacks(name));
  if (clash)
    throw invalidAt([], `"${clash}" must be a method. If it is your own field, rename it.`);
  return built as object as Copy;
}

/** Checks what a copy declares about itself. */
export async function describeCopy(
  name: string,
  copy: Copy,
  renderMode?: string,
): Promise<Description> {
  const keys = Object.keys(declarationSchema.shape) as (keyof Copy)[];
  const declared = plainCopy(Object.fromEntries(keys.map((key) => [key, copy[key]])));
  const { observationSpace, actionSpace, tools, ...rest } = parseWith(declarationSchema, declared);
  const { stepLimit, rolloutLanes, takesWholeReply, warnings } = rest;
  tools.map((tool) => tool.name).forEach(distinctNames("tools"));
  if (tools.length > 0 && actionSpace !== undefined) {
    throw invalidAt(["tools"], "tools need the default action space, so leave out actionSpace.");
  }
  return {
    name,
    observationSpace:
      observationSpace === undefined
        ? AGENT_OBSERVATION
        : spaceAt("observationSpace", observationSpace),
    actionSpace:
      actionSpace === undefined
        ? { kind: "agent_action", tools }
        : spaceAt("actionSpace", actionSpace),
    stepLimit,
    rolloutLanes,
    takesWholeReply,
    tasks: copy.tasks === undefined ? undefined : await namedTasks(copy.tasks),
    metadata: stringifyJson({ render_modes: copy.render ? [RENDER_MODE] : [] }),
    renderMode,
    hasStateView: copy.stateView !== undefined,
    hasValidActions: copy.validActions !== undefined,
    warnings,
  };
}

function namedTasks(declared: readonly unknown[]): Promise<NamedTasks> {
  if (!Array.isArray(declared) || declared.length === 0)
    throw invalidAt(
      ["tasks"],
      `expected a list of at least one task, got ${show(under(["tasks"], () => plainCopy(declared)))}.`,
    );
  return getOrSet(taskLists, declared, checkTasks);
}

async function checkTasks(declared: readonly unknown[]): Promise<NamedTasks> {
  const requireNew = distinctNames("tasks");
  const list = await mapInTurns(declared, (given, index) => {
    const task = under(["tasks", index], () => parseWith(taskSchema, plainCopy(given)));
    requireNew(task.id, index);
    return task;
  });
  return new NamedTasks(list);
}

/** Returns a check that refuses a name which it has been given before. */
function distinctNames(list: string): (name: string, index: number) => void {
  const seen = new Set<string>();
  return (name, index) => {
    if (seen.has(name)) throw invalidAt([list, index], `${show(name)} is listed twice.`);
    seen.add(name);
  };
}

function reader<Shape extends z.ZodRawShape>(
  shape: Shape,
  build: (options: z.output<z.ZodObject<Shape>>) => Space,
): (options: Json) => Space {
  return (options) => build(parseWith(z.strictObject(shape), options));
}

const SPACE_READERS: ReadonlyMap<string, (options: Json) => Space> = new Map(
  Object.entries({
    box: reader(
      { low: anyValue, high: anyValue, shape: z.array(size), dtype: dtype.default("float32") },
      declaredBox,
    ),
    discrete: reader({ n: size, start: z.int().default(0) }, ({ n, start }) => discrete(n, start)),
    multi_discrete: reader({ nvec: z.array(size).min(1) }, ({ nvec }) => {
      const high = nvec.map((n) => n - 1);
      return tensorSpace("multi_discrete", "int64", [nvec.length], 0, high);
    }),
    multi_binary: reader({ n: size }, ({ n }) => ({
      ...tensorSpace("multi_binary", "int8", [n], 0, 1),
      declaredByLength: true,
    })),
    text: reader({}, () => ({ kind: "text", minLength: 0 })),
    json: reader({}, () => ({ kind: "json" })),
    dict: reader({ spaces: object }, ({ spaces }) => {
      const parts = Object.entries(spaces).map(([key, part]) => [key, partAt(key, part)]);
      return dict(Object.fromEntries(parts));
    }),
    tuple: reader({ spaces: z.array(anyValue) }, ({ spaces }) => ({
      kind: "tuple",
      spaces: spaces.map((part, index) => partAt(index, part)),
    })),
    one_of: reader({ spaces: z.array(anyValue).min(1) }, ({ spaces }) => ({
      kind: "one_of",
      spaces: spaces.map((part, index) => partAt(index, part)),
    })),
    sequence: reader({ feature: anyValue }, ({ feature }) => ({
      kind: "sequence",
      feature: spaceAt("feature", feature),
      stack: false,
    })),
    graph: reader({ node: anyValue, edge: anyValue.optional() }, ({ node, edge }) => ({
      kind: "graph",
      node: spaceAt("node", node),
      edge: edge === undefined ? undefined : spaceAt("edge", edge),
    })),
  }),
);

function partAt(key: string | number, declared: Json): Space {
  return under(["spaces"], () => spaceAt(key, declared));
}

function spaceAt(key: string | number, declared: Json): Space {
  const { kind, ...options } = isObject(declared) ? declared : ({} as JsonObject);
  if (typeof kind !== "string") {
    throw invalidAt(
      [key],
      `expected a space like {kind: "discrete", n: 4}, got ${show(declared)}.`,
    );
  }
  const read = SPACE_READERS.get(kind);
  if (read) return under([key], () => read(options));
  throw invalidAt([key], `unknown kind ${show(kind)}.${suggest(kind, [...SPACE_READERS.keys()])}`);
}

function declaredBox(declared: { low: Json; high: Json; shape: number[]; dtype: Dtype }): Space {
  const { shape, dtype } = declared;
  const [lowest, highest] = dtypeRange(dtype);
  const elementsOf = (key: "low" | "high") => {
    const bound = declared[key];
    const flat = flatten(bound, []) ?? flatten(bound, shape);
    if (!flat || flat.some(Number.isNaN)) {
      throw invalidAt([key], `expected a number or shape ${showShape(shape)}, got ${show(bound)}.`);
    }
    const outOfRange = flat.find(
      (each) => !isFloat(dtype) && (each < lowest || each > highest || Number(each) % 1 !== 0),
    );
    if (outOfRange !== undefined) throw invalidAt([key], `${outOfRange} does not fit in ${dtype}.`);
    return Array.from({ length: sizeOf(shape) }, (_, index) => at(flat, index % flat.length));
  };
  const [low, high] = [elementsOf("low"), elementsOf("high")];
  if (low.some((each, index) => each > at(high, index)))
    throw invalidAt(
      ["low"],
      `it is above high: low is ${show(declared.low)}, and high is ${show(declared.high)}.`,
    );
  return box(low, high, shape, dtype);
}
