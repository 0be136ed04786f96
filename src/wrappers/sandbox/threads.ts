/** Shares the sandbox's threads among streams. */

import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { getOrSet } from "../../util/cache.js";
import type { CompileError, CompileRequest, Program, RunReply, RunRequest } from "./protocol.js";
import { KILL_AFTER_MS, Thread } from "./thread.js";

/** More than the cores of a small machine, so that a few stuck calls hold up nobody else. */
export const MAX_THREADS = Math.min(8, Math.max(4, availableParallelism()));
export const THREADS_PER_STREAM = Math.floor(MAX_THREADS / 2);

/** How long a stream stays on the low-priority threads after its code last hit a limit, or came near one. */
const QUARANTINE_MS = 60_000;
/** After a call is stopped, its stream waits this many times as long, since a new thread is costly. */
const REST = 3;
/** A new stream's first calls get this time limit, and run again at low priority if they exceed it. */
const PROBATION = { calls: 32, allowanceMs: 5 };
/** A thread holds all the memory that any call has touched, so a spare one ends after this long idle. */
export const IDLE_MS = 5000;

/** A request takes whichever thread is free first, so a slow start of a new one delays nobody. */
class Pool {
  private idle: Thread[] = [];
  private readonly waiting: { resolve(thread: Thread): void; reject(error: unknown): void }[] = [];
  private busy = 0;
  private starting = 0;
  private sweep: NodeJS.Timeout | undefined;

  constructor(private readonly isLowPriority: boolean) {}

  async ask(request: RunRequest | CompileRequest): Promise<unknown> {
    const thread = await new Promise<Thread>((resolve, reject) => {
      this.waiting.push({ resolve, reject });
      this.assign();
    });
    try {
      return await thread.ask(request);
    } finally {
      this.busy--;
      this.idle.push(thread);
      this.assign();
    }
  }

  /** The common pool keeps one thread, so that a trainer that pauses does not wait for a new one. */
  private retireSpares(): void {
    this.sweep = undefined;
    const kept = this.isLowPriority || this.busy > 0 ? 0 : 1;
    for (const thread of this.idle.slice(0, this.idle.length - kept))
      if (thread.idleMs >= IDLE_MS) thread.retire();
    this.assign();
  }

  private assign(): void {
    this.idle = this.idle.filter((thread) => !thread.ended);
    if (this.idle.length > (this.isLowPriority ? 0 : 1))
      this.sweep ??= setTimeout(() => this.retireSpares(), IDLE_MS / 5).unref();
    while (this.waiting.length > 0 && this.idle.length > 0) {
      this.busy++;
      this.waiting.shift()?.resolve(this.idle.pop() as Thread);
    }
    while (this.starting < Math.min(this.waiting.length, MAX_THREADS - this.busy)) void this.grow();
  }

  private async grow(): Promise<void> {
    this.starting++;
    try {
      const thread = await Thread.start(this.isLowPriority);
      this.idle.push(thread);
    } catch (error) {
      this.waiting.shift()?.reject(error);
    }
    this.starting--;
    this.assign();
  }
}

const [general, quarantine] = [new Pool(false), new Pool(true)];

/** Where one stream's code runs on a shared server. */
class StreamScheduler {
  private readonly slots = pLimit(THREADS_PER_STREAM);
  private readonly slotsApart = pLimit(1);
  private apartUntil = 0;
  private restsUntil = 0;
  private callsToProve = PROBATION.calls;

  ask(request: RunRequest): Promise<RunReply> {
    return this.slots(async () => {
      const reply = await this.run(request);
      if (reply.runaway || reply.isHeavy) this.apartUntil = performance.now() + QUARANTINE_MS;
      return reply;
    });
  }

  private async run(request: RunRequest): Promise<RunReply> {
    if (performance.now() >= this.apartUntil) {
      if (this.callsToProve <= 0) return (await general.ask(request)) as RunReply;
      const reply = (await general.ask({
        ...request,
        allowanceMs: PROBATION.allowanceMs,
      })) as RunReply;
      this.callsToProve -= reply.runaway ? 1 : reply.answers.length;
      if (!reply.runaway) return reply;
    }
    return this.slotsApart(() => this.runApart(request));
  }

  private async runApart(request: RunRequest): Promise<RunReply> {
    // A request with an allowance finishes a batch, whose fault should not wait.
    const restMs = request.allowanceMs === undefined ? this.restsUntil - performance.now() : 0;
    if (restMs > 0) await sleep(restMs);
    const reply = (await quarantine.ask(request)) as RunReply;
    const wastedMs = Math.min(reply.runaway?.wastedMs ?? 0, KILL_AFTER_MS);
    this.restsUntil = Math.max(this.restsUntil, performance.now() + REST * wastedMs);
    return reply;
  }
}

let schedulers: WeakMap<object, StreamScheduler> | undefined;

/**
 * For a shared server. No stream takes more than half the threads, however its lanes step, and one
 * whose code runs away or is heavy moves to other threads, which yield to everything else.
 */
export function isolateStreams(): void {
  schedulers ??= new WeakMap();
}

/** Sends one request to a sandbox thread. If the thread had to be ended, there is only a runaway. */
export function ask(request: RunRequest, stream: object): Promise<RunReply>;
export function ask(request: CompileRequest): Promise<Program | CompileError | RunReply>;
export function ask(request: RunRequest | CompileRequest, stream?: object): Promise<unknown> {
  if (!stream || !schedulers) return general.ask(request);
  return getOrSet(schedulers, stream, () => new StreamScheduler()).ask(request as RunRequest);
}
