// Decides when a trainer gets a lease, and accounts for what it plays under one.

import { type Batch, isTensorColumn } from "../core/batch.js";
import type { Lease, LeaseTerms, LoggedStep } from "../core/lease.js";
import { at, range } from "../util/arrays.js";
import type { Episode, EpisodePlan } from "./episode.js";
import type { Lanes } from "./lanes.js";
import type { PreparedStart } from "./leased-starts.js";
import type { EpisodeDraws } from "./planner.js";
import type { Steps } from "./trainer-steps.js";

/** Making and ending a lease costs about as much as this many steps under it save. */
const MIN_STEPS = 4;
/** After each lease that is shorter, the next waits twice as many steps, up to this. */
const MAX_PAUSE = 128;
/** The most episodes that are drawn ahead, for all lanes together. */
const MAX_STARTS = 4096;
/**
 * How often the server catches up. A lease that has made no step in this time is revoked, which also
 * starts the deadline of a worker that hangs.
 */
const CATCH_UP_MS = 50;

export interface Prospect
  extends Pick<LeaseTerms, "maxSteps" | "autoreset" | "ended" | "logsActions"> {
  /** Whether a worker may start this episode. */
  mayStart(lane: number, plan: EpisodePlan): boolean;
}

/** What is needed of a trainer's lanes. */
interface LeasedLanes {
  readonly lanes: Lanes;
  readonly draws: EpisodeDraws;
  prospect(): Prospect | undefined;
  checked(actions: Batch, lanes: readonly number[], isIgnored: (lane: number) => boolean): Batch;
  adopt(step: LoggedStep, nextStart: (lane: number) => PreparedStart, ended: Episode[]): void;
}

export interface Granted {
  readonly sockets: readonly string[];
  readonly actions: Batch;
  /** The episodes that each lane may start, in order. */
  readonly starts: readonly (readonly PreparedStart[])[];
}

export interface LeaseListener {
  newPath(): string;
  onSteps(count: number, ended: readonly Episode[]): void;
}

/** As the trainer tells it. */
interface LeaseEnd {
  readonly steps: number;
  readonly isUnfinished: boolean;
}

interface Current {
  readonly lease: Lease;
  readonly starts: Granted["starts"];
  /** How many of its starts each lane has used. */
  readonly used: Uint32Array;
  readonly timer: NodeJS.Timeout;
  steps: number;
  stepsAtLastTick: number;
  isRevoked: boolean;
}

export class TrainerLeases {
  private current: Current | undefined;
  private pause = 0;
  private stepsToWait = 0;
  private startsPerLane = 1;
  private revocations = 0;

  constructor(
    private readonly trainer: LeasedLanes,
    private readonly listener: LeaseListener,
  ) {}

  /** `sent` has the actions of the step that the server has just played. */
  async grant(sent: Batch): Promise<Granted | undefined> {
    const { trainer, revocations } = this;
    const { lanes } = trainer;
    const prospect = this.stepsToWait-- <= 0 && sent.every(isTensorColumn) && trainer.prospect();
    if (!prospect || prospect.maxSteps < MIN_STEPS) return undefined;
    const starts = this.prepareStarts(prospect);
    if (!starts) return undefined;
    const actions = trainer.checked(sent, range(lanes.count), () => true);
    const { newPath } = this.listener;
    const lease = await lanes.leased?.lease({ ...prospect, starts, actions, newPath });
    // After a revocation, its episodes would be those of an epoch that has ended.
    if (!lease || revocations !== this.revocations) return undefined;
    const timer = setInterval(() => this.tick(), CATCH_UP_MS).unref();
    const used = new Uint32Array(starts.length);
    this.current = { lease, starts, used, timer, steps: 0, stepsAtLastTick: 0, isRevoked: false };
    return { sockets: lease.sockets, actions, starts };
  }

  /** Accounts for the steps that the workers have finished. */
  catchUp(): void {
    const { current, trainer } = this;
    if (!current) return;
    const [before, ended] = [current.steps, [] as Episode[]];
    const nextStart = (lane: number) =>
      at(at(current.starts, lane), (current.used[lane] as number)++);
    for (const step of current.lease.newSteps()) {
      trainer.adopt(step, nextStart, ended);
      current.steps++;
    }
    if (current.steps > before) this.listener.onSteps(current.steps - before, ended);
  }

  /** Makes the trainer's next step come to the server, as it must once an epoch has ended. */
  revoke(): void {
    const { current } = this;
    this.revocations++;
    if (!current || current.isRevoked) return;
    current.isRevoked = true;
    void current.lease.revoke().then(() => {
      clearInterval(current.timer);
      this.catchUp();
    });
  }

  /** Ends the lease, if there is one. Call it before anything else is done with the lanes. */
  end(): void {
    const { current } = this;
    if (!current) return;
    this.catchUp();
    clearInterval(current.timer);
    this.current = undefined;
    this.pause = current.steps < MIN_STEPS ? Math.min(MAX_PAUSE, 2 * this.pause + 1) : 0;
    this.stepsToWait = this.pause;
    const most = Math.floor(MAX_STARTS / current.used.length);
    this.startsPerLane = Math.max(1, Math.min(most, 2 * Math.max(...current.used)));
  }

  /** Ends the lease, and any that is being made. */
  close(): void {
    this.revoke();
    this.end();
  }

  /**
   * Ends the lease, and runs a step, which may be one that the trainer began under it. It returns
   * undefined instead if the workers did all finish that one, and one died before it could say so.
   */
  async endWith(work: () => Promise<Steps>, end: LeaseEnd | null): Promise<Steps | undefined> {
    const { current, trainer } = this;
    this.end();
    if (!current || !end?.isUnfinished) return work();
    if (current.steps > end.steps) return undefined;
    const { lease, starts, used } = current;
    const started = lease.unfinishedStarts();
    const pinned = new Map(
      started.map((lane) => [
        lane,
        { ...at(at(starts, lane), at(used, lane)).plan, hasStarted: true },
      ]),
    );
    return lease.finish(() => trainer.draws.withPinned(pinned, work));
  }

  /** Undefined if a lane that waits for its next episode needs the server for that. */
  private prepareStarts({ ended, mayStart }: Prospect): Granted["starts"] | undefined {
    const { lanes, draws } = this.trainer;
    const prepare = lanes.leased?.startPreparer();
    const startsOf = (lane: number) =>
      draws.ahead(lane, this.startsPerLane, (plan) =>
        mayStart(lane, plan) ? prepare?.(lane, plan) : undefined,
      );
    const starts: PreparedStart[][] = [];
    for (const lane of ended) {
      starts[lane] = startsOf(lane);
      if (at(starts, lane).length === 0) return undefined;
    }
    return range(lanes.count).map((lane) => starts[lane] ?? startsOf(lane));
  }

  private tick(): void {
    const { current } = this;
    if (!current) return;
    this.catchUp();
    if (current.steps === current.stepsAtLastTick) this.revoke();
    current.stepsAtLastTick = current.steps;
  }
}
