import type { Subject } from "rxjs";
import { messageOf, notAllowed } from "../core/errors.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { RigEvent } from "../curriculum/events.js";
import type { Episode } from "../lanes/episode.js";
import { groupBy } from "../util/arrays.js";
import { wellFormed } from "../util/text.js";
import type * as pb from "../wire/generated/messages.js";
import { type FollowStream, Link, type LinkOptions } from "./link.js";
import { type EpochSnapshot, encodeEpisode } from "./messages.js";
import { type Local, Replica } from "./replica.js";
import { Shares } from "./shares.js";

const BATCHES_A_BEAT = 5;

/** A server that serves another's curricula from its own environments. */
export class Follower {
  readonly link: Link;
  private readonly replicas = new Map<string, Replica>();
  private readonly outbox = new Outbox();
  private readonly shares = new Shares(this);
  private readonly sending: NodeJS.Timeout;

  constructor(
    private readonly local: Local & { readonly events: Subject<RigEvent> },
    private readonly options: LinkOptions,
  ) {
    this.link = new Link(options, {
      onMessage: (message, stream) => void this.answer(message, stream),
      onLost: () => this.shares.endAll(),
    });
    local.events.subscribe((event) => {
      if (event.type === "episodes" && event.curriculum !== undefined)
        this.outbox.add(event.curriculum, event.environment, event.episodes);
    });
    this.sending = setInterval(() => this.sendEpisodes(), options.beatMs / BATCHES_A_BEAT);
  }

  get lead(): string {
    return this.options.lead;
  }

  /** The last that it heard of each curriculum. */
  get snapshots(): EpochSnapshot[] {
    return [...this.replicas.values()].map(({ snapshot }) => snapshot);
  }

  async get(name: string): Promise<Curriculum> {
    return (this.replicas.get(name) ?? this.replicaFor(await this.link.snapshot(name))).get();
  }

  async open(): Promise<Curriculum> {
    const problem = `A follower holds no curricula of its own. Open it on the lead, ${this.lead}.`;
    throw notAllowed(problem);
  }

  async close(): Promise<void> {
    clearInterval(this.sending);
    this.sendEpisodes();
    await this.link.close();
  }

  private replicaFor(snapshot: EpochSnapshot): Replica {
    const replica =
      this.replicas.get(snapshot.curriculum) ?? new Replica(snapshot, this.local, this.link);
    this.replicas.set(snapshot.curriculum, replica);
    return replica;
  }

  private async answer(message: pb.FollowResponse__Output, stream: FollowStream): Promise<void> {
    const { problem = "", ...answer } = await this.obey(message).catch(
      (error): pb.FollowerAnswer => ({ problem: messageOf(error) }),
    );
    if (message.id === 0 || stream !== this.link.live?.stream || stream.writableEnded) return;
    stream.write({ answer: { ...answer, id: message.id, problem: wellFormed(problem) } });
  }

  private async obey(message: pb.FollowResponse__Output): Promise<pb.FollowerAnswer> {
    const { snapshots, collect, share, roundEnded } = message;
    if (share) return { rollouts: await this.shares.play(share) };
    if (roundEnded) this.shares.end(roundEnded);
    if (collect) {
      this.sendEpisodes();
      const open = [...this.replicas].filter(([, replica]) => replica.hasOpenLanes);
      return { openCurricula: open.map(([name]) => name) };
    }
    if (!snapshots) return {};
    await Promise.all(snapshots.snapshots.map((each) => this.replicaFor(each).update(each)));
    const problem = [...this.replicas.values()].flatMap((each) => each.problem || []).join(" ");
    if (problem !== "") this.options.log.warn(problem);
    return { problem };
  }

  private sendEpisodes(): void {
    const stream = this.link.live?.stream;
    if (!stream || stream.writableEnded || stream.writableNeedDrain) return;
    const { batches, dropped } = this.outbox.take();
    for (const episodes of batches) stream.write({ episodes });
    if (dropped > 0)
      this.options.log.warn(
        `The lead was unreachable for so long that the results of ${dropped} episodes were dropped.`,
      );
  }
}

/** While the lead is away or slow, the oldest episodes beyond this many are dropped. */
export const MAX_HELD = 50_000;

interface Held {
  readonly curriculum: string;
  readonly environment: string;
  readonly episode: pb.FollowerEpisode;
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

  /** One batch for each curriculum, and how many episodes were dropped since the last call. */
  take(): { batches: pb.FollowerEpisodes[]; dropped: number } {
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
