import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { RiglineError } from "../../core/errors.js";
import { PACKAGE_ROOT } from "../../wire/definitions.js";
import { Worker } from "./worker.js";

export interface PoolOptions {
  /** By default RIGLINE_PYTHON, else the checkout's `.venv`, else `python3`. */
  readonly python?: string | undefined;
  /** The most workers that one stream's lanes are spread over. */
  readonly workers?: number | undefined;
}

const MOST_DEFAULT_WORKERS = 16;
const IDLE_MS = 60_000;
const UNLOAD_MS = 2000;

interface Idle {
  readonly family: string;
  readonly worker: Worker;
  readonly timer: NodeJS.Timeout;
}

/** Starts and stops Python workers. One that is handed back waits a while, since imports are slow. */
export class WorkerPool {
  readonly workersPerStream: number;
  private readonly python: string;
  private readonly running = new Set<Worker>();
  private idle: Idle[] = [];
  private closed = false;

  constructor({ python, workers }: PoolOptions) {
    const ownPython = join(PACKAGE_ROOT, ".venv", "bin", "python");
    this.python =
      python ?? (process.env.RIGLINE_PYTHON || (existsSync(ownPython) ? ownPython : "python3"));
    this.workersPerStream = workers ?? Math.min(availableParallelism(), MOST_DEFAULT_WORKERS);
  }

  /** A worker is reused only within one `family`, so that users' modules do not meet. */
  take(family: string): Worker {
    if (this.closed) throw new RiglineError("unavailable", "The server is shutting down.");
    const waiting = this.idle.findLast((each) => each.family === family && !each.worker.failure);
    if (waiting) return this.wake(waiting);
    const worker = new Worker(this.python);
    this.running.add(worker);
    void worker.exited.then(() => this.running.delete(worker));
    return worker;
  }

  async giveBack(family: string, worker: Worker): Promise<void> {
    const stuck = setTimeout(() => void worker.stop(), UNLOAD_MS);
    const unloaded = await worker.ask({ unload: true }).then(Boolean, () => false);
    clearTimeout(stuck);
    if (!unloaded || this.closed) return worker.stop();
    const timer = setTimeout(() => void this.wake(entry).stop(), IDLE_MS).unref();
    const entry = { family, worker, timer };
    this.idle.push(entry);
    const [oldest] = this.idle;
    if (oldest && this.idle.length > 2 * this.workersPerStream) void this.wake(oldest).stop();
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const entry of this.idle) this.wake(entry);
    await Promise.all([...this.running].map((worker) => worker.stop()));
  }

  private wake(entry: Idle): Worker {
    clearTimeout(entry.timer);
    this.idle = this.idle.filter((each) => each !== entry);
    return entry.worker;
  }
}
