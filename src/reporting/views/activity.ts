import { sum } from "../../util/arrays.js";
import type { Latency, ServerView } from "../api/server.js";

const TICK_MS = 1000;
const TICKS_KEPT = 300;
const MAX_CAUSES = 20;
const MAX_STREAMS = 200;
const MAX_CAUSE_LENGTH = 2000;

/** From a microsecond to over an hour, each bucket about 9% wider than the last. */
const BUCKETS_A_DOUBLING = 8;
const BUCKETS = 32 * BUCKETS_A_DOUBLING;

type Stream = ServerView["streams"][number];
type RecentFault = ServerView["recentFaults"][number];

export interface ShownStream {
  faulted(faults: readonly { readonly cause: string }[]): void;
  closed(): void;
}

/** What a server's trainers are doing, and have done in the last minutes. */
export class TrainerActivity {
  readonly startedAt = new Date().toISOString();
  private readonly streams = new Set<Stream>();
  private readonly totals = { steps: 0, episodes: 0, faults: 0 };
  private readonly latencies = new Float64Array(BUCKETS);
  private last = { ...this.totals, latencies: this.latencies.slice(), at: performance.now() };
  private readonly history: ServerView["history"][number][] = [];
  private readonly faults = new Map<string, RecentFault>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();

  get isBusy(): boolean {
    return this.totals.steps > this.last.steps || (this.history.at(-1)?.stepsPerSecond ?? 0) > 0;
  }

  noteStep(lanes: number, ms: number): void {
    this.totals.steps += lanes;
    const bucket = Math.ceil(Math.log2(Math.max(1, ms * 1000)) * BUCKETS_A_DOUBLING);
    (this.latencies[Math.min(bucket, BUCKETS - 1)] as number)++;
  }

  noteEpisodes(count: number): void {
    this.totals.episodes += count;
  }

  noteStream(opened: Omit<Stream, "openedAt">): ShownStream {
    const stream = { ...opened, openedAt: new Date().toISOString() };
    this.streams.add(stream);
    return {
      faulted: (faults) => {
        for (const { cause } of faults) this.noteFault(stream, abridged(cause));
      },
      closed: () => void this.streams.delete(stream),
    };
  }

  /** A cause may quote its task, and only a curriculum's training lanes are sure to hold none that is held out. */
  view(seesHeldOut: boolean) {
    const screened = (fault: RecentFault) =>
      seesHeldOut || fault.curriculum !== null ? fault : { ...fault, cause: null };
    return {
      startedAt: this.startedAt,
      streams: [...this.streams].slice(0, MAX_STREAMS),
      streamsLeftOut: Math.max(0, this.streams.size - MAX_STREAMS),
      ...this.totals,
      latency: latencyOf(this.latencies),
      history: this.history,
      recentFaults: [...this.faults.values()].reverse().map(screened),
    };
  }

  close(): void {
    clearInterval(this.timer);
  }

  private noteFault({ environment, curriculum }: Stream, cause: string): void {
    const { faults } = this;
    const key = JSON.stringify([environment, curriculum, cause]);
    const count = (faults.get(key)?.count ?? 0) + 1;
    this.totals.faults++;
    faults.delete(key);
    faults.set(key, { at: new Date().toISOString(), environment, curriculum, cause, count });
    if (faults.size > MAX_CAUSES) faults.delete(faults.keys().next().value as string);
  }

  private tick(): void {
    const { totals, latencies, last, history } = this;
    const now = performance.now();
    history.push({
      at: new Date().toISOString(),
      stepsPerSecond: Math.round(((totals.steps - last.steps) * 10_000) / (now - last.at)) / 10,
      latency: latencyOf(
        latencies.map((count, bucket) => count - (last.latencies[bucket] as number)),
      ),
      faults: totals.faults - last.faults,
    });
    if (history.length > TICKS_KEPT) history.shift();
    this.last = { ...totals, latencies: latencies.slice(), at: now };
  }
}

/** A traceback ends with its cause, so the middle is cut. */
function abridged(cause: string): string {
  const half = MAX_CAUSE_LENGTH / 2;
  return cause.length <= MAX_CAUSE_LENGTH
    ? cause
    : `${cause.slice(0, half)}\n...\n${cause.slice(-half)}`;
}

function latencyOf(counts: Float64Array): Latency | null {
  const total = sum(counts);
  const quantile = (share: number) => {
    let seen = 0;
    const bucket = counts.findIndex((count) => {
      seen += count;
      return seen >= share * total;
    });
    return Number((2 ** (bucket / BUCKETS_A_DOUBLING) / 1000).toPrecision(3));
  };
  return total > 0 ? { p50: quantile(0.5), p99: quantile(0.99) } : null;
}
