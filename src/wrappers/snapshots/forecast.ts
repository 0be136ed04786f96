import type { Start } from "../../core/environment.js";
import type { Json } from "../../core/json.js";
import { bytesOfRow } from "../../core/spaces.js";
import type { Bare } from "../bare.js";
import type { ActionSequence, CachedSnapshot, SnapshotCache } from "./cache.js";
import { type ReplayAttempt, skippedBy } from "./replay.js";
import { lengthsToSave, mayRepeat, mayRestore, routeOn } from "./reset.js";

/** Of the snapshots and actions in one forecast, since all of them are sent to the workers. */
const MAX_BYTES = 8 << 20;
/** A worker holds each action as a Python object, which takes about this much beyond its numbers. */
const ACTION_OVERHEAD_BYTES = 128;

export interface ForecastReplay extends ReplayAttempt {
  readonly from?: CachedSnapshot | undefined;
  /** Set where the cache must hear of the start. */
  readonly route?: ActionSequence;
}

/**
 * Says how `resetLanes` would play the Stages of later episodes, in whatever order the lanes come to
 * them. That is known only of starts which neither take nor check a snapshot.
 */
export class ReplayForecast {
  private readonly firstVisits = new Set<string>();
  /** What is left of each lane's equal share. */
  private readonly shares: { restores: number; bytes: number }[] = [];
  private readonly actionBytes: number;

  constructor(
    private readonly bare: Bare,
    private readonly cache: SnapshotCache,
  ) {
    this.actionBytes = bytesOfRow(bare.environment.description.actionSpace) + ACTION_OVERHEAD_BYTES;
  }

  next(lane: number, start: Start, actions: readonly Json[]): ForecastReplay | undefined {
    const replay = this.replayOf(lane, start, actions);
    return replay && this.spend(lane, replay) ? replay : undefined;
  }

  private replayOf(
    lane: number,
    start: Start,
    actions: readonly Json[],
  ): ForecastReplay | undefined {
    const { bare, cache } = this;
    const route = routeOn(bare, lane, start, actions);
    if (!mayRestore(bare, cache) || !mayRepeat(route)) return { actions };
    if (!cache.hasSeen(route)) {
      if (this.firstVisits.has(route.startKey)) return undefined;
      this.firstVisits.add(route.startKey);
      return { actions, route };
    }
    const from = cache.longest(route, "peek");
    if (lengthsToSave(from?.length ?? 1, actions.length, cache.minGain).length > 0)
      return undefined;
    return from ? { actions, route, from, snapshotAt: [] } : { actions, route };
  }

  private spend(lane: number, replay: ForecastReplay): boolean {
    const { from, actions } = replay;
    const { laneCount } = this.bare.frame;
    const restores = this.cache.restoresBeforeCheck / laneCount;
    const share = this.shares[lane] ?? { restores, bytes: MAX_BYTES / laneCount };
    this.shares[lane] = share;
    if (from) share.restores--;
    share.bytes -=
      (from?.state.length ?? 0) + (actions.length - skippedBy(replay)) * this.actionBytes;
    return share.restores >= 0 && share.bytes >= 0;
  }
}

/** Leaves the cache as it would be if `resetLanes` had played this. */
export function notePlayed(cache: SnapshotCache, { route, from }: ForecastReplay): void {
  if (route && cache.visit(route)) cache.longest(route);
  if (from) cache.noteRestore();
}
