import type { Subject } from "rxjs";
import { messageOf, RiglineError } from "../core/errors.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { RigEvent } from "../curriculum/events.js";
import { wellFormed } from "../util/text.js";
import type { FollowerAnswer } from "../wire/generated/rigline/v1/FollowerAnswer.js";
import type { FollowResponse__Output } from "../wire/generated/rigline/v1/FollowResponse.js";
import type { GetSnapshotResponse__Output } from "../wire/generated/rigline/v1/GetSnapshotResponse.js";
import { type FollowStream, Link, type LinkOptions } from "./link.js";
import { Outbox } from "./outbox.js";
import { type Local, Replica } from "./replica.js";
import { Shares } from "./shares.js";
import type { EpochSnapshot } from "./snapshot.js";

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
    return (this.replicas.get(name) ?? (await this.fetch(name))).get();
  }

  async open(): Promise<Curriculum> {
    const problem = `A follower holds no curricula of its own. Open it on the lead, ${this.lead}.`;
    throw new RiglineError("not_allowed", problem);
  }

  async close(): Promise<void> {
    clearInterval(this.sending);
    this.sendEpisodes();
    await this.link.close();
  }

  private async fetch(name: string): Promise<Replica> {
    const channel = await this.link.channel();
    const { snapshot } = await channel.unary<object, GetSnapshotResponse__Output>(
      "ClusterService.GetSnapshot",
      { curriculum: name },
    );
    return this.replicaFor(snapshot as EpochSnapshot);
  }

  private replicaFor(snapshot: EpochSnapshot): Replica {
    const replica =
      this.replicas.get(snapshot.curriculum) ?? new Replica(snapshot, this.local, this.link);
    this.replicas.set(snapshot.curriculum, replica);
    return replica;
  }

  private async answer(message: FollowResponse__Output, stream: FollowStream): Promise<void> {
    const { problem = "", ...answer } = await this.obey(message).catch(
      (error): FollowerAnswer => ({ problem: messageOf(error) }),
    );
    if (message.id === 0 || stream !== this.link.live?.stream || stream.writableEnded) return;
    stream.write({ answer: { ...answer, id: message.id, problem: wellFormed(problem) } });
  }

  private async obey(message: FollowResponse__Output): Promise<FollowerAnswer> {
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
