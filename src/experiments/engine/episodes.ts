// Plays a snapshot on some tasks: from the journal where it can. An outage is played again and is
// never scored. Any other fault is a loss.

import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import {
  conflict,
  Outage,
  type RiglineError,
  throwIfCancelled,
  unavailable,
} from "../../core/errors.js";
import { contentHash, type Json, type JsonObject, show } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import type { Meter } from "../../llm/meter.js";
import { at } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Step, TrialOutcome, TrialRunner } from "../adapters.js";
import { located, type TaskEntry } from "../config/tasks.js";
import type { RecordCost } from "../records/rows.js";
import type { State } from "../state.js";
import { Dispatcher } from "./dispatch.js";
import { agentsFault, type BlamedFault } from "./faults.js";
import type { LaneTrial } from "./on-lanes.js";
import type { RunContext } from "./run-context.js";
import { addCosts, costOfTokens, costOfUsage } from "./spending.js";

export interface EpisodeJob {
  /** Names its record within the run. */
  readonly key: string;
  readonly task: TaskEntry;
  readonly attempt: number;
  readonly seed: Seed;
  readonly agentSeed: Seed;
  readonly set?: WrapperSet | undefined;
}

export interface PlayedEpisode {
  /** The run and job that played it. */
  readonly by: string;
  readonly rewards: Readonly<Record<string, number>>;
  readonly score: number;
  readonly success: boolean;
  readonly error?: string | undefined;
  readonly fault?: string | undefined;
  readonly blame?: BlamedFault["blame"] | undefined;
  readonly retries: number;
  readonly stepCount?: number | undefined;
  readonly cost: RecordCost;
  readonly refs?: JsonObject | undefined;
  readonly start?: Json | undefined;
  readonly taskText?: string | undefined;
  readonly steps?: readonly Step[] | undefined;
}

export type PlayedJob = { readonly job: EpisodeJob; readonly episode: PlayedEpisode };

export interface Viewing {
  readonly name: string;
  readonly mode: string;
}

interface Pending {
  readonly job: EpisodeJob;
  readonly account: Meter;
  cost: RecordCost;
  episode?: PlayedEpisode;
  /** Played only to see whether it faults, and never stored. */
  readonly isProbe?: boolean;
}

type Reported = TrialOutcome & Partial<Pick<BlamedFault, "blame">>;

/** Whether it needs no other attempt. */
function isSettled(episode: PlayedEpisode | undefined): boolean {
  return episode !== undefined && (episode.fault === undefined || episode.blame === "agent");
}

function stoppedBy(problem: string): RiglineError {
  return unavailable(`The run stopped. Run it again to continue from here. ${problem}`);
}

export class EpisodeRunner {
  /** The latest trial that ended with no fault. */
  private lastFaultless: { snapshot: string; job: EpisodeJob; view: Viewing } | undefined;
  private lent: { hash: string; state: State; original: State } | undefined;
  private readonly dispatcher: Dispatcher;

  constructor(
    private readonly run: RunContext,
    private readonly runner: TrialRunner,
  ) {
    this.dispatcher = new Dispatcher(run.config.dispatch);
  }

  /** The same object while the snapshot stays the same, so that an agent loads it once. */
  lend(hash: string): State {
    const { snapshots } = this.run;
    if (this.lent?.hash !== hash) {
      this.lent = { hash, state: snapshots.get(hash), original: snapshots.get(hash) };
    }
    return this.lent.state;
  }

  nameOf({ key }: EpisodeJob): string {
    return `${this.run.id} ${key}`;
  }

  async play(snapshot: string, jobs: readonly EpisodeJob[], view: Viewing): Promise<PlayedJob[]> {
    const { journal, spending } = this.run;
    const all = jobs.map((job): Pending => {
      const episode =
        journal.get<PlayedEpisode>(`fault ${this.nameOf(job)}`) ??
        journal.get<PlayedEpisode>(this.keyOf(snapshot, job, view));
      return { job, account: spending.account(), cost: {}, ...(episode && { episode }) };
    });
    const fresh = all.filter(({ episode }) => !episode);
    let done = all.length - fresh.length;
    const count = (more: number) => {
      done += more;
      this.run.progress(view.name, done, all.length);
    };
    if (fresh.length > 0) count(0);
    const lost = await this.playWithRetries(snapshot, fresh, view, () => count(1));
    const faultless = all.findLast(({ episode }) => episode?.fault === undefined);
    if (faultless) this.lastFaultless = { snapshot, job: faultless.job, view };
    await this.throwIfOutage(
      lost,
      `${lost.length} of ${counted(all.length, "episode")} of ${view.name}`,
    );
    // A fault of unknown cause is this run's own, so that another does not inherit it from the cache.
    for (const each of lost)
      each.episode = journal.put(`fault ${this.nameOf(each.job)}`, each.episode as PlayedEpisode);
    for (const { job, episode } of all) this.dispatcher.note(job, episode?.cost.wall_time);
    return all.map(({ job, episode }) => ({ job, episode: episode as PlayedEpisode }));
  }

  /** Returns those that are still not settled. */
  private async playWithRetries(
    snapshot: string,
    pending: readonly Pending[],
    view: Viewing,
    onSettled: () => void,
  ): Promise<readonly Pending[]> {
    const { retries: maxRetries, concurrency } = this.run.config;
    let left = pending;
    for (let retries = 0; retries <= maxRetries && left.length > 0; retries++) {
      // One trial's crash can take down those beside it, so the last attempt plays each alone.
      const isAlone =
        retries > 0 && retries === maxRetries && left.some(({ episode }) => !episode?.blame);
      const queue = this.dispatcher.order(left, ({ job }) => job);
      const width = isAlone ? 1 : concurrency;
      await this.attempt(snapshot, queue, view, retries, width, onSettled).catch((error) => {
        throw error instanceof Outage ? stoppedBy(error.message) : error;
      });
      left = left.filter(({ episode }) => !isSettled(episode));
    }
    return left;
  }

  /** A recurring fault of unknown cause is blamed on the agent or the task, provided that the runner still works. */
  private async throwIfOutage(lost: readonly Pending[], which: string): Promise<void> {
    const outage = lost.find(({ episode }) => episode?.blame === "outage");
    if (outage) throw stoppedBy(`${which} could not be played: ${outage.episode?.fault}`);
    if (lost.length === 0 || !this.run.config.stop_on_faults || (await this.isRunnerWorking()))
      return;
    throw stoppedBy(
      `${which} faulted, and a trial that worked before now faults too. If the agent ` +
        `is the cause, set stop_on_faults: false to count them as losses. The first: ${lost[0]?.episode?.fault}`,
    );
  }

  private async isRunnerWorking(): Promise<boolean> {
    if (!this.lastFaultless) return false;
    const { snapshot, job, view } = this.lastFaultless;
    const probe = { job, account: this.run.spending.account(), cost: {}, isProbe: true };
    return (await this.playWithRetries(snapshot, [probe], view, () => {})).length === 0;
  }

  private keyOf(snapshot: string, job: EpisodeJob, { mode }: Viewing): string {
    const { world, config } = this.run;
    const { id, source, scoring, fixtures = null } = job.task;
    const task = [id, source, scoring, fixtures];
    const start = [job.seed, job.agentSeed, job.set?.hash ?? null];
    const owner = config.cache ? null : this.nameOf(job);
    return `episode ${contentHash([world, snapshot, ...task, ...start, mode === "train", owner] as Json)}`;
  }

  private async attempt(
    snapshot: string,
    queue: readonly Pending[],
    view: Viewing,
    retries: number,
    concurrency: number,
    onSettled: () => void,
  ) {
    const { run } = this;
    const { journal, spending, config, signal } = run;
    spending.left();
    const open = new Set(queue);
    let failure: unknown;
    const settle = (pending: Pending | undefined, outcome: Reported) => {
      if (!pending || !open.delete(pending)) return;
      const { tokens, costUsd, seconds, toolCalls, replayed } = outcome;
      spending.charge(tokens ? tokens.input + tokens.output : 0, costUsd ?? 0);
      if (signal.aborted || failure) return;
      const { lent } = this;
      if (lent && !isDeepStrictEqual(lent.original, lent.state)) {
        const problem = `The agent changed snapshot ${snapshot} while it played ${view.name}. Only an updater may change the state.`;
        throw conflict(problem);
      }
      const reported = {
        cost_usd: costUsd,
        wall_time: seconds,
        tool_calls: toolCalls,
        env_steps: replayed || undefined,
      };
      pending.cost = addCosts(pending.cost, tokens ? costOfTokens(tokens) : {}, reported);
      const { job, account } = pending;
      const cost = addCosts(pending.cost, costOfUsage(account.usage));
      pending.episode = { by: this.nameOf(job), retries, cost, ...scored(job.task, outcome, view) };
      if (!isSettled(pending.episode) || pending.isProbe) return;
      pending.episode = journal.put(this.keyOf(snapshot, job, view), pending.episode);
      onSettled();
    };
    const trials = queue.map(({ job: { task, seed, agentSeed, set } }): LaneTrial => {
      return { task: located(task, config.task_index), named: task.named, seed, agentSeed, set };
    });
    await withScratch(join(run.folder, "trials"), (folder) =>
      this.runner.run({
        state: this.lend(snapshot),
        trials,
        view: { name: view.name, mode: view.mode },
        modelRef: run.model,
        model: (trial, other) =>
          run.languageModels.open(other ?? run.model, at(queue, trial).account),
        concurrency,
        folder,
        signal,
        report(trial, outcome) {
          try {
            settle(queue[trial], outcome);
          } catch (error) {
            failure ??= error;
          }
        },
      }),
    );
    if (failure) throw failure;
    throwIfCancelled(signal);
    for (const pending of open) settle(pending, { fault: "The trial gave no result." });
  }
}

function scored(
  { scoring, rewardKey = "reward" }: TaskEntry,
  outcome: Reported,
  { mode }: Viewing,
) {
  const { refs, stepCount } = outcome;
  // A fault on lanes comes with what led up to it.
  const { start, taskText, steps } = outcome as Pick<PlayedEpisode, "start" | "taskText" | "steps">;
  const story = mode === "train" && { start, taskText, steps };
  const faulted = ({ fault, blame }: Pick<PlayedEpisode, "fault" | "blame">) => ({
    refs,
    stepCount,
    fault: String(fault) || "An unnamed fault.",
    blame,
    rewards: {},
    score: 0,
    success: false,
    ...story,
  });
  if (outcome.fault !== undefined) return faulted(outcome);
  const { rewards, error } = outcome;
  const reward = rewards?.[rewardKey] ?? 0;
  if (!rewards || !Number.isFinite(reward))
    return faulted(agentsFault(`The trial's rewards are ${show(rewards)}.`));
  const isEnough = outcome.success ?? reward >= scoring.success_threshold;
  return {
    refs,
    rewards,
    error,
    score: scoring.score_transform === "binary_threshold" ? Number(isEnough) : reward,
    success: isEnough && error === undefined,
    stepCount: stepCount ?? steps?.length,
    ...story,
  };
}

async function withScratch(parent: string, work: (folder: string) => Promise<void>): Promise<void> {
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, "batch-"));
  try {
    await work(folder);
  } finally {
    for (const each of [folder, parent]) {
      if (readdirSync(each).length === 0) rmSync(each, { recursive: true });
    }
  }
}
