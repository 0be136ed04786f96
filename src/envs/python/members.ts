import { type ErrorCode, messageOf } from "../../core/errors.js";
import type { Frame } from "../../core/frame.js";
import {
  ChangeLog,
  type MemberChange,
  type MemberRequest,
  type MemberResult,
  type Members,
} from "../../core/members.js";
import { at, groupBy, pick, range } from "../../util/arrays.js";
import type { MemberOutcome__Output as MemberOutcome } from "../../wire/generated/rigline/worker/v1/MemberOutcome.js";
import type { PythonWorker } from "./worker.js";
import type { WorkerGroup } from "./worker-group.js";

const KINDS = {
  call: "MEMBER_USE_CALL",
  set: "MEMBER_USE_SET",
  has: "MEMBER_USE_HAS",
  get: "MEMBER_USE_GET",
} as const;

/** The members of a Python environment. The server keeps the changes, since a worker may die. */
export class PythonMembers implements Members {
  private readonly logs = new Map<number, ChangeLog>();
  /** The log of each lane that a worker was last sent. */
  private readonly sent = new WeakMap<PythonWorker, Map<number, ChangeLog>>();

  constructor(
    private readonly workers: WorkerGroup,
    /** The worker on which the lane's latest episode started. */
    private readonly workerOf: (lane: number) => PythonWorker | undefined,
  ) {}

  changesOf(lane: number): ChangeLog | undefined {
    return this.logs.get(lane);
  }

  restore(lane: number, changes: ChangeLog): void {
    this.workers.preventReuse();
    this.logs.set(lane, changes);
  }

  /** Call it before any request that may make the worker build copies for these lanes. */
  sendChanges(worker: PythonWorker, lanes: readonly number[]): void {
    if (this.logs.size === 0) return;
    const sent = this.sent.get(worker) ?? new Map<number, ChangeLog>();
    this.sent.set(worker, sent);
    const updates = lanes.flatMap((lane) => {
      const [log, known] = [this.logs.get(lane), sent.get(lane)];
      if (!log || log === known) return [];
      sent.set(lane, log);
      const { changes, isComplete } = log;
      const firstNew = changes.findIndex((change, index) => change !== known?.changes[index]);
      const kept = firstNew < 0 ? changes.length : firstNew;
      const added = changes.slice(kept).map(({ value: valueJson, isTrusted, ...change }) => ({
        change: { ...change, valueJson },
        isTrusted,
      }));
      return { lane, kept, added, isComplete };
    });
    // If the worker has died, the request that follows reports it.
    if (updates.length > 0) worker.ask({ changeLogs: { updates } }).catch(() => {});
  }

  async use(lanes: readonly number[], request: MemberRequest, frame: Frame) {
    const results: MemberResult[] = [];
    const hostOf = (row: number) => {
      const [lane, worker] = [at(lanes, row), this.workerOf(at(lanes, row))];
      const slot = this.workers.slotOf(lane);
      return worker && slot.mayUse(worker) ? worker : slot;
    };
    const useOn = async ([host, rows]: [ReturnType<typeof hostOf>, number[]]) => {
      const some = pick(lanes, rows);
      try {
        const worker = "ask" in host ? host : await this.workers.workerFor(some);
        const outcomes = await this.ask(worker, some, request, pick(request.values, rows));
        for (const [index, outcome] of outcomes.entries()) {
          const [row, lane] = [at(rows, index), at(some, index)];
          if (outcome.wasDiscarded) this.workers.noteDiscardedCopy(worker);
          if (outcome.wasDiscarded || outcome.result?.isChange) this.workers.preventReuse();
          if (outcome.actionMask.length > 0) frame.actionMasks[lane] = outcome.actionMask;
          results[row] = this.take(lane, request, at(request.values, row), outcome);
        }
      } catch (error) {
        for (const row of rows)
          results[row] = { error: { code: "fault", message: messageOf(error) } };
      }
    };
    await Promise.all([...groupBy(range(lanes.length), hostOf)].map(useOn));
    return results;
  }

  private async ask(
    worker: PythonWorker,
    lanes: number[],
    { kind, name, isTrusted }: MemberRequest,
    values: string[],
  ): Promise<MemberOutcome[]> {
    this.sendChanges(worker, lanes);
    const valuesJson = values.every((value) => value === values[0]) ? values.slice(0, 1) : values;
    const request = { lanes, name, use: KINDS[kind], valuesJson };
    const { members } = await worker.ask({ member: { request, isTrusted } });
    return members?.outcomes ?? [];
  }

  private take(
    lane: number,
    { kind, name, isTrusted }: MemberRequest,
    value: string,
    { result, effect, isShared }: MemberOutcome,
  ): MemberResult {
    const { valueJson, error, isChange, afterReset = false } = result ?? {};
    const answer = {
      value: valueJson,
      error: error ? { code: error.code as ErrorCode, message: error.message } : undefined,
    };
    if (!isChange) return answer;
    const log = this.logs.get(lane) ?? ChangeLog.EMPTY;
    const isCall = kind === "call";
    // A setter that is given the same value again, with no effect, would only cost the snapshots.
    const isRepeat =
      isCall && effect === 0 && log.changes.findLast((each) => each.name === name)?.value === value;
    if (isRepeat) return answer;
    const raised = Boolean(error);
    const change: MemberChange = { name, isCall, value, afterReset, raised, effect, isTrusted };
    this.logs.set(lane, log.with(change));
    for (const other of isShared ? this.workers.neighboursOf(lane) : [])
      this.logs.set(other, (this.logs.get(other) ?? ChangeLog.EMPTY).affectedBy(change));
    return { ...answer, change };
  }
}
