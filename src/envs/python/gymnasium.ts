import type { Batch } from "../../core/batch.js";
import type {
  Description,
  Environment,
  Replay,
  Replayed,
  ReplayOptions,
  Start,
} from "../../core/environment.js";
import { messageOf } from "../../core/errors.js";
import { type Frame, faultKindOf } from "../../core/frame.js";
import { type Json, parseJson } from "../../core/json.js";
import type { Seed } from "../../core/random.js";
import type { Outcome } from "../../core/verdict.js";
import { allFinished, at, groupBy, range } from "../../util/arrays.js";
import { encodeRows } from "../../wire/batch.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import type { Request } from "../../wire/generated/rigline/worker/v1/Request.js";
import type { Crew } from "./crew.js";
import { needsProcessPerLane } from "./isolation.js";
import { encodeReset, writeSteps, writeUnwrapped } from "./messages.js";
import type { Seat } from "./seat.js";
import type { Worker } from "./worker.js";

const NO_REPLAY: Replay = { actions: [] };

/** A Gymnasium environment's lanes, dealt out over some Python workers. */
export class GymnasiumEnvironment implements Environment {
  /** The worker that holds each lane's episode. It stays when that worker dies, to give the cause. */
  private readonly holders: Worker[] = [];
  private readonly unwrapped: Outcome[] = [];

  constructor(
    private readonly crew: Crew,
    readonly description: Description,
  ) {}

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
    const rowsBySeat = groupBy(range(lanes.length), (row) => this.crew.seatOf(at(lanes, row)));
    this.crew.requireHope(rowsBySeat.keys());
    const resetOn = ([seat, rows]: [Seat, number[]]) => {
      const members = rows.map((row) => lanes[row] as number);
      const reset = encodeReset(
        this.description.actionSpace,
        members,
        rows.map((row) => starts[row] as Start),
        rows.map((row) => replays[row] ?? NO_REPLAY),
        options,
      );
      if (reset.snapshotPlans) reset.hasProcessState = needsProcessPerLane(this.crew.isolation);
      return guard(members, frame, async () => {
        const worker = await this.crew.workerFor(members);
        const buildsCopies = members.some((lane) => this.holders[lane] !== worker);
        for (const lane of members) this.holders[lane] = worker;
        const results = await worker.borrow({ reset }, (reply) => this.take(reply, members, frame));
        for (const [i, result] of results.entries()) played[at(rows, i)] = result;
        if (buildsCopies) worker.survey();
        seat.noteAnswer(worker);
      });
    };
    const work: Promise<void>[] = [];
    for (const group of rowsBySeat) work.push(resetOn(group));
    for (const each of work) await each;
    return played;
  }

  async step(lanes: readonly number[], actions: Batch, frame: Frame): Promise<void> {
    const work: Promise<void>[] = [];
    for (const [worker, members] of this.byHolder(lanes)) {
      const step = { lanes: members, actions: encodeRows(actions, members) };
      const take = (reply: Reply) => {
        this.take(reply, members, frame);
        this.crew.seatOf(members[0] as number).noteAnswer(worker);
      };
      work.push(worker.borrow({ step }, take).catch((error) => failAll(members, frame, error)));
    }
    for (const each of work) await each;
  }

  async reseed(lanes: readonly number[], seeds: readonly Seed[], frame: Frame): Promise<void> {
    const rowsByHolder = groupBy(range(lanes.length), (row) => at(this.holders, at(lanes, row)));
    const reseedOn = ([worker, rows]: [Worker, number[]]) => {
      const members = rows.map((row) => at(lanes, row));
      const reseed = { lanes: members, seeds: rows.map((row) => String(at(seeds, row))) };
      return guard(members, frame, async () => {
        await worker.ask({ reseed });
      });
    };
    await Promise.all([...rowsByHolder].map(reseedOn));
  }

  unwrappedOutcome(lane: number): Outcome | undefined {
    return this.unwrapped[lane];
  }

  render(lanes: readonly number[]): Promise<string[]> {
    return this.gather(
      lanes,
      (members) => ({ render: { lanes: members } }),
      (reply) => reply.frames?.frames,
    );
  }

  async stateViews(lanes: readonly number[], frame: Frame): Promise<readonly Json[]> {
    if (!this.description.hasStateView) return [];
    // One request a lane would be slow, so that is only the way to find whose view failed.
    const view = (members: readonly number[]) =>
      this.gather(
        members,
        (some) => ({ inspect: { lanes: some } }),
        (reply) => reply.inspection?.stateViews,
      );
    const viewAlone = async (lane: number) => {
      let text = "null";
      await guard([lane], frame, async () => {
        text = at(await view([lane]), 0);
      });
      return text;
    };
    const texts = await view(lanes).catch(() => Promise.all(lanes.map(viewAlone)));
    return texts.map((text) => parseJson(text));
  }

  abandon(): void {
    this.crew.abandon();
  }

  close(): Promise<void> {
    return this.crew.close();
  }

  private take(reply: Reply, lanes: readonly number[], frame: Frame): Replayed[] {
    if (reply.steps?.faults) this.crew.noteDiscardedCopy(at(this.holders, at(lanes, 0)));
    writeUnwrapped(reply, lanes, this.unwrapped);
    return writeSteps(reply, lanes, frame);
  }

  private byHolder(lanes: readonly number[]): Map<Worker, number[]> {
    return groupBy(lanes, (lane) => this.holders[lane]);
  }

  private async gather(
    lanes: readonly number[],
    request: (members: number[]) => Request,
    read: (reply: Reply) => readonly string[] | undefined,
  ): Promise<string[]> {
    const texts = new Map<number, string | undefined>();
    const askOne = async ([worker, members]: [Worker, number[]]) => {
      const answers = read(await worker.ask(request(members)));
      for (const [row, lane] of members.entries()) texts.set(lane, answers?.[row]);
    };
    await allFinished([...this.byHolder(lanes)].map(askOne));
    return lanes.map((lane) => texts.get(lane) ?? "null");
  }
}

/** A worker's failure is a fault on its own lanes. */
async function guard(
  lanes: readonly number[],
  frame: Frame,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    failAll(lanes, frame, error);
  }
}

function failAll(lanes: readonly number[], frame: Frame, error: unknown): void {
  for (const lane of lanes) frame.fail(lane, messageOf(error), "fault", faultKindOf(error));
}
