import type { Batch } from "../../core/batch.js";
import type {
  Description,
  KnownActions,
  Replay,
  Replayed,
  ReplayOptions,
  Start,
} from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import { Frame, faultKindOf } from "../../core/frame.js";
import { type Json, parseJson } from "../../core/json.js";
import type { Lease, LeasedStart, LeaseTerms, LeasingEnvironment } from "../../core/lease.js";
import type { Members } from "../../core/members.js";
import type { Seed } from "../../core/random.js";
import type { InfoGoal, Outcome } from "../../core/verdict.js";
import { allFinished, at, groupBy, range } from "../../util/arrays.js";
import { decodeInto, encodeRows } from "../../wire/batch.js";
import { decodeInfoTable } from "../../wire/fast-path/info-tables.js";
import type { PlayAhead } from "../../wire/generated/rigline/worker/v1/PlayAhead.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import { needsProcessPerLane } from "./isolation.js";
import { WorkerLeases } from "./leases.js";
import { PythonMembers } from "./members.js";
import { encodeReset, NO_REPLAY } from "./reset-request.js";
import { type PlayedRows, StepsAhead } from "./steps-ahead.js";
import { kindOfException, type PythonWorker } from "./worker.js";
import type { WorkerGroup, WorkerSlot } from "./worker-group.js";

/** The server's side of a Gymnasium environment. Each call sends one request to each of its workers. */
export class GymnasiumEnvironment implements LeasingEnvironment {
  /** The worker that holds each lane's episode. A dead worker stays here, to report why it died. */
  private readonly workerOfLane: PythonWorker[] = [];
  private readonly unwrapped: Outcome[] = [];
  private readonly ownMembers: PythonMembers;
  private readonly leases: WorkerLeases;
  private readonly ahead: StepsAhead;
  readonly members: Members;

  constructor(
    private readonly workers: WorkerGroup,
    readonly description: Description,
  ) {
    this.ownMembers = new PythonMembers(workers, (lane) => this.workerOfLane[lane]);
    this.members = this.ownMembers;
    this.leases = new WorkerLeases(description.actionSpace, workers.growthLimit);
    this.ahead = new StepsAhead(description, this.unwrapped, (request) => this.askAhead(request));
  }

  async reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): Promise<void> {
    await this.resetAndReplay(lanes, starts, [], frame, {});
  }

  async resetAndReplay(
    lanes: readonly number[],
    starts: readonly Start[],
    replays: readonly Replay[],
    frame: Frame,
    options: ReplayOptions,
  ): Promise<readonly (Replayed | undefined)[]> {
    const played: Replayed[] = [];
    this.ahead.forget(lanes);
    const rowsBySlot = groupBy(range(lanes.length), (row) => this.workers.slotOf(at(lanes, row)));
    this.workers.throwIfCrashLooping(rowsBySlot.keys());
    const resetOn = async ([slot, rows]: [WorkerSlot, number[]]) => {
      const members = rows.map((row) => lanes[row] as number);
      const reset = encodeReset(
        this.description.actionSpace,
        members,
        rows.map((row) => starts[row] as Start),
        rows.map((row) => replays[row] ?? NO_REPLAY),
        options,
        needsProcessPerLane(this.workers.isolation),
      );
      const kwargs = rows.map((row) =>
        this.workers.kwargsForReset(at(lanes, row), starts[row]?.kwargs),
      );
      if (reset.kwargs) reset.kwargs = kwargs;
      try {
        const worker = await this.workers.workerFor(members);
        const buildsCopies = members.some((lane) => this.workerOfLane[lane] !== worker);
        for (const lane of members) this.workerOfLane[lane] = worker;
        this.ownMembers.sendChanges(worker, members);
        const request = { reset, unfinishedStep: this.leases.unfinishedStep };
        const results = await worker.borrow(request, (reply) => this.take(reply, members, frame));
        for (const [i, result] of results.entries()) played[at(rows, i)] = result;
        if (buildsCopies) worker.trackDescendants();
        slot.noteAnswer(worker);
      } catch (error) {
        failAll(members, frame, error);
      }
    };
    await Promise.all([...rowsBySlot].map(resetOn));
    return played;
  }

  async step(lanes: readonly number[], actions: Batch, frame: Frame): Promise<void> {
    const work: Promise<void>[] = [];
    const rest = this.ahead.isIdle ? lanes : lanes.filter((lane) => !this.ahead.has(lane));
    if (rest.length < lanes.length) work.push(this.ahead.take(lanes, actions, frame));
    for (const [worker, members] of this.groupByWorker(rest)) {
      const step = { lanes: members, actions: encodeRows(actions, members) };
      const take = (reply: Reply) => {
        this.take(reply, members, frame);
        this.workers.slotOf(members[0] as number).noteAnswer(worker);
      };
      const request = { step, unfinishedStep: this.leases.unfinishedStep };
      work.push(worker.borrow(request, take).catch((error) => failAll(members, frame, error)));
    }
    for (const each of work) await each;
  }

  playAhead(lanes: readonly number[], actionAt: KnownActions, goal?: InfoGoal): void {
    const due = lanes.filter((lane) => this.ahead.isDue(lane));
    if (due.length === 0) return;
    for (const members of this.groupByWorker(due).values())
      this.ahead.request(members, actionAt, goal);
  }

  async reseed(lanes: readonly number[], seeds: readonly Seed[], frame: Frame): Promise<void> {
    const seedOf = new Map(lanes.map((lane, row) => [lane, at(seeds, row)]));
    const reseedOn = ([worker, members]: [PythonWorker, number[]]) => {
      const reseed = { lanes: members, seeds: members.map((lane) => String(seedOf.get(lane))) };
      const request = { reseed, unfinishedStep: this.leases.unfinishedStep };
      return worker.ask(request).catch((error) => failAll(members, frame, error));
    };
    await Promise.all([...this.groupByWorker(lanes)].map(reseedOn));
  }

  async lease(terms: LeaseTerms): Promise<Lease | undefined> {
    const workers = this.workers.fitWorkers();
    if (!workers || this.workerOfLane.some((each, lane) => each !== workers[lane % workers.length]))
      return undefined;
    // A lane with a process of its own gets new arguments by getting a new process.
    const hasProcessState = needsProcessPerLane(this.workers.isolation);
    if (hasProcessState && terms.starts.some(hasKwargs)) return undefined;
    return this.leases.grant(workers, { ...terms, hasProcessState });
  }

  unwrappedOutcome(lane: number): Outcome | undefined {
    return this.unwrapped[lane];
  }

  render(lanes: readonly number[]): Promise<string[]> {
    return this.gather("render", lanes);
  }

  async stateViews(lanes: readonly number[], frame: Frame): Promise<readonly Json[]> {
    if (!this.description.hasStateView) return [];
    // A request for each lane is slow, so that is done only to find the lane whose view failed.
    const viewAlone = (lane: number) =>
      this.gather("inspect", [lane]).catch((error) => failAll([lane], frame, error));
    const texts = await this.gather("inspect", lanes).catch(async () =>
      (await Promise.all(lanes.map(viewAlone))).map((alone) => alone?.[0] ?? "null"),
    );
    return texts.map((text) => parseJson(text));
  }

  abandon(): void {
    this.workers.preventReuse();
  }

  close(): Promise<void> {
    this.leases.close();
    return this.workers.close();
  }

  private askAhead(playAhead: PlayAhead & { lanes: number[] }): Promise<PlayedRows> {
    const lane = at(playAhead.lanes, 0);
    const worker = at(this.workerOfLane, lane);
    return worker.borrow({ playAhead }, (reply) => {
      const { played = [], stopped = [], faults } = reply.steps ?? {};
      const frame = new Frame(this.description.observationSpace, played.length);
      const [rows, unwrapped] = [range(played.length), [] as Outcome[]];
      if (faults) this.workers.noteDiscardedCopy(worker);
      writeUnwrapped(reply, rows, unwrapped);
      writeSteps(reply, rows, frame);
      this.workers.slotOf(lane).noteAnswer(worker);
      return { frame, unwrapped, played, stopped };
    });
  }

  private take(reply: Reply, lanes: readonly number[], frame: Frame): Replayed[] {
    if (reply.steps?.faults) this.workers.noteDiscardedCopy(at(this.workerOfLane, at(lanes, 0)));
    writeUnwrapped(reply, lanes, this.unwrapped);
    return writeSteps(reply, lanes, frame);
  }

  private groupByWorker(lanes: readonly number[]): Map<PythonWorker, number[]> {
    return groupBy(lanes, (lane) => this.workerOfLane[lane]);
  }

  private async gather(request: "render" | "inspect", lanes: readonly number[]): Promise<string[]> {
    const texts = new Map<number, string | undefined>();
    const askOne = async ([worker, members]: [PythonWorker, number[]]) => {
      const { frames, inspection } = await worker.ask({ [request]: { lanes: members } });
      const answers = frames?.frames ?? inspection?.stateViews;
      for (const [row, lane] of members.entries()) texts.set(lane, answers?.[row]);
    };
    await allFinished([...this.groupByWorker(lanes)].map(askOne));
    return lanes.map((lane) => texts.get(lane) ?? "null");
  }
}

function hasKwargs(starts: readonly LeasedStart[]): boolean {
  return starts.some(({ start }) => start.kwargs !== undefined);
}

/** A worker's failure is a fault on its own lanes. */
function failAll(lanes: readonly number[], frame: Frame, error: unknown): undefined {
  for (const lane of lanes) frame.fail(lane, messageOf(error), "fault", faultKindOf(error));
}

/** Writes a worker's rows into the frame, and returns what each row replayed during its reset. */
function writeSteps({ steps }: Reply, lanes: readonly number[], frame: Frame): Replayed[] {
  if (!steps) throw new RiglineError("fault", "The Python worker's reply holds no steps.");
  const { rewards, terminated, truncated, infos, faults, replayed } = steps;
  const count = lanes.length;
  const isWhole =
    rewards.length === 8 * count &&
    terminated.length === count &&
    truncated.length === count &&
    (replayed.length === 0 || replayed.length === count) &&
    (!faults ||
      (faults.rows.length === faults.texts.length && faults.rows.every((row) => row < count))) &&
    decodeInto(frame.observations, lanes, steps.observations);
  if (!isWhole) throw malformedReply();
  for (let row = 0; row < count; row++) {
    const lane = lanes[row] as number;
    frame.rewards[lane] = rewards.readDoubleLE(row * 8);
    frame.terminated[lane] = terminated[row] as number;
    frame.truncated[lane] = truncated[row] as number;
    frame.infos[lane] = row < infos.length ? (infos[row] as string) : "";
  }
  if (steps.actionMasks.length > 0 || frame.actionMasks.length > 0)
    for (const [row, lane] of lanes.entries()) {
      const mask = steps.actionMasks[row];
      // Copied, because the reply's buffer is about to be reused.
      frame.actionMasks[lane] = mask?.length ? new Uint8Array(mask) : undefined;
    }
  for (const table of steps.infoTables)
    if (!decodeInfoTable(frame.infos, lanes, table)) throw malformedReply();
  if (faults)
    for (const [i, row] of faults.rows.entries()) {
      const cause = at(faults.texts, i);
      frame.fail(at(lanes, row), cause, "fault", kindOfException(cause));
    }
  const results = replayed.map((count, row): Replayed => {
    const peak = steps.peaks[row];
    return {
      steps: count,
      peak: Number.isNaN(peak) ? undefined : peak,
      digests: [],
      snapshots: [],
    };
  });
  for (const { row, snapshots, countersJson, ...rest } of steps.snapshotResults) {
    results[row] = {
      ...at(results, row),
      ...rest,
      // Copied, because the reply's buffer is about to be reused.
      snapshots: snapshots.map((bytes) => new Uint8Array(bytes)),
      counters: countersJson ? JSON.parse(countersJson) : undefined,
    };
  }
  return results;
}

/** Keeps the rows' unwrapped steps by lane, if the worker sent any. */
function writeUnwrapped({ steps }: Reply, lanes: readonly number[], into: Outcome[]): void {
  const values = steps?.unwrapped ?? [];
  if (values.length === 0) return;
  if (values.length !== 3 * lanes.length) throw malformedReply();
  for (const [row, lane] of lanes.entries()) {
    const [reward, envReturn] = [at(values, 3 * row), at(values, 3 * row + 1)];
    into[lane] = { reward, envReturn, terminated: values[3 * row + 2] === 1 };
  }
}

function malformedReply(): RiglineError {
  return new RiglineError(
    "fault",
    "The Python worker's reply does not fit its lanes: it has the wrong number of rows, or the wrong dtypes.",
  );
}
