import { setTimeout } from "node:timers/promises";
import { throwIfCancelled } from "../core/errors.js";
import { withAnySignal } from "../core/signals.js";

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  // A signal of its own, since Node warns when many lanes listen to one.
  await withAnySignal([signal], (own) => setTimeout(ms, undefined, { signal: own })).catch(() =>
    throwIfCancelled(signal),
  );
}

/** Lets a few calls to one model through at a time, in order, and none during a pause. */
export class Gate {
  private readonly waiting: (() => void)[] = [];
  private opensAt = 0;

  constructor(private free: number) {}

  pause(ms: number): void {
    this.opensAt = Math.max(this.opensAt, performance.now() + ms);
  }

  async through<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((enter) => this.waiting.push(enter));
    try {
      while (performance.now() < this.opensAt)
        await sleep(this.opensAt - performance.now(), signal);
      return await work();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}
