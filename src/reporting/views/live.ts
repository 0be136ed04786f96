import { randomUUID } from "node:crypto";
import { contentHash } from "../../core/json.js";
import type { RigEvent, RoundProgress } from "../../curriculum/events.js";
import type { Store } from "../../store/store.js";
import type { Experiments } from "./experiments.js";

/** Stamps stay unchanged for this many times as long as the views took, which limits pages to 1% of the server's time. */
const REST = 100;
const MIN_REST_MS = 500;
const MAX_REST_MS = 5000;

/** Poll it once a second, and fetch a view again when its stamp has changed. */
export type LiveView = ReturnType<Live["view"]>;

type Stamped = readonly { readonly name: string; readonly stamp: string }[];
/** `stamp` is for the index and the lists of episodes. It changes whenever another does. */
type Stamps = {
  readonly stamp: string;
  readonly curricula: Stamped;
  readonly experiments: Stamped;
};

/** What writes to the store. */
interface StoreWriter {
  /** It changes whenever a curriculum's episodes are saved. */
  versionOf(curriculum: string): string | number;
  /** Given only by a server, of its own curricula. */
  isInRound?(curriculum: string): boolean;
}

/** Tells pages when to fetch their views again, and so decides how much they cost. */
export class Live {
  /** Views that came with another id may be of a run that has since been deleted. */
  readonly id = randomUUID();
  private readonly progress = new Map<string | undefined, RoundProgress>();
  private stamps: Stamps | undefined;
  private stampedAt = 0;
  private workMs = 0;

  constructor(
    private readonly store: Store,
    private readonly experiments: Experiments,
    private readonly writer: StoreWriter,
  ) {}

  noteEvent(event: RigEvent): void {
    if (event.type === "rigger") this.progress.set(event.curriculum, event.progress);
    if (event.type === "epoch") this.progress.delete(event.curriculum);
  }

  noteWork(ms: number): void {
    this.workMs += ms;
  }

  view() {
    const now = performance.now();
    const rest = Math.min(MAX_REST_MS, Math.max(MIN_REST_MS, REST * this.workMs));
    if (!this.stamps || now - this.stampedAt >= rest) {
      this.stamps = this.stamp();
      [this.stampedAt, this.workMs] = [now, performance.now() - now];
    }
    const curricula = this.stamps.curricula.map((each) => ({
      ...each,
      /** The rigger's round under way. */
      round: (this.writer.isInRound?.(each.name) && this.progress.get(each.name)) || null,
    }));
    return { ...this.stamps, curricula, hasServer: this.writer.isInRound !== undefined };
  }

  private stamp(): Stamps {
    const curricula = this.store.curricula().map(({ name, epoch }) => ({
      name,
      stamp: `${epoch}.${this.writer.versionOf(name)}`,
    }));
    const experiments = this.experiments.list().map(({ name, stamp }) => ({ name, stamp }));
    const newest = this.store.episodes.list({}, 1)[0]?.number ?? 0;
    return { stamp: contentHash([curricula, experiments, newest]), curricula, experiments };
  }
}
