import type { ActionMask } from "./action-masks.js";
import { type Batch, emptyBatch } from "./batch.js";
import { RiglineError } from "./errors.js";
import type { Info } from "./info.js";
import type { Solution } from "./solution.js";
import type { Space } from "./spaces.js";

export interface Fault {
  /**
   * `stage_refused` when a Stage could not be replayed, `not_allowed` for a task that the caller may
   * not see, and `no_verdict` for an info value that the success rule cannot read.
   */
  readonly code: "fault" | "stage_refused" | "not_allowed" | "no_verdict";
  readonly cause: string;
  /**
   * `error`: this lane's own code failed. `crash`: its process died or hung, which a neighbour or
   * somebody outside may have caused. `outage`: a connection or a provider failed, which no policy causes.
   */
  readonly kind: "error" | "crash" | "outage";
}

/** A failure that says which kind of fault it is. Any other is an `error`. */
export class FaultError extends RiglineError {
  constructor(
    readonly kind: Fault["kind"],
    cause: string,
  ) {
    super("fault", cause);
  }
}

export function faultKindOf(error: unknown): Fault["kind"] {
  return error instanceof FaultError ? error.kind : "error";
}

/**
 * The latest reset or step of every lane, indexed by lane. The environment writes it, and wrappers
 * change it in place on its way out. Calls on different lanes share it without meeting.
 */
export class Frame {
  readonly observations: Batch;
  readonly rewards: Float64Array;
  readonly terminated: Uint8Array;
  readonly truncated: Uint8Array;
  /** The environment did not understand the action, or could not carry it out. */
  readonly invalid: Uint8Array;
  /** Read one with `infoText`. */
  readonly infos: Info[];
  /** What an agent is asked to do, where its environment says so apart from the first observation. */
  readonly taskTexts: (string | undefined)[];
  /** The solution of each lane's task, where its environment gave one at the reset. */
  readonly solutions: (Solution | undefined)[];
  /** The environment's own, for its latest observation. It stays empty until a lane has one. */
  readonly actionMasks: ActionMask[] = [];
  /** Why a Contract blocked the action. */
  readonly blocked: (string | undefined)[];
  /** The environment that a Chain has just moved to. */
  readonly handOffs: (string | undefined)[];
  readonly faults: readonly (Fault | undefined)[];
  /** While it is 0, as it nearly always is, nobody need look at each lane. */
  private faultCount = 0;

  constructor(
    observationSpace: Space,
    readonly laneCount: number,
  ) {
    this.observations = emptyBatch(observationSpace, laneCount);
    this.rewards = new Float64Array(laneCount);
    this.terminated = new Uint8Array(laneCount);
    this.truncated = new Uint8Array(laneCount);
    this.invalid = new Uint8Array(laneCount);
    this.infos = new Array(laneCount).fill("");
    this.taskTexts = new Array(laneCount).fill(undefined);
    this.solutions = new Array(laneCount).fill(undefined);
    this.blocked = new Array(laneCount).fill(undefined);
    this.handOffs = new Array(laneCount).fill(undefined);
    this.faults = new Array(laneCount).fill(undefined);
  }

  /** Forgets all but the observations, the action masks, the task texts and the solutions. */
  clear(lanes: readonly number[]): void {
    const { infos } = this;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      this.clearStep(lane);
      if (infos[lane] !== "") infos[lane] = "";
    }
    if (this.faultCount > 0) for (const lane of lanes) this.setFault(lane, undefined);
  }

  /** Forgets what belongs to a step and not to a start. */
  clearStep(lane: number): void {
    this.rewards[lane] = 0;
    this.terminated[lane] = 0;
    this.truncated[lane] = 0;
    this.invalid[lane] = 0;
    this.blocked[lane] = undefined;
    this.handOffs[lane] = undefined;
  }

  ended(lane: number): boolean {
    return this.terminated[lane] !== 0 || this.truncated[lane] !== 0;
  }

  /** Faults a lane. The first cause stands. */
  fail(
    lane: number,
    cause: string,
    code: Fault["code"] = "fault",
    kind: Fault["kind"] = "error",
  ): void {
    this.setFault(lane, this.faults[lane] ?? { code, cause, kind });
  }

  /** Takes over the lane's fault in another frame, unless it has one here. */
  adoptFault(lane: number, { faults }: Frame): void {
    this.setFault(lane, this.faults[lane] ?? faults[lane]);
  }

  /** Those of the lanes that a Chain has just moved to another leg. */
  handedOff(lanes: readonly number[]): readonly number[] {
    return this.withoutFaults(lanes).filter((lane) => this.handOffs[lane] !== undefined);
  }

  /** Those of the lanes that have not faulted. */
  withoutFaults(lanes: readonly number[]): readonly number[] {
    if (this.faultCount === 0) return lanes;
    const isSound = (lane: number) => this.faults[lane] === undefined;
    return lanes.every(isSound) ? lanes : lanes.filter(isSound);
  }

  private setFault(lane: number, fault: Fault | undefined): void {
    this.faultCount += Number(fault !== undefined) - Number(this.faults[lane] !== undefined);
    (this.faults as (Fault | undefined)[])[lane] = fault;
  }
}
