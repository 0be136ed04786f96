import {
  CUT_SHORT,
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
import { notePlayed } from "../wrappers/snapshots/forecast.js";
import type { Stack } from "../wrappers/stack.js";
import type { Episode, EpisodePlan } from "./episode.js";
import { type PreparedStart, startPreparer } from "./leased-starts.js";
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

  /** How many steps the running lanes could take with no hook, time limit or trace to see to. */
  leasableSteps(running: readonly number[]): number {
    const { stack, recorder, plans } = this.lanes;
    const limit = (stack.bare.ref.maxEpisodeSteps ?? Infinity) - 1;
    let steps = limit;
    for (let row = 0; row < running.length && steps > 0; row++) {
      const lane = running[row] as number;
      if (recorder.has(lane) || at(plans, lane).set.deadline === undefined) return 0;
      steps = Math.min(steps, limit - at(this.lanes.steps, lane));
    }
    return steps;
  }

  /** For the starts of one lease. */
  startPreparer() {
    return startPreparer(this.lanes.stack);
  }

  async lease(
    terms: Omit<LeaseTerms, "returns" | "peaks" | "deadlines">,
  ): Promise<Lease | undefined> {
    const { stack, plans, steps } = this.lanes;
    const accounts = plans.map((_, lane) => stack.bare.accountOf(lane));
    const peaks = accounts.map(({ peak }) => peak ?? NaN);
    if (!peaks.every((peak) => typeof peak === "number")) return undefined;
    return this.environment.lease({
      ...terms,
      watchedKey: stack.bare.watchedKey,
      lasting: stack.snapshots.lasting,
      returns: accounts.map(({ envReturn }) => envReturn),
      peaks,
      deadlines: plans.map(({ set }, lane) => (set.deadline ?? Infinity) - at(steps, lane)),
    });
  }

  /** Accounts for a lane's step under a lease, and returns its episode if that ended. */
  adoptStep(lane: number, step: LoggedStep): Episode | undefined {
    const { stack, plans, steps, endings } = this.lanes;
    const { replayed, skipped } = stack.bare.shared;
    const event = step.events[lane] as number;
    (steps[lane] as number)++;
    stack.adoptStep(lane, step.returns[lane] as number, step.peaks[lane] as number);
    if (!(event & ENDED)) return undefined;
    const [hasJudge, endedItself] = [(event & JUDGED) !== 0, !(event & CUT_SHORT)];
    const isWon = (event & WON) !== 0;
    const verdict = hasJudge || !endedItself ? (isWon ? WIN : LOSS) : undefined;
    endings.total++;
    if (hasJudge) endings.judged++;
    if (!verdict) endings.unjudged++;
    const envReturn = step.finalReturns[lane] as number;
    return {
      lane,
      plan: plans[lane] as EpisodePlan,
      steps: steps[lane] as number,
      replayed: replayed[lane],
      skipped: skipped[lane],
      terminated: (event & TERMINATED) !== 0,
      result: {
        verdict,
        envReturn,
        endedItself,
        hasJudge,
        isLostByDefault: !endedItself && !isWon,
      },
    };
  }

  /** Accounts for an episode that was started under a lease. */
  adoptStart(lane: number, prepared: PreparedStart, { returns, peaks }: LoggedStep): void {
    const { stack, recorder, plans, steps } = this.lanes;
    const { shared } = stack.bare;
    plans[lane] = prepared.plan;
    steps[lane] = shared.replayed[lane] = 0;
    shared.skipped[lane] = prepared.skipped;
    recorder.forget(lane);
    stack.adoptStart(lane, prepared.start, prepared.skipped, prepared.replayed);
    stack.bare.adoptTotals(lane, returns[lane] as number, peaks[lane] as number);
    if (prepared.forecast) notePlayed(stack.snapshots, prepared.forecast);
  }
}
