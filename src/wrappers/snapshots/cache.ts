import { LRUCache } from "lru-cache";
import type { Batch } from "../../core/batch.js";
import type { Start } from "../../core/environment.js";
import type { Fault } from "../../core/frame.js";
import { type Json, stringifyJson } from "../../core/json.js";
import { Fingerprint } from "../../core/row-hash.js";
import { lruCache } from "../../util/cache.js";
import type { EpisodeAccount } from "../bare.js";

const MAX_BYTES = 64 << 20;
const MAX_SNAPSHOT_BYTES = MAX_BYTES / 8;
const MAX_SNAPSHOTS = 16_384;
/** Restoring this many bytes takes about as long as a step of a cheap environment. */
const BYTES_PER_STEP = 32 << 10;
/** After the first check, which comes before any restore, they grow rarer by this factor. */
const CHECK_INTERVAL_FACTOR = 4;
const RESTORES_BEFORE_SECOND_CHECK = 16;
const MAX_CRASHES = 2;

/** An environment's snapshot. One that replays within its reset keeps the account in there too. */
export interface SavedState {
  readonly state: Uint8Array;
  readonly account?: EpisodeAccount;
}

/**
 * An episode just before the last of `length` actions. That action is played after each restore, so
 * the observation and info come from a real step, and a restore that went wrong shows.
 */
export interface CachedSnapshot extends SavedState {
  readonly length: number;
  /** Digests of what the reset and the last action returned when it was taken. */
  readonly opening: number;
  readonly arrival: number;
}

/** What an episode showed before each of a Stage's actions, and a fingerprint of what it showed after them. */
export interface CachedObservations {
  readonly rows: readonly Batch[];
  readonly bytes: number;
  readonly arrival: number;
}

/** Some actions from one start, with a key for each prefix. */
export class ActionSequence {
  private static readonly prefixHashes = new WeakMap<readonly Json[], Float64Array>();
  readonly startKey: string;
  private readonly startHash: number;
  private readonly prefixHashes: Float64Array;

  constructor(
    readonly start: Start,
    readonly actions: readonly Json[],
    /** The key of the lane's changes through members, after which the same start may differ. */
    changesKey?: string,
  ) {
    this.startKey =
      JSON.stringify([String(start.seed), start.task, start.options, changesKey]) +
      (start.kwargs ?? "");
    this.startHash = addText(new Fingerprint(), this.startKey).value;
    const hash = new Fingerprint();
    this.prefixHashes =
      ActionSequence.prefixHashes.get(actions) ??
      Float64Array.from(actions, (action) => addText(hash, stringifyJson(action)).value);
    ActionSequence.prefixHashes.set(actions, this.prefixHashes);
  }

  keyOf(length: number): number {
    return (this.prefixHashes[length - 1] as number) - this.startHash;
  }
}

function addText(hash: Fingerprint, text: string): Fingerprint {
  for (let i = 0; i < text.length; i++) hash.add(text.charCodeAt(i));
  return hash.add(-1);
}

/**
 * One environment's snapshots, and how far they can be trusted. It lives in the server and not in
 * the workers, so what a start costs does not depend on which worker has the lane.
 */
export class SnapshotCache {
  /** Why Stages are replayed in full, once they are. */
  problem: string | undefined;
  /** The snapshots come from the environment's own `snapshot` and `restore`. */
  areOwn = false;
  /** Members that outlive an episode, which a restore leaves alone. Undefined before the first check. */
  lasting: readonly string[] | undefined;
  /** A snapshot is worth taking if it spares at least this many steps. */
  minGain = 1;
  /** Whether a check plays further actions after the Stage. A fault in those turns this off. */
  mayPlayOn = true;
  /** Made at first use, since it allocates room for every entry. */
  private snapshots: LRUCache<number, CachedSnapshot> | undefined;
  /** Only for lanes that ask for their Stages' observations. */
  private observations: LRUCache<number, CachedObservations> | undefined;
  private readonly starts = lruCache<true>(MAX_SNAPSHOTS);
  private restores = 0;
  private crashes = 0;
  private nextCheckAt = 0;

  get isCheckDue(): boolean {
    return this.restores >= this.nextCheckAt;
  }

  get restoresBeforeCheck(): number {
    return Math.max(0, this.nextCheckAt - this.restores);
  }

  noteRestore(): void {
    this.restores++;
  }

  notePassedCheck(lasting: readonly string[]): void {
    this.lasting = lasting;
    this.nextCheckAt = Math.max(
      RESTORES_BEFORE_SECOND_CHECK,
      this.restores * CHECK_INTERVAL_FACTOR,
    );
  }

  /** Notes the route's start, and says whether it has been seen before. */
  visit({ startKey }: ActionSequence): boolean {
    const isKnown = this.starts.get(startKey) === true;
    if (!isKnown) this.starts.set(startKey, true);
    return isKnown;
  }

  hasSeen({ startKey }: ActionSequence): boolean {
    return this.starts.has(startKey);
  }

  /** The snapshot of the route's longest prefix that has one. With "peek", it is kept no longer for that. */
  longest(route: ActionSequence, access: "get" | "peek" = "get"): CachedSnapshot | undefined {
    for (let length = route.actions.length; length > 1; length--) {
      const snapshot = this.snapshots?.[access](route.keyOf(length));
      if (snapshot?.length === length) return snapshot;
    }
    return undefined;
  }

  add(route: ActionSequence, snapshot: CachedSnapshot): void {
    const size = snapshot.state.length;
    if (size > MAX_SNAPSHOT_BYTES)
      this.disable(
        `A snapshot has ${size} bytes, which is over the limit of ${MAX_SNAPSHOT_BYTES}.`,
      );
    const key = route.keyOf(snapshot.length);
    if (this.problem !== undefined || this.snapshots?.has(key)) return;
    this.minGain = 1 + Math.floor(size / BYTES_PER_STEP);
    if (snapshot.length <= this.minGain) return;
    this.snapshots ??= new LRUCache({ max: MAX_SNAPSHOTS, maxSize: MAX_BYTES });
    this.snapshots.set(key, snapshot, { size: Math.max(1, size) });
  }

  observationsOf(route: ActionSequence): CachedObservations | undefined {
    return this.observations?.get(route.keyOf(route.actions.length));
  }

  addObservations(route: ActionSequence, observations: CachedObservations, size: number): void {
    this.observations ??= new LRUCache({ maxSize: MAX_BYTES });
    this.observations.set(route.keyOf(route.actions.length), observations, { size });
  }

  /** Whether these faults are crashes that may be unrelated to snapshots. Only the first few are. */
  toleratesCrash(faults: readonly (Fault | undefined)[]): boolean {
    const isLost = faults.every((fault) => fault && fault.kind !== "error");
    return isLost && ++this.crashes <= MAX_CRASHES;
  }

  /** Turns snapshots off. The first reason that is given is kept. */
  disable(problem: string): void {
    this.problem ??= problem;
    this.snapshots = this.observations = undefined;
  }
}
