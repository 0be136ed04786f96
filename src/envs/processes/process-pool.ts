import { unavailable } from "../../core/errors.js";
import { Reaper } from "./reaper.js";
import type { WorkerProcess } from "./worker-process.js";

/** The most lanes that get a process each, where their environment has not asked for that. */
export const MAX_UNDECLARED_PROCESSES = 128;

const IDLE_MS = 60_000;

interface Idle<Worker> {
  readonly family: string;
  readonly worker: Worker;
  readonly timer: NodeJS.Timeout;
}

/**
 * Keeps track of worker processes, so that none outlives the server. One that is handed back waits
 * a while for the next stream, since imports are slow.
 */
export class ProcessPool<Worker extends WorkerProcess> {
  private readonly reaper = new Reaper();
  private readonly running = new Set<Worker>();
  private idle: Idle<Worker>[] = [];
  private closed = false;

  constructor(private readonly maxIdle: number) {}

  get size(): number {
    return this.running.size;
  }

  /** A worker is reused only within one `family`, so that different users' modules never share a process. */
  takeIdle(family: string): Worker | undefined {
    const waiting = this.idle.findLast((each) => each.family === family && each.worker.isUsable);
    return waiting && this.wake(waiting);
  }

  start(create: () => Worker): Worker {
    if (this.closed) throw unavailable("The server is shutting down.");
    const worker = create();
    worker.onGroups = () => this.tellReaper();
    this.running.add(worker);
    this.tellReaper();
    void worker.exited.then(() => this.running.delete(worker));
    return worker;
  }

  /** Takes back a worker whose environments are closed. */
  async giveBack(family: string, worker: Worker): Promise<void> {
    // Stopping it is also what ends any process that its environments left behind.
    if (this.closed || worker.trackDescendants() > 0) return worker.stop();
    const timer = setTimeout(() => void this.wake(entry).stop(), IDLE_MS).unref();
    const entry = { family, worker, timer };
    this.idle.push(entry);
    const [oldest] = this.idle;
    if (oldest && this.idle.length > this.maxIdle) void this.wake(oldest).stop();
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const entry of this.idle) this.wake(entry);
    await Promise.all([...this.running].map((worker) => worker.stop()));
    await this.reaper.close();
  }

  private tellReaper(): void {
    this.reaper.watch([...this.running].flatMap((worker) => worker.groups));
  }

  private wake(entry: Idle<Worker>): Worker {
    clearTimeout(entry.timer);
    this.idle = this.idle.filter((each) => each !== entry);
    return entry.worker;
  }
}
