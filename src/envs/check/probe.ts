import type { ActionMask } from "../../core/action-masks.js";
import {
  type Batch,
  emptyBatch,
  hashRow,
  readValue,
  takeRows,
  writeValue,
} from "../../core/batch.js";
import type { Environment, EnvironmentRef, Start } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { Frame } from "../../core/frame.js";
import { infoText } from "../../core/info.js";
import { showPath } from "../../core/input/located.js";
import type { Json } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import type { Space } from "../../core/spaces.js";
import type { Task } from "../../core/tasks.js";
import { Judge, type Peak, type Verdict } from "../../core/verdict.js";
import { firstDifference } from "../../lanes/traces/difference.js";
import { at } from "../../util/arrays.js";

/** A lane just after a reset or a step. */
export interface StepRecord {
  readonly observation: Batch;
  readonly reward: number;
  readonly terminated: boolean;
  readonly truncated: boolean;
  readonly invalid: boolean;
  readonly info: string;
  /** Null once the episode has ended, or where the environment lists none. */
  readonly validActions: readonly Json[] | null;
  readonly actionMask?: ActionMask;
}

export function hasEnded({ terminated, truncated }: StepRecord): boolean {
  return terminated || truncated;
}

/** Drives a bare environment one lane at a time, for the checker. A fault is thrown. */
export class Probe {
  private readonly frame: Frame;
  private readonly actions: Batch;
  private readonly returns: Float64Array;
  private readonly peaks: (Peak | undefined)[] = [];
  private readonly judge: Judge;

  constructor(
    readonly environment: Environment,
    readonly ref: EnvironmentRef,
    readonly laneCount: number,
  ) {
    const { observationSpace, actionSpace } = environment.description;
    this.frame = new Frame(observationSpace, laneCount);
    this.actions = emptyBatch(actionSpace, laneCount);
    this.judge = new Judge(ref.success, environment.description.successRule);
    this.returns = new Float64Array(laneCount);
  }

  async reset(lane: number, { seed, id }: Task): Promise<StepRecord> {
    const start: Start = { seed, task: id };
    this.frame.clear([lane]);
    this.returns[lane] = 0;
    this.peaks[lane] = undefined;
    await this.environment.reset([lane], [start], this.frame);
    return this.record(lane);
  }

  async step(lane: number, action: Json): Promise<StepRecord> {
    const { frame, environment } = this;
    frame.clear([lane]);
    writeValue(environment.description.actionSpace, this.actions, lane, action);
    await environment.step([lane], this.actions, frame);
    const reward = at(frame.rewards, lane);
    if (!Number.isFinite(reward)) frame.fail(lane, `The reward is ${reward}.`);
    this.returns[lane] = at(this.returns, lane) + reward;
    this.peaks[lane] = this.judge.peakAfter(this.peaks[lane], at(frame.infos, lane));
    return this.record(lane);
  }

  async stateView(lane: number): Promise<Json> {
    const views = await this.environment.stateViews?.([lane], this.frame);
    return this.unlessFaulted(lane, views?.[0] ?? null);
  }

  async validActions(lane: number): Promise<readonly Json[] | null> {
    const lists = await this.environment.validActions?.([lane], this.frame);
    return this.unlessFaulted(lane, lists?.[0] ?? null);
  }

  /** What the environment's own verifier says now, unless a success rule stands in for it. */
  async verified(lane: number): Promise<Verdict | undefined> {
    if (this.ref.success) return undefined;
    const verdicts = await this.environment.verify?.([lane], this.frame);
    const verified = this.unlessFaulted(lane, verdicts?.[0]);
    // The verifier's info is left out, since it may hold timings.
    return verified && { success: verified.success, score: verified.score };
  }

  /** The verdict, were the episode to end at this moment. */
  async verdict(lane: number, last: StepRecord): Promise<Verdict | undefined> {
    const unwrapped = this.environment.unwrappedOutcome?.(lane);
    const ending = { ...last, envReturn: at(this.returns, lane), unwrapped, isShort: false };
    return (await this.verified(lane)) ?? this.judge.verdictOf(ending, this.peaks[lane]);
  }

  /** Whether the success rule had nothing to read in the episode, as when its key is misspelt. */
  lacksSuccessKey(lane: number, last: StepRecord): boolean {
    return this.ref.success !== undefined && !this.judge.canJudge(last.info, this.peaks[lane]);
  }

  /** Why the observation is outside its space, if it is. */
  whyOutsideSpace({ observation }: StepRecord): string | undefined {
    const { observationSpace } = this.environment.description;
    return misfit(observationSpace, readValue(observationSpace, observation, 0));
  }

  private async record(lane: number): Promise<StepRecord> {
    const { frame } = this;
    return {
      observation: this.unlessFaulted(lane, takeRows(frame.observations, [lane])),
      reward: at(frame.rewards, lane),
      terminated: frame.terminated[lane] !== 0,
      truncated: frame.truncated[lane] !== 0,
      invalid: frame.invalid[lane] !== 0,
      info: infoText(at(frame.infos, lane)),
      validActions: frame.ended(lane) ? null : await this.validActions(lane),
      actionMask: frame.actionMasks[lane],
    };
  }

  private unlessFaulted<T>(lane: number, value: T): T {
    const fault = this.frame.faults[lane];
    if (fault) throw new RiglineError("fault", fault.cause);
    return value;
  }
}

/** How two steps differ, if they do. Infos are not compared, since they often hold timings. */
export function stepDifference(
  space: Space,
  first: StepRecord,
  second: StepRecord,
): string | undefined {
  const [one, other] = [first, second].map((each) => hashRow(space, each.observation, 0));
  const compared = ({ observation, info: _, actionMask, ...rest }: StepRecord): Json => ({
    observation: one === other ? null : readValue(space, observation, 0),
    ...rest,
    actionMask: actionMask ? [...actionMask] : null,
  });
  return difference(compared(first), compared(second));
}

/** The first place where two values differ, and what each has there. */
export function difference(first: Json, second: Json): string | undefined {
  const found = firstDifference(first, second);
  if (!found) return undefined;
  return `${showPath(found.path) || "it"} was ${found.was} the first time, and ${found.is} the second`;
}
