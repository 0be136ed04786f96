import { RiglineError } from "../../core/errors.js";
import { type Json, show } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import { deriveSeed, Random } from "../../core/random.js";
import { sampleAction } from "../../core/sample.js";
import { showTask, type Task } from "../../core/tasks.js";
import type { Verdict } from "../../core/verdict.js";
import { at } from "../../util/arrays.js";
import { difference, hasEnded, type Probe, type StepRecord, stepDifference } from "./probe.js";

export interface CheckFailure {
  /** What was seen, and where. */
  readonly problem: string;
  /** The likely cause. */
  readonly advice: string;
}

export interface RepeatOptions {
  /** Called after the reset and after each step. It may return a difference. */
  between?(now: StepRecord): Promise<string | undefined>;
  /** Other copies than those that played the episode. */
  readonly probe?: Probe;
  /** The lane has already played the steps before this one. */
  readonly firstStep?: number;
}

/** One random episode on lane 0, which the checker then tries to repeat in many circumstances. */
export class RandomEpisode {
  readonly actions: Json[] = [];
  /** The reset, then each step. */
  readonly records: StepRecord[] = [];
  verdict: Verdict | undefined;
  /** Why the success rule could not read the episode. */
  unreadable: string | undefined;
  lacksSuccessKey = false;
  private readonly random: Random;

  constructor(
    readonly probe: Probe,
    readonly task: Task,
    variation = 0,
  ) {
    this.random = new Random(deriveSeed(task.seed, variation));
  }

  get description() {
    return this.probe.environment.description;
  }

  /** Plays the episode, at random after its opening, and says what went wrong if it could not. */
  async play(maxSteps: number, opening: readonly Json[] = []): Promise<string | undefined> {
    const { probe, records, actions } = this;
    try {
      let last = await probe.reset(0, this.task);
      records.push(last);
      while (!hasEnded(last) && actions.length < maxSteps) {
        const action = opening[actions.length] ?? this.choose(last);
        actions.push(action);
        last = await probe.step(0, action);
        records.push(last);
      }
      this.lacksSuccessKey = probe.lacksSuccessKey(0, last);
      this.verdict = await probe.verdict(0, last);
      return undefined;
    } catch (error) {
      const problem = `${this.where(actions.length)}: ${faultCause(error)}`;
      if ((error as RiglineError).code !== "no_verdict") return problem;
      this.unreadable = problem;
      return undefined;
    }
  }

  /** Plays the same episode again, and says where it first differs. */
  async repeat(
    lane: number,
    { between, probe = this.probe, firstStep = 0 }: RepeatOptions = {},
  ): Promise<string | undefined> {
    const { records, task } = this;
    let step = firstStep;
    try {
      for (;;) {
        const now = await (step === 0
          ? probe.reset(lane, task)
          : probe.step(lane, at(this.actions, step - 1)));
        let why = stepDifference(this.description.observationSpace, at(records, step), now);
        why ??= await between?.(now);
        if (!why && step === this.actions.length && !this.unreadable) {
          const verdict = await probe.verdict(lane, now);
          why = difference({ verdict: { ...this.verdict } }, { verdict: { ...verdict } });
        }
        if (why) return `${this.where(step)}: ${why}.`;
        if (step++ === this.actions.length) return undefined;
      }
    } catch (error) {
      return `${this.where(step)}: ${faultCause(error)}`;
    }
  }

  /** Takes a lane to where the episode was after so many steps. */
  async rewind(lane: number, steps: number): Promise<void> {
    await this.probe.reset(lane, this.task);
    for (const action of this.actions.slice(0, steps)) await this.probe.step(lane, action);
  }

  /** A random task with a large seed, like those that a curriculum draws. */
  otherTask(): Task {
    const seed = this.random.seed();
    return { seed, id: this.description.tasks?.forSeed(seed) };
  }

  /** Each call moves a lane on by one reset or step, through episodes of another task. */
  randomWalker(lane: number): () => Promise<undefined> {
    const task = this.otherTask();
    let last: StepRecord | undefined;
    return async () => {
      const { probe } = this;
      last = await (!last || hasEnded(last)
        ? probe.reset(lane, task)
        : probe.step(lane, this.choose(last)));
    };
  }

  where(step: number): string {
    const { id, seed } = this.task;
    const task = `On ${showTask(this.task)}${id === undefined ? "" : ` with seed ${seed}`}`;
    return `${task}, at ${step === 0 ? "the reset" : `step ${step} (${show(this.actions[step - 1])})`}`;
  }

  private choose({ validActions, actionMask }: StepRecord): Json {
    const { actionSpace } = this.description;
    const playable = validActions?.filter((action) => !misfit(actionSpace, action, "ignored"));
    return sampleAction(actionSpace, playable, this.random, actionMask);
  }
}

/** The message of an environment's fault. Any other error is thrown again. */
export function faultCause(error: unknown): string {
  if (error instanceof RiglineError && ["fault", "no_verdict"].includes(error.code))
    return error.message;
  throw error;
}
