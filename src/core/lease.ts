// A lease lets a private server's trainer take a run of steps with an environment's workers, and not
// through the server. It covers only steps that no wrapper needs to see. The workers also start
// episodes, Stages included, and keep deadlines. They log what they play, and the server catches up.

import type { Batch } from "./batch.js";
import type { Environment, Replay, ReplayOptions, Start } from "./environment.js";
import type { Seed } from "./random.js";

export type Autoreset = "next_step" | "same_step" | "disabled";

export interface LeasingEnvironment extends Environment {
  /** Undefined if it cannot give one now. */
  lease(terms: LeaseTerms): Promise<Lease | undefined>;
}

export function offersLeases(environment: Environment): environment is LeasingEnvironment {
  return "lease" in environment;
}

/** A start that does not go as this says is left to the server. */
export interface LeasedStart {
  readonly start: Start;
  /** The episode is truncated after this many steps, which may be Infinity. */
  readonly deadline: number;
  /** What its Stage plays within the reset. */
  readonly replay?: Replay | undefined;
  /** The first of the digests that the replay must give, and the hash of its last observation. */
  readonly digests?: readonly number[] | undefined;
  readonly reaches?: string | undefined;
  /** The environment is reseeded with this after the replay. */
  readonly dynamicsSeed?: Seed | undefined;
}

/** Arrays are indexed by lane. */
export interface LeaseTerms extends ReplayOptions {
  readonly maxSteps: number;
  readonly autoreset: Autoreset;
  /** The trainer's actions must have the dtypes of these. */
  readonly actions: Batch;
  readonly logsActions: boolean;
  /** The lanes that wait for their next episode. */
  readonly ended: readonly number[];
  readonly returns: readonly number[];
  /** The watched key's highest value in each episode, or NaN. */
  readonly peaks: readonly number[];
  /** The steps that each running episode has left. */
  readonly deadlines: readonly number[];
  /** The episodes that each lane may start, in order. They are numbered from 0, lane after lane. */
  readonly starts: readonly (readonly LeasedStart[])[];
  /** Gives an unused path, in a folder that only the trainer's user can write to. */
  newPath(): string;
}

/** The bits of a lane's `events`. */
export const [ENDED, TERMINATED, JUDGED, WON, STARTED, CUT_SHORT] = [1, 2, 4, 8, 16, 32];

/** One step of every lane. Arrays are indexed by lane, and serve one step after another. */
export interface LoggedStep {
  /** Empty unless the lease logs them. */
  readonly actions: Batch;
  /** Of the episodes that ended. */
  readonly finalReturns: Float64Array;
  /** Of each lane's latest episode, which may have started in this step. */
  readonly returns: Float64Array;
  readonly peaks: Float64Array;
  readonly events: Uint8Array;
}

/** Any call on the environment ends it. */
export interface Lease {
  /** Where the trainer finds the workers. */
  readonly sockets: readonly string[];
  /** The steps that every worker has finished since the last call. */
  newSteps(): Iterable<LoggedStep>;
  /** The lanes that started an episode in the step after those, which some workers left unfinished. */
  unfinishedStarts(): number[];
  /** Runs that step again as `work`. A worker that has played it answers with those results. */
  finish<T>(work: () => Promise<T>): Promise<T>;
  /** No worker begins a step after this call. It resolves once they have all stopped, or been killed. */
  revoke(): Promise<void>;
}
