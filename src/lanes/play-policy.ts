// The loop that plays a policy, for evaluations and for the rigger.

import { setMaxListeners } from "node:events";
import { checkActions } from "../core/actions.js";
import { type Batch, copyRows, emptyLike, spreadRows } from "../core/batch.js";
import { invalid, RiglineError } from "../core/errors.js";
import { withAnySignal } from "../core/signals.js";
import type { Policy } from "../policies/policy.js";
import { at, range } from "../util/arrays.js";
import { SharedLock } from "../util/shared-lock.js";
import { counted } from "../util/text.js";
import { maxCostOfCheck } from "../wrappers/snapshots/reset.js";
import { Budget } from "./budget.js";
import { type EpisodeEnding, isWin } from "./episode.js";
import type { Lanes } from "./lanes.js";
import { giveWayUnlessCancelled } from "./play-actions.js";
import { latestStep, queryOn } from "./query.js";
import { recover } from "./recover.js";
import { type Rollout, type RolloutJob, type RolloutOptions, RunningRollout } from "./rollout.js";
import { InJobOrder, playSelfPaced, type SelfPacedRun } from "./self-paced.js";

type Marks = Pick<Rollout, "isUnfinished" | "couldNotStart" | "wasGivenUp">;

/** How far an episode with no step limit is followed, where no budget says. */
const MAX_UNLIMITED_STEPS = 100_000;

/** In lock-step, nothing overlaps. */
const NO_LOCK = { shared: <T>(work: () => T) => work(), alone: <T>(work: () => T) => work() };

/**
 * Plays the jobs in order, as many at once as there are lanes. A job starts only if the budget
 * covers its longest episode, because cutting episodes short would favour the quick ones. The
 * result stops at the first job that could not start, or that was unfinished when the policy stopped.
 *
 * A rollout has a fault only if the policy may have caused it. An outage is played again, and
 * throws `Outage` if it persists.
 */
export async function rollOut(
  lanes: Lanes,
  policy: Policy,
  jobs: readonly RolloutJob[],
  options: RolloutOptions = {},
): Promise<Rollout[]> {
  const over = new AbortController();
  const play = (signal: AbortSignal | undefined) => {
    const run = new RolloutRun(lanes, policy, jobs, { ...options, signal }, over);
    return run.play().finally(() => run.close());
  };
  if (!policy.isSelfPaced) return play(options.signal);
  return withAnySignal([options.signal, over.signal], (signal) => {
    // Each running episode may listen.
    setMaxListeners(0, signal);
    return play(signal);
  });
}

class RolloutRun implements SelfPacedRun {
  private readonly rollouts: Rollout[] = [];
  /** By lane, in the order of their jobs. */
  private readonly running = new Map<number, RunningRollout>();
  private readonly free: number[];
  private readonly budget: Budget;
  /** Shared by resets and steps. The replay of a fault takes it alone, so that a crash is its own. */
  private readonly moving: Pick<SharedLock, "shared" | "alone">;
  private readonly announcements = new InJobOrder();
  private nextJob = 0;
  /** The longest episode with no step limit that has ended. */
  private longestSeen = 0;

  constructor(
    private readonly lanes: Lanes,
    private readonly policy: Policy,
    private readonly jobs: readonly RolloutJob[],
    private readonly options: RolloutOptions,
    /** Tells a self-paced policy that its open episodes are no longer wanted. */
    readonly over: AbortController,
  ) {
    this.free = range(Math.min(lanes.count, policy.maxLanes ?? Infinity)).reverse();
    this.budget = options.budget ?? new Budget();
    this.moving = policy.isSelfPaced ? new SharedLock() : NO_LOCK;
  }

  async play(): Promise<Rollout[]> {
    const { running, rollouts } = this;
    for (;;) {
      this.updateAssumedLength();
      await giveWayUnlessCancelled(this.options.signal);
      this.showProgress();
      const admitted = this.admit();
      if (admitted.length > 0) await this.start(admitted);
      else if (running.size === 0) return rollouts;
      if (running.size === 0) continue;
      const ready = [...running.values()].filter((episode) => this.mayStep(episode));
      const goesOn = ready.length > 0 ? await this.advance(ready) : await this.followOldest();
      if (!goesOn) return rollouts.slice(0, at([...running.values()], 0).index);
    }
  }

  close(): void {
    if (this.policy.isSelfPaced) this.over.abort();
    for (const episode of this.running.values()) this.release(episode);
    this.announcements.flush();
  }

  async giveWay(): Promise<void> {
    await giveWayUnlessCancelled(this.options.signal);
    this.showProgress();
  }

  private showProgress(): void {
    this.options.onProgress?.(this.nextJob - this.running.size, this.jobs.length);
  }

  isReady(episode: RunningRollout): boolean {
    return this.running.get(episode.lane) === episode && episode.actions.length < episode.pausesAt;
  }

  mayRestore({ set }: RolloutJob): boolean {
    return set.bounds.replayed > 0 && this.lanes.mayRestore;
  }

  admitNext(): RunningRollout | undefined {
    const job = this.jobs[this.nextJob];
    if (!job || this.policy.holdsNewEpisodes?.()) return undefined;
    const { replayed } = job.set.bounds;
    const withCheck = this.lanes.longestEpisode(job.set) + replayed + maxCostOfCheck(replayed);
    // Otherwise timing would decide whether there are steps left to check a snapshot.
    if (this.mayRestore(job) && this.budget.leftInAll < withCheck) return undefined;
    return this.admit(1)[0];
  }

  private advance(ready: readonly RunningRollout[]): Promise<boolean> {
    return this.policy.isSelfPaced ? playSelfPaced(this, ready) : this.step(ready);
  }

  private admit(most = Infinity): RunningRollout[] {
    const { lanes, jobs, free, options } = this;
    const admitted: RunningRollout[] = [];
    for (
      ;
      this.nextJob < jobs.length && free.length > 0 && admitted.length < most;
      this.nextJob++
    ) {
      const job = at(jobs, this.nextJob);
      const { set } = job;
      const longest = lanes.longestEpisode(set);
      const reserved = longest + set.bounds.replayed;
      if (!this.budget.reserve(reserved)) break;
      const episode = new RunningRollout(lanes, free.pop() as number, job, this.nextJob, options);
      episode.reserved = reserved;
      if (this.policy.isSelfPaced) episode.row = 0;
      if (!lanes.hasStepLimit(set)) episode.pausesAt = longest;
      this.running.set(episode.lane, episode);
      admitted.push(episode);
    }
    return admitted;
  }

  async start(episodes: readonly RunningRollout[]): Promise<void> {
    const { lanes } = this;
    await this.moving.shared(() =>
      lanes.start(
        episodes.map(({ lane }) => lane),
        episodes.map(({ plan }) => plan),
        this.options.sampler?.samples,
        this.budget.leftInAll,
      ),
    );
    for (const episode of episodes) {
      const { lane, job } = episode;
      const checked = Math.max(0, lanes.replayed(lane) - job.set.bounds.replayed);
      this.budget.extend(checked);
      episode.reserved += checked;
      const fault = lanes.frame.faults[lane];
      const ending =
        fault &&
        (await this.moving.alone(() => recover(episode, { steps: 0, terminated: false, fault })));
      if (ending) this.finish(episode, ending, { couldNotStart: true });
      else episode.noteResult();
    }
  }

  /** Steps the episodes once, unless the policy has stopped. */
  async step(episodes: readonly RunningRollout[]): Promise<boolean> {
    const { lanes, policy, moving } = this;
    const active = episodes.map(({ lane }) => lane);
    if (policy.blindAction)
      lanes.playAhead(active, (lane, step) => this.running.get(lane)?.actionAt(step, policy));
    const answer = await this.ask(episodes, active);
    if (!answer) return false;
    const { actions, left } = answer;
    // A self-paced step has one row, and a row for every lane would waste memory.
    const rows = policy.isSelfPaced ? [0] : active;
    const kept = emptyLike(actions, policy.isSelfPaced ? 1 : lanes.count);
    copyRows(kept, rows, actions, undefined);
    for (const episode of episodes)
      if (left.size === 0 || !left.has(episode.lane)) episode.noteAction(kept, policy);
    const acting = left.size > 0 ? active.filter((lane) => !left.has(lane)) : active;
    const byLane = spreadRows(actions, active, lanes.count);
    const ended = acting.length > 0 ? await moving.shared(() => lanes.step(acting, byLane)) : [];
    const endings: [RunningRollout, EpisodeEnding][] = [];
    for (const first of ended) {
      const episode = this.running.get(first.lane) as RunningRollout;
      const { fault } = first;
      const ending = fault
        ? await moving.alone(() => recover(episode, { ...first, fault }))
        : first;
      if (ending) endings.push([episode, ending]);
    }
    if (this.options.keepPaths) for (const lane of acting) this.running.get(lane)?.noteResult();
    for (const [episode, ending] of endings) {
      if (policy.ended) await this.conclude(episode, ending);
      else this.finish(episode, ending);
    }
    for (const [lane, cause] of left) {
      const episode = this.running.get(lane) as RunningRollout;
      if (cause === undefined) this.finish(episode, givenUp(episode), { wasGivenUp: true });
      else this.finish(episode, faultedByPolicy(episode, cause));
    }
    return true;
  }

  /**
   * The policy's actions, and the lanes whose episodes it left, with the cause of any fault.
   * Undefined if it has stopped.
   */
  private async ask(episodes: readonly RunningRollout[], active: number[]) {
    const { lanes } = this;
    const left = new Map<number, string | undefined>();
    let hasStopped = false;
    const answer = await this.policy.act(
      queryOn(lanes, active, {
        episodeStarts: new Uint8Array(episodes.map(({ actions }) => Number(actions.length === 0))),
        randoms: episodes.map(({ job }) => job.random),
        validActions: () => this.moving.shared(() => lanes.validActions(active)),
        signal: this.options.signal,
        fault: (row, cause) => left.set(at(active, row), cause),
        giveUp: (row) => left.set(at(active, row), undefined),
        stop: () => {
          hasStopped = true;
        },
      }),
    );
    return hasStopped ? undefined : { actions: checkPolicyActions(lanes, answer, active), left };
  }

  /** An episode that has paused goes on once others have been seen to end later. */
  private mayStep(episode: RunningRollout): boolean {
    if (episode.actions.length < episode.pausesAt) return true;
    return this.allowMore(episode, this.lanes.assumedLength - episode.pausesAt);
  }

  private allowMore(episode: RunningRollout, steps: number): boolean {
    if (steps <= 0 || !this.budget.reserve(steps)) return false;
    episode.reserved += steps;
    episode.pausesAt += steps;
    return true;
  }

  /**
   * With every episode paused, plays only the oldest on, to learn cheaply whether such episodes end.
   * Returns false if the budget does not cover one that is likely to.
   */
  private async followOldest(): Promise<boolean> {
    const { lanes, options } = this;
    const paused = [...this.running.values()];
    const oldest = at(paused, 0);
    const { pausesAt } = oldest;
    // One episode may take half of what the budget has left.
    const limit = options.budget
      ? Math.floor((pausesAt + this.budget.left) / 2)
      : (this.policy.maxUnlimitedSteps ?? MAX_UNLIMITED_STEPS);
    const more = Math.min(pausesAt, limit - pausesAt, this.budget.left);
    if (!lanes.hasEndlessEpisodes && this.allowMore(oldest, more)) return true;
    if (!options.budget) {
      throw invalid(
        `An episode of ${lanes.ref.id} has not ended after ${counted(pausesAt, "step")}, and the ` +
          "environment declares no step limit. Set one with max_episode_steps=.",
      );
    }
    if (pausesAt < lanes.assumedLength) return false;
    lanes.hasEndlessEpisodes = true;
    for (const episode of paused) {
      const ending = { steps: episode.pausesAt, result: await lanes.resultSoFar(episode.lane) };
      await this.conclude(
        episode,
        { ...ending, terminated: false },
        { isUnfinished: !isWin(ending) },
      );
    }
    return true;
  }

  /** Shows the policy the last step, after which it may still fail. */
  private async conclude(episode: RunningRollout, ending: EpisodeEnding, marks?: Marks) {
    const { lanes, lane, job } = episode;
    const cause = await this.policy.ended?.(job.random, latestStep(lanes, lane, ending));
    // A fault of the environment came first, so it stands.
    if (cause === undefined || ending.fault) this.finish(episode, ending, marks);
    else this.finish(episode, faultedByPolicy(episode, cause));
  }

  private finish(episode: RunningRollout, ending: EpisodeEnding, marks?: Marks): void {
    const { policy } = this;
    const { steps, fault } = ending;
    if (fault?.code === "no_verdict") throw new RiglineError(fault.code, fault.cause);
    this.rollouts[episode.index] = Object.assign(episode.resultOf(ending), marks);
    if (!policy.isSelfPaced) episode.announce(ending, policy);
    else this.announcements.add(episode.index, () => episode.announce(ending, policy));
    if (episode.pausesAt < Infinity && !marks) this.longestSeen = Math.max(this.longestSeen, steps);
    this.release(episode);
  }

  /** It is called only while no episode moves, so that timing does not decide what a job sets aside. */
  private updateAssumedLength(): void {
    const { lanes, longestSeen } = this;
    if (longestSeen > lanes.assumedLength) lanes.assumedLength = Math.ceil(1.25 * longestSeen);
  }

  private release({ lane, reserved, cost }: RunningRollout): void {
    this.budget.settle(reserved, cost, this.lanes.skipped(lane));
    this.running.delete(lane);
    this.free.push(lane);
  }
}

function faultedByPolicy({ actions }: RunningRollout, cause: string): EpisodeEnding {
  const fault = { code: "fault", cause, kind: "error" } as const;
  return { fault, steps: actions.length, terminated: false };
}

/** No verifier is asked, so leaving an episode never wins it. */
function givenUp({ lanes, lane, actions }: RunningRollout): EpisodeEnding {
  const result = {
    verdict: { success: false, score: 0 },
    envReturn: actions.length > 0 ? lanes.returnSoFar(lane) : 0,
    endedItself: false,
    hasJudge: false,
    isLostByDefault: false,
  };
  return { result, steps: actions.length, terminated: false };
}

function checkPolicyActions(lanes: Lanes, answer: Batch, active: number[]) {
  try {
    return checkActions(lanes.description.actionSpace, answer, active);
  } catch (error) {
    const { code, message } = RiglineError.from(error);
    throw new RiglineError(
      code,
      `The policy gave an action that ${lanes.ref.id} cannot take. ${message}`,
    );
  }
}
