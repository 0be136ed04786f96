import { type Batch, spreadRows } from "../../core/batch.js";
import type { Awaitable, Environment, Start } from "../../core/environment.js";
import { Frame } from "../../core/frame.js";
import { parseObject } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import type { NamedTasks } from "../../core/tasks.js";
import { takeScratchRows } from "../../wire/fast-path/buffers.js";
import { tickFor } from "../processes/watchdog.js";
import { after, CONSTRUCTOR, limitsOf, type RunningCall } from "../single/copies.js";
import type { Copy } from "../single/interface.js";
import { lift } from "../single/lift.js";
import type { ActivityWriter } from "./activity.js";
import { takeChanges } from "./frame-changes.js";
import { loadFactory } from "./import.js";
import {
  type CallResult,
  type Module,
  type Opened,
  QUERY_METHODS,
  type QueryMethod,
} from "./messages.js";

/** A process that has grown by more than this serves no other stream. */
const MAX_GROWTH_BYTES = 512 * 2 ** 20;

interface Hosted {
  readonly environment: Environment;
  readonly frame: Frame;
  readonly heartbeat: NodeJS.Timeout;
}

export type ModuleRequest = readonly [id: number, method: keyof ModuleHost, ...args: unknown[]];

/** Runs one environment at a time, within a `js:` module's process. The server calls each public method. */
export class ModuleHost {
  private hosted: Hosted | undefined;
  /** As things stood once the module had been imported. */
  private baseline: { readonly resources: number; readonly bytes: number } | undefined;
  private sentTasks: NamedTasks | undefined;
  private closing: Awaitable<void> | undefined;
  private unfinishedBuilds = 0;

  constructor(private readonly activity: ActivityWriter) {}

  ping(): true {
    return true;
  }

  async open(module: Module): Promise<Opened> {
    const { id, path, kwargs, laneCount, renderMode, stepTimeout, deadlines } = module;
    const factory = await loadFactory(id, path);
    this.baseline ??= { resources: await countResources(), bytes: process.memoryUsage.rss() };
    let first: Copy | undefined;
    const build = async (_lane: number, own?: string) => {
      this.unfinishedBuilds++;
      try {
        // Parsed for each copy, so that copies never share a mutable argument.
        const copy = await factory(parseObject(own || kwargs, "env_kwargs"));
        first ??= copy;
        return copy;
      } finally {
        this.unfinishedBuilds--;
      }
    };
    const source = {
      name: id,
      build,
      takesKwargs: true,
      stepTimeout,
      deadlines,
      onCall: this.note,
    };
    const environment = await lift(source, laneCount, renderMode);
    const { tasks, ...description } = environment.description;
    const limits = limitsOf(source, first as Copy);
    const tick = tickFor({ step: limits.step.seconds, start: limits.start.seconds });
    this.hosted = {
      environment,
      frame: new Frame(description.observationSpace, laneCount),
      heartbeat: setInterval(() => this.note(undefined), tick * 1000).unref(),
    };
    const isSent = tasks !== undefined && tasks === this.sentTasks;
    this.sentTasks = tasks;
    return {
      description,
      tasks: isSent ? "as before" : tasks?.all,
      offers: [...QUERY_METHODS, "render" as const].filter((method) => environment[method]),
      ownProcess: first?.ownProcess,
      limits,
    };
  }

  reset(lanes: readonly number[], starts: readonly Start[]): Awaitable<CallResult> {
    const { environment, frame } = this.current;
    return after(environment.reset(lanes, starts, frame), () => observed(frame, lanes));
  }

  step(lanes: readonly number[], actions: Batch): Awaitable<CallResult> {
    const { environment, frame } = this.current;
    const byLane = spreadRows(actions, lanes, frame.laneCount);
    return after(environment.step(lanes, byLane, frame), () => observed(frame, lanes));
  }

  async restore(lanes: readonly number[], snapshots: readonly Uint8Array[]): Promise<CallResult> {
    const { environment, frame } = this.current;
    await environment.restore?.(lanes, snapshots, frame);
    return { changes: takeChanges(frame, lanes) };
  }

  async reseed(lanes: readonly number[], seeds: readonly Seed[]): Promise<CallResult> {
    const { environment, frame } = this.current;
    await environment.reseed?.(lanes, seeds, frame);
    return { changes: takeChanges(frame, lanes) };
  }

  async ask(lanes: readonly number[], question: QueryMethod): Promise<CallResult> {
    const { environment, frame } = this.current;
    const answers = (await environment[question]?.(lanes, frame)) ?? [];
    return { answers, changes: takeChanges(frame, lanes) };
  }

  render(lanes: readonly number[]): Awaitable<readonly string[]> {
    return this.current.environment.render?.(lanes) ?? [];
  }

  /** Returns whether the process can be reused for another stream. */
  async close(): Promise<boolean> {
    const { hosted } = this;
    this.hosted = undefined;
    // The server may end the process while an earlier call of this is under way.
    this.closing = hosted?.environment.close() ?? this.closing;
    await this.closing;
    clearInterval(hosted?.heartbeat);
    return this.isFit();
  }

  async isFit(): Promise<boolean> {
    const { baseline } = this;
    // A timer or a socket that a copy left behind would run during the next stream.
    return (
      baseline !== undefined &&
      (await countResources()) <= baseline.resources &&
      process.memoryUsage.rss() <= baseline.bytes + MAX_GROWTH_BYTES
    );
  }

  private get current(): Hosted {
    return this.hosted as Hosted;
  }

  private readonly note = (call: RunningCall | undefined): void =>
    this.activity.note(call, call ? call.what === CONSTRUCTOR : this.unfinishedBuilds > 0);
}

function observed(frame: Frame, lanes: readonly number[]): CallResult {
  const observations = takeScratchRows(frame.observations, lanes);
  return { observations, changes: takeChanges(frame, lanes) };
}

/** What keeps the event loop busy, once that which has just finished is off the list. */
async function countResources(): Promise<number> {
  await new Promise(setImmediate);
  return process.getActiveResourcesInfo().length;
}
