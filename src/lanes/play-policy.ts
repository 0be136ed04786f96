// The loop that plays a policy, for evaluations and for the rigger.

import { checkActions } from "../core/actions.js";
import { type Batch, copyRows, emptyLike, spreadRows, takeRows } from "../core/batch.js";
import { invalid, RiglineError } from "../core/errors.js";
import type { Fault } from "../core/frame.js";
import type { Policy } from "../policies/policy.js";
import { at, range } from "../util/arrays.js";
import { counted } from "../util/text.js";
import { Budget } from "./budget.js";
import { type EpisodeEnding, isWin } from "./episode.js";
import type { Lanes } from "./lanes.js";
import { giveWayUnlessCancelled } from "./play-actions.js";
import { recover } from "./recover.js";
import { type Rollout, type RolloutJob, type RolloutOptions, RunningRollout } from "./rollout.js";

/** How far an episode with no step limit is followed, where no budget says. */
const MAX_UNLIMITED_STEPS = 100_000;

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
  const run = new RolloutRun(lanes, policy, jobs, options);
  return run.play().finally(() => run.settleUnfinished());
}

class RolloutRun {
  private readonly rollouts: Rollout[] = [];
  /** By lane, in the order of their jobs. */
  private readonly running = new Map<number, RunningRollout>();
  private readonly free: number[];
  private readonly budget: Budget;
  private nextJob = 0;

  constructor(
    private readonly lanes: Lanes,
    private readonly policy: Policy,
    private readonly jobs: readonly RolloutJob[],
    private readonly options: RolloutOptions,
  ) {
    this.free = range(Math.min(lanes.count, policy.maxLanes ?? Infinity)).reverse();
    this.budget = options.budget ?? new Budget();
  }

  async play(): Promise<Rollout[]> {
    const { running, rollouts, options } = this;
    for (;;) {
      await giveWayUnlessCancelled(options.signal);
      options.onProgress?.(this.nextJob - running.size, this.jobs.length);
      const admitted = this.admit();
      if (admitted.length > 0) await this.start(admitted);
      else if (running.size === 0) return rollouts;
      if (running.size === 0) continue;
      const ready = [...running.values()].filter((episode) => this.mayStep(episode));
      const goesOn = ready.length > 0 ? await this.step(ready) : await this.followOldest();
      if (!goesOn) return rollouts.slice(0, at([...running.values()], 0).index);
    }
  }

  settleUnfinished(): void {
    for (const episode of this.running.values()) this.release(episode);
  }

  private admit(): RunningRollout[] {
    const { lanes, jobs, free, options } = this;
    const admitted: RunningRollout[] = [];
    for (; this.nextJob < jobs.length && free.length > 0; this.nextJob++) {
      const job = at(jobs, this.nextJob);
      const { set } = job;
      const longest = lanes.longestEpisode(set);
      const reserved = longest + set.bounds.replayed;
      if (!this.budget.reserve(reserved)) break;
      const episode = new RunningRollout(lanes, free.pop() as number, job, this.nextJob, options);
      episode.reserved = reserved;
      if (!lanes.hasStepLimit(set)) episode.pausesAt = longest;
      this.running.set(episode.lane, episode);
      admitted.push(episode);
    }
    return admitted;
  }

  private async start(episodes: readonly RunningRollout[]): Promise<void> {
    const { lanes } = this;
    await lanes.start(
      episodes.map(({ lane }) => lane),
      episodes.map(({ plan }) => plan),
      this.options.sampler?.samples,
      this.budget.leftInAll,
    );
    for (const episode of episodes) {
      const { lane, job } = episode;
      const checked = Math.max(0, lanes.replayed(lane) - job.set.bounds.replayed);
      this.budget.extend(checked);
      episode.reserved += checked;
      const fault = lanes.frame.faults[lane];
      const ending = fault && (await recover(episode, { steps: 0, terminated: false, fault }));
      if (ending) this.finish(episode, ending, { couldNotStart: true });
      else episode.noteResult();
    }
  }

  /** Steps the episodes once, unless the policy has stopped. */
  private async step(episodes: readonly RunningRollout[]): Promise<boolean> {
    const { lanes, policy } = this;
    const active = episodes.map(({ lane }) => lane);
    const answer = await this.ask(episodes, active);
    if (!answer) return false;
    const { actions, faults } = answer;
    const kept = emptyLike(actions, lanes.count);
    copyRows(kept, active, actions, undefined);
    for (const episode of episodes)
      if (faults.size === 0 || !faults.has(episode.lane)) episode.noteAction(kept, policy);
    const acting = faults.size > 0 ? active.filter((lane) => !faults.has(lane)) : active;
    const ended =
      acting.length > 0 ? await lanes.step(acting, spreadRows(actions, active, lanes.count)) : [];
    const endings: [RunningRollout, EpisodeEnding][] = [];
    for (const first of ended) {
      const episode = this.running.get(first.lane) as RunningRollout;
      const { fault } = first;
      const ending = fault ? await recover(episode, { ...first, fault }) : first;
      if (ending) endings.push([episode, ending]);
    }
    if (this.options.keepPaths) for (const lane of acting) this.running.get(lane)?.noteResult();
    for (const [episode, ending] of endings) this.finish(episode, ending);
    for (const [lane, fault] of faults) {
      const episode = this.running.get(lane) as RunningRollout;
      this.finish(episode, { fault, steps: episode.actions.length, terminated: false });
    }
    return true;
  }

  /** The policy's actions, and the episodes that it could not act in. Undefined if it has stopped. */
  private async ask(episodes: readonly RunningRollout[], active: number[]) {
    const { lanes } = this;
    const faults = new Map<number, Fault>();
    let hasStopped = false;
    const answer = await this.policy.act({
      description: lanes.description,
      lanes: active,
      observations: takeRows(lanes.observations, active),
      episodeStarts: new Uint8Array(episodes.map(({ actions }) => Number(actions.length === 0))),
      randoms: episodes.map(({ job }) => job.random),
      validActions: () => lanes.validActions(active),
      actionMasks: lanes.actionMasks(active),
      signal: this.options.signal,
      tools: (row) => lanes.tools(at(active, row)),
      takesWholeReply: (row) => lanes.takesWholeReply(at(active, row)),
      taskText: (row) => lanes.frame.taskTexts[at(active, row)],
      handedOff: (row) => lanes.frame.handOffs[at(active, row)] !== undefined,
      fault: (row, cause) => faults.set(at(active, row), { code: "fault", cause, kind: "error" }),
      stop: () => {
        hasStopped = true;
      },
    });
    return hasStopped ? undefined : { actions: checkPolicyActions(lanes, answer, active), faults };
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
      this.finish(episode, { ...ending, terminated: false }, { isUnfinished: !isWin(ending) });
    }
    return true;
  }

  private finish(
    episode: RunningRollout,
    ending: EpisodeEnding,
    marks?: Pick<Rollout, "isUnfinished" | "couldNotStart">,
  ): void {
    const { lanes } = this;
    const { steps, fault } = ending;
    if (fault?.code === "no_verdict") throw new RiglineError(fault.code, fault.cause);
    this.rollouts[episode.index] = Object.assign(episode.finish(ending), marks);
    if (isWin(ending)) this.policy.won?.({ ...episode.job, hookSeed: episode.plan.hookSeed });
    if (episode.pausesAt < Infinity && !marks && steps > lanes.assumedLength)
      lanes.assumedLength = Math.ceil(1.25 * steps);
    this.release(episode);
  }

  private release({ lane, reserved, cost }: RunningRollout): void {
    this.budget.settle(reserved, cost, this.lanes.skipped(lane));
    this.running.delete(lane);
    this.free.push(lane);
  }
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
