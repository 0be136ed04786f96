import { createHash } from "node:crypto";
import { allFinished, at, range } from "../../core/arrays.js";
import type { EnvironmentRef } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import type { WorkerPool } from "./pool.js";
import { type Host, Seat } from "./seat.js";
import type { Worker } from "./worker.js";

export function callableDigest({ pythonCallable }: EnvironmentRef): string | undefined {
  return pythonCallable && createHash("sha256").update(pythonCallable).digest("hex");
}

/** The workers that one environment's lanes are dealt out over. */
export class Crew {
  isClosed = false;
  private readonly family: string;
  private readonly seats: Seat[] = [];
  private isAbandoned = false;

  constructor(
    private readonly pool: WorkerPool,
    readonly ref: EnvironmentRef,
    private readonly renderMode: string | undefined,
  ) {
    this.family = callableDigest(ref) ?? (ref.id.startsWith("gym:") ? "gym" : ref.id);
  }

  /** Grows to this many workers, before any lane is reset, and gives the first one's reply. */
  async load(count: number): Promise<Reply> {
    for (const _ of range(Math.max(0, count - this.seats.length)))
      this.seats.push(new Seat(this.ref.id, this.pool, () => this.startHost()));
    return at(await allFinished(this.seats.map((seat) => seat.hostFor([]).loaded)), 0);
  }

  seatOf(lane: number): Seat {
    return this.seats[lane % this.seats.length] as Seat;
  }

  /** Throws in place of yet another restart of a seat's worker. */
  requireHope(seats: Iterable<Seat>): void {
    if (!this.isClosed) for (const seat of seats) seat.requireHope();
  }

  /** The worker on which some lanes of one seat start their next episodes. */
  async workerFor(lanes: readonly number[]): Promise<Worker> {
    if (this.isClosed) throw new RiglineError("fault", "The environment is closed.");
    const { worker, loaded } = this.seatOf(at(lanes, 0)).hostFor(lanes);
    await loaded;
    return worker;
  }

  abandon(): void {
    this.isAbandoned = true;
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    const free = (worker: Worker) =>
      this.isAbandoned ? worker.stop() : this.pool.giveBack(this.family, worker);
    await Promise.all(this.seats.flatMap((seat) => seat.vacate() ?? []).map(free));
  }

  private startHost(): Host {
    const worker = this.pool.take(this.family);
    const { id, kwargs, pythonCallable, stepTimeout } = this.ref;
    const load = {
      environment: { id, kwargsJson: kwargs, pythonCallable },
      renderMode: this.renderMode,
      infoTables: true,
    };
    return { worker, loaded: worker.load(load, this.pool.deadlines(stepTimeout)) };
  }
}
