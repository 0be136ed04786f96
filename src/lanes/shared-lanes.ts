// Lanes that short calls borrow, so that a call need not load the environment.

import { range } from "../util/arrays.js";
import type { Lanes } from "./lanes.js";

/** Longer than most steps of training, so that the copies are seldom built again. */
const IDLE_MS = 300_000;

interface Borrower {
  readonly least: number;
  readonly most: number;
  resolve(lanes: number[]): void;
}

/** Opens the lanes on first use, and closes them when they have been idle. Calls are served in order. */
export class SharedLanes {
  private opening: Promise<Lanes> | undefined;
  private readonly free: number[];
  private readonly waiting: Borrower[] = [];
  private idleMs = IDLE_MS;
  private idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly count: number,
    private readonly open: () => Promise<Lanes>,
  ) {
    this.free = range(count);
  }

  /** Runs `work` on the lanes that are free, up to `most`. */
  borrow<T>(most: number, work: (lanes: Lanes, on: number[]) => Promise<T>): Promise<T> {
    return this.lend(1, most, work);
  }

  /** Runs `work` on one lane while no other moves, so that a crash is its own. */
  alone<T>(work: (lanes: Lanes, on: number[]) => Promise<T>): Promise<T> {
    return this.lend(this.count, this.count, (lanes, on) => work(lanes, on.slice(0, 1)));
  }

  /** Closes the lanes as soon as no call is using them. */
  retire(): void {
    this.idleMs = 0;
    this.closeIfIdle();
  }

  private closeIfIdle(): void {
    clearTimeout(this.idle);
    if (this.free.length === this.count)
      this.idle = setTimeout(() => this.close(), this.idleMs).unref();
  }

  private close(): void {
    const { opening } = this;
    this.opening = undefined;
    // No call is waiting to hear of a failure.
    opening?.then((lanes) => lanes.close()).catch(() => {});
  }

  private async lend<T>(
    least: number,
    most: number,
    work: (lanes: Lanes, on: number[]) => Promise<T>,
  ): Promise<T> {
    clearTimeout(this.idle);
    const on = await new Promise<number[]>((resolve) => {
      this.waiting.push({ least, most, resolve });
      this.serve();
    });
    try {
      this.opening ??= this.open().catch((error) => {
        this.opening = undefined;
        throw error;
      });
      return await work(await this.opening, on);
    } finally {
      this.free.push(...on);
      this.serve();
      this.closeIfIdle();
    }
  }

  private serve(): void {
    const { free, waiting } = this;
    free.sort((a, b) => a - b);
    while (waiting[0] && waiting[0].least <= free.length) {
      const { most, resolve } = waiting.shift() as Borrower;
      resolve(free.splice(0, most));
    }
  }
}
