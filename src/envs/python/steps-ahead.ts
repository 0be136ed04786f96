// Where actions are known early, a worker plays many steps for one request, and its next ones while
// the server takes those. The server still takes each step by itself, so the results are the same.

import { type Batch, batchOf, copyRows, emptyBatch, isTensorColumn } from "../../core/batch.js";
import type { Description, KnownActions } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { type Frame, faultKindOf } from "../../core/frame.js";
import type { Json } from "../../core/json.js";
import { fingerprintOf } from "../../core/row-hash.js";
import type { InfoGoal, Outcome } from "../../core/verdict.js";
import { at, sum } from "../../util/arrays.js";
import { encodeBatch } from "../../wire/batch.js";
import type { PlayAhead } from "../../wire/generated/rigline/worker/v1/PlayAhead.js";

/** The most steps that one request asks of a lane, and the most bytes of observations in those. */
const MAX_STEPS = 32;
const MAX_BYTES = 256 << 10;

/** A worker's reply. `frame` and `unwrapped` have a row for each of `played`. */
export interface PlayedRows {
  readonly frame: Frame;
  readonly unwrapped: readonly Outcome[];
  /** The indexes of the request's actions that were played. */
  readonly played: readonly number[];
  /** The lanes at whose last row the server may stop. */
  readonly stopped: readonly number[];
}

interface PlayedStep {
  readonly rows: PlayedRows;
  readonly row: number;
  readonly actionPrint: number;
}

interface Queue {
  readonly steps: PlayedStep[];
  pending?: Promise<void> | undefined;
  hasStopped?: boolean;
  /** What became of the request after `steps`. */
  failure?: unknown;
}

/** The steps that workers have played, or are playing, before the server has taken them. */
export class StepsAhead {
  private readonly queues = new Map<number, Queue>();
  private stepsPerRequest: number;

  constructor(
    private readonly description: Description,
    /** Gets each lane's unwrapped outcome as its step is taken. */
    private readonly unwrapped: Outcome[],
    private readonly ask: (request: PlayAhead & { lanes: number[] }) => Promise<PlayedRows>,
  ) {
    const bytes = emptyBatch(description.observationSpace, 1).map((column) =>
      isTensorColumn(column) ? column.data.byteLength : 0,
    );
    // Text may be rewritten on its way to the worker.
    const hasNumericActions = emptyBatch(description.actionSpace, 0).every(isTensorColumn);
    const fitting = Math.min(MAX_STEPS, Math.floor(MAX_BYTES / sum(bytes)));
    this.stepsPerRequest = hasNumericActions ? fitting : 0;
  }

  get isIdle(): boolean {
    return this.queues.size === 0;
  }

  has(lane: number): boolean {
    return this.queues.has(lane);
  }

  /** Whether it is time to request more of the lane's steps. */
  isDue(lane: number): boolean {
    if (this.stepsPerRequest < 2) return false;
    const queue = this.queues.get(lane);
    if (!queue) return true;
    return !queue.pending && !queue.hasStopped && queue.steps.length <= this.stepsPerRequest;
  }

  forget(lanes: readonly number[]): void {
    if (!this.isIdle) for (const lane of lanes) this.queues.delete(lane);
  }

  /** The lanes must be due, and on one worker. */
  request(due: readonly number[], actionAt: KnownActions, goal: InfoGoal | undefined): void {
    const [lanes, values] = this.listActions(due, actionAt);
    if (lanes.length === 0) return;
    const actions = batchOf(this.description.actionSpace, values);
    // A lane that is reset meanwhile gets another queue, which this reply must not reach.
    const queues = new Map<number, Queue>();
    for (const lane of new Set(lanes)) queues.set(lane, this.queues.get(lane) ?? { steps: [] });
    const request = { lanes, actions: encodeBatch(actions) };
    const pending = this.ask({
      ...request,
      goalKey: goal?.key ?? "",
      goalValue: goal?.atLeast ?? 0,
    })
      .then((rows) => {
        for (const [row, index] of rows.played.entries()) {
          const actionPrint = fingerprintOf(actions, index);
          queues.get(at(lanes, index))?.steps.push({ rows, row, actionPrint });
        }
        for (const [lane, queue] of queues) {
          queue.hasStopped = rows.stopped.includes(lane);
          queue.pending = undefined;
        }
      })
      .catch((failure) => {
        // Which of the actions caused a crash shows only when they are played one at a time.
        this.stepsPerRequest = 0;
        for (const queue of queues.values()) Object.assign(queue, { failure, pending: undefined });
      });
    for (const [lane, queue] of queues) this.queues.set(lane, Object.assign(queue, { pending }));
  }

  /** Writes the next step of each of the lanes that has a queue into the frame. */
  async take(lanes: readonly number[], actions: Batch, frame: Frame): Promise<void> {
    for (const lane of lanes) {
      const queue = this.queues.get(lane);
      if (!queue) continue;
      if (queue.steps.length === 0) await queue.pending;
      const step = queue.steps.shift();
      if (step && step.actionPrint !== fingerprintOf(actions, lane))
        throw new RiglineError("internal", `Lane ${lane} was played ahead with another action.`);
      if (step) this.write(step, lane, frame);
      else frame.fail(lane, messageOf(queue.failure), "fault", faultKindOf(queue.failure));
      const hasMore = queue.steps.length > 0 || queue.pending || (step && queue.failure);
      if (!hasMore) this.queues.delete(lane);
    }
  }

  /** The lanes take turns, so that each has had its share when a worker stops early. */
  private listActions(due: readonly number[], actionAt: KnownActions): [number[], Json[]] {
    const [lanes, values]: [number[], Json[]] = [[], []];
    for (let step = 0, open = due; step < this.stepsPerRequest && open.length > 0; step++) {
      const first = lanes.length;
      for (const lane of open) {
        const action = actionAt(lane, (this.queues.get(lane)?.steps.length ?? 0) + step);
        if (action === undefined) continue;
        lanes.push(lane);
        values.push(action);
      }
      open = lanes.slice(first);
    }
    return [lanes, values];
  }

  private write({ rows, row }: PlayedStep, lane: number, frame: Frame): void {
    const { frame: from, unwrapped } = rows;
    copyRows(frame.observations, [lane], from.observations, [row]);
    frame.rewards[lane] = at(from.rewards, row);
    frame.terminated[lane] = at(from.terminated, row);
    frame.truncated[lane] = at(from.truncated, row);
    frame.infos[lane] = at(from.infos, row);
    const [mask, fault, outcome] = [from.actionMasks[row], from.faults[row], unwrapped[row]];
    if (mask || frame.actionMasks.length > 0) frame.actionMasks[lane] = mask;
    if (fault) frame.fail(lane, fault.cause, fault.code, fault.kind);
    if (outcome) this.unwrapped[lane] = outcome;
  }
}
