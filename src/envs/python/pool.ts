import { availableParallelism } from "node:os";
import {
  DEFAULT_START_TIMEOUT,
  DEFAULT_STEP_TIMEOUT,
  type DeadlineOptions,
} from "../../core/deadlines.js";
import { lruCache } from "../../util/cache.js";
import type { Isolation__Output as Isolation } from "../../wire/generated/rigline/worker/v1/Isolation.js";
import { ProcessPool } from "../processes/process-pool.js";
import { defaultPython, type VariableOptions, workerVariables } from "../processes/variables.js";
import type { Deadlines } from "../processes/watchdog.js";
import { PythonWorker } from "./worker.js";

export interface PoolOptions extends DeadlineOptions, VariableOptions {
  /** By default RIGLINE_PYTHON, else the checkout's `.venv`, else `python3`. */
  readonly python?: string | undefined;
  /** The most workers that one stream's lanes are spread over. */
  readonly workers?: number | undefined;
  /** A worker that has gained this many megabytes is replaced between episodes. */
  readonly workerGrowthMb?: number | undefined;
  /** Gets a warning for each worker that is replaced. */
  readonly log?: { warn(message: string): void } | undefined;
}

const MAX_DEFAULT_WORKERS = 16;
const DEFAULT_GROWTH_MB = 2048;
const UNLOAD_MS = 2000;

/** Every worker must hash strings alike, or a set's order would depend on the lane's worker. */
function hashSeed(): string {
  const { PYTHONHASHSEED: chosen } = process.env;
  return chosen && chosen !== "random" ? chosen : "0";
}

/** Starts and stops Python workers. */
export class WorkerPool {
  readonly workersPerStream: number;
  readonly growthLimit: number;
  /** What each environment's first load found, so that it is probed only once, or after an edit. */
  readonly isolations = lruCache<Isolation>(1024);
  private readonly python: string;
  private readonly processes: ProcessPool<PythonWorker>;

  constructor(private readonly options: PoolOptions) {
    const { python, workers, workerGrowthMb = DEFAULT_GROWTH_MB } = options;
    this.growthLimit = workerGrowthMb;
    this.python = python ?? defaultPython();
    this.workersPerStream = workers ?? Math.min(availableParallelism(), MAX_DEFAULT_WORKERS);
    this.processes = new ProcessPool(2 * this.workersPerStream);
  }

  get size(): number {
    return this.processes.size;
  }

  deadlines(stepTimeout: number | undefined): Deadlines {
    return {
      step: stepTimeout ?? this.options.stepTimeout ?? DEFAULT_STEP_TIMEOUT,
      start: this.options.startTimeout ?? DEFAULT_START_TIMEOUT,
    };
  }

  warn(message: string): void {
    this.options.log?.warn(message);
  }

  take(family: string): PythonWorker {
    const { python, options, processes } = this;
    const variables = { ...workerVariables(options), PYTHONHASHSEED: hashSeed() };
    const create = () => new PythonWorker(python, variables);
    return processes.takeIdle(family) ?? processes.start(create);
  }

  async giveBack(family: string, worker: PythonWorker): Promise<void> {
    worker.trackDescendants();
    const stuck = setTimeout(() => void worker.stop(), UNLOAD_MS);
    const unloaded = await worker.ask({ unload: true }).then(Boolean, () => false);
    clearTimeout(stuck);
    const isFit = unloaded && worker.growth <= this.growthLimit;
    await (isFit ? this.processes.giveBack(family, worker) : worker.stop());
  }

  close(): Promise<void> {
    return this.processes.close();
  }
}
