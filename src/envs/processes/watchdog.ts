/** In seconds. */
export interface Deadlines {
  readonly step: number;
  readonly start: number;
}

const TICKS_PER_DEADLINE = 20;
const [MIN_TICK_SECONDS, MAX_TICK_SECONDS] = [0.01, 0.5];

/** In seconds. A busy worker must show progress between two calls once this much has passed. */
export function tickFor({ step, start }: Deadlines): number {
  return Math.min(
    MAX_TICK_SECONDS,
    Math.max(MIN_TICK_SECONDS, Math.min(step, start) / TICKS_PER_DEADLINE),
  );
}

/**
 * Detects a worker that has missed its deadline. It counts the ticks of one interval timer, so a
 * request needs no timer of its own, and a stall in the server is not blamed on the worker.
 */
export class Watchdog {
  readonly tick: number;
  private awaited: keyof Deadlines | undefined;
  private silentTicks = 0;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly deadlines: Deadlines,
    private readonly onLate: (which: keyof Deadlines, seconds: number) => void,
    /** For a worker that sends no heartbeats: returns the deadline to restart, if it has made progress. */
    private readonly pollProgress?: () => keyof Deadlines | undefined,
  ) {
    this.tick = tickFor(deadlines);
    this.timer = setInterval(() => this.check(), this.tick * 1000).unref();
  }

  /** Restarts a deadline. Undefined means that no request is pending. */
  expect(which: keyof Deadlines | undefined): void {
    this.awaited = which;
    this.silentTicks = 0;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private check(): void {
    const { awaited } = this;
    if (awaited === undefined) return;
    const restarted = this.pollProgress?.();
    if (restarted) this.expect(restarted);
    // The first tick is partial, and a call may begin a whole tick after the last heartbeat.
    if (restarted || (++this.silentTicks - 2) * this.tick < this.deadlines[awaited]) return;
    this.expect(undefined);
    this.onLate(awaited, this.deadlines[awaited]);
  }
}
