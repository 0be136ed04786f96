import type { Task } from "../core/tasks.js";
import { isWin } from "../evaluation/rollouts.js";
import type { Episode } from "../lanes/episode.js";

/** How one of the trainer's episodes ended. */
export interface Entry {
  readonly task: Task;
  readonly wrapperSet: string;
  readonly won: boolean;
  /** Replayed ones included. */
  readonly steps: number;
}

/** Older episodes tell of an older policy, so little is lost by dropping them. */
const MOST_ENTRIES = 20_000;

/** The trainer's episodes since the last round, oldest first. It is not stored. */
export class Journal {
  private entries: Entry[] = [];
  private dropped = 0;

  /** A fault says nothing of the policy, so it is left out. */
  record(episodes: readonly Episode[]): void {
    for (const episode of episodes) {
      const { seed = 0n, task: id, set } = episode.plan;
      if (episode.fault) continue;
      const steps = episode.steps + set.bounds.replayed;
      this.entries.push({ task: { seed, id }, wrapperSet: set.hash, won: isWin(episode), steps });
    }
    if (this.entries.length > 2 * MOST_ENTRIES) this.drop(this.entries.length - MOST_ENTRIES);
  }

  /** `forget` drops the entries that were read, and keeps those that have come since. */
  read(): { entries: readonly Entry[]; forget(): void } {
    const end = this.dropped + this.entries.length;
    return {
      entries: this.entries.slice(-MOST_ENTRIES),
      forget: () => this.drop(Math.max(0, end - this.dropped)),
    };
  }

  private drop(count: number): void {
    this.entries = this.entries.slice(count);
    this.dropped += count;
  }
}
