import { joinMasks } from "../core/action-masks.js";
import { checkActions, writableActions } from "../core/actions.js";
import { type Batch, copyRows, spreadRows, takeRows } from "../core/batch.js";
import { invalid, RiglineError } from "../core/errors.js";
import type { Info } from "../core/info.js";
import type { Json } from "../core/json.js";
import { show } from "../core/json.js";
import { type Autoreset, type LoggedStep, STARTED } from "../core/lease.js";
import type { MemberRequest, MemberResult } from "../core/members.js";
import type { Seed } from "../core/random.js";
import { allFinished, at, range, sum } from "../util/arrays.js";
import { counted } from "../util/text.js";
import { ActionLog } from "../wire/fast-path/action-log.js";
import { BufferPool } from "../wire/fast-path/buffers.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Episode, EpisodePlan, SampleFilter, Unfinished } from "./episode.js";
import type { Lanes } from "./lanes.js";
import type { PreparedStart } from "./leased-starts.js";
import { EpisodeDraws, type Planner, taskInOptions } from "./planner.js";
import { fitsSample } from "./traces/recorder.js";
import { type LeaseListener, type Prospect, TrainerLeases } from "./trainer-leases.js";
import { emptySteps, type LastSeen, type Steps } from "./trainer-steps.js";

/** A lane draws again after a fault, until it has had this many in a row. */
const MAX_CONSECUTIVE_FAULTS = 3;

/** Receives the events that are not part of a reset's or a step's result. */
export interface LaneListener {
  /** On a curriculum, what a lane plays in place of a lesson that a change through a member broke. */
  readonly plainSet?: WrapperSet;
  readonly onOpen?: (trainer: TrainerLanes) => void;
  readonly onClose?: (trainer: TrainerLanes) => void;
  /** Whether an episode might be kept as a sample, which only the server can take. */
  readonly wantsSample?: SampleFilter | undefined;
  /** Where this is set, the trainer may get leases. */
  readonly leases?: LeaseListener | undefined;
  /** Whether to record the actions of an episode that is about to start, for `onWin` and `onLoss`. */
  readonly wantsActions?: (plan: EpisodePlan) => boolean;
  /** A recorded episode was won. Its actions can be read only during this call. */
  readonly onWin?: (episode: Episode, readActions: () => Json[]) => void;
  /** The same, for one that was played to its end and not won. */
  readonly onLoss?: (episode: Episode, readActions: () => Json[]) => void;
  /** An episode was cut short by something other than its own play, or its reset faulted. */
  readonly onUnfinished?: ((episode: Unfinished) => void) | undefined;
  /** The trainer gave up on these, so they were not won. */
  readonly onAbandoned?: (episodes: readonly Episode[]) => void;
}

type State = "unstarted" | "running" | "ended" | "lost";

/** Lanes as a trainer drives them: Gymnasium's reset and step, in its three autoreset modes. */
export class TrainerLanes {
  /** The caller may give a result's observations back to this pool once it has sent them. */
  readonly buffers = new BufferPool();
  readonly leases: TrainerLeases | undefined;
  readonly draws: EpisodeDraws;
  private readonly actions: ActionLog;
  private readonly all: readonly number[];
  private readonly states: State[];
  private readonly streaks: Uint32Array;
  /** Each lane's replayed and skipped steps that an answer has already counted. */
  private readonly reported: Uint32Array;
  private readonly reportedSkips: Uint32Array;
  /** 1 for each lane whose episode a reset started, and 0 where autoreset did. */
  private readonly wasReset: Uint8Array;
  /** Lanes that have had no episode since they were resumed, and why. */
  private readonly losses = new Map<number, string>();

  constructor(
    readonly lanes: Lanes,
    planner: Planner,
    private readonly autoreset: Autoreset,
    private readonly listener: LaneListener = {},
  ) {
    this.all = range(lanes.count);
    this.states = this.all.map(() => "unstarted");
    this.draws = new EpisodeDraws(planner, lanes.count);
    this.streaks = new Uint32Array(lanes.count);
    this.reported = new Uint32Array(lanes.count);
    this.reportedSkips = new Uint32Array(lanes.count);
    this.wasReset = new Uint8Array(lanes.count);
    this.actions = new ActionLog(lanes.description.actionSpace, lanes.count);
    this.leases =
      listener.leases && lanes.leased ? new TrainerLeases(this, listener.leases) : undefined;
    listener.onOpen?.(this);
  }

  /** What the running episodes have cost so far, replays included. */
  get runningSteps(): number {
    return sum(this.runningAndIdle(this.all)[0].map((lane) => this.lanes.cost(lane)));
  }

  /** Gives up the running episodes. Closing `lanes` is the caller's job. */
  close(): void {
    this.forget();
    this.listener.onClose?.(this);
  }

  /** Checks the lanes that a request names. An empty list means all lanes. */
  choose(named: readonly number[]): readonly number[] {
    if (named.length === 0) return this.all;
    const unknown = named.find((lane) => lane >= this.all.length);
    if (unknown !== undefined) {
      const have = counted(this.all.length, "lane");
      throw invalid(`There is no lane ${unknown}: the stream has ${have}.`);
    }
    if (new Set(named).size === named.length) return named;
    throw invalid(`A request names one lane twice, in ${show(named)}. Name each lane once.`);
  }

  requireStarted(lanes: readonly number[]): void {
    const lane = lanes.find((each) => this.states[each] === "unstarted");
    if (lane === undefined) return;
    throw new RiglineError("needs_reset", `Lane ${lane} has no episode yet. Call reset first.`);
  }

  /** Throws unless each lane has an episode on this server, which a resumed lane may lack. */
  requirePresent(lanes: readonly number[]): void {
    this.requireStarted(lanes);
    const cause = lanes.map((lane) => this.losses.get(lane)).find(Boolean);
    if (cause) throw new RiglineError("fault", cause);
  }

  /** Takes over from another stream. The next step of an episode that was running there faults. */
  resume(cause: string, { lanes, observations, terminated, truncated }: LastSeen): void {
    copyRows(this.lanes.observations, lanes, observations, undefined);
    for (const [row, lane] of lanes.entries()) {
      const hadEnded = this.autoreset !== "same_step" && (terminated[row] || truncated[row]);
      this.states[lane] = hadEnded ? "ended" : "lost";
      this.losses.set(lane, cause);
    }
  }

  /** For lanes whose last result never reached the trainer: they need a reset. */
  forget(lanes = this.all): void {
    for (const lane of lanes) {
      if (this.states[lane] === "running")
        this.listener.onUnfinished?.(this.lanes.unfinished(lane));
      this.states[lane] = "unstarted";
    }
  }

  /** `groups` is empty, or has a key for each of `lanes`, "" standing for none. */
  async reset(
    lanes: readonly number[],
    seeds: readonly (Seed | undefined)[] = [],
    options?: string,
    groups: readonly string[] = [],
  ): Promise<Steps> {
    const task = taskInOptions(options, this.lanes.description);
    const plans = await this.draws.atReset(lanes, seeds, groups, { task, options });
    const steps = emptySteps(lanes.length);
    this.abandon(lanes);
    this.forget(lanes);
    await this.start(lanes, plans, steps);
    for (const lane of lanes) {
      this.wasReset[lane] = 1;
      const fault = this.lanes.frame.faults[lane];
      if (!fault) continue;
      this.forget(lanes);
      const where = this.all.length > 1 ? `Lane ${lane} cannot reset. ` : "";
      const isLesson = fault.code === "stage_refused" && plans[0]?.epoch !== undefined;
      const remedy = isLesson
        ? " To drop the curriculum's lessons, call rollback(0), or use a new name."
        : "";
      throw new RiglineError(fault.code, where + fault.cause + remedy);
    }
    return this.withObservations(steps, lanes);
  }

  /** `actions` has a row for each of `lanes`. */
  async step(lanes: readonly number[], actions: Batch): Promise<Steps> {
    const { states } = this;
    const [running, idle] = this.runningAndIdle(lanes);
    this.requireStarted(idle);
    const waiting = this.losses.size > 0 ? idle.filter((lane) => states[lane] === "ended") : idle;
    if (waiting.length > 0 && this.autoreset === "disabled") {
      const problem = `The episode on lane ${waiting[0]} has ended. Call reset before the next step.`;
      throw new RiglineError("needs_reset", problem);
    }
    const sent = this.checked(actions, lanes, (lane) => states[lane] !== "running");
    const steps = emptySteps(lanes.length);
    const byLane = lanes === this.all ? sent : spreadRows(sent, lanes, this.all.length);
    if (waiting.length < idle.length) this.endLost(idle, steps);
    const advancing = this.advance(running, byLane, steps);
    await (waiting.length > 0 ? allFinished([advancing, this.restart(waiting, steps)]) : advancing);

    const { frame, observations } = this.lanes;
    this.takeResults(lanes, steps);
    if (this.autoreset === "same_step" && steps.ended.length + steps.lost.length > 0) {
      const ended = steps.ended.map(({ lane }) => lane).concat(steps.lost);
      const infos = ended.map((lane) => at(frame.infos, lane));
      steps.final = { observations: takeRows(observations, ended), infos };
      await this.restart(ended, steps);
    }
    return this.withObservations(steps, lanes);
  }

  /** The actions with the dtypes in which they are played. It throws if one is invalid. */
  checked(actions: Batch, lanes: readonly number[], isIgnored: (lane: number) => boolean): Batch {
    const { actionSpace } = this.lanes.description;
    const checked = checkActions(actionSpace, actions, lanes, isIgnored);
    return this.draws.mayHaveWrappers ? writableActions(actionSpace, checked) : checked;
  }

  /** What a lease could cover from here, or undefined if a lane needs the server first. */
  prospect(): Prospect | undefined {
    const { autoreset, listener } = this;
    const [running, ended] = this.runningAndIdle(this.all);
    const mayRestart = (lane: number) => autoreset === "next_step" && this.states[lane] === "ended";
    if (this.losses.size > 0 || this.streaks.some(Boolean) || !ended.every(mayRestart))
      return undefined;
    const maySample = (lane: number, plan: EpisodePlan) =>
      listener.wantsSample?.(plan) && fitsSample(plan, this.lanes.changesOf(lane));
    return {
      maxSteps: this.lanes.leased?.leasableSteps(running) ?? 0,
      autoreset,
      ended,
      logsActions: listener.wantsActions !== undefined,
      mayStart: (lane, plan) => autoreset !== "disabled" && !maySample(lane, plan),
    };
  }

  /** Accounts for a step that was played under a lease, and adds the episodes that ended to `ended`. */
  adopt(step: LoggedStep, nextStart: (lane: number) => PreparedStart, ended: Episode[]): void {
    const [running] = this.runningAndIdle(this.all);
    this.actions.append(running, step.actions);
    for (let row = 0; row < running.length; row++) {
      const episode = this.lanes.leased?.adoptStep(running[row] as number, step);
      if (!episode) continue;
      this.noteEnd(episode);
      ended.push(episode);
    }
    for (let lane = 0; lane < this.all.length; lane++) {
      if (!((step.events[lane] as number) & STARTED)) continue;
      const start = nextStart(lane);
      this.draws.pass(lane);
      this.lanes.leased?.adoptStart(lane, start, step);
      this.reported[lane] = start.replayed;
      this.reportedSkips[lane] = start.skipped;
      this.wasReset[lane] = 0;
      this.noteStart(lane, start.plan);
    }
  }

  async useMember(lanes: readonly number[], request: MemberRequest): Promise<MemberResult[]> {
    const results = await this.lanes.useMember(lanes, request);
    // The rigger plays the unchanged environment, where these episodes' actions may not win.
    for (const [row, { change }] of results.entries())
      if (change) this.actions.stop(at(lanes, row));
    return results;
  }

  /** Ends the episodes that are running on these lanes, as losses. */
  giveUp(lanes: readonly number[]): void {
    const episodes = this.runningAndIdle(lanes)[0].map((lane) => this.lanes.abandoned(lane));
    for (const { lane } of episodes) this.states[lane] = "ended";
    if (episodes.length > 0) this.listener.onAbandoned?.(episodes);
  }

  /**
   * A trainer with a step limit of its own resets the episodes that it has not won. Resetting all
   * lanes also cuts short those that autoreset began a moment ago, which says nothing of them.
   */
  private abandon(lanes: readonly number[]): void {
    const isAll = lanes.length === this.all.length;
    const chosen = lanes.filter(
      (lane) => this.states[lane] === "running" && (!isAll || this.wasReset[lane]),
    );
    this.giveUp(chosen.filter((lane) => this.lanes.unfinished(lane).steps > 0));
  }

  private runningAndIdle(lanes: readonly number[]): [number[], number[]] {
    const { states } = this;
    const running = new Array<number>(lanes.length);
    const idle: number[] = [];
    let count = 0;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (states[lane] === "running") running[count++] = lane;
      else idle.push(lane);
    }
    if (count < lanes.length) running.length = count;
    return [running, idle];
  }

  private takeResults(lanes: readonly number[], steps: Steps): void {
    const { rewards, terminated, truncated } = this.lanes.frame;
    if (lanes === this.all) {
      steps.rewards.set(rewards);
      steps.terminated.set(terminated);
      steps.truncated.set(truncated);
      return;
    }
    for (const [row, lane] of lanes.entries()) {
      steps.rewards[row] = rewards[lane] as number;
      steps.terminated[row] = terminated[lane] as number;
      steps.truncated[row] = truncated[lane] as number;
    }
  }

  private endLost(lanes: readonly number[], steps: Steps): void {
    const { frame } = this.lanes;
    steps.lost = lanes.filter((lane) => this.states[lane] === "lost");
    for (const lane of steps.lost) {
      frame.fail(lane, this.losses.get(lane) as string);
      frame.truncated[lane] = 1;
      this.states[lane] = "ended";
      this.noteFault(lane, false, steps);
    }
  }

  private async advance(lanes: readonly number[], actions: Batch, steps: Steps): Promise<void> {
    if (lanes.length === 0) return;
    // Before the step, in which hooks may change them.
    this.actions.append(lanes, actions);
    steps.ended = await this.lanes.step(lanes, actions);
    for (const episode of steps.ended) this.noteEnd(episode);
    this.noteSteps(lanes, steps);
  }

  private noteEnd(episode: Episode): void {
    const { lane, result } = episode;
    this.states[lane] = "ended";
    if (!result || !this.actions.has(lane)) return;
    const { onWin, onLoss } = this.listener;
    (result.verdict?.success ? onWin : onLoss)?.(episode, () => this.actions.read(lane));
  }

  private noteStart(lane: number, plan: EpisodePlan): void {
    this.states[lane] = "running";
    if (this.losses.size > 0) this.losses.delete(lane);
    const isChanged = this.lanes.changesOf(lane) !== undefined;
    if (!isChanged && this.listener.wantsActions?.(plan)) this.actions.start(lane);
    else this.actions.stop(lane);
  }

  private noteSteps(lanes: readonly number[], steps: Steps): void {
    const { streaks } = this;
    const { blocked, handOffs, invalid, faults } = this.lanes.frame;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const reason = blocked[lane];
      const leg = handOffs[lane];
      if (reason !== undefined) steps.blocked.push([lane, reason]);
      if (invalid[lane] !== 0) steps.invalid.push(lane);
      if (leg !== undefined) steps.handOffs.push([lane, leg]);
      if (faults[lane] === undefined) streaks[lane] = 0;
      else this.noteFault(lane, false, steps);
      this.noteReplayed(lane, steps);
    }
  }

  private async restart(lanes: readonly number[], steps: Steps): Promise<void> {
    for (let trying = lanes; trying.length > 0; ) {
      await this.start(
        trying,
        trying.map((lane) => this.draws.next(lane)),
        steps,
      );
      trying = trying.filter(
        (lane) =>
          this.noteFault(lane, true, steps) && at(this.streaks, lane) < MAX_CONSECUTIVE_FAULTS,
      );
    }
  }

  private async start(
    lanes: readonly number[],
    plans: readonly EpisodePlan[],
    steps: Steps,
  ): Promise<void> {
    await this.lanes.start(lanes, plans);
    const { plainSet } = this.listener;
    const plain = new Map<number, EpisodePlan>();
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      this.reported[lane] = this.reportedSkips[lane] = 0;
      this.wasReset[lane] = 0;
      this.noteReplayed(lane, steps);
      const plan = plans[row] as EpisodePlan;
      const isChanged = this.lanes.changesOf(lane) !== undefined;
      const fault = this.lanes.frame.faults[lane];
      if (fault) {
        this.listener.onUnfinished?.({ fault, ...this.lanes.unfinished(lane) });
        if (
          isChanged &&
          fault.code === "stage_refused" &&
          plainSet &&
          plan.set.hash !== plainSet.hash
        )
          plain.set(lane, { ...plan, set: plainSet });
        continue;
      }
      this.noteStart(lane, plan);
      steps.started.push({ lane, plan, replayed: this.lanes.takeStageObservations(lane) });
    }
    if (plain.size > 0) await this.start([...plain.keys()], [...plain.values()], steps);
  }

  private noteFault(lane: number, atStart: boolean, steps: Steps): boolean {
    const fault = this.lanes.frame.faults[lane];
    if (!fault) return false;
    const streak = at(this.streaks, lane) + 1;
    this.streaks[lane] = streak;
    steps.faults.push({ lane, cause: fault.cause, streak, atStart });
    return true;
  }

  private noteReplayed(lane: number, steps: Steps): void {
    const replayed = this.lanes.replayed(lane);
    steps.replayed += replayed - (this.reported[lane] as number);
    this.reported[lane] = replayed;
    const skipped = this.lanes.skipped(lane);
    steps.skipped += skipped - (this.reportedSkips[lane] as number);
    this.reportedSkips[lane] = skipped;
  }

  private withObservations(steps: Steps, lanes: readonly number[]): Steps {
    steps.observations = this.buffers.take(this.lanes.observations, lanes);
    const { infos } = this.lanes.frame;
    steps.infos = lanes === this.all ? infos.slice() : lanes.map((lane) => infos[lane] as Info);
    steps.actionMasks = joinMasks(this.lanes.actionMasks(lanes));
    return steps;
  }
}
