// Leases on the lanes of Python workers. worker.proto describes their logs.

import { closeSync, fstatSync, openSync, readSync, rmSync } from "node:fs";
import { type Batch, emptyLike, type TensorColumn } from "../../core/batch.js";
import { bytesOf } from "../../core/dtypes.js";
import {
  type Lease,
  type LeasedStart,
  type LeaseTerms,
  type LoggedStep,
  STARTED,
} from "../../core/lease.js";
import type { Space } from "../../core/spaces.js";
import { at, pick, range, sum } from "../../util/arrays.js";
import { encodeDtype } from "../../wire/batch.js";
import type { Lease as LeaseMessage } from "../../wire/generated/rigline/worker/v1/Lease.js";
import { encodeReset, NO_REPLAY } from "./reset-request.js";
import type { PythonWorker } from "./worker.js";

/** For all the workers' logs together. A lease ends before they would outgrow this. */
const MAX_LOG_BYTES = 8 << 20;
/** A lane's two returns, peak and events. */
const BYTES_PER_LANE = 25;

const AUTORESET = {
  next_step: "AUTORESET_NEXT_STEP",
  same_step: "AUTORESET_SAME_STEP",
  disabled: "AUTORESET_DISABLED",
} as const;

/** A worker's socket for its trainer, and its log, which has no name once the worker has opened it. */
interface Link {
  readonly socket: string;
  readonly log: number;
}

interface WorkerTerms extends LeaseTerms {
  readonly hasProcessState: boolean;
}

export class WorkerLeases {
  /** Set while the server runs a step that workers may have played, for its requests to carry. */
  unfinishedStep = 0;
  private readonly links = new Map<PythonWorker, Link>();
  /** Set once a lease could not be made, as where its files cannot be. */
  private isClosed = false;

  constructor(
    private readonly actionSpace: Space,
    private readonly growthLimit: number,
  ) {}

  /** Worker i of n must hold the lanes i, i + n and so on. */
  async grant(workers: readonly PythonWorker[], terms: WorkerTerms): Promise<Lease | undefined> {
    if (this.isClosed) return undefined;
    for (const worker of this.links.keys()) if (!workers.includes(worker)) this.unlink(worker);
    const messages = encodeLeases(this.actionSpace, terms, workers.length);
    const granted = await Promise.all(
      workers.map((worker, index) => this.offer(worker, at(messages, index), terms)),
    );
    if (this.isClosed || !granted.every(Boolean)) return undefined;
    const links = workers.map((worker) => this.links.get(worker) as Link);
    const logs = new Logs(links, terms);
    return {
      sockets: links.map(({ socket }) => socket),
      newSteps: () => logs.newSteps(),
      unfinishedStarts: () => logs.unfinishedStarts(),
      finish: (work) => {
        this.unfinishedStep = logs.steps + 1;
        return work().finally(() => {
          this.unfinishedStep = 0;
        });
      },
      async revoke() {
        await Promise.allSettled(workers.map((worker) => worker.ask({ revoke: true })));
      },
    };
  }

  close(): void {
    this.isClosed = true;
    for (const worker of this.links.keys()) this.unlink(worker);
  }

  private async offer(worker: PythonWorker, lease: LeaseMessage, terms: LeaseTerms) {
    try {
      if (!this.links.has(worker)) {
        lease.socketPath = terms.newPath();
        lease.logPath = `${lease.socketPath}.log`;
        this.links.set(worker, {
          socket: lease.socketPath,
          log: openSync(lease.logPath, "wx+", 0o600),
        });
      }
      await worker.ask({ lease: { ...lease, maxGrowthMegabytes: this.growthLimit } });
      return true;
    } catch {
      // The server goes on stepping the lanes itself, and that reports a worker's death.
      if (worker.isUsable) this.close();
      return false;
    } finally {
      if (lease.logPath) rmSync(lease.logPath, { force: true });
    }
  }

  private unlink(worker: PythonWorker): void {
    const { socket, log } = this.links.get(worker) as Link;
    this.links.delete(worker);
    closeSync(log);
    rmSync(socket, { force: true });
  }
}

function lanesOf(index: number, workers: number, laneCount: number): number[] {
  return range(Math.ceil((laneCount - index) / workers)).map((row) => index + row * workers);
}

function actionBytes({ actions, logsActions }: LeaseTerms): number {
  return logsActions ? sum(actions.map((column) => (column as TensorColumn).data.byteLength)) : 0;
}

function encodeLeases(actionSpace: Space, terms: WorkerTerms, workers: number): LeaseMessage[] {
  const laneCount = terms.returns.length;
  const stepBytes = laneCount * BYTES_PER_LANE + actionBytes(terms);
  let numbered = 0;
  const numbers = terms.starts.map((starts) => starts.map(() => numbered++));
  return range(workers).map((index) => {
    const lanes = lanesOf(index, workers, laneCount);
    const starts = pick(terms.starts, lanes).flat();
    return {
      index,
      workers,
      laneCount,
      maxSteps: Math.min(terms.maxSteps, Math.ceil(MAX_LOG_BYTES / stepBytes)),
      autoreset: AUTORESET[terms.autoreset],
      actionDtypes: terms.actions.map((column) => encodeDtype((column as TensorColumn).dtype)),
      logsActions: terms.logsActions && index === 0,
      watchedKey: terms.watchedKey,
      ended: terms.ended.filter((lane) => lane % workers === index),
      returns: pick(terms.returns, lanes),
      peaks: pick(terms.peaks, lanes),
      deadlines: pick(terms.deadlines, lanes),
      starts: encodeReset(
        actionSpace,
        lanes.flatMap((lane) => at(terms.starts, lane).map(() => lane)),
        starts.map(({ start }) => start),
        starts.map(({ replay }) => replay ?? NO_REPLAY),
        terms,
        terms.hasProcessState,
      ),
      startNumbers: pick(numbers, lanes).flat(),
      startDeadlines: starts.some(({ deadline }) => deadline < Infinity)
        ? starts.map(({ deadline }) => deadline)
        : [],
      stages: starts.map(encodeStage).filter((stage) => stage !== undefined),
    };
  });
}

function encodeStage({ replay, digests = [], reaches, dynamicsSeed }: LeasedStart, row: number) {
  return replay && { row, digests: [...digests], reaches, seed: dynamicsSeed?.toString() };
}

/** Reads the logs of one lease. It never waits for a worker, and a worker's death loses nothing. */
class Logs {
  /** How many have been read. */
  steps = 0;
  private readonly step: LoggedStep;
  private readonly logs: { file: number; lanes: number[]; recordBytes: number }[];

  constructor(links: readonly Link[], terms: LeaseTerms) {
    const laneCount = terms.returns.length;
    const actions: Batch = terms.logsActions ? emptyLike(terms.actions, laneCount) : [];
    const floats = () => new Float64Array(laneCount);
    this.step = {
      actions,
      finalReturns: floats(),
      returns: floats(),
      peaks: floats(),
      events: new Uint8Array(laneCount),
    };
    this.logs = links.map(({ log: file }, index) => {
      const lanes = lanesOf(index, links.length, laneCount);
      const recordBytes = lanes.length * BYTES_PER_LANE + 1 + (index ? 0 : actionBytes(terms));
      return { file, lanes, recordBytes };
    });
  }

  *newSteps(): Generator<LoggedStep> {
    const unread = this.unread();
    const count = Math.min(...unread.map(({ records }) => records));
    for (let record = 0; record < count; record++) {
      for (const [index, { bytes }] of unread.entries())
        if (!this.decode(index, bytes, record)) return;
      this.steps++;
      yield this.step;
    }
  }

  unfinishedStarts(): number[] {
    return this.unread().flatMap(({ bytes, records }, index) => {
      if (records === 0) return [];
      this.decode(index, bytes, 0);
      return at(this.logs, index).lanes.filter((lane) => at(this.step.events, lane) & STARTED);
    });
  }

  private unread() {
    return this.logs.map(({ file, recordBytes }) => {
      const position = this.steps * recordBytes;
      const bytes = Buffer.allocUnsafe(Math.max(0, fstatSync(file).size - position));
      return { bytes, records: Math.floor(readSync(file, bytes, { position }) / recordBytes) };
    });
  }

  /** Writes one worker's record into `step`, and says whether the worker finished that step. */
  private decode(index: number, bytes: Buffer, record: number): boolean {
    const { lanes, recordBytes } = at(this.logs, index);
    const { actions, finalReturns, returns, peaks, events } = this.step;
    const [start, count] = [record * recordBytes, lanes.length];
    const view = new DataView(bytes.buffer, bytes.byteOffset + start, recordBytes);
    for (let row = 0; row < count; row++) {
      const lane = lanes[row] as number;
      finalReturns[lane] = view.getFloat64(8 * row, true);
      returns[lane] = view.getFloat64(8 * (count + row), true);
      peaks[lane] = view.getFloat64(8 * (2 * count + row), true);
      events[lane] = view.getUint8(24 * count + row);
    }
    let next = start + BYTES_PER_LANE * count + 1;
    for (const column of index === 0 ? actions : [])
      next += bytes.copy(bytesOf((column as TensorColumn).data), 0, next);
    return view.getUint8(BYTES_PER_LANE * count) === 1;
  }
}
