// A lease lets a private server's trainer take a run of steps with an environment's workers, and not
// through the server. It covers only steps that no wrapper needs to see. The workers log what they
// play, and the server catches up from those logs.

import type { Batch } from "./batch.js";
import type { Environment, Start } from "./environment.js";

export type Autoreset = "next_step" | "same_step" | "disabled";

export interface LeasingEnvironment extends Environment {
  /** Undefined if it cannot give one now. */
  lease(terms: LeaseTerms): Promise<Lease | undefined>;
}

export function offersLeases(environment: Environment): environment is LeasingEnvironment {
  return "lease" in environment;
}

/** Arrays are indexed by lane. */
export interface LeaseTerms {
  readonly maxSteps: number;
  readonly autoreset: Autoreset;
  /** The trainer's actions must have the dtypes of these. */
  readonly actions: Batch;
  readonly logsActions: boolean;
  /** An info key that the success rule reads at every step. */
  readonly watchedKey: string | undefined;
  /** The lanes that wait for their next episode. */
  readonly ended: readonly number[];
  readonly returns: readonly number[];
  /** The watched key's highest value in each episode, or NaN. */
  readonly peaks: readonly number[];
  /** The episodes that each lane may start, in order. They are numbered from 0, lane after lane. */
  readonly starts: readonly (readonly Start[])[];
  /** Gives an unused path, in a folder that only the trainer's user can write to. */
  newPath(): string;
}

/** The bits of a lane's `events`. */
export const [ENDED, TERMINATED, JUDGED, WON, STARTED] = [1, 2, 4, 8, 16];

/** One step of every lane. Arrays are indexed by lane, and serve one step after another. */
export interface LoggedStep {
  /** Empty unless the lease logs them. */
  readonly actions: Batch;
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
