import { setTimeout } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { throwIfCancelled } from "../core/errors.js";
import { withAnySignal } from "../core/signals.js";

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  // A signal of its own, since Node warns when many lanes listen to one.
  await withAnySignal([signal], (own) => setTimeout(ms, undefined, { signal: own })).catch(() =>
    throwIfCancelled(signal),
  );
}

/** Limits how many calls to one model run at a time, and holds them all back during a pause. */
export class Gate {
  private readonly limit: LimitFunction;
  private opensAt = 0;

  constructor(concurrency: number) {
    this.limit = pLimit(concurrency);
  }

  pause(ms: number): void {
    this.opensAt = Math.max(this.opensAt, performance.now() + ms);
  }

  through<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    return this.limit(async () => {
      while (performance.now() < this.opensAt)
        await sleep(this.opensAt - performance.now(), signal);
      return work();
    });
  }
}
