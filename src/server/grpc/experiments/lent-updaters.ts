import { setTimeout as sleep } from "node:timers/promises";
import { conflict, notFound, throwIfCancelled } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import { unlessCancelled } from "../../../core/signals.js";
import type { Updater } from "../../../experiments/adapters.js";

interface Offer {
  readonly updater: Updater;
  /** The signal of the call that has it. */
  borrower?: AbortSignal;
  finish(isComplete: boolean): void;
}

const POLL_MS = 50;

/** The updaters that clients serve by name. Each goes to one experiment, for all of its runs. */
export class LentUpdaters {
  private readonly offers = new Map<string, Offer>();

  /** Waits until the experiment that took it has ended, and says whether that ran to its end. */
  async lend(name: string, updater: Updater, left: AbortSignal): Promise<boolean> {
    if (this.offers.has(name)) throw conflict(`Another client serves the updater ${show(name)}.`);
    throwIfCancelled(left);
    const isComplete = await new Promise<boolean>((finish) => {
      this.offers.set(name, { updater, finish });
      left.addEventListener("abort", () => finish(false));
    });
    this.offers.delete(name);
    return isComplete;
  }

  async borrow(name: string, borrower: AbortSignal, seconds: number): Promise<Updater> {
    for (const end = Date.now() + seconds * 1000; ; await sleep(POLL_MS)) {
      throwIfCancelled(borrower);
      const offer = this.offers.get(name);
      if (offer && (offer.borrower ?? borrower) === borrower) {
        offer.borrower = borrower;
        return {
          ...offer.updater,
          // A cancelled experiment must not wait for an answer on another client's stream.
          async update(request) {
            throwIfCancelled(request.signal);
            return unlessCancelled(Promise.resolve(offer.updater.update(request)), request.signal);
          },
        };
      }
      if (Date.now() >= end) {
        throw notFound(
          `No client offered the updater ${show(name)} within ${seconds} s. Start that client, or raise the updater's wait.`,
        );
      }
    }
  }

  giveBack(borrower: AbortSignal, isComplete: boolean): void {
    for (const offer of this.offers.values())
      if (offer.borrower === borrower) offer.finish(isComplete);
  }
}
