// Plays a snapshot on some tasks: from the journal where it can, with faults retried.

import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { at } from "../../core/arrays.js";
import { RiglineError, throwIfCancelled } from "../../core/errors.js";
import { contentHash, type Json, type JsonObject, show } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import { counted } from "../../core/text.js";
import type { Meter } from "../../llm/meter.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Step, TrialOutcome, TrialRunner } from "../adapters.js";
import { type Entry, located } from "../config/tasks.js";
import type { Cost } from "../records/rows.js";
import type { State } from "../state.js";
import { Dispatcher } from "./dispatch.js";
import type { LaneTrial } from "./on-lanes.js";
import type { Run } from "./run-context.js";
import { isSameState } from "./snapshots.js";
import { addCosts, costOfTokens, costOfUsage } from "./spending.js";

export interface Job {
  /** Names its record within the run. */
  readonly key: string;
  readonly task: Entry;
  readonly attempt: number;
  readonly seed: Seed;
  readonly agentSeed: Seed;
  readonly set?: WrapperSet | undefined;
}

export interface Episode {
  /** The run and job that played it. */
  readonly by: string;
  readonly rewards: Readonly<Record<string, number>>;
  readonly score: number;
  readonly success: boolean;
  readonly error?: string | undefined;
  readonly fault?: string | undefined;
  readonly retries: number;
  readonly stepCount?: number | undefined;
  readonly cost: Cost;
  readonly refs?: JsonObject | undefined;
  readonly start?: Json | undefined;
  readonly taskText?: string | undefined;
  readonly steps?: readonly Step[] | undefined;
}

export interface Viewing {
  readonly name: string;
  readonly mode: string;
  /** Whether to go on even if every episode faults. */
  readonly isTolerant?: boolean | undefined;
  /** A snapshot that has worked. Unless it now faults too, the faults are the state's doing and no outage. */
  readonly control?: string | undefined;
}

interface Pending {
  readonly job: Job;
  readonly account: Meter;
  cost: Cost;
  episode?: Episode;
  /** Played only to see whether it faults, and never stored. */
  readonly isProbe?: boolean;
}

export class Episodes {
  private lent: { hash: string; state: State; original: State } | undefined;
  private readonly dispatcher: Dispatcher;

  constructor(
    private readonly run: Run,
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

  nameOf({ key }: Job): string {
    return `${this.run.id} ${key}`;
  }

  async play(snapshot: string, jobs: readonly Job[], view: Viewing): Promise<Episode[]> {
    const { journal, config, spending } = this.run;
    const all = jobs.map((job): Pending => {
      const episode =
        journal.get<Episode>(`fault ${this.nameOf(job)}`) ??
        journal.get<Episode>(this.keyOf(snapshot, job, view));
      return { job, account: spending.account(), cost: {}, ...(episode && { episode }) };
    });
    const fresh = all.filter(({ episode }) => !episode);
    const faulted = () => fresh.filter(({ episode }) => !episode || episode.fault !== undefined);
    let done = all.length - fresh.length;
    const count = (more: number) => {
      done += more;
      this.run.progress(view.name, done, all.length);
    };
    for (let retries = 0; retries <= config.retries && faulted().length > 0; retries++) {
      count(0);
      const queue = this.dispatcher.order(faulted(), ({ job }) => job);
      await this.attempt(snapshot, queue, view, retries, () => count(1));
    }
    const lost = faulted();
    if (
      lost.length > 0 &&
      lost.length * 2 > all.length &&
      config.stop_on_faults &&
      !view.isTolerant &&
      (await this.faultsOfControl(lost, view)) * 2 > all.length
    ) {
      throw new RiglineError(
        "unavailable",
        `${lost.length} of ${counted(all.length, "episode")} of ${view.name} faulted, so the run stopped. ` +
          "Run it again to retry them, or set stop_on_faults: false to record them and go on. " +
          `The first: ${lost[0]?.episode?.fault}`,
      );
    }
    // A fault is this run's own, so that another does not inherit it from the cache.
    for (const each of lost)
      each.episode = journal.put(`fault ${this.nameOf(each.job)}`, each.episode as Episode);
    for (const { job, episode } of all) this.dispatcher.note(job, episode?.cost.wall_time);
    return all.map(({ episode }) => episode as Episode);
  }

  /** How many of these jobs fault under the control too. Its own episodes are in the cache, so they are played afresh. */
  private async faultsOfControl(lost: readonly Pending[], view: Viewing): Promise<number> {
    if (view.control === undefined) return lost.length;
    const probes = lost.map(
      ({ job }): Pending => ({
        job,
        account: this.run.spending.account(),
        cost: {},
        isProbe: true,
      }),
    );
    await this.attempt(view.control, probes, view, 0, () => {});
    return probes.filter(({ episode }) => episode?.fault !== undefined).length;
  }

  private keyOf(snapshot: string, job: Job, { mode }: Viewing): string {
    const { task, seed, agentSeed, set } = job;
    const { world, config } = this.run;
    const { id, source, scoring, fixtures = null } = task;
    const what = [
      world,
      snapshot,
      id,
      source,
      scoring,
      fixtures,
      seed,
      agentSeed,
      set?.hash ?? null,
      mode === "train",
    ];
    return `episode ${contentHash([...what, config.cache ? null : this.nameOf(job)] as Json)}`;
  }

  private async attempt(
    snapshot: string,
    queue: readonly Pending[],
    view: Viewing,
    retries: number,
    onSound: () => void,
  ) {
    const { run } = this;
    const { journal, spending, config, signal } = run;
    spending.left();
    const open = new Set(queue);
    let failure: unknown;
    const settle = (pending: Pending | undefined, outcome: TrialOutcome) => {
      if (!pending || !open.delete(pending)) return;
      const { tokens, costUsd, seconds, toolCalls, replayed } = outcome;
      spending.charge(tokens ? tokens.input + tokens.output : 0, costUsd ?? 0);
      if (signal.aborted || failure) return;
      const { lent } = this;
      if (lent && !isSameState(lent.original, lent.state)) {
        const problem = `The agent changed snapshot ${snapshot} while it played ${view.name}. Only an updater may change the state.`;
        throw new RiglineError("conflict", problem);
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
      if (pending.episode.fault !== undefined || pending.isProbe) return;
      pending.episode = journal.put(this.keyOf(snapshot, job, view), pending.episode);
      onSound();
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
        concurrency: config.concurrency,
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
  { scoring, rewardKey = "reward" }: Entry,
  outcome: TrialOutcome,
  { mode }: Viewing,
) {
  const { refs, stepCount } = outcome;
  const faulted = (fault: string) => ({
    refs,
    stepCount,
    fault,
    rewards: {},
    score: 0,
    success: false,
  });
  if (outcome.fault !== undefined) return faulted(String(outcome.fault) || "An unnamed fault.");
  const { rewards, error, start, taskText, steps } = outcome;
  const reward = rewards?.[rewardKey] ?? 0;
  if (!rewards || !Number.isFinite(reward))
    return faulted(`The trial's rewards are ${show(rewards)}.`);
  const isEnough = outcome.success ?? reward >= scoring.success_threshold;
  return {
    refs,
    rewards,
    error,
    score: scoring.score_transform === "binary_threshold" ? Number(isEnough) : reward,
    success: isEnough && error === undefined,
    stepCount: stepCount ?? steps?.length,
    ...(mode === "train" && { start, taskText, steps }),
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
