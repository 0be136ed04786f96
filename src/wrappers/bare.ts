import { at, groupBy } from "../core/arrays.js";
import { readValue, type TextColumn } from "../core/batch.js";
import type { Awaitable, Environment, EnvironmentRef, Start } from "../core/environment.js";
import { Frame } from "../core/frame.js";
import { type Info, infoText } from "../core/info.js";
import { type Json, mergeObjectTexts } from "../core/json.js";
import { agentTextColumn } from "../core/spaces.js";
import { canJudge, judge, LOSS, ruleFor, type Verdict } from "../core/verdict.js";
import type { BareRecorder, Pass, Result, Shared, Wrapped } from "./wrapper.js";

/**
 * The environment under all the wrappers. It keeps its own account of each episode, taken before
 * any hook sees the step, so no wrapper can forge a verdict.
 */
export class Bare {
  readonly frame: Frame;
  /** How many of its first Stage's actions each lane played within its reset. */
  readonly replayedInReset: Uint32Array;
  private readonly steps: Uint32Array;
  private readonly blockedSteps: Uint32Array;
  private readonly returns: Float64Array;
  private readonly resetInfos: Info[];
  private readonly lastInfos: Info[];
  /** Set once the environment has ended the episode itself. */
  private readonly endings: ({ readonly verdict: Verdict | undefined } | undefined)[];
  private readonly textColumn: number | undefined;

  constructor(
    readonly environment: Environment,
    readonly ref: EnvironmentRef,
    private readonly shared: Shared,
  ) {
    const laneCount = shared.replayed.length;
    const { observationSpace, actionSpace } = environment.description;
    this.frame = new Frame(observationSpace, laneCount);
    this.replayedInReset = new Uint32Array(laneCount);
    this.steps = new Uint32Array(laneCount);
    this.blockedSteps = new Uint32Array(laneCount);
    this.returns = new Float64Array(laneCount);
    this.resetInfos = new Array(laneCount).fill("");
    this.lastInfos = new Array(laneCount).fill("");
    this.endings = new Array(laneCount).fill(undefined);
    this.textColumn =
      actionSpace.kind === "agent_action" ? agentTextColumn(observationSpace) : undefined;
  }

  /** `replays` are actions that may be played within the reset, where the environment can. */
  async reset(
    lanes: readonly number[],
    starts: readonly Start[],
    replays: readonly (readonly Json[])[],
  ): Promise<void> {
    const { environment, frame, shared } = this;
    for (const lane of lanes) frame.taskTexts[lane] = undefined;
    const { recorder } = shared;
    let played: readonly number[] | undefined;
    if (this.textColumn === undefined && environment.resetAndReplay) {
      // A recorded lane's Stage plays its actions one by one, so that each is seen.
      const unseen = recorder
        ? replays.map((actions, row) => (recorder.isRecording(at(lanes, row)) ? [] : actions))
        : replays;
      played = await environment.resetAndReplay(lanes, starts, unseen, frame);
    } else {
      await environment.reset(lanes, starts, frame);
    }
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const count = played?.[row] ?? 0;
      this.replayedInReset[lane] = this.steps[lane] = count;
      this.blockedSteps[lane] = 0;
      this.returns[lane] = frame.rewards[lane] as number;
      this.lastInfos[lane] = this.resetInfos[lane] = frame.infos[lane] as Info;
      this.endings[lane] = undefined;
      this.chargeReplayed(lane, count);
      if (frame.faults[lane]) continue;
      this.checkReward(lane);
      if (this.textColumn !== undefined) frame.taskTexts[lane] ??= at(this.texts(), lane);
      if (recorder?.isRecording(lane)) this.record(recorder, lane, undefined, false);
    }
  }

  async step(pass: Pass): Promise<void> {
    await this.environment.step(pass.lanes, pass.actions, this.frame);
    this.account(pass);
  }

  private account({ lanes, actions, staging }: Pass): void {
    const { frame, steps, returns, lastInfos, blockedSteps } = this;
    const { faults, rewards, infos, terminated, truncated } = frame;
    const { actionSpace, stepLimit = Infinity } = this.environment.description;
    const { recorder } = this.shared;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (staging) this.chargeReplayed(lane, 1);
      if (faults[lane] !== undefined) continue;
      const step = (steps[lane] as number) + 1;
      const reward = rewards[lane] as number;
      steps[lane] = step;
      returns[lane] = (returns[lane] as number) + reward;
      if (lastInfos[lane] !== infos[lane]) lastInfos[lane] = infos[lane] as Info;
      if (!Number.isFinite(reward)) this.checkReward(lane);
      if (recorder?.isRecording(lane))
        this.record(recorder, lane, readValue(actionSpace, actions, lane), staging);
      if (terminated[lane] !== 0 || truncated[lane] !== 0) this.judgeEnding(lane);
      const blocked = blockedSteps[lane] as number;
      if (blocked > 0 && step + blocked >= stepLimit) truncated[lane] = 1;
      if (staging) this.keepOpening(lane);
    }
  }

  private judgeEnding(lane: number): void {
    const { frame } = this;
    const ending = {
      terminated: frame.terminated[lane] !== 0,
      truncated: frame.truncated[lane] !== 0,
      reward: frame.rewards[lane] as number,
      envReturn: this.returns[lane] as number,
      info: infoText(frame.infos[lane] as Info),
    };
    const { successRule } = this.environment.description;
    this.endings[lane] = { verdict: judge(ending, this.ref.success, successRule) };
  }

  returnOf(lane: number): number {
    return at(this.returns, lane);
  }

  /** Accounts for the steps that a restored snapshot stands for, as if they had been replayed. */
  skipTo(lane: number, steps: number, envReturn: number): void {
    this.steps[lane] = steps;
    this.returns[lane] = envReturn;
    this.chargeReplayed(lane, steps);
  }

  /** Counts a blocked step against the declared limit, and says whether that is now spent. */
  chargeBlocked(lane: number): boolean {
    const blocked = at(this.blockedSteps, lane) + 1;
    this.blockedSteps[lane] = blocked;
    return at(this.steps, lane) + blocked >= (this.environment.description.stepLimit ?? Infinity);
  }

  async results(lanes: readonly number[]): Promise<readonly Result[]> {
    const verified = this.ref.success
      ? undefined
      : await this.environment.verify?.(lanes, this.frame);
    return lanes.map((lane, row) => {
      const ending = this.endings[lane];
      // A success rule reads how the environment ended, so it cannot pass an episode cut short.
      const own = verified?.[row];
      const ruled = ending ? ending.verdict : LOSS;
      const verdict = verified ? own && { success: own.success, score: own.score } : ruled;
      const info = infoText(at(this.lastInfos, lane));
      const rule = ruleFor(info, this.ref.success, this.environment.description.successRule);
      return {
        verdict,
        envReturn: at(this.returns, lane),
        endedItself: ending !== undefined,
        hasJudge: verified !== undefined || canJudge(rule, info),
        isLostByDefault: !verified && !ending,
        legs: own?.legs?.map(({ name, verdict }) => ({ env: name, ran: !!verdict, verdict })),
        info: own?.info,
      };
    });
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

  /** The agent never sees a reset that a Stage replays over, so what it said must carry on. */
  private keepOpening(lane: number): void {
    const { infos, taskTexts } = this.frame;
    infos[lane] = mergeObjectTexts(infoText(at(this.resetInfos, lane)), infoText(at(infos, lane)));
    const task = taskTexts[lane];
    if (task === undefined || this.textColumn === undefined) return;
    const texts = this.texts();
    if (!at(texts, lane).includes(task)) texts[lane] = `${task}\n\n${texts[lane]}`;
  }

  private texts(): string[] {
    return (this.frame.observations[this.textColumn ?? 0] as TextColumn).texts;
  }

  private record(
    recorder: BareRecorder,
    lane: number,
    action: Json | undefined,
    staged: boolean,
  ): void {
    const { frame } = this;
    const { observationSpace } = this.environment.description;
    recorder.noteBare(lane, {
      env: this.ref.id,
      ...(action === undefined ? {} : { action }),
      staged,
      observation: recorder.read(observationSpace, frame.observations, lane),
      reward: at(frame.rewards, lane),
      terminated: frame.terminated[lane] !== 0,
      truncated: frame.truncated[lane] !== 0,
      info: infoText(at(frame.infos, lane)),
    });
  }
}

/** Asks each lane's current environment. One that lacks the capability answers `missing`. */
export async function askPlaying<T>(
  wrapped: Wrapped,
  lanes: readonly number[],
  missing: T,
  ask: (bare: Bare, lanes: readonly number[]) => Awaitable<readonly T[]> | undefined,
): Promise<T[]> {
  const answers = new Map<number, T | undefined>();
  for (const [bare, members] of groupBy(lanes, (lane) => wrapped.playing(lane))) {
    const values = await ask(bare, members);
    for (const [row, lane] of members.entries()) {
      answers.set(lane, values?.[row]);
      wrapped.frame.adoptFault(lane, bare.frame);
    }
  }
  return lanes.map((lane) => answers.get(lane) ?? missing);
}

export function stateViewsOf(wrapped: Wrapped, lanes: readonly number[]): Promise<Json[]> {
  return askPlaying<Json>(wrapped, lanes, null, ({ environment, frame }, members) =>
    environment.stateViews?.(members, frame),
  );
}

export function validActionsOf(
  wrapped: Wrapped,
  lanes: readonly number[],
): Promise<(readonly Json[] | null)[]> {
  return askPlaying<readonly Json[] | null>(
    wrapped,
    lanes,
    null,
    ({ environment, frame }, members) => environment.validActions?.(members, frame),
  );
}
