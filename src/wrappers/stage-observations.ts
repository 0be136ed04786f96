// The observations that Stages replay, for a trainer that warms up a recurrent policy on them.

import { type Batch, copyRows, emptyLike, isTensorColumn, takeRows } from "../core/batch.js";
import type { Awaitable } from "../core/environment.js";
import type { Frame } from "../core/frame.js";
import { fingerprintOf } from "../core/row-hash.js";
import { at, sum } from "../util/arrays.js";
import type { ActionSequence, SnapshotCache } from "./snapshots/cache.js";

export interface StageObservationLimits {
  /** Only this many of the latest observations are kept. */
  readonly rows: number;
  /** A Stage whose observations take more is refused, so that all the lanes' fit in one message. */
  readonly bytesPerLane: number;
}

/** Roughly what the objects around a row take in memory. */
const ROW_OVERHEAD_BYTES = 256;

/**
 * Collects the observation before each replayed action. A restored snapshot skips those steps, so
 * the first replay of each Stage is played in full, and its observations are cached with the snapshots.
 */
export class StageObservations {
  /** By lane, a batch of one row for each step. A batch is never changed, since the cache shares it. */
  private readonly rows: Batch[][] = [];
  private readonly bytes: number[] = [];

  constructor(
    private readonly frame: Frame,
    private readonly cache: SnapshotCache,
    private readonly limits: StageObservationLimits,
  ) {}

  clear(lanes: readonly number[]): void {
    for (const lane of lanes) [this.rows[lane], this.bytes[lane]] = [[], 0];
  }

  /** Adds the lane's current observation. Returns why that cannot be done, if it cannot. */
  add(lane: number): string | undefined {
    const { limits } = this;
    const [rows, row] = [at(this.rows, lane), takeRows(this.frame.observations, [lane])];
    const dropped = rows.push(row) > limits.rows ? rows.shift() : undefined;
    const bytes = at(this.bytes, lane) + bytesIn(row) - bytesIn(dropped ?? []);
    this.bytes[lane] = bytes;
    if (bytes <= limits.bytesPerLane) return undefined;
    return (
      `${rows.length} of its observations take over ${limits.bytesPerLane} bytes, which is one lane's ` +
      `share of limits.message_mb. Ask for only the last few, with stage_observations=${rows.length - 1}`
    );
  }

  /** Caches what the lane has collected. Call it when the lane has just played `route` step by step. */
  remember(lane: number, route: ActionSequence): void {
    const [rows, bytes] = [[...at(this.rows, lane)], at(this.bytes, lane)];
    const arrival = fingerprintOf(this.frame.observations, lane);
    const size = bytes + ROW_OVERHEAD_BYTES * rows.length;
    this.cache.addObservations(route, { rows, bytes, arrival }, size);
  }

  /** Takes the cached observations for a lane that has arrived without showing them, if they can be trusted. */
  recall(lane: number, route: ActionSequence): boolean {
    const cached = this.cache.observationsOf(route);
    // Until a check has passed, nothing shows that this replay saw what the first one did.
    const isChecked = this.cache.lasting !== undefined;
    if (!isChecked || cached?.arrival !== fingerprintOf(this.frame.observations, lane))
      return false;
    [this.rows[lane], this.bytes[lane]] = [[...cached.rows], cached.bytes];
    return true;
  }

  /** Passes the lanes' observations in order through `observe`, which changes those in the frame. */
  async transform(
    lanes: readonly number[],
    observe: (lanes: readonly number[]) => Awaitable<void>,
  ): Promise<void> {
    const { frame } = this;
    const current = takeRows(frame.observations, lanes);
    for (let step = 0; ; step++) {
      const active = frame.withoutFaults(lanes).filter((lane) => step < at(this.rows, lane).length);
      if (active.length === 0) break;
      for (const lane of active)
        copyRows(frame.observations, [lane], at(at(this.rows, lane), step), undefined);
      await observe(active);
      for (const lane of active) at(this.rows, lane)[step] = takeRows(frame.observations, [lane]);
    }
    copyRows(frame.observations, lanes, current, undefined);
  }

  /** Hands over the lane's observations as one batch, or undefined if nothing was replayed. */
  take(lane: number): { readonly batch: Batch; readonly length: number } | undefined {
    const rows = at(this.rows, lane);
    if (rows.length === 0) return undefined;
    const batch = emptyLike(this.frame.observations, rows.length);
    for (const [step, row] of rows.entries()) copyRows(batch, [step], row, undefined);
    this.clear([lane]);
    return { batch, length: rows.length };
  }
}

function bytesIn(batch: Batch): number {
  return sum(
    batch.map((column) =>
      isTensorColumn(column) ? column.data.byteLength : Buffer.byteLength(column.texts.join("")),
    ),
  );
}
