import type { ActionMask } from "../core/action-masks.js";
import { type Batch, copyRows, emptyBatch } from "../core/batch.js";
import type {
  Description,
  Environment,
  EnvironmentRef,
  EnvironmentSource,
  KnownActions,
} from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import type { Frame } from "../core/frame.js";
import type { Json } from "../core/json.js";
import { offersLeases } from "../core/lease.js";
import {
  type ChangeLog,
  type MemberRequest,
  type MemberResult,
  type Members,
  withoutMembers,
} from "../core/members.js";
import { cutsOf } from "../core/solution.js";
import type { Tool } from "../core/spaces.js";
import { at } from "../util/arrays.js";
import type { EpisodeResult, StackContext } from "../wrappers/bare.js";
import type { SnapshotCache } from "../wrappers/snapshots/cache.js";
import { Stack } from "../wrappers/stack.js";
import type { StageObservationLimits } from "../wrappers/stage-observations.js";
import { askPlaying, stateViewsOf, validActionsOf } from "../wrappers/wrapper.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import {
  type Episode,
  type EpisodePlan,
  resetPlanOf,
  type SampleFilter,
  type Unfinished,
} from "./episode.js";
import { LeasedEpisodes } from "./leased-episodes.js";
import { fitsSample, Recorder } from "./traces/recorder.js";
import type { Trace } from "./traces/trace.js";

/** The length that the rigger plans for where nothing limits an episode, until it sees a longer one. */
const FIRST_ASSUMED_LENGTH = 1000;

export interface LanesOptions {
  readonly renderMode?: string | undefined;
  /** Gives each episode a trace. */
  readonly record?: boolean | undefined;
  /** Without `record`, chooses the episodes that get a sample, which is a trace of bounded size. */
  readonly samples?: SampleFilter | undefined;
  /** Whether the lanes are for a round or an evaluation, and not for a trainer. */
  readonly forRollouts?: boolean | undefined;
  /** Snapshots that outlive these lanes. They must be of the same environment and success rule. */
  readonly snapshots?: SnapshotCache | undefined;
  /** Collects the observations that Stages replay, within these limits. */
  readonly stageObservations?: StageObservationLimits | undefined;
  /** Abandons the lanes, which also ends a step that is stuck. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * Episodes running side by side, for trainers, the rigger and evaluation alike. It applies the time
 * limit, turns faults into endings, and asks for verdicts. Starting the next episode is the caller's job.
 */
export class Lanes {
  /** Each lane's last good observation. Read these here, and everything else from `frame`. */
  readonly observations: Batch;
  readonly frame: Frame;
  readonly description: Description;
  /** Counts of episodes that ended without a fault: all, those with a verifier, and those with no verdict. */
  readonly endings = { total: 0, judged: 0, unjudged: 0 };
  /** How many steps to plan for where nothing limits an episode. It grows as longer ones end. */
  assumedLength = FIRST_ASSUMED_LENGTH;
  /** Whether an episode with no step limit has outlasted its budget, so that others may too. */
  hasEndlessEpisodes = false;
  /** Set where the environment offers leases, and no trace needs every step. */
  readonly leased: LeasedEpisodes | undefined;
  private closing: Promise<void> | undefined;
  private readonly plans: EpisodePlan[] = [];
  private readonly steps: Uint32Array;

  private constructor(
    readonly ref: EnvironmentRef,
    private readonly stack: Stack,
    private readonly shared: StackContext,
    private readonly recorder: Recorder,
    private readonly samples: SampleFilter | undefined,
    private readonly opened: readonly Environment[],
  ) {
    this.frame = stack.frame;
    this.description = stack.description;
    this.observations = emptyBatch(this.description.observationSpace, this.count);
    this.steps = new Uint32Array(this.count);
    const { plans, steps, endings } = this;
    const { environment } = stack.bare;
    if (offersLeases(environment) && recorder.takesSamples)
      this.leased = new LeasedEpisodes(environment, { stack, recorder, plans, steps, endings });
  }

  static async open(
    environments: EnvironmentSource,
    ref: EnvironmentRef,
    count: number,
    options: LanesOptions = {},
  ): Promise<Lanes> {
    const { renderMode, record, samples, forRollouts = false, snapshots, signal } = options;
    const recorder = new Recorder(count, !record);
    const opened: Environment[] = [];
    let lanes: Lanes | undefined;
    const shared: StackContext = {
      environments: {
        describe: (leg) => environments.describe(leg),
        // A Chain's legs are opened here too, and keep the deadline of the lanes that play them.
        async open(leg, ...rest) {
          // A step can outlast the lanes, and nobody would close a leg that it opened.
          if (lanes?.closing) throw new RiglineError("cancelled", "The lanes are closed.");
          const { stepTimeout } = ref;
          const environment = await environments.open({ ...leg, stepTimeout }, ...rest);
          opened.push(environment);
          return environment;
        },
      },
      renderMode,
      replayed: new Uint32Array(count),
      skipped: new Uint32Array(count),
      forRollouts,
    };
    const stack = await Stack.open(ref, shared, snapshots, options.stageObservations);
    lanes = new Lanes(ref, stack, shared, recorder, samples, opened);
    // The caller also closes the lanes, and gets any error from that call.
    signal?.addEventListener("abort", () => lanes.abandon().catch(() => {}), { once: true });
    return lanes;
  }

  get count(): number {
    return this.frame.laneCount;
  }

  /** The members of the environment itself, and not of a Chain's other legs. */
  get members(): Members {
    return this.stack.bare.environment.members ?? withoutMembers(this.ref.id);
  }

  /** The changes that were made to the lane through members, if there are any. */
  changesOf(lane: number): ChangeLog | undefined {
    return this.stack.bare.environment.members?.changesOf(lane);
  }

  /** Whether a Stage may start from a snapshot, and so cost less than its length. */
  get mayRestore(): boolean {
    return this.stack.mayRestore;
  }

  /** Steps that were simulated for the Stages of the lane's episode so far, checks included. */
  replayed(lane: number): number {
    return this.shared.replayed[lane] as number;
  }

  /** Steps of those Stages that were not simulated, because a snapshot was restored. */
  skipped(lane: number): number {
    return this.shared.skipped[lane] as number;
  }

  /** Hands over what the Stages of a lane that has just started replayed, if the lanes collect that. */
  takeStageObservations(lane: number) {
    return this.stack.stageObservations?.take(lane);
  }

  /** What the lane's episode has cost so far: the agent's steps and the replayed ones. */
  cost(lane: number): number {
    return at(this.steps, lane) + this.replayed(lane);
  }

  unfinished(lane: number): Unfinished {
    return {
      plan: at(this.plans, lane),
      steps: at(this.steps, lane),
      replayed: this.replayed(lane),
      skipped: this.skipped(lane),
    };
  }

  /** Describes a running episode that the caller gives up. No verifier is asked, so it is not won. */
  abandoned(lane: number): Episode {
    const result = {
      verdict: undefined,
      envReturn: this.returnSoFar(lane),
      endedItself: false,
      hasJudge: false,
      isLostByDefault: true,
    };
    return { ...this.unfinished(lane), lane, terminated: false, result };
  }

  /** Whether the environment, a wrapper or the user limits the episodes under this set. */
  hasStepLimit(set: WrapperSet): boolean {
    return this.ref.maxEpisodeSteps !== undefined || set.bounds.longest < Infinity;
  }

  /** The most steps that the agent can take in an episode under this set, or those to plan for. */
  longestEpisode(set: WrapperSet): number {
    if (!this.hasStepLimit(set)) return this.assumedLength;
    return Math.min(set.bounds.longest, this.ref.maxEpisodeSteps ?? Infinity);
  }

  /** The result of a running episode as it stands. */
  async resultSoFar(lane: number): Promise<EpisodeResult> {
    return at(await this.stack.results([lane]), 0);
  }

  /** Whether a running episode is won whatever follows, as under a success key that counts at any step. */
  async isWonAlready(lane: number): Promise<boolean> {
    if (!this.stack.playing(lane).hasSucceeded(lane)) return false;
    return (await this.resultSoFar(lane)).verdict?.success === true;
  }

  /** The lane's return in its current environment, before any hook changed the rewards. */
  returnSoFar(lane: number): number {
    return this.stack.playing(lane).returnOf(lane);
  }

  /**
   * A lane that cannot start has a fault in `frame`, and must not be stepped. Checks of snapshots
   * may simulate `spareSteps` beyond the steps of the Stages.
   */
  async start(
    lanes: readonly number[],
    plans: readonly EpisodePlan[],
    samples = this.samples,
    spareSteps = Infinity,
  ): Promise<void> {
    const { recorder } = this;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const plan = plans[row] as EpisodePlan;
      this.plans[lane] = plan;
      this.steps[lane] = this.shared.replayed[lane] = this.shared.skipped[lane] = 0;
      if (plan.changes) this.members.restore(lane, plan.changes);
      const changes = this.changesOf(lane);
      if (!recorder.takesSamples || (samples && fitsSample(plan, changes) && samples(plan)))
        recorder.begin(lane, changes);
      else recorder.forget(lane);
    }
    this.shared.recorder = recorder.isIdle ? undefined : recorder;
    await this.stack.reset(lanes, plans.map(resetPlanOf), spareSteps);
    this.keepObservations(lanes);
    if (!recorder.isIdle) recorder.noteStarts(this, lanes);
  }

  /** Steps running lanes, and returns the episodes that ended. Hooks may change `actions`, which is indexed by lane. */
  async step(lanes: readonly number[], actions: Batch): Promise<Episode[]> {
    const { frame, recorder } = this;
    if (!recorder.isIdle) recorder.noteActions(this, lanes, actions);
    await this.stack.step({ lanes, actions, staging: false });
    const ending = this.countSteps(lanes);
    const judged = frame.withoutFaults(ending);
    const results = judged.length > 0 ? await this.stack.results(judged) : [];
    for (const [row, { hasJudge, verdict }] of results.entries()) {
      const wasTimeLimit = this.steps[at(judged, row)] === this.ref.maxEpisodeSteps;
      this.endings.total++;
      if (hasJudge) this.endings.judged++;
      else if (!verdict && !wasTimeLimit) this.endings.unjudged++;
    }
    for (const lane of judged) frame.adoptFault(lane, this.stack.playing(lane).frame);
    this.keepObservations(lanes);
    if (!recorder.isIdle) recorder.noteSteps(this, lanes);
    let judgedSoFar = 0;
    return ending.map((lane) => {
      const result = judged[judgedSoFar] === lane ? results[judgedSoFar++] : undefined;
      const fault = frame.faults[lane];
      const solution = frame.solutions[lane];
      const episode: Episode = {
        lane,
        plan: this.plans[lane] as EpisodePlan,
        steps: this.steps[lane] as number,
        replayed: this.replayed(lane),
        skipped: this.skipped(lane),
        terminated: frame.terminated[lane] !== 0,
        result: fault ? undefined : result,
        fault,
        cuts: solution && cutsOf(solution).length,
      };
      if (!recorder.has(lane)) return episode;
      return {
        ...episode,
        [recorder.takesSamples ? "sample" : "trace"]: recorder.finish(this.ref, episode),
      };
    });
  }

  /**
   * Call it before a step, to let the environment begin those whose actions are known. `actionAt`
   * counts from the episode's start. The caller must take those steps for as long as the episode
   * runs, or with `stopsAtWin` until it is won, and must read nothing but their results meanwhile.
   */
  playAhead(running: readonly number[], actionAt: KnownActions, stopsAtWin = false): void {
    const { stack, steps } = this;
    if (!stack.bare.environment.playAhead || stack.mayHaveMasks) return;
    const limit = this.ref.maxEpisodeSteps ?? Infinity;
    const certain = (lane: number, ahead: number) => {
      const step = at(steps, lane) + ahead;
      const { deadline = 0 } = at(this.plans, lane).set;
      return step < limit && step + 1 < deadline ? actionAt(lane, step) : undefined;
    };
    stack.bare.playAhead(running, certain, stopsAtWin);
  }

  /** The trace of a recorded episode that has not ended. */
  traceSoFar(lane: number): Trace {
    if (this.recorder.takesSamples)
      throw new RiglineError("internal", "These lanes are not recording.");
    return this.recorder.finish(this.ref, { lane, plan: at(this.plans, lane) });
  }

  stateViews(lanes: readonly number[]): Promise<Json[]> {
    return stateViewsOf(this.stack, lanes);
  }

  validActions(lanes: readonly number[]): Promise<(readonly Json[] | null)[]> {
    return validActionsOf(this.stack, lanes);
  }

  actionMask(lane: number): ActionMask {
    return this.stack.mayHaveMasks ? this.stack.actionMask(lane) : undefined;
  }

  /** Undefined where the environment has no masks. */
  actionMasks(lanes: readonly number[]): ActionMask[] | undefined {
    return this.stack.mayHaveMasks ? lanes.map((lane) => this.stack.actionMask(lane)) : undefined;
  }

  /** Uses a member on each lane. An error is in its lane's result, and ends no episode. */
  async useMember(lanes: readonly number[], request: MemberRequest): Promise<MemberResult[]> {
    const results = await this.members.use(lanes, request, this.frame);
    for (const [row, { change }] of results.entries())
      if (change) this.recorder.noteChange(at(lanes, row), change);
    return results;
  }

  /** Reads state views and valid actions. A fault is thrown as an error, and ends no episode. */
  async inspect(lanes: readonly number[]) {
    const { faults } = this.frame;
    const before = lanes.map((lane) => faults[lane]);
    const seen = {
      stateViews: await this.stateViews(lanes),
      validActions: await this.validActions(lanes),
    };
    const trouble = lanes.map((lane) => faults[lane]).find((fault, row) => fault !== before[row]);
    if (trouble) throw new RiglineError("fault", trouble.cause);
    return seen;
  }

  /** The tools of the lane's current leg. */
  tools(lane: number): readonly Tool[] {
    const { actionSpace } = this.stack.playing(lane).environment.description;
    return actionSpace.kind === "agent_action" ? actionSpace.tools : [];
  }

  /** Whether the lane's current leg takes a model's whole reply as its action. */
  takesWholeReply(lane: number): boolean {
    return this.stack.playing(lane).environment.description.takesWholeReply ?? false;
  }

  render(lanes: readonly number[]): Promise<string[]> {
    return askPlaying(this.stack, lanes, "null", ({ environment }, some) =>
      environment.render?.(some),
    );
  }

  close(): Promise<void> {
    this.closing ??= this.stack.close();
    return this.closing;
  }

  /** Closes them for a client that has gone, which also stops their workers. */
  abandon(): Promise<void> {
    for (const environment of this.opened) environment.abandon?.();
    return this.close();
  }

  /** Applies the user's time limit, and returns the lanes whose episodes are over. */
  private countSteps(lanes: readonly number[]): number[] {
    const { steps } = this;
    const limit = this.ref.maxEpisodeSteps ?? Infinity;
    const { faults, terminated, truncated } = this.frame;
    const ending: number[] = [];
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const step = (steps[lane] as number) + 1;
      steps[lane] = step;
      if (step >= limit) {
        truncated[lane] = 1;
        this.stack.playing(lane).reachTimeLimit(lane, limit);
      }
      if (faults[lane] !== undefined || terminated[lane] !== 0 || truncated[lane] !== 0)
        ending.push(lane);
    }
    return ending;
  }

  /** Copies the new observations. A faulted lane keeps its last one, and is truncated with no reward. */
  private keepObservations(lanes: readonly number[]): void {
    const { frame } = this;
    const working = frame.withoutFaults(lanes);
    copyRows(this.observations, working, frame.observations, working);
    if (working === lanes) return;
    for (const lane of lanes.filter((each) => frame.faults[each])) {
      frame.clearStep(lane);
      frame.truncated[lane] = 1;
      frame.infos[lane] = "";
    }
  }
}
