import { asOutage, Outage } from "../../core/errors.js";
import type { Fault } from "../../core/frame.js";
import { Random } from "../../core/random.js";
import type { Task } from "../../core/tasks.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { RolloutJob, RolloutSampler } from "../../lanes/rollout.js";
import type { Policy } from "../../policies/policy.js";
import { at, range } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Player } from "../player.js";
import { hasTooManyFaults, type Trial } from "./judge.js";

export interface SamplerOptions {
  readonly random: Random;
  readonly signal: AbortSignal | undefined;
  /** A fresh training task. */
  drawTask(set: WrapperSet, random: Random): Task;
  /** Keeps a few of the policy's rollouts whole. */
  readonly sampler?: RolloutSampler | undefined;
  /** The policy's rollouts keep their actions, for a designer that reads them. */
  readonly keepPaths?: boolean | undefined;
  /** Plays the rollouts, perhaps elsewhere. */
  readonly rollOut?: typeof rollOut | undefined;
}

type Series = "rollouts" | "randomRollouts" | "baselineRollouts";

/** Plays the rollouts of many trials in shared batches. */
export class Sampler {
  /** Why a Stage did not replay, once one has not. */
  refusedStage: string | undefined;
  /** Those of the policy's own rollouts. */
  readonly faults: Fault[] = [];
  outage: Outage | undefined;

  constructor(
    private readonly player: Player,
    private readonly options: SamplerOptions,
  ) {}

  /** Adds to one series of each trial until none wants more. Returns those that the budget or an outage cut short. */
  async fill(
    series: Series,
    trials: readonly Trial[],
    policy: Policy,
    wanted: (trial: Trial) => number,
  ): Promise<Trial[]> {
    const { signal, rollOut: play = rollOut } = this.options;
    const { lanes, budget } = this.player;
    const sampler = series === "rollouts" ? this.options.sampler : undefined;
    const keepPaths = series === "rollouts" && this.options.keepPaths === true;
    const cutShort = new Set<Trial>();
    for (;;) {
      const orders = trials
        .filter((trial) => !cutShort.has(trial) && !hasTooManyFaults(trial[series]))
        .map((trial) => ({ trial, count: wanted(trial) }))
        .filter(({ count }) => count > 0);
      if (orders.length === 0) return [...cutShort];
      const jobs = orders.flatMap(({ trial, count }) =>
        range(count).map((index) => this.job(trial, trial[series].length + index)),
      );
      const played =
        this.outage ??
        (await play(lanes, policy, jobs, { budget, signal, sampler, keepPaths }).catch(asOutage));
      if (played instanceof Outage) {
        this.outage = played;
        const unplayed = orders.map(({ trial }) => trial);
        // The baseline decides nothing, so its outage costs only its own figure.
        if (series === "baselineRollouts") for (const trial of unplayed) trial[series].length = 0;
        else
          for (const trial of unplayed)
            trial.ruling = ["undecided", `Undecided: ${played.message}`];
        return [...cutShort, ...unplayed];
      }
      if (series === "rollouts") this.faults.push(...played.flatMap(({ fault }) => fault ?? []));
      this.refusedStage ??= played.find(
        ({ fault }) => fault?.code === "stage_refused",
      )?.fault?.cause;
      let next = 0;
      for (const { trial, count } of orders) {
        trial[series].push(...played.slice(next, next + count));
        next += count;
        if (next > played.length) cutShort.add(trial);
      }
    }
  }

  private job({ entrants }: Trial, index: number): RolloutJob {
    const { random, drawTask } = this.options;
    const { task, set, onFreshTasks } = at(entrants, index % entrants.length);
    return {
      task: onFreshTasks ? drawTask(set, random) : task,
      set,
      random: new Random(random.seed()),
    };
  }
}
