import { createHash } from "node:crypto";
import type { EnvironmentRef } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { stringifyJson } from "../../core/json.js";
import { allFinished, at, range } from "../../util/arrays.js";
import type { Isolation__Output as Isolation } from "../../wire/generated/rigline/worker/v1/Isolation.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import { checkLaneCount, needsProcessPerLane, ownsItsProcess } from "./isolation.js";
import type { WorkerPool } from "./pool.js";
import type { PythonWorker } from "./worker.js";

export function callableDigest({ pythonCallable }: EnvironmentRef): string | undefined {
  return pythonCallable && createHash("sha256").update(pythonCallable).digest("hex");
}

/** The Python workers that run one environment. Lanes are assigned to them in round-robin order. */
export class WorkerGroup {
  isClosed = false;
  /** Undefined until the environment's first load on this server has answered. */
  isolation: Isolation | undefined;
  private readonly family: string;
  private readonly slots: WorkerSlot[] = [];
  private laneCount = 0;
  private mayReuseWorkers = true;
  private hasAskedForProbe = false;

  constructor(
    private readonly pool: WorkerPool,
    readonly ref: EnvironmentRef,
    private readonly renderMode: string | undefined,
  ) {
    this.family = callableDigest(ref) ?? (ref.id.startsWith("gym:") ? "gym" : ref.id);
  }

  /** Starts enough workers for `laneCount` lanes, and returns the first one's reply. */
  async load(laneCount: number): Promise<Reply> {
    const { pool, ref } = this;
    this.laneCount = laneCount;
    const key = JSON.stringify([ref.id, ref.kwargs, ref.probeOptions, callableDigest(ref)]);
    this.isolation = pool.isolations.get(key);
    // The first probe decides how the other workers build their copies, so they wait for it.
    const first = await this.grow(this.isolation ? Math.min(laneCount, pool.workersPerStream) : 1);
    if (first.isolation) {
      this.isolation = first.isolation;
      pool.isolations.set(key, first.isolation);
    }
    checkLaneCount(ref.id, this.isolation, laneCount);
    const most = needsProcessPerLane(this.isolation) ? laneCount : pool.workersPerStream;
    return this.grow(Math.min(laneCount, most));
  }

  /** A copy whose state belongs to its process cannot be built anew in that process. */
  noteDiscardedCopy(worker: PythonWorker): void {
    if (ownsItsProcess(this.isolation)) for (const slot of this.slots) slot.replace(worker);
  }

  /**
   * The constructor's arguments to send with a lane's next reset. A lane that needs a process of its
   * own gets a new process for new arguments instead, which is loaded with them.
   */
  kwargsForReset(lane: number, kwargs = ""): string {
    if (!needsProcessPerLane(this.isolation)) return kwargs;
    this.slotOf(lane).useKwargs(kwargs);
    return "";
  }

  get growthLimit(): number {
    return this.pool.growthLimit;
  }

  /** Each slot's worker, unless one of them is due to be replaced. */
  fitWorkers(): PythonWorker[] | undefined {
    const workers = this.slots.flatMap((slot) => slot.fitWorker?.worker ?? []);
    return workers.length === this.slots.length ? workers : undefined;
  }

  slotOf(lane: number): WorkerSlot {
    return this.slots[lane % this.slots.length] as WorkerSlot;
  }

  /** The other lanes that run in this lane's worker. */
  neighboursOf(lane: number): number[] {
    const slot = this.slotOf(lane);
    return range(this.laneCount).filter((other) => other !== lane && this.slotOf(other) === slot);
  }

  throwIfCrashLooping(slots: Iterable<WorkerSlot>): void {
    if (!this.isClosed) for (const slot of slots) slot.throwIfCrashLooping();
  }

  /** The worker on which some lanes of one slot start their next episodes. */
  async workerFor(lanes: readonly number[]): Promise<PythonWorker> {
    if (this.isClosed) throw new RiglineError("fault", "The environment is closed.");
    const { worker, loaded } = this.slotOf(at(lanes, 0)).loadedWorkerFor(lanes);
    await loaded;
    return worker;
  }

  /** Runs `work` on a worker that can build one more copy. Afterwards the group can only be closed. */
  async withWorkerForAnotherCopy<T>(work: (worker: PythonWorker) => Promise<T>): Promise<T> {
    if (!needsProcessPerLane(this.isolation)) return work(await this.workerFor([0]));
    await this.close();
    const worker = this.pool.take(this.family);
    return work(worker).finally(() => worker.stop());
  }

  /** Stops the workers at `close`, since they may be stuck, or keep a change in a module's state. */
  preventReuse(): void {
    this.mayReuseWorkers = false;
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    // State that a closed copy leaves in its process would leak into the next copy.
    const isReusable = this.mayReuseWorkers && !needsProcessPerLane(this.isolation);
    const free = (worker: PythonWorker) =>
      isReusable ? this.pool.giveBack(this.family, worker) : worker.stop();
    await Promise.all(this.slots.flatMap((slot) => slot.release() ?? []).map(free));
  }

  private async grow(count: number): Promise<Reply> {
    for (const _ of range(Math.max(0, count - this.slots.length)))
      this.slots.push(new WorkerSlot(this.ref.id, this.pool, (kwargs) => this.startWorker(kwargs)));
    return at(await allFinished(this.slots.map((slot) => slot.loadedWorkerFor([]).loaded)), 0);
  }

  private startWorker(ownKwargs: string): LoadedWorker {
    const worker = this.pool.take(this.family);
    const { id, kwargs, pythonCallable, stepTimeout, success } = this.ref;
    const deadlines = this.pool.deadlines(stepTimeout);
    const { foundAt: lastFoundAt, buildsWithEntropy, buildsForEachSeed } = this.isolation ?? {};
    const probe = {
      stepSeconds: deadlines.step,
      startSeconds: deadlines.start,
      lastFoundAt,
      optionsJson: this.ref.probeOptions,
    };
    const load = {
      environment: {
        id,
        kwargsJson: ownKwargs || kwargs,
        pythonCallable,
        successJson: success && stringifyJson(success),
      },
      renderMode: this.renderMode,
      infoTables: true,
      probe: this.hasAskedForProbe ? null : probe,
      buildsWithEntropy,
      buildsForEachSeed,
    };
    this.hasAskedForProbe = true;
    return { worker, loaded: worker.load(load, deadlines) };
  }
}

/** Above a lane's limit of consecutive faults, so that a trainer sees those faults first. */
const MAX_CONSECUTIVE_CRASHES = 5;

/** A worker that has loaded the environment, or is loading it. */
export interface LoadedWorker {
  readonly worker: PythonWorker;
  readonly loaded: Promise<Reply>;
}

/** Keeps one worker running for some of the lanes, and replaces it if it dies or leaks memory. */
export class WorkerSlot {
  private current: LoadedWorker | undefined;
  /** A worker that has leaked, and stays only for the episodes that it began. */
  private retired: { readonly worker: PythonWorker; readonly lanes: Set<number> } | undefined;
  private lanes = new Set<number>();
  /** Workers lost since one last answered a reset or a step. */
  private crashes = 0;
  private spent: PythonWorker | undefined;
  private kwargs = "";

  constructor(
    private readonly id: string,
    private readonly pool: WorkerPool,
    private readonly start: (kwargs: string) => LoadedWorker,
  ) {}

  /** The current worker, if new episodes may start on it. */
  get fitWorker(): LoadedWorker | undefined {
    const worker = this.current?.worker;
    const isFit = worker && this.mayUse(worker) && worker.growth <= this.pool.growthLimit;
    return isFit ? this.current : undefined;
  }

  /** Throws after 5 crashes in a row, then resets the count. */
  throwIfCrashLooping(): void {
    const failure = this.current?.worker.failure;
    if (!failure || this.crashes + 1 < MAX_CONSECUTIVE_CRASHES) return;
    this.crashes = -1;
    const problem = `${this.id} lost ${MAX_CONSECUTIVE_CRASHES} workers in a row without starting an episode`;
    throw new RiglineError("fault", `${problem}. The last one failed with: ${failure.message}`);
  }

  /** The worker on which these lanes start their next episodes. */
  loadedWorkerFor(lanes: readonly number[]): LoadedWorker {
    const host = this.usableWorker();
    for (const lane of lanes) this.lanes.add(lane);
    if (this.retired) {
      for (const lane of lanes) this.retired.lanes.delete(lane);
      if (this.retired.lanes.size === 0) this.stopRetired();
    }
    return host;
  }

  /** Resets the count of crashes. Stops a worker at twice the growth limit, even in mid-episode. */
  noteAnswer(worker: PythonWorker): void {
    this.crashes = 0;
    if (worker.growth > 2 * this.pool.growthLimit) void worker.stop(this.leakOf(worker));
  }

  /** If this is the current worker, the next episode starts on a new one. */
  replace(worker: PythonWorker): void {
    if (this.current?.worker === worker) this.spent = worker;
  }

  /** If these arguments are new, the next episode starts on a worker that is loaded with them. */
  useKwargs(kwargs: string): void {
    if (kwargs !== this.kwargs) [this.kwargs, this.spent] = [kwargs, this.current?.worker];
  }

  /** Whether the worker's copies can still be used, and new ones built there. */
  mayUse(worker: PythonWorker): boolean {
    return worker.isUsable && worker !== this.spent;
  }

  /** Returns the current worker, for the caller to stop or reuse. */
  release(): PythonWorker | undefined {
    this.stopRetired();
    return this.current?.worker;
  }

  private usableWorker(): LoadedWorker {
    const old = this.current?.worker;
    const { fitWorker } = this;
    if (fitWorker) return fitWorker;
    if (old?.isUsable && old === this.spent) void old.stop();
    else if (old?.isUsable) {
      this.stopRetired();
      this.retired = { worker: old, lanes: this.lanes };
      this.pool.warn(`${this.id}: ${this.leakOf(old)} New episodes go to a new worker.`);
    } else if (old) {
      this.crashes++;
      void old.exited.then(() => this.pool.warn(`${this.id}: ${old.failure?.message}`));
    }
    const host = this.start(this.kwargs);
    // A replacement that cannot load is itself replaced at the next reset.
    if (old) host.loaded.catch((error: Error) => host.worker.stop(error.message));
    [this.current, this.lanes] = [host, new Set()];
    return host;
  }

  private stopRetired(): void {
    const worker = this.retired?.worker;
    this.retired = undefined;
    void worker?.stop(this.leakOf(worker));
  }

  private leakOf({ growth }: PythonWorker): string {
    const limit = `worker_growth_mb is ${this.pool.growthLimit}`;
    return `The Python worker leaks memory: it grew by ${growth} MB, and ${limit}. Mend the environment's leak, or raise that setting.`;
  }
}
