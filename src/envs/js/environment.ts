import { isDeepStrictEqual } from "node:util";
import { type Batch, copyRows } from "../../core/batch.js";
import type { Description, Environment, Start } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { type Frame, faultKindOf } from "../../core/frame.js";
import type { Seed } from "../../core/random.js";
import { at, groupBy, pick, range } from "../../util/arrays.js";
import { getOrSet } from "../../util/cache.js";
import { takeScratchRows } from "../../wire/fast-path/buffers.js";
import { applyChanges } from "./frame-changes.js";
import type { CallResult, QueryMethod } from "./messages.js";
import type { Declared, JavaScriptWorker } from "./worker.js";

/** Where one environment's processes come from, and go back to. */
export interface Workers {
  open(laneCount: number): Promise<{ worker: JavaScriptWorker; declared: Declared }>;
  close(worker: JavaScriptWorker): Promise<void>;
  warn(problem: string): void;
}

/** The part of a call that one worker answers. */
interface WorkerLanes {
  readonly worker: JavaScriptWorker;
  /** Indexes into the call's lanes. */
  readonly rows: readonly number[];
  readonly lanes: readonly number[];
  /** The same lanes as the worker numbers them. */
  readonly local: readonly number[];
}

const ONLY_LANE = [0];

/**
 * The server's side of a `js:` environment. Its lanes share one process, or with `ownProcess` have
 * one each. A process that is lost is replaced at its lanes' next reset.
 */
export class JavaScriptEnvironment implements Environment {
  readonly description: Description;
  readonly verify: Environment["verify"];
  readonly stateViews: Environment["stateViews"];
  readonly validActions: Environment["validActions"];
  readonly snapshot: Environment["snapshot"];
  readonly render: Environment["render"];
  private readonly ownProcess: boolean;
  /** Where new episodes start: one entry, or with `ownProcess` one for each lane. */
  private readonly currentWorkers: (JavaScriptWorker | undefined)[];
  private readonly starting = new Map<number, Promise<JavaScriptWorker>>();
  /** Where each lane's episode runs. A dead worker stays here, to report why it died. */
  private readonly workerOfLane: JavaScriptWorker[];
  private isClosed = false;
  private isAbandoned = false;

  constructor(
    private readonly workers: Workers,
    { worker, declared }: Awaited<ReturnType<Workers["open"]>>,
    private readonly laneCount: number,
  ) {
    const { description, offers, ownProcess } = declared;
    this.description = description;
    this.ownProcess = ownProcess === true;
    this.currentWorkers = [worker];
    this.workerOfLane = new Array(laneCount).fill(worker, 0, ownProcess ? 1 : laneCount);
    const asker = <T>(question: QueryMethod, missing: T) =>
      offers.includes(question)
        ? (lanes: readonly number[], frame: Frame) => this.ask(question, missing, lanes, frame)
        : undefined;
    this.verify = asker("verify", undefined);
    this.stateViews = asker("stateViews", null);
    this.validActions = asker("validActions", null);
    this.snapshot = asker("snapshot", undefined);
    this.render = offers.includes("render") ? (lanes) => this.renderLanes(lanes) : undefined;
  }

  async reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): Promise<void> {
    const resetRows = async (rows: readonly number[]) => {
      const members = pick(lanes, rows);
      let worker: JavaScriptWorker;
      try {
        worker = await this.workerFor(at(members, 0));
      } catch (error) {
        for (const lane of members) frame.fail(lane, messageOf(error), "fault", faultKindOf(error));
        return;
      }
      for (const lane of members) this.workerOfLane[lane] = worker;
      // A start may be a whole plan, whose wrappers are not data.
      const plain = pick(starts, rows).map(({ seed, task, options, kwargs, stepLimit }) => ({
        seed,
        task,
        options,
        kwargs,
        stepLimit,
      }));
      await this.call(members, frame, ({ local }) => worker.ask("reset", local, plain));
    };
    const rows = range(lanes.length);
    await Promise.all(this.ownProcess ? rows.map((row) => resetRows([row])) : [resetRows(rows)]);
  }

  async step(lanes: readonly number[], actions: Batch, frame: Frame): Promise<void> {
    await this.call(lanes, frame, (share) =>
      share.worker.ask("step", share.local, takeScratchRows(actions, share.lanes)),
    );
  }

  async restore(lanes: readonly number[], snapshots: readonly Uint8Array[], frame: Frame) {
    await this.call(lanes, frame, ({ worker, local, rows }) =>
      worker.ask("restore", local, pick(snapshots, rows)),
    );
  }

  async reseed(lanes: readonly number[], seeds: readonly Seed[], frame: Frame): Promise<void> {
    await this.call(lanes, frame, ({ worker, local, rows }) =>
      worker.ask("reseed", local, pick(seeds, rows)),
    );
  }

  abandon(): void {
    this.isAbandoned = true;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const workers = this.currentWorkers.splice(0).flatMap((worker) => worker ?? []);
    await Promise.all(workers.map((worker) => this.release(worker)));
  }

  private release(worker: JavaScriptWorker): Promise<void> {
    return this.isAbandoned ? worker.stop() : this.workers.close(worker);
  }

  private async ask<T>(question: QueryMethod, missing: T, lanes: readonly number[], frame: Frame) {
    const answers = await this.call(lanes, frame, ({ worker, local }) =>
      worker.ask("ask", local, question),
    );
    return lanes.map((_, row) => (answers[row] ?? missing) as T);
  }

  private async renderLanes(lanes: readonly number[]): Promise<string[]> {
    const texts = lanes.map(() => "null");
    const renderShare = async ({ worker, rows, local }: WorkerLanes) => {
      const rendered = await worker.ask("render", local).catch((error) => {
        if (error !== worker.failure) throw error;
        throw new RiglineError("fault", this.causeOn(worker, at(local, 0), error));
      });
      for (const [index, row] of rows.entries()) texts[row] = at(rendered, index);
    };
    await Promise.all(this.groupByWorker(lanes).map(renderShare));
    return texts;
  }

  /** Writes each worker's outcome into the frame, and returns any answers in the order of `lanes`. */
  private async call(
    lanes: readonly number[],
    frame: Frame,
    request: (share: WorkerLanes) => Promise<CallResult>,
  ): Promise<unknown[]> {
    for (const lane of lanes)
      if (!this.workerOfLane[lane]) frame.fail(lane, `${this.description.name} needs a reset.`);
    const allAnswers: unknown[] = [];
    const callShare = async (share: WorkerLanes) => {
      try {
        const { observations, changes, answers = [] } = await request(share);
        if (observations) copyRows(frame.observations, share.lanes, observations, undefined);
        applyChanges(frame, share.lanes, changes);
        for (const [index, answer] of answers.entries()) allAnswers[at(share.rows, index)] = answer;
      } catch (error) {
        for (const [index, lane] of share.lanes.entries()) {
          const cause = this.causeOn(share.worker, at(share.local, index), error);
          frame.fail(lane, cause, "fault", faultKindOf(error));
        }
      }
    };
    await Promise.all(this.groupByWorker(lanes).map(callShare));
    return allAnswers;
  }

  private groupByWorker(lanes: readonly number[]): WorkerLanes[] {
    const rowsByWorker = groupBy(range(lanes.length), (row) => this.workerOfLane[at(lanes, row)]);
    return Array.from(rowsByWorker, ([worker, rows]) => {
      const members = rows.length === lanes.length ? lanes : pick(lanes, rows);
      return { worker, rows, lanes: members, local: this.ownProcess ? ONLY_LANE : members };
    });
  }

  private causeOn(worker: JavaScriptWorker, localLane: number, error: unknown): string {
    return `${this.description.name}: ${worker.causeFor(localLane, error)}`;
  }

  /** The worker on which the lane starts its next episode. */
  private workerFor(lane: number): JavaScriptWorker | Promise<JavaScriptWorker> {
    if (this.isClosed) throw new RiglineError("fault", "The environment is closed.");
    const place = this.ownProcess ? lane : 0;
    const current = this.currentWorkers[place];
    if (current?.isUsable) return current;
    const start = () => this.replace(place).finally(() => this.starting.delete(place));
    return getOrSet(this.starting, place, start);
  }

  private async replace(place: number): Promise<JavaScriptWorker> {
    const lost = this.currentWorkers[place];
    this.currentWorkers[place] = undefined;
    void lost?.exited.then(() => this.workers.warn(String(lost.failure?.message)));
    const { worker, declared } = await this.workers.open(this.ownProcess ? 1 : this.laneCount);
    const spacesOf = (each: Description) => [each.observationSpace, each.actionSpace];
    const isSame = isDeepStrictEqual(spacesOf(declared.description), spacesOf(this.description));
    if (isSame && !this.isClosed) {
      this.currentWorkers[place] = worker;
      return worker;
    }
    await this.release(worker);
    const changed = `${this.description.name} declares spaces that differ from those it had when this stream opened. Restart the server after editing a module.`;
    throw new RiglineError("fault", isSame ? "The environment is closed." : changed);
  }
}
