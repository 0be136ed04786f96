import type { Batch } from "../core/batch.js";
import type { Info } from "../core/info.js";
import { scratchArray } from "../wire/fast-path/buffers.js";
import type { Episode, EpisodePlan } from "./episode.js";

export interface LaneFault {
  readonly lane: number;
  readonly cause: string;
  /** Faults on the lane since its last good step. */
  readonly streak: number;
  readonly atStart: boolean;
}

export interface StartedEpisode {
  readonly lane: number;
  readonly plan: EpisodePlan;
  /** The observation before each action that its Stages replayed, if the trainer asked. */
  readonly replayed: { readonly batch: Batch; readonly length: number } | undefined;
}

/** The answer to one reset or step. Its arrays have a row for each lane that was named. */
export interface Steps {
  observations: Batch;
  readonly rewards: Float64Array;
  readonly terminated: Uint8Array;
  readonly truncated: Uint8Array;
  infos: Info[];
  /** The rows' masks, end to end, if any row has one. */
  actionMasks: Uint8Array | undefined;
  readonly started: StartedEpisode[];
  ended: readonly Episode[];
  /** Lanes whose episodes went with an earlier stream. They end in a fault. */
  lost: readonly number[];
  /** In same-step mode: what each of `ended`, and then of `lost`, last saw. */
  final?: { readonly observations: Batch; readonly infos: Info[] };
  readonly blocked: (readonly [lane: number, reason: string])[];
  /** Lanes whose action the environment did not understand, or could not carry out. */
  readonly invalid: number[];
  readonly handOffs: (readonly [lane: number, env: string])[];
  readonly faults: LaneFault[];
  replayed: number;
  skipped: number;
}

export function emptySteps(rows: number): Steps {
  return {
    observations: [],
    rewards: scratchArray(Float64Array, rows),
    terminated: scratchArray(Uint8Array, rows),
    truncated: scratchArray(Uint8Array, rows),
    infos: [],
    actionMasks: undefined,
    started: [],
    ended: [],
    lost: [],
    blocked: [],
    invalid: [],
    handOffs: [],
    faults: [],
    replayed: 0,
    skipped: 0,
  };
}

/** What a client last saw of some lanes, on a stream that was cut off. */
export interface LastSeen {
  readonly lanes: readonly number[];
  readonly observations: Batch;
  readonly terminated: Uint8Array;
  readonly truncated: Uint8Array;
}
