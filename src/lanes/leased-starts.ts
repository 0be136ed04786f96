// Which episodes a worker can start by itself, and what it needs for that.

import type { LeasedStart } from "../core/lease.js";
import { type ForecastReplay, ReplayForecast } from "../wrappers/snapshots/forecast.js";
import { remainderOf, skippedBy } from "../wrappers/snapshots/replay.js";
import type { Stack } from "../wrappers/stack.js";
import { dynamicsSeedOf, type ResetPlan } from "../wrappers/wrapper.js";
import { type EpisodePlan, resetPlanOf } from "./episode.js";

export interface PreparedStart extends LeasedStart {
  readonly plan: EpisodePlan;
  readonly start: ResetPlan;
  readonly forecast?: ForecastReplay;
  /** The steps of its Stage that will be simulated, and those that a snapshot stands in for. */
  readonly replayed: number;
  readonly skipped: number;
}

/**
 * Prepares the starts of one lease, each lane's in order. A worker can start an episode whose
 * wrappers are deadlines, around at most one Stage. Any other is undefined.
 */
export function startPreparer({ bare, snapshots, stageObservations, description }: Stack) {
  const replays = new ReplayForecast(bare, snapshots);
  return (lane: number, plan: EpisodePlan): PreparedStart | undefined => {
    const { deadline, wrappers, boundTo } = plan.set;
    if (deadline === undefined) return undefined;
    const start = resetPlanOf(plan);
    const stage = wrappers.findLast((wrapper) => wrapper.replays);
    if (!stage?.replays) return { plan, start, deadline, replayed: 0, skipped: 0 };

    if (stage !== wrappers[0] || stageObservations || description.whyNoReplay) return undefined;
    const { seed = plan.seed, id = plan.task } = boundTo;
    if (seed !== plan.seed || id !== plan.task) return undefined;
    const forecast = replays.next(lane, start, stage.replays(start));
    if (!forecast) return undefined;
    const [{ from }, replay] = [forecast, remainderOf(forecast)];
    return {
      plan,
      start,
      deadline,
      replay,
      digests: from && [from.opening, from.arrival],
      reaches: stage.reaches,
      dynamicsSeed: dynamicsSeedOf(start),
      forecast,
      replayed: replay.actions.length,
      skipped: skippedBy(forecast),
    };
  };
}
