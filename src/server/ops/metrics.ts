import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { RigEvent } from "../../curriculum/events.js";
import type { Catalog } from "../../envs/catalog.js";
import { outcomeOf } from "../../lanes/episode.js";
import type { TrainerActivity } from "../../reporting/views/activity.js";
import { OUTCOMES } from "../../store/episodes.js";
import { at, groupBy } from "../../util/arrays.js";
import { VERSION } from "../../wire/definitions.js";
import type { Quotas } from "../access/quotas.js";
import { errorCounts } from "../grpc/calls.js";
import { type Health, PROBLEMS } from "./health.js";

const BUCKETS = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60];
const PROBE_MS = 100;

/** Makes metrics in a registry of their own, so that servers in one process do not share counts. */
function newRegistry() {
  const registry = new Registry();
  const registers = [registry];
  return {
    registry,
    counter: (name: string, help: string, ...labelNames: string[]) =>
      new Counter({ name, help, labelNames, registers }),
    gauge: (name: string, help: string, ...labelNames: string[]) =>
      new Gauge({ name, help, labelNames, registers }),
    histogram: (name: string, help: string) =>
      new Histogram({ name, help, buckets: BUCKETS, registers }),
  };
}

function runningCounts() {
  const { registry, counter, gauge, histogram } = newRegistry();
  return {
    registry,
    calls: counter("rigline_calls_total", "Calls that have ended.", "call", "status"),
    openCalls: gauge("rigline_open_calls", "Calls in progress.", "call"),
    refusals: counter("rigline_refusals_total", "Calls that were refused.", "code"),
    episodes: counter(
      "rigline_episodes_total",
      "Training episodes that have ended.",
      "curriculum",
      "outcome",
    ),
    epochs: counter("rigline_epochs_total", "Epochs that have started.", "curriculum", "origin"),
    stepSeconds: histogram("rigline_step_seconds", "Time for one step of a batch."),
    lagSeconds: histogram("rigline_event_loop_lag_seconds", "Delay of the server's event loop."),
  };
}

/** What a server counts while it has a metrics address or a dashboard. */
export class Metrics {
  /** Set by a dashboard. */
  activity: TrainerActivity | undefined;
  readonly counts = runningCounts();
  private steps = 0;
  private lastProbe = performance.now();
  private readonly probes = setInterval(() => this.probe(), PROBE_MS).unref();

  /** With only a dashboard, it skips the work for each batch that only Prometheus needs. */
  constructor(private readonly isScraped: boolean) {}

  /** `started` is from `performance.now()`. */
  noteStep(lanes: number, started: number): void {
    this.steps += lanes;
    const ms = performance.now() - started;
    if (this.isScraped) this.counts.stepSeconds.observe(ms / 1000);
    this.activity?.noteStep(lanes, ms);
  }

  /** Steps under a lease have no latency that the server could measure. */
  noteLeasedSteps(steps: number): void {
    this.steps += steps;
    this.activity?.countSteps(steps);
  }

  noteEvent(event: RigEvent): void {
    const { curriculum = "" } = event;
    if (event.type === "epoch") this.counts.epochs.labels(curriculum, event.origin).inc();
    if (event.type !== "episodes") return;
    this.activity?.noteEpisodes(event.episodes.length);
    if (!this.isScraped) return;
    for (const [outcome, { length }] of groupBy(event.episodes, outcomeOf))
      this.counts.episodes.labels(curriculum, at(OUTCOMES, outcome)).inc(length);
  }

  /** The running counts, and a reading of everything else taken now. */
  text(quotas: Quotas, catalog: Catalog, health: Health): Promise<string> {
    const { registry, counter, gauge } = newRegistry();
    gauge("rigline_info", "The server's version, as a label.", "version").labels(VERSION).set(1);
    const problems = gauge("rigline_problem", "1 while the server has this problem.", "problem");
    for (const each of PROBLEMS) problems.labels(each).set(Number(health.problems.includes(each)));
    const errors = counter("rigline_errors_total", "Errors sent to clients.", "code");
    for (const [code, count] of errorCounts) errors.labels(code).inc(count);
    gauge("rigline_streams", "Open streams.").set(quotas.held.streams);
    gauge("rigline_lanes", "Lanes of open streams.").set(quotas.held.total_lanes);
    counter("rigline_steps_total", "Training steps, over all lanes.").inc(this.steps);
    gauge("rigline_workers", "Worker processes, idle ones included.").set(catalog.workerCount);
    const { rss, heapUsed, external } = process.memoryUsage();
    const { user, system } = process.cpuUsage();
    gauge("process_resident_memory_bytes", "Resident memory, without the workers'.").set(rss);
    gauge("nodejs_heap_size_used_bytes", "Used size of the JavaScript heap.").set(heapUsed);
    gauge("nodejs_external_memory_bytes", "Size of the buffers outside the heap.").set(external);
    counter("process_cpu_seconds_total", "CPU time, without the workers'.").inc(
      (user + system) / 1e6,
    );
    gauge("process_start_time_seconds", "Start, in Unix time.").set(performance.timeOrigin / 1000);
    return Registry.merge([this.counts.registry, registry]).metrics();
  }

  close(): void {
    clearInterval(this.probes);
  }

  private probe(): void {
    const now = performance.now();
    this.counts.lagSeconds.observe(Math.max(0, now - this.lastProbe - PROBE_MS) / 1000);
    this.lastProbe = now;
  }
}
