import { at } from "../core/arrays.js";
import { type Batch, isTensorColumn, readValue } from "../core/batch.js";
import { narrow } from "../core/dtypes.js";
import type { Description, EnvironmentRef } from "../core/environment.js";
import type { Frame } from "../core/frame.js";
import { type Json, parseObject } from "../core/json.js";
import { isTensorSpace, leavesOf } from "../core/spaces.js";
import type { BareStep, LegResult } from "../wrappers/wrapper.js";
import type { Episode } from "./episode.js";
import { TRACE_FORMAT, TRACE_VERSION, type Trace, type TraceStep } from "./trace.js";

/** What the agent sees of its lanes. */
interface View {
  readonly description: Description;
  readonly observations: Batch;
  readonly frame: Frame;
}

interface Draft {
  /** Bare steps since the agent last saw anything. */
  bare: TraceStep["environment"];
  sent?: Pick<TraceStep, "action" | "action_dtypes">;
  start?: Trace["start"];
  readonly steps: TraceStep[];
}

/** Builds each lane's trace from both sides of its wrappers. */
export class Recorder {
  private readonly drafts: Draft[] = [];

  forget(lane: number): void {
    this.drafts[lane] = { bare: [], steps: [] };
  }

  noteBare(lane: number, step: BareStep): void {
    at(this.drafts, lane).bare.push({ ...step, info: parseObject(step.info) });
  }

  noteStarts(view: View, lanes: readonly number[]): void {
    for (const lane of lanes) at(this.drafts, lane).start = this.seen(view, lane);
  }

  /** Call it before the hooks change the actions. */
  noteActions(
    { description: { actionSpace } }: View,
    lanes: readonly number[],
    actions: Batch,
  ): void {
    const dtypes = actions.map((column) => (isTensorColumn(column) ? column.dtype : null));
    const areUsual = leavesOf(actionSpace).every(
      ({ space }, index) => !isTensorSpace(space) || space.dtype === dtypes[index],
    );
    for (const lane of lanes) {
      const action = readValue(actionSpace, actions, lane);
      at(this.drafts, lane).sent = areUsual ? { action } : { action, action_dtypes: dtypes };
    }
  }

  noteSteps(view: View, lanes: readonly number[]): void {
    const { frame } = view;
    for (const lane of lanes) {
      const { steps, sent = { action: null } } = at(this.drafts, lane);
      steps.push({
        ...sent,
        reward: at(frame.rewards, lane),
        terminated: frame.terminated[lane] !== 0,
        truncated: frame.truncated[lane] !== 0,
        blocked: frame.blocked[lane],
        hand_off: frame.handOffs[lane],
        fault: frame.faults[lane]?.cause,
        ...this.seen(view, lane),
      });
    }
  }

  finish(
    ref: EnvironmentRef,
    { lane, plan, result }: Pick<Episode, "lane" | "plan" | "result">,
  ): Trace {
    const { start, steps } = at(this.drafts, lane);
    return {
      format: TRACE_FORMAT,
      version: TRACE_VERSION,
      env: ref.id,
      env_kwargs: ref.kwargs,
      success: ref.success,
      max_episode_steps: ref.maxEpisodeSteps,
      seed: narrow(plan.seed ?? 0n),
      task: plan.task,
      options: plan.options,
      epoch: plan.epoch,
      wrappers: plan.set.data,
      start: start as Trace["start"],
      steps,
      result: result && {
        ...result.verdict,
        env_return: result.envReturn,
        legs: result.legs && legsAsData(result.legs),
        info: result.info,
      },
    };
  }

  private seen({ description, observations, frame }: View, lane: number): Trace["start"] {
    const draft = at(this.drafts, lane);
    const environment = draft.bare;
    draft.bare = [];
    return {
      observation: readValue(description.observationSpace, observations, lane),
      info: parseObject(at(frame.infos, lane)),
      environment,
    };
  }
}

export function legsAsData(legs: readonly LegResult[]): Json {
  return legs.map(({ env, ran, verdict }) => ({
    env,
    ran,
    success: verdict?.success ?? null,
    score: verdict?.score ?? null,
  }));
}
