import { type Batch, hashRow, isTensorColumn, readValue } from "../../core/batch.js";
import { narrow } from "../../core/dtypes.js";
import type { Description, EnvironmentRef } from "../../core/environment.js";
import type { Frame } from "../../core/frame.js";
import { type Info, infoText } from "../../core/info.js";
import { type Json, parseJson } from "../../core/json.js";
import type { ChangeLog, MemberChange } from "../../core/members.js";
import { bytesOfRow, isTensorSpace, leavesOf, type Space } from "../../core/spaces.js";
import { at, sum } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { BareRecorder, BareStep, LegResult } from "../../wrappers/bare.js";
import type { Episode, EpisodePlan } from "../episode.js";
import { ArrayCollector } from "./arrays.js";
import { type TracedChange, tracedChange } from "./changes.js";
import { TRACE_FORMAT, type Trace, type TraceStep } from "./trace.js";

/** What the agent sees of its lanes. */
interface AgentView {
  readonly description: Description;
  readonly observations: Batch;
  readonly frame: Frame;
}

interface Draft {
  /** Bare steps since the agent last saw anything. */
  bare: TraceStep["environment"];
  sent?: Pick<TraceStep, "action" | "action_dtypes">;
  start?: Trace["start"];
  /** The changes through members from before the reset, and those since the last step. */
  readonly changesBefore: ChangeLog | undefined;
  changesSince?: TracedChange[] | undefined;
  readonly steps: TraceStep[];
  readonly arrays: ArrayCollector;
  /** Roughly, of its observations. */
  bytes: number;
  isFull: boolean;
}

/** A sample stops recording at either limit. */
const MAX_SAMPLE_STEPS = 1000;
const MAX_SAMPLE_BYTES = 1_000_000;
/** A larger observation is stored as its hash, since writing out its numbers is slow. */
const MAX_SAMPLED_TENSOR_BYTES = 1024;

/** Whether a sample could hold the episode's Stages, and the changes that were made to its lane. */
export function fitsSample({ set, hasStarted }: EpisodePlan, log: ChangeLog | undefined): boolean {
  // Recording its Stage could mean starting it again, so the clock would change what it costs.
  if (hasStarted) return false;
  if (log && (log.changes.length > MAX_SAMPLE_STEPS || log.size > MAX_SAMPLE_BYTES)) return false;
  return set.bounds.replayed < MAX_SAMPLE_STEPS;
}

/** An observation as a sample holds it. */
export function sampledValue(space: Space, observations: Batch, lane: number): Json {
  const bytes = bytesOfRow(space);
  if (bytes <= MAX_SAMPLED_TENSOR_BYTES) return readValue(space, observations, lane);
  return `${counted(bytes, "byte")} of numbers, with the hash ${hashRow(space, observations, lane)}`;
}

/** Builds lanes' traces from both sides of their wrappers. */
export class Recorder implements BareRecorder {
  private readonly drafts: (Draft | undefined)[];
  private recording = 0;

  /** Samples are bounded in size, and hold no infos. */
  constructor(
    laneCount: number,
    readonly takesSamples: boolean,
  ) {
    this.drafts = new Array(laneCount).fill(undefined);
  }

  get isIdle(): boolean {
    return this.recording === 0;
  }

  isRecording(lane: number): boolean {
    return this.drafts[lane]?.isFull === false;
  }

  /** Whether the lane's episode will have a trace. */
  has(lane: number): boolean {
    return this.drafts[lane] !== undefined;
  }

  begin(lane: number, changesBefore: ChangeLog | undefined): void {
    if (!this.isRecording(lane)) this.recording++;
    this.drafts[lane] = {
      changesBefore,
      bare: [],
      steps: [],
      arrays: new ArrayCollector(),
      bytes: 0,
      isFull: false,
    };
  }

  forget(lane: number): void {
    if (this.isRecording(lane)) this.recording--;
    this.drafts[lane] = undefined;
  }

  read(space: Space, observations: Batch, lane: number): Json {
    if (!this.takesSamples)
      return readValue(space, observations, lane, this.draft(lane).arrays.read);
    const texts = observations.map((column) =>
      isTensorColumn(column) ? 0 : at(column.texts, lane).length,
    );
    const tensors = bytesOfRow(space);
    this.draft(lane).bytes += sum(texts) + (tensors <= MAX_SAMPLED_TENSOR_BYTES ? tensors : 0);
    return sampledValue(space, observations, lane);
  }

  noteBare(lane: number, step: BareStep): void {
    this.draft(lane).bare.push({ ...step, info: this.infoOf(lane, step.info) });
  }

  noteChange(lane: number, change: MemberChange): void {
    if (!this.isRecording(lane)) return;
    const draft = this.draft(lane);
    draft.changesSince ??= [];
    draft.changesSince.push(tracedChange(change));
    draft.bytes += change.value.length;
  }

  noteStarts(view: AgentView, lanes: readonly number[]): void {
    for (const lane of this.among(lanes)) this.draft(lane).start = this.seen(view, lane);
  }

  /** Call it before the hooks change the actions. */
  noteActions(
    { description: { actionSpace } }: AgentView,
    lanes: readonly number[],
    actions: Batch,
  ): void {
    const dtypes = actions.map((column) => (isTensorColumn(column) ? column.dtype : null));
    const areUsual = leavesOf(actionSpace).every(
      ({ space }, index) => !isTensorSpace(space) || space.dtype === dtypes[index],
    );
    for (const lane of this.among(lanes)) {
      const action = readValue(actionSpace, actions, lane);
      this.draft(lane).sent = areUsual ? { action } : { action, action_dtypes: dtypes };
    }
  }

  noteSteps(view: AgentView, lanes: readonly number[]): void {
    const { frame } = view;
    for (const lane of this.among(lanes)) {
      const draft = this.draft(lane);
      const { steps, sent = { action: null } } = draft;
      steps.push({
        ...(draft.changesSince && { changes: draft.changesSince }),
        ...sent,
        reward: at(frame.rewards, lane),
        terminated: frame.terminated[lane] !== 0,
        truncated: frame.truncated[lane] !== 0,
        blocked: frame.blocked[lane],
        hand_off: frame.handOffs[lane],
        fault: frame.faults[lane]?.cause,
        ...this.seen(view, lane),
      });
      draft.changesSince = undefined;
      draft.isFull =
        this.takesSamples && (steps.length >= MAX_SAMPLE_STEPS || draft.bytes >= MAX_SAMPLE_BYTES);
      if (draft.isFull) this.recording--;
    }
  }

  finish(
    ref: EnvironmentRef,
    { lane, plan, result }: Pick<Episode, "lane" | "plan" | "result">,
  ): Trace {
    const { start, steps, arrays, changesBefore: log } = this.draft(lane);
    if (this.takesSamples) this.forget(lane);
    return {
      format: TRACE_FORMAT,
      version: arrays.byHash ? 2 : 1,
      env: ref.id,
      env_kwargs: ref.kwargs,
      success: ref.success,
      max_episode_steps: ref.maxEpisodeSteps,
      seed: narrow(plan.seed ?? 0n),
      hook_seed: plan.hookSeed === undefined ? undefined : Number(plan.hookSeed),
      task: plan.task,
      options: plan.options,
      epoch: plan.epoch,
      wrappers: plan.set.data,
      ...(plan.set.parameters && { parameters: plan.set.parameters.plain }),
      ...(log && { changes: log.isComplete ? log.changes.map(tracedChange) : null }),
      start: start as Trace["start"],
      steps,
      result: result && {
        ...result.verdict,
        env_return: result.envReturn,
        legs: result.legs && legsAsData(result.legs),
        info: this.takesSamples ? undefined : result.info,
      },
      arrays: arrays.byHash,
    };
  }

  private seen({ description, observations, frame }: AgentView, lane: number): Trace["start"] {
    const draft = this.draft(lane);
    const environment = draft.bare;
    draft.bare = [];
    return {
      observation: this.read(description.observationSpace, observations, lane),
      info: this.infoOf(lane, at(frame.infos, lane)),
      environment,
    };
  }

  private infoOf(lane: number, info: Info): Json {
    if (this.takesSamples) return {};
    return parseJson(infoText(info) || "{}", "An info", this.draft(lane).arrays.read);
  }

  private among(lanes: readonly number[]): number[] {
    return lanes.filter((lane) => this.isRecording(lane));
  }

  private draft(lane: number): Draft {
    return this.drafts[lane] as Draft;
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
