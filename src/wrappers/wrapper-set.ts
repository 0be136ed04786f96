import type { Description } from "../core/environment.js";
import { contentHash, type JsonObject } from "../core/json.js";
import type { Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import type { ParameterValues } from "./parameters.js";
import type { LegTask, StepBounds, Wrapper } from "./wrapper.js";

/** An ordered, immutable list of wrappers, innermost first, checked against one environment. */
export class WrapperSet {
  readonly bounds: StepBounds;
  /** What its Stages fix of the task. */
  readonly boundTo: Partial<Task>;
  /** The dynamics get fresh chance after such a Stage, in an episode that draws a hook seed. */
  readonly hasLessonStage: boolean;
  /** Set where no wrapper needs to see the agent's steps: after how many they truncate the episode. */
  readonly deadline: number | undefined;
  private readonly hasLegs: boolean;
  private knownHash: string | undefined;

  constructor(
    private readonly description: Description,
    readonly wrappers: readonly Wrapper[] = [],
    /** How many of the wrappers define the task. Those around them are a lesson's. */
    private readonly baseDepth = wrappers.length,
    /** The values of the environment's parameters, if it is given any. */
    readonly parameters?: ParameterValues,
  ) {
    this.hasLessonStage = wrappers.findLastIndex((wrapper) => wrapper.replays) >= baseDepth;
    const limit = description.stepLimit ?? Infinity;
    const bare: StepBounds = { declared: limit, longest: limit, replayed: 0, hasContract: false };
    this.bounds = wrappers.reduce((inner, wrapper) => wrapper.bounds(inner), bare);
    const areIdle = wrappers.every(({ deadline }) => deadline !== undefined);
    if (areIdle) this.deadline = Math.min(...wrappers.map(({ deadline = Infinity }) => deadline));
    this.hasLegs = wrappers.some((wrapper) => wrapper.legTasks);
    this.boundTo = {
      seed: wrappers.find((wrapper) => wrapper.boundTo?.seed !== undefined)?.boundTo?.seed,
      id: wrappers.find((wrapper) => wrapper.boundTo?.id !== undefined)?.boundTo?.id,
    };
  }

  get data(): JsonObject[] {
    const wrappers = this.wrappers.map((wrapper) => wrapper.data);
    return this.parameters ? [this.parameters.data, ...wrappers] : wrappers;
  }

  get isEmpty(): boolean {
    return this.wrappers.length === 0 && !this.parameters;
  }

  get hash(): string {
    this.knownHash ??= contentHash(this.data);
    return this.knownHash;
  }

  legTasks(episodeSeed: Seed): LegTask[] {
    if (!this.hasLegs) return [];
    return this.wrappers.flatMap((wrapper, depth) => wrapper.legTasks?.(episodeSeed, depth) ?? []);
  }

  /** This set with a lesson's wrappers around it. */
  with(outer: readonly Wrapper[]): WrapperSet {
    const wrappers = [...this.wrappers, ...outer];
    return new WrapperSet(this.description, wrappers, this.baseDepth, this.parameters);
  }

  withoutOutermost(): WrapperSet {
    const wrappers = this.wrappers.slice(0, -1);
    return new WrapperSet(
      this.description,
      wrappers,
      Math.min(this.baseDepth, wrappers.length),
      this.parameters,
    );
  }

  /** The same wrappers, at these values of the parameters. */
  at(parameters: ParameterValues): WrapperSet {
    return new WrapperSet(parameters.description, this.wrappers, this.baseDepth, parameters);
  }

  /** This set, which starts with the wrappers of `base`, as a lesson on it. */
  asLessonOn({ wrappers: { length } }: WrapperSet): WrapperSet {
    if (length === this.baseDepth) return this;
    const lesson = new WrapperSet(this.description, this.wrappers, length, this.parameters);
    lesson.knownHash = this.knownHash;
    return lesson;
  }
}
