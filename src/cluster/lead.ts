import type { Subject } from "rxjs";
import { within } from "../core/deadlines.js";
import { conflict, messageOf } from "../core/errors.js";
import type { Curricula } from "../curriculum/curricula.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { RigEvent } from "../curriculum/events.js";
import type { Episode } from "../lanes/episode.js";
import type { Store } from "../store/store.js";
import { loadOnce, lruCache } from "../util/cache.js";
import { VERSION } from "../wire/definitions.js";
import type * as pb from "../wire/generated/messages.js";
import { compileWrappers } from "../wrappers/config/compile.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { type FollowCall, Member } from "./member.js";
import { decodeEpisode, type EpochSnapshot, snapshotOf } from "./messages.js";
import { SharedRound } from "./shared-round.js";
import type { ClusterOptions } from "./timing.js";

/** How many beats a caller waits for slow followers. They still catch up afterwards. */
const PATIENT_BEATS = 2;

const OLD_SETS_KEPT = 1024;

/** Any server that follows no other. With no followers, it does nothing. */
export class Lead {
  private readonly members = new Set<Member>();
  private readonly oldSets = lruCache<Promise<WrapperSet>>(OLD_SETS_KEPT);
  private readonly publishing = new Set<Promise<void>>();
  private rounds = 0;

  constructor(
    private readonly curricula: Pick<Curricula, "get">,
    private readonly store: Store,
    private readonly events: Subject<RigEvent>,
    private readonly options: ClusterOptions,
  ) {
    events.subscribe(({ type, curriculum }) => {
      if (type !== "epoch" || curriculum === undefined || this.members.size === 0) return;
      const snapshot = snapshotOf(store, curriculum);
      for (const member of this.members) this.send(member, [snapshot]);
    });
  }

  get followers(): pb.FollowerSummary[] {
    return [...this.members].map((member) => member.summary);
  }

  /** Takes a follower in, or throws. */
  admit(call: FollowCall, { version, address }: pb.FollowerHello__Output): void {
    if (version !== VERSION) {
      const isNewer = version.localeCompare(VERSION, "en", { numeric: true }) > 0;
      const problem = `The lead runs Rigline ${VERSION}, and the follower ${version}.`;
      throw conflict(`${problem} Upgrade the ${isNewer ? "lead" : "follower"}.`);
    }
    const snapshots = this.store.curricula().map(({ name }) => snapshotOf(this.store, name));
    const member: Member = new Member(call, address, this.options, () =>
      this.members.delete(member),
    );
    call.on("data", ({ episodes }: pb.FollowRequest__Output) => {
      if (!episodes) return;
      const published: Promise<void> = this.publish(member, episodes).then(
        () => void this.publishing.delete(published),
      );
      this.publishing.add(published);
    });
    this.members.add(member);
    this.send(member, snapshots);
    this.options.log.info(`The follower ${member.name} has joined.`);
  }

  /** Returns once every follower draws from the current epochs, or after a timeout. */
  async spread(): Promise<void> {
    await this.waitFor([...this.members].map(({ caughtUp }) => caughtUp));
  }

  /** Returns once the followers' episodes so far are published here, or after a timeout. */
  async collect(curriculum: Curriculum): Promise<void> {
    const open = new Set<string>();
    await this.waitFor(
      [...this.members].map(async (member) => {
        for (const name of (await member.ask({ collect: true }))?.openCurricula ?? [])
          open.add(name);
      }),
    );
    curriculum.hasLanesOnFollowers = open.has(curriculum.name);
    await this.waitFor([...this.publishing]);
  }

  /** Rollouts for one round of the rigger, shared with the present followers until it is ended. */
  share(curriculum: Curriculum, signal: AbortSignal): SharedRound {
    const round = new SharedRound(++this.rounds, curriculum, [...this.members], this.options);
    signal.addEventListener("abort", () => round.end(), { once: true });
    return round;
  }

  async close(): Promise<void> {
    for (const member of this.members) member.drop();
  }

  private async waitFor(work: readonly Promise<unknown>[]): Promise<void> {
    if (work.length > 0) await within(PATIENT_BEATS * this.options.beatMs, Promise.all(work));
  }

  private send(member: Member, snapshots: EpochSnapshot[]): void {
    member.caughtUp = member
      .ask({ snapshots: { snapshots } })
      .then((answer) => answer && member.note("epochs", answer.problem));
  }

  private async publish(member: Member, batch: pb.FollowerEpisodes__Output): Promise<void> {
    const { curriculum: name, environment } = batch;
    try {
      const curriculum = await this.curricula.get(name);
      if (curriculum.target.ref.id !== environment)
        throw conflict(
          `They were played in ${environment}, but the curriculum's environment is ${curriculum.target.ref.id}.`,
        );
      const sets = new Map(curriculum.epoch.lessons.map(({ set }) => [set.hash, set]));
      const episodes: Episode[] = [];
      for (const episode of batch.episodes) {
        const set = sets.get(episode.wrapperSet) ?? (await this.oldSet(curriculum, episode));
        sets.set(set.hash, set);
        episodes.push(decodeEpisode(episode, set));
      }
      member.tally.episodes += episodes.length;
      member.note(`episodes of ${name}`, "");
      this.events.next({ type: "episodes", curriculum: name, environment, episodes });
    } catch (error) {
      member.note(
        `episodes of ${name}`,
        `Its episodes of "${name}" were ignored. ${messageOf(error)}`,
      );
    }
  }

  private oldSet({ name, target }: Curriculum, { wrapperSet }: { wrapperSet: string }) {
    return loadOnce(this.oldSets, `${wrapperSet} ${name}`, async () =>
      compileWrappers(this.store.wrapperSet(wrapperSet), target),
    );
  }
}
