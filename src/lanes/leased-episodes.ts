import {
  ENDED,
  JUDGED,
  type Lease,
  type LeaseTerms,
  type LeasingEnvironment,
  type LoggedStep,
  TERMINATED,
  WON,
} from "../core/lease.js";
import { LOSS, WIN } from "../core/verdict.js";
import { at } from "../util/arrays.js";
import type { Stack } from "../wrappers/stack.js";
import { type Episode, type EpisodePlan, resetPlanOf } from "./episode.js";
import type { Recorder } from "./traces/recorder.js";

/** The state of `Lanes` that a step changes. Arrays are indexed by lane. */
interface LaneState {
  readonly stack: Stack;
  readonly recorder: Recorder;
  readonly plans: EpisodePlan[];
  readonly steps: Uint32Array;
  readonly endings: { total: number; judged: number; unjudged: number };
}

/** Hands running episodes over to a lease, and keeps their accounts as if the server played them. */
export class LeasedEpisodes {
  constructor(
    private readonly environment: LeasingEnvironment,
    private readonly lanes: LaneState,
  ) {}

  /** How many steps the running lanes could take with no wrapper, time limit or trace to see to. */
  leasableSteps(running: readonly number[]): number {
    const { stack, recorder } = this.lanes;
    const limit = (stack.bare.ref.maxEpisodeSteps ?? Infinity) - 1;
    let steps = limit;
    for (let row = 0; row < running.length && steps > 0; row++) {
      const lane = running[row] as number;
      if (recorder.has(lane)) return 0;
      steps = Math.min(steps, limit - at(this.lanes.steps, lane), stack.idleSteps(lane));
    }
    return steps;
  }

  /** `plans` are those of the episodes that each lane may start, and have no wrappers. */
  async lease(
    terms: Omit<LeaseTerms, "watchedKey" | "returns" | "peaks" | "starts">,
    plans: readonly (readonly EpisodePlan[])[],
  ): Promise<Lease | undefined> {
    const { bare } = this.lanes.stack;
    const accounts = plans.map((_, lane) => bare.accountOf(lane));
    const peaks = accounts.map(({ peak }) => peak ?? NaN);
    if (!peaks.every((peak) => typeof peak === "number")) return undefined;
    return this.environment.lease({
      ...terms,
      watchedKey: bare.watchedKey,
      returns: accounts.map(({ envReturn }) => envReturn),
      peaks,
      starts: plans.map((each) => each.map(resetPlanOf)),
    });
  }

  /** Accounts for a lane's step under a lease, and returns its episode if that ended. */
  adoptStep(lane: number, { returns, peaks, events }: LoggedStep): Episode | undefined {
    const { stack, plans, steps, endings } = this.lanes;
    const { replayed, skipped } = stack.bare.shared;
    const [envReturn, event] = [returns[lane] as number, events[lane] as number];
    (steps[lane] as number)++;
    stack.adoptStep(lane, envReturn, peaks[lane] as number);
    if (!(event & ENDED)) return undefined;
    const hasJudge = (event & JUDGED) !== 0;
    const verdict = hasJudge ? (event & WON ? WIN : LOSS) : undefined;
    endings.total++;
    endings[hasJudge ? "judged" : "unjudged"]++;
    return {
      lane,
      plan: plans[lane] as EpisodePlan,
      steps: steps[lane] as number,
      replayed: replayed[lane],
      skipped: skipped[lane],
      terminated: (event & TERMINATED) !== 0,
      result: { verdict, envReturn, endedItself: true, hasJudge, isLostByDefault: false },
    };
  }

  /** Accounts for an episode that was started under a lease. */
  adoptStart(lane: number, plan: EpisodePlan): void {
    const { stack, recorder, plans, steps } = this.lanes;
    const { replayed, skipped } = stack.bare.shared;
    plans[lane] = plan;
    steps[lane] = replayed[lane] = skipped[lane] = 0;
    recorder.forget(lane);
    stack.adoptStart(lane, resetPlanOf(plan));
  }
}
