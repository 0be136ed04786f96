import { z } from "zod";
import type { Description } from "../core/environment.js";
import type { JsonObject } from "../core/json.js";
import { deriveSeed, type Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { toolsOf } from "../core/tool-calls.js";
import { at, sum } from "../util/arrays.js";
import type { ChainRoute, Leg } from "./chain-layer.js";
import { ChainLayer } from "./chain-layer.js";
import { anyValue, positiveInteger } from "./options.js";
import {
  type Inner,
  LEG_STREAM,
  type LegTask,
  type StepBounds,
  type Wrapper,
  type WrapperLayer,
} from "./wrapper.js";

export type { Leg };

export const legSchema = z.strictObject({
  env: z.string().optional().describe("An environment id. By default, the wrapped environment."),
  env_kwargs: z.record(z.string(), anyValue).optional().describe("Arguments for the environment."),
  success: anyValue.optional().describe("The leg's success rule."),
  task: z.string().optional().describe("A named task. By default, the leg's seed picks one."),
  wrappers: z.array(anyValue).optional().describe("The leg's own wrapper set."),
  when: z
    .enum(["success", "failure", "always"])
    .optional()
    .describe("The verdict that the last leg to run must have; success by default."),
});

export const chainSchema = z.strictObject({
  then: z.array(legSchema).min(1).describe("The legs after the wrapped environment."),
  budget: positiveInteger.optional().describe("The agent's steps over all legs."),
});

export type LegOptions = z.output<typeof legSchema>;

/** Runs further environments in the same episode, under one budget. */
export class Chain implements ChainRoute {
  readonly kind = "chain";

  constructor(
    readonly data: JsonObject,
    readonly legs: readonly Leg[],
    readonly budget: number,
  ) {}

  bounds(inner: StepBounds): StepBounds {
    const all = [inner, ...this.legs.map((leg) => leg.bounds)];
    return {
      declared: Math.min(this.budget, sum(all.map((each) => each.declared))),
      longest: Math.min(this.budget, sum(all.map((each) => each.longest))),
      replayed: sum(all.map((each) => each.replayed)),
      hasContract: all.some((each) => each.hasContract),
    };
  }

  taskOf(number: number, episodeSeed: Seed, depth: number): Task {
    const { fixed, description } = at(this.legs, number - 1);
    const seed = fixed.seed ?? deriveSeed(episodeSeed, LEG_STREAM, depth, number);
    return { seed, id: fixed.id ?? description.tasks?.forSeed(seed) };
  }

  legTasks(episodeSeed: Seed, depth: number): LegTask[] {
    return this.legs.flatMap(({ ref, description, wrappers }, index) => {
      const task = this.taskOf(index + 1, episodeSeed, depth);
      const nested = wrappers.flatMap((inner, place) => inner.legTasks?.(task.seed, place) ?? []);
      return [{ env: ref.id, description, task }, ...nested];
    });
  }

  createLayer(inner: Inner): WrapperLayer {
    return new ChainLayer(inner);
  }
}

/** The environment as a wrapper around `wrappers` meets it: with what their Chains' legs bring. */
export function describeWrapped(first: Description, wrappers: readonly Wrapper[]): Description {
  const legs = wrappers.flatMap((wrapper) => (wrapper instanceof Chain ? wrapper.legs : []));
  const all = [first, ...legs.map((leg) => describeWrapped(leg.description, leg.wrappers))];
  const tools = all.flatMap(({ actionSpace }) => toolsOf(actionSpace));
  return {
    ...first,
    hasValidActions: all.some((each) => each.hasValidActions),
    actionSpace: tools.length > 0 ? { kind: "agent_action", tools } : first.actionSpace,
  };
}
