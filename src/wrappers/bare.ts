import { type Batch, readValue, type TextColumn } from "../core/batch.js";
import type {
  Environment,
  EnvironmentRef,
  EnvironmentSource,
  KnownActions,
  Replayed,
} from "../core/environment.js";
import { messageOf } from "../core/errors.js";
import { Frame } from "../core/frame.js";
import { type Info, infoText, mergeInfos } from "../core/info.js";
import type { Json, JsonObject } from "../core/json.js";
import { agentTextColumn, type Space } from "../core/spaces.js";
import { type Ending, Judge, LOSS, type Peak, type Verdict } from "../core/verdict.js";
import { at } from "../util/arrays.js";

export interface EpisodeAccount {
  readonly envReturn: number;
  readonly peak: Peak | undefined;
  readonly taskText: string | undefined;
}

/** One step of some lanes, on its way through the wrappers. */
export interface Pass {
  readonly lanes: readonly number[];
  /** Indexed by lane. Wrappers change it in place. */
  readonly actions: Batch;
  /** A Stage further out is replaying this step, so it does not count against the agent's limits. */
  readonly staging: boolean;
}

export interface LegResult {
  readonly env: string;
  readonly ran: boolean;
  readonly verdict?: Verdict | undefined;
}

/** An episode's outcome, as the environments under the wrappers report it. */
export interface EpisodeResult {
  /** Undefined when nothing can judge it. */
  readonly verdict: Verdict | undefined;
  readonly envReturn: number;
  /** False when a wrapper or a budget ended it first. */
  readonly endedItself: boolean;
  /** A verifier, or a success rule that found what it reads, was there to give a verdict. */
  readonly hasJudge: boolean;
  /** It was cut short with no verifier to ask, which is a loss whatever had happened. */
  readonly isLostByDefault: boolean;
  readonly legs?: readonly LegResult[] | undefined;
  /** The verifier's explanation, for the trace. */
  readonly info?: JsonObject | undefined;
}

/** What a bare environment received and returned, for traces. A reset has no action. */
export interface BareStep {
  readonly env: string;
  readonly action?: Json;
  readonly staged: boolean;
  readonly observation: Json;
  readonly reward: number;
  readonly terminated: boolean;
  readonly truncated: boolean;
  readonly info: string;
}

export interface BareRecorder {
  /** Samples are chosen by the clock, so taking one must not change what an episode costs. */
  readonly takesSamples: boolean;
  isRecording(lane: number): boolean;
  /** The lane's observation, as its trace is to hold it. */
  read(space: Space, observations: Batch, lane: number): Json;
  noteBare(lane: number, step: BareStep): void;
}

/** What an environment and all its Chain legs have in common. */
export interface StackContext {
  readonly environments: EnvironmentSource;
  readonly renderMode?: string | undefined;
  /** Steps that were simulated for the Stages of each lane's episode, checks of snapshots included. */
  readonly replayed: Uint32Array;
  /** Steps of those Stages that snapshots stood in for. */
  readonly skipped: Uint32Array;
  /** These lanes play rollouts, so they yield the thread to trainers' lanes. */
  readonly forRollouts?: boolean;
  /** Set only while some lane's episode is being recorded. */
  recorder?: BareRecorder | undefined;
}

/**
 * The environment under all the wrappers. It keeps its own account of each episode, taken before
 * any hook sees the step, so no wrapper can forge a verdict.
 */
export class Bare {
  readonly frame: Frame;
  /** How many of its first Stage's actions each lane played or skipped within its reset. */
  readonly replayedInReset: Uint32Array;
  /** How many of those a snapshot stood in for. */
  readonly skippedInReset: Uint32Array;
  /** Each lane's declared step limit, which its parameters may change. */
  readonly stepLimits: Float64Array;
  private readonly steps: Uint32Array;
  private readonly agentSteps: Uint32Array;
  private readonly blockedSteps: Uint32Array;
  private readonly returns: Float64Array;
  private readonly resetInfos: Info[];
  private readonly lastInfos: Info[];
  private readonly lastRewards: Float64Array;
  private readonly peaks: (Peak | undefined)[];
  /** Set once the environment, or the user's time limit, has ended the episode. */
  private readonly endings: (Ending | undefined)[];
  /** Undefined where the environment's own verifier decides. */
  private readonly judge: Judge | undefined;
  private readonly textColumn: number | undefined;

  constructor(
    readonly environment: Environment,
    readonly ref: EnvironmentRef,
    readonly shared: StackContext,
  ) {
    const laneCount = shared.replayed.length;
    const { observationSpace, actionSpace, successRule } = environment.description;
    this.frame = new Frame(observationSpace, laneCount);
    this.replayedInReset = new Uint32Array(laneCount);
    this.skippedInReset = new Uint32Array(laneCount);
    this.stepLimits = new Float64Array(laneCount);
    this.steps = new Uint32Array(laneCount);
    this.agentSteps = new Uint32Array(laneCount);
    this.blockedSteps = new Uint32Array(laneCount);
    this.returns = new Float64Array(laneCount);
    this.resetInfos = new Array(laneCount).fill("");
    this.lastInfos = new Array(laneCount).fill("");
    this.lastRewards = new Float64Array(laneCount);
    this.peaks = new Array(laneCount).fill(undefined);
    this.endings = new Array(laneCount).fill(undefined);
    const isVerified = environment.verify && !ref.success;
    this.judge = isVerified ? undefined : new Judge(ref.success, successRule);
    this.textColumn =
      actionSpace.kind === "agent_action" ? agentTextColumn(observationSpace) : undefined;
  }

  /** Whether the environment can play a Stage's actions within its reset. An agent's cannot. */
  get replaysInReset(): boolean {
    return this.textColumn === undefined && this.environment.resetAndReplay !== undefined;
  }

  /** The info key that the success rule reads at every step, if there is one. */
  get watchedKey(): string | undefined {
    return this.judge?.watchedKey;
  }

  /** With `stopsAtWin`, no lane is played beyond a step after which `hasSucceeded` may hold. */
  playAhead(lanes: readonly number[], actionAt: KnownActions, stopsAtWin: boolean): void {
    const goal = stopsAtWin ? this.judge?.goal : undefined;
    const isShortOfGoal = (lane: number) => {
      const peak = this.peaks[lane];
      return !goal || typeof peak !== "number" || peak < goal.atLeast;
    };
    this.environment.playAhead?.(lanes.filter(isShortOfGoal), actionAt, goal);
  }

  /** Opens the lane's account after a reset, in which it may have skipped and replayed a Stage's steps. */
  beginEpisode(lane: number, skipped: number, replayed?: Pick<Replayed, "steps" | "peak">): void {
    const { frame } = this;
    const count = replayed?.steps ?? 0;
    this.peaks[lane] = replayed?.peak;
    this.replayedInReset[lane] = this.steps[lane] = skipped + count;
    this.skippedInReset[lane] = skipped;
    this.agentSteps[lane] = this.blockedSteps[lane] = 0;
    this.returns[lane] = frame.rewards[lane] as number;
    this.lastInfos[lane] = this.resetInfos[lane] = frame.infos[lane] as Info;
    this.endings[lane] = undefined;
    this.chargeReplayed(lane, count);
    if (frame.faults[lane]) return;
    this.checkReward(lane);
    if (this.textColumn !== undefined) frame.taskTexts[lane] ??= at(this.texts(), lane);
  }

  async step(pass: Pass, isRecorded = true): Promise<void> {
    await this.environment.step(pass.lanes, pass.actions, this.frame);
    this.account(pass, isRecorded ? this.shared.recorder : undefined);
  }

  private account({ lanes, actions, staging }: Pass, recorder: BareRecorder | undefined): void {
    const { frame, steps, returns, lastRewards, lastInfos, blockedSteps, judge, peaks } = this;
    const { faults, rewards, infos, terminated, truncated } = frame;
    const { actionSpace } = this.environment.description;
    const { maxEpisodeSteps = Infinity } = this.ref;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (staging) this.chargeReplayed(lane, 1);
      if (faults[lane] !== undefined) continue;
      const step = (steps[lane] as number) + 1;
      const reward = rewards[lane] as number;
      steps[lane] = step;
      returns[lane] = (returns[lane] as number) + reward;
      lastRewards[lane] = reward;
      const info = infos[lane] as Info;
      if (lastInfos[lane] !== info) lastInfos[lane] = info;
      if (judge && info !== "") peaks[lane] = judge.peakAfter(peaks[lane], info);
      if (!Number.isFinite(reward)) this.checkReward(lane);
      if (recorder?.isRecording(lane))
        this.record(recorder, lane, readValue(actionSpace, actions, lane), staging);
      if (terminated[lane] !== 0 || truncated[lane] !== 0)
        this.end(lane, terminated[lane] !== 0, truncated[lane] !== 0);
      const blocked = blockedSteps[lane] as number;
      if (blocked > 0 && step + blocked >= at(this.stepLimits, lane)) {
        truncated[lane] = 1;
        this.reachTimeLimit(lane, at(this.stepLimits, lane));
      }
      if (staging) this.keepTaskAndResetInfo(lane);
      // A wrapper may end the episode on this very step, and ask for its verdict first.
      else if (++(this.agentSteps[lane] as number) >= maxEpisodeSteps)
        this.reachTimeLimit(lane, maxEpisodeSteps);
    }
  }

  /** Counts a step that was played under a lease. `peak` is NaN while there is none. */
  adoptStep(lane: number, envReturn: number, peak: number): void {
    (this.steps[lane] as number)++;
    (this.agentSteps[lane] as number)++;
    this.adoptTotals(lane, envReturn, peak);
  }

  adoptTotals(lane: number, envReturn: number, peak: number): void {
    this.returns[lane] = envReturn;
    if (!Number.isNaN(peak)) this.peaks[lane] = peak;
  }

  private end(lane: number, terminated: boolean, truncated: boolean, isShort = false): void {
    this.endings[lane] = {
      terminated,
      truncated,
      isShort,
      reward: this.lastRewards[lane] as number,
      envReturn: this.returns[lane] as number,
      info: this.judge ? infoText(this.lastInfos[lane] as Info) : "",
      unwrapped: this.environment.unwrappedOutcome?.(lane),
    };
  }

  /** Ends the episode as Gymnasium's TimeLimit would, unless it has just ended by itself. */
  reachTimeLimit(lane: number, limit: number): void {
    if (!this.endings[lane]) this.end(lane, false, true, at(this.steps, lane) < limit);
  }

  /** Whether a success key that counts at any step has been met. It asks no verifier. */
  hasSucceeded(lane: number): boolean {
    const peak = this.peaks[lane];
    if (typeof peak !== "number") return false;
    return this.judge?.verdictWhenCut(infoText(at(this.lastInfos, lane)), peak) !== undefined;
  }

  returnOf(lane: number): number {
    return at(this.returns, lane);
  }

  /** An info with only the latest `action_mask`, for a blocked step to repeat, or "". */
  maskInfo(lane: number): string {
    if (!this.frame.actionMasks[lane]) return "";
    // Parsed with its tags, which keep the mask's type.
    const { action_mask } = JSON.parse(infoText(at(this.lastInfos, lane)) || "{}");
    return action_mask === undefined ? "" : JSON.stringify({ action_mask });
  }

  /** What a snapshot must keep of the lane's account. */
  accountOf(lane: number): EpisodeAccount {
    const taskText = this.frame.taskTexts[lane];
    return { envReturn: this.returnOf(lane), peak: this.peaks[lane], taskText };
  }

  restoreAccount(lane: number, { envReturn, peak, taskText }: EpisodeAccount): void {
    this.returns[lane] = envReturn;
    this.peaks[lane] = peak;
    this.frame.taskTexts[lane] = taskText;
  }

  /** Counts a blocked step against the declared limit, and says whether that is now spent. */
  chargeBlocked(lane: number): boolean {
    const blocked = at(this.blockedSteps, lane) + 1;
    this.blockedSteps[lane] = blocked;
    const stepLimit = at(this.stepLimits, lane);
    const isSpent = at(this.steps, lane) + blocked >= stepLimit;
    if (isSpent) this.reachTimeLimit(lane, stepLimit);
    return isSpent;
  }

  async results(lanes: readonly number[]): Promise<readonly EpisodeResult[]> {
    const { judge } = this;
    if (judge) return lanes.map((lane) => this.judged(lane, judge));
    const verified = await this.environment.verify?.(lanes, this.frame);
    return lanes.map((lane, row) => {
      const own = verified?.[row];
      return {
        verdict: own && { success: own.success, score: own.score },
        envReturn: at(this.returns, lane),
        endedItself: this.endings[lane] !== undefined,
        hasJudge: true,
        isLostByDefault: false,
        legs: own?.legs?.map(({ name, verdict }) => ({ env: name, ran: !!verdict, verdict })),
        info: own?.info,
      };
    });
  }

  private judged(lane: number, judge: Judge): EpisodeResult {
    const [ending, peak] = [this.endings[lane], this.peaks[lane]];
    const info = ending?.info ?? infoText(at(this.lastInfos, lane));
    let verdict: Verdict | undefined;
    try {
      verdict = ending ? judge.verdictOf(ending, peak) : judge.verdictWhenCut(info, peak);
    } catch (error) {
      this.frame.fail(lane, `${this.ref.id}: ${messageOf(error)}`, "no_verdict");
    }
    const isLostByDefault = (!ending || ending.isShort) && !verdict;
    return {
      verdict: isLostByDefault ? LOSS : verdict,
      envReturn: at(this.returns, lane),
      endedItself: ending !== undefined,
      hasJudge: judge.canJudge(info, peak),
      isLostByDefault,
    };
  }

  private chargeReplayed(lane: number, steps: number): void {
    const { replayed } = this.shared;
    replayed[lane] = (replayed[lane] as number) + steps;
  }

  private checkReward(lane: number): void {
    const reward = this.frame.rewards[lane] as number;
    if (Number.isFinite(reward)) return;
    const cause = `${this.ref.id} returned the reward ${reward} at step ${this.steps[lane]}`;
    this.frame.fail(lane, `${cause}, before any wrapper.`);
  }

  /** The agent never sees the reset before a Stage, so its info and task text are carried forward. */
  private keepTaskAndResetInfo(lane: number): void {
    const { infos, taskTexts } = this.frame;
    infos[lane] = mergeInfos(at(this.resetInfos, lane), at(infos, lane));
    const task = taskTexts[lane];
    if (task === undefined || this.textColumn === undefined) return;
    const texts = this.texts();
    if (!at(texts, lane).includes(task)) texts[lane] = `${task}\n\n${texts[lane]}`;
  }

  private texts(): string[] {
    return (this.frame.observations[this.textColumn ?? 0] as TextColumn).texts;
  }

  /** Adds the lane's latest reset or step to its trace. */
  record(
    recorder: BareRecorder,
    lane: number,
    action: Json | undefined,
    staged: boolean,
    reward = at(this.frame.rewards, lane),
  ): void {
    const { frame } = this;
    const { observationSpace } = this.environment.description;
    recorder.noteBare(lane, {
      env: this.ref.id,
      ...(action === undefined ? {} : { action }),
      staged,
      observation: recorder.read(observationSpace, frame.observations, lane),
      reward,
      terminated: frame.terminated[lane] !== 0,
      truncated: frame.truncated[lane] !== 0,
      info: infoText(at(frame.infos, lane)),
    });
  }
}
