import type { Description } from "../core/environment.js";
import { contentHash, type JsonObject } from "../core/json.js";
import type { Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { Bounds, LegTask, Wrapper } from "./wrapper.js";

/** An ordered, immutable list of wrappers, innermost first, checked against one environment. */
export class WrapperSet {
  readonly bounds: Bounds;
  /** What its Stages fix of the task. */
  readonly boundTo: Partial<Task>;
  private readonly hasLegs: boolean;
  private knownHash: string | undefined;

  constructor(
    private readonly description: Description,
    readonly wrappers: readonly Wrapper[] = [],
  ) {
    const limit = description.stepLimit ?? Infinity;
    const bare: Bounds = { declared: limit, longest: limit, replayed: 0, hasContract: false };
    this.bounds = wrappers.reduce((inner, wrapper) => wrapper.bounds(inner), bare);
    this.hasLegs = wrappers.some((wrapper) => wrapper.legTasks);
    this.boundTo = {
      seed: wrappers.find((wrapper) => wrapper.boundTo?.seed !== undefined)?.boundTo?.seed,
      id: wrappers.find((wrapper) => wrapper.boundTo?.id !== undefined)?.boundTo?.id,
    };
  }

  get data(): JsonObject[] {
    return this.wrappers.map((wrapper) => wrapper.data);
  }

  get hash(): string {
    this.knownHash ??= contentHash(this.data);
    return this.knownHash;
  }

  legTasks(episodeSeed: Seed): LegTask[] {
    if (!this.hasLegs) return [];
    return this.wrappers.flatMap((wrapper, depth) => wrapper.legTasks?.(episodeSeed, depth) ?? []);
  }

  /** This set with more wrappers around it. */
  with(outer: readonly Wrapper[]): WrapperSet {
    return new WrapperSet(this.description, [...this.wrappers, ...outer]);
  }
}
