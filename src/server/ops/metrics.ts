import { RiglineError } from "../../core/errors.js";
import type { RigEvent } from "../../curriculum/events.js";
import { outcomeOf } from "../../lanes/episode.js";
import type { Activity } from "../../reporting/views/activity.js";
import { OUTCOMES } from "../../store/episodes.js";
import { VERSION } from "../../wire/definitions.js";
import type { Context } from "../context.js";
import { errorCounts } from "../grpc/calls.js";
import type { Site } from "../http/server.js";
import { PROBLEMS } from "./health.js";
import { Histogram, PROMETHEUS_TYPE, Series } from "./prometheus.js";

const SECONDS = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60];
const PROBE_MS = 100;

const counter = (name: string, help: string, ...labels: string[]) =>
  new Series("counter", name, help, labels);
const gauge = (name: string, help: string, ...labels: string[]) =>
  new Series("gauge", name, help, labels);

/** What a server counts while it has a metrics address or a dashboard. */
export class Metrics {
  /** Set by a dashboard. */
  activity: Activity | undefined;
  readonly calls = counter("rigline_calls_total", "Calls that have ended.", "call", "status");
  readonly openCalls = gauge("rigline_open_calls", "Calls under way.", "call");
  readonly refusals = counter("rigline_refusals_total", "Calls that were not let in.", "code");
  private readonly episodes = counter(
    "rigline_episodes_total",
    "Trainers' episodes that have ended.",
    "curriculum",
    "outcome",
  );
  private readonly epochs = counter(
    "rigline_epochs_total",
    "Epochs that have started.",
    "curriculum",
    "origin",
  );
  private readonly stepSeconds = new Histogram(
    "rigline_step_seconds",
    "Time for one step of a batch.",
    SECONDS,
  );
  private readonly lagSeconds = new Histogram(
    "rigline_event_loop_lag_seconds",
    "How late the server's thread was for a timer.",
    SECONDS,
  );
  private steps = 0;
  private lastProbe = performance.now();
  private readonly probes = setInterval(() => this.probe(), PROBE_MS).unref();

  /** With only a dashboard, it skips what costs each batch and only Prometheus would read. */
  constructor(private readonly isScraped: boolean) {}

  /** `started` is from `performance.now()`. */
  noteStep(lanes: number, started: number): void {
    this.steps += lanes;
    const ms = performance.now() - started;
    if (this.isScraped) this.stepSeconds.observe(ms / 1000);
    this.activity?.noteStep(lanes, ms);
  }

  noteEvent(event: RigEvent): void {
    const { curriculum = "" } = event;
    if (event.type === "epoch") this.epochs.add([curriculum, event.origin]);
    if (event.type !== "episodes") return;
    this.activity?.noteEpisodes(event.episodes.length);
    if (!this.isScraped) return;
    const counts = [0, 0, 0, 0];
    for (const outcome of event.episodes.map(outcomeOf))
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    for (const [index, outcome] of OUTCOMES.entries()) {
      if (counts[index]) this.episodes.add([curriculum, outcome], counts[index]);
    }
  }

  text({ quotas, catalog, health }: Context): string {
    const problems = gauge("rigline_problem", "1 while the server has this problem.", "problem");
    for (const each of PROBLEMS) problems.set([each], Number(health.problems.includes(each)));
    const errors = counter("rigline_errors_total", "Errors sent to clients.", "code");
    for (const [code, count] of errorCounts) errors.set([code], count);
    const { rss, heapUsed, external } = process.memoryUsage();
    const { user, system } = process.cpuUsage();
    const all = [
      gauge("rigline_info", "Always 1.", "version").set([VERSION], 1),
      problems,
      this.calls,
      this.openCalls,
      this.refusals,
      errors,
      gauge("rigline_streams", "Open streams.").set([], quotas.held.streams),
      gauge("rigline_lanes", "Lanes of open streams.").set([], quotas.held.total_lanes),
      counter("rigline_steps_total", "Trainers' steps, over all lanes.").set([], this.steps),
      this.stepSeconds,
      this.episodes,
      this.epochs,
      gauge("rigline_workers", "Python workers, idle ones included.").set([], catalog.workerCount),
      this.lagSeconds,
      gauge("process_resident_memory_bytes", "Without the workers.").set([], rss),
      gauge("nodejs_heap_size_used_bytes", "JavaScript's heap.").set([], heapUsed),
      gauge("nodejs_external_memory_bytes", "Buffers outside the heap.").set([], external),
      counter("process_cpu_seconds_total", "Without the workers.").set([], (user + system) / 1e6),
      gauge("process_start_time_seconds", "Since 1970.").set([], performance.timeOrigin / 1000),
    ];
    return `${all.flatMap((series) => series.lines()).join("\n")}\n`;
  }

  close(): void {
    clearInterval(this.probes);
  }

  private probe(): void {
    const now = performance.now();
    this.lagSeconds.observe(Math.max(0, now - this.lastProbe - PROBE_MS) / 1000);
    this.lastProbe = now;
  }
}

export const METRICS_ROUTES = { "GET metrics": "viewer" } as const;

export function metricsSite(context: Context, metrics: Metrics): Site<keyof typeof METRICS_ROUTES> {
  return {
    routes: METRICS_ROUTES,
    routeOf({ method, path }) {
      if (method === "GET" && path === "/metrics") return "GET metrics";
      throw new RiglineError("not_found", "Only GET /metrics and /health are served here.");
    },
    answer: async () => ({
      status: 200,
      headers: { "content-type": PROMETHEUS_TYPE, "cache-control": "no-store" },
      body: metrics.text(context),
    }),
  };
}
