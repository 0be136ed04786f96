import { narrow } from "../../core/dtypes.js";
import type { Json } from "../../core/json.js";
import type { Task } from "../../core/tasks.js";
import { summarise } from "../../evaluation/summary.js";
import type { Rollout } from "../../lanes/rollout.js";
import { wilsonInterval } from "../../stats/intervals.js";
import { percent } from "../../util/text.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import type { Candidate } from "../report.js";
import { type Band, placeInBand, type Tally, tallyOf, whyRandomPlayWins } from "./protocol.js";

export type Status =
  | "accepted"
  | "on_trial"
  | "trivial"
  | "impossible"
  | "unwinnable"
  | "faulted"
  | "undecided"
  | "refused";

/** Whether it goes into the next epoch. */
export function isTaught({ status }: Assessment): boolean {
  return status === "accepted" || status === "on_trial";
}

export interface Assessment {
  readonly status: Status;
  readonly task: Task;
  readonly set: WrapperSet;
  readonly candidate: Candidate;
  /** How many starts were judged as one lesson, this among them. */
  readonly starts?: number | undefined;
  /** The policy's, on all of those starts. */
  readonly rollouts?: readonly Rollout[] | undefined;
  /** For a start along a known win: the actions that it leaves to the policy. */
  readonly actionsLeft?: number | undefined;
  /** What each step of its witness paid. */
  readonly rewards?: readonly number[] | undefined;
}

/** A proposal whose witness has been replayed. */
export interface Entrant extends Pick<Candidate, "assisted" | "direction" | "onFreshTasks"> {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly witness: readonly Json[] | undefined;
  readonly actionsLeft?: number | undefined;
  readonly rewards?: readonly number[] | undefined;
}

/** What has been measured of one lesson. Its rollouts take the entrants in turn. */
export interface Trial {
  readonly entrants: readonly Entrant[];
  readonly actionNoise: number;
  readonly rollouts: Rollout[];
  readonly randomRollouts: Rollout[];
  readonly baselineRollouts: Rollout[];
  /** A designer's own reason to reject it, given rollouts that are in the band. */
  objection?: ((rollouts: readonly Rollout[]) => Promise<string | undefined>) | undefined;
  /** A status and its reason that hold whatever the rollouts say. */
  ruling?: [Status, string] | undefined;
}

/** A candidate's measured fields. */
export function figuresOf({ wins, count }: Tally) {
  return {
    successRate: count > 0 ? wins / count : undefined,
    interval: count > 0 ? wilsonInterval(wins / count, count) : undefined,
    rollouts: count,
  };
}

/** Whether so many rollouts faulted that a trainer could not use the lesson. */
export function hasTooManyFaults(rollouts: readonly Rollout[]): boolean {
  const faults = rollouts.flatMap(({ fault }) => fault ?? []);
  const isMostly = faults.length > 0 && 2 * faults.length >= rollouts.length;
  return isMostly || faults.some(({ code }) => code === "stage_refused");
}

/** One assessment for each entrant. */
export function judge(trial: Trial, band: Band): Assessment[] {
  const { entrants, rollouts } = trial;
  const [status, reason] = decide(trial, band);
  const tally = tallyOf(rollouts);
  // The rollouts may take several starts in turn, whose repeats are not independent.
  const { interval } = summarise(rollouts);
  return entrants.map(({ task, set, actionsLeft, rewards, ...marks }) => {
    const candidate: Candidate = {
      wrappers: set.data,
      wrapperSet: set.hash,
      task: task.id,
      seed: narrow(task.seed),
      ...figuresOf(tally),
      ...(interval && { interval }),
      faults: rollouts.filter(({ fault }) => fault).length,
      baselineSuccessRate: figuresOf(tallyOf(trial.baselineRollouts)).successRate,
      reason,
      ...marks,
    };
    return {
      status,
      task,
      set,
      candidate,
      starts: entrants.length,
      rollouts,
      actionsLeft,
      rewards,
    };
  });
}

export function decide(trial: Trial, band: Band): [Status, string] {
  const { entrants, rollouts, ruling, actionNoise } = trial;
  if (ruling) return ruling;
  const tally = tallyOf(rollouts);
  const faults = rollouts.flatMap(({ fault }) => fault ?? []);
  const trouble = `${faults.length} of ${rollouts.length} rollouts faulted. ${faults[0]?.cause}`;
  if (hasTooManyFaults(rollouts)) return ["faulted", trouble];
  const tooEasy = whyRandomPlayWins(trial.randomRollouts, band);
  if (tooEasy) return ["trivial", tooEasy];
  const { band_low: low, band_high: high } = band;
  const won = [
    `the policy won ${tally.wins} of ${tally.count} fresh rollouts`,
    entrants.length > 1 ? ` over ${entrants.length} starts` : "",
    entrants[0]?.onFreshTasks ? " on fresh tasks" : "",
    actionNoise > 0 ? `, with ${percent(actionNoise)} of its actions made random` : "",
  ].join("");
  const status = placeInBand(tally, band);
  const reasons = {
    trivial: `Trivial: ${won}, which is above ${high}.`,
    impossible: `Impossible for now: ${won}, which is below ${low}.`,
    accepted: `In the band from ${low} to ${high}: ${won}.`,
  };
  return [
    status,
    faults.length > 0 ? `${reasons[status]} Among the losses, ${trouble}` : reasons[status],
  ];
}
