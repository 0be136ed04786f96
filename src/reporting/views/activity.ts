import { createHistogram, type Histogram } from "node:perf_hooks";
import { abridged } from "../../util/text.js";

const TICK_MS = 1000;
const TICKS_KEPT = 300;
const MAX_CAUSES = 20;
const MAX_STREAMS = 200;
const MAX_CAUSE_LENGTH = 2000;

/** `problems` is empty while the server is healthy. */
export type ServerView = ReturnType<TrainerActivity["view"]> & {
  version: string;
  problems: readonly string[];
  workers: number;
  memoryBytes: number;
};

/** Milliseconds for one step of a batch. */
type Latency = { p50: number; p99: number };
type Second = { at: string; stepsPerSecond: number; latency: Latency | null; faults: number };
type Origin = { environment: string; curriculum: string | null };
type Stream = Origin & { lanes: number; openedAt: string };
type RecentFault = Origin & { at: string; cause: string | null; count: number };

export interface ShownStream {
  faulted(faults: readonly { readonly cause: string }[]): void;
  closed(): void;
}

/** What a server's trainers are doing, and have done in the last minutes. */
export class TrainerActivity {
  readonly startedAt = new Date().toISOString();
  private readonly streams = new Set<Stream>();
  private readonly totals = { steps: 0, episodes: 0, faults: 0 };
  /** In microseconds: since the server started, and since the last tick. */
  private readonly latencies = createHistogram();
  private readonly recentLatencies = createHistogram();
  private last = { ...this.totals, at: performance.now() };
  private readonly history: Second[] = [];
  private readonly faults = new Map<string, RecentFault>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();

  get isBusy(): boolean {
    return this.totals.steps > this.last.steps || (this.history.at(-1)?.stepsPerSecond ?? 0) > 0;
  }

  countSteps(steps: number): void {
    this.totals.steps += steps;
  }

  noteStep(lanes: number, ms: number): void {
    this.countSteps(lanes);
    const microseconds = Math.max(1, Math.ceil(ms * 1000));
    this.latencies.record(microseconds);
    this.recentLatencies.record(microseconds);
  }

  noteEpisodes(count: number): void {
    this.totals.episodes += count;
  }

  noteStream(opened: Omit<Stream, "openedAt">): ShownStream {
    const stream = { ...opened, openedAt: new Date().toISOString() };
    this.streams.add(stream);
    return {
      faulted: (faults) => {
        for (const { cause } of faults) this.noteFault(stream, abridged(cause, MAX_CAUSE_LENGTH));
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
      /** The last minutes, oldest first, a second apart. */
      history: this.history,
      /** Distinct causes, latest first. */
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
    const { totals, recentLatencies, last, history } = this;
    const now = performance.now();
    history.push({
      at: new Date().toISOString(),
      stepsPerSecond: Math.round(((totals.steps - last.steps) * 10_000) / (now - last.at)) / 10,
      latency: latencyOf(recentLatencies),
      faults: totals.faults - last.faults,
    });
    if (history.length > TICKS_KEPT) history.shift();
    recentLatencies.reset();
    this.last = { ...totals, at: now };
  }
}

function latencyOf(histogram: Histogram): Latency | null {
  const ms = (percentile: number) =>
    Number((histogram.percentile(percentile) / 1000).toPrecision(3));
  return histogram.count > 0 ? { p50: ms(50), p99: ms(99) } : null;
}
