import type { Episode } from "../lanes/episode.js";
import { groupBy } from "../util/arrays.js";
import type { FollowerEpisode } from "../wire/generated/rigline/v1/FollowerEpisode.js";
import type { FollowerEpisodes } from "../wire/generated/rigline/v1/FollowerEpisodes.js";
import { encodeEpisode } from "./messages.js";

/** While the lead is away or slow, the oldest episodes beyond this many are let go. */
export const MAX_HELD = 50_000;

interface Held {
  readonly curriculum: string;
  readonly environment: string;
  readonly episode: FollowerEpisode;
}

/** Episodes that a follower has yet to send. */
export class Outbox {
  private held: Held[] = [];
  private dropped = 0;

  add(curriculum: string, environment: string, episodes: readonly Episode[]): void {
    for (const episode of episodes)
      this.held.push({ curriculum, environment, episode: encodeEpisode(episode) });
    // Trimming copies the list, so it waits until there is plenty to trim.
    if (this.held.length > 2 * MAX_HELD) this.trim();
  }

  /** One batch for each curriculum, and how many episodes were let go since the last call. */
  take(): { batches: FollowerEpisodes[]; dropped: number } {
    this.trim();
    const groups = groupBy(this.held, (each) => `${each.curriculum}\n${each.environment}`);
    const batches = [...groups.values()].map((group) => ({
      curriculum: group[0]?.curriculum,
      environment: group[0]?.environment,
      episodes: group.map(({ episode }) => episode),
    }));
    const { dropped } = this;
    [this.held, this.dropped] = [[], 0];
    return { batches, dropped };
  }

  private trim(): void {
    this.dropped += this.held.splice(0, Math.max(0, this.held.length - MAX_HELD)).length;
  }
}
