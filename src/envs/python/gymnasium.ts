import { allFinished, at, groupBy, range } from "../../core/arrays.js";
import { type Batch, batchOf, copyRows, holdsRows, takeRows } from "../../core/batch.js";
import type { Description, Environment, Start } from "../../core/environment.js";
import { messageOf, RiglineError } from "../../core/errors.js";
import type { Frame } from "../../core/frame.js";
import { type Json, parseJson } from "../../core/json.js";
import { decodeBatch, encodeBatch, encodeSeeds } from "../../wire/batch.js";
import type { Reply__Output as Reply } from "../../wire/generated/rigline/worker/v1/Reply.js";
import type { Request } from "../../wire/generated/rigline/worker/v1/Request.js";
import type { Crew } from "./crew.js";
import type { Seat } from "./seat.js";
import type { Worker } from "./worker.js";

/** A Gymnasium environment's lanes, dealt out over some Python workers. */
export class GymnasiumEnvironment implements Environment {
  /** The worker that holds each lane's episode. It stays when that worker dies, to give the cause. */
  private readonly holders: Worker[] = [];

  constructor(
    private readonly crew: Crew,
    readonly description: Description,
  ) {}

  async reset(lanes: readonly number[], starts: readonly Start[], frame: Frame): Promise<void> {
    await this.resetAndReplay(lanes, starts, [], frame);
  }

  async resetAndReplay(
    lanes: readonly number[],
    starts: readonly Start[],
    actions: readonly (readonly Json[])[],
    frame: Frame,
  ): Promise<readonly number[]> {
    const played = lanes.map(() => 0);
    const rowsBySeat = groupBy(range(lanes.length), (row) => this.crew.seatOf(at(lanes, row)));
    this.crew.requireHope(rowsBySeat.keys());
    const resetOn = async ([seat, rows]: [Seat, number[]]) => {
      const members = rows.map((row) => at(lanes, row));
      const replays = rows.map((row) => actions[row] ?? []);
      const reset = {
        lanes: members,
        ...encodeSeeds(rows.map((row) => at(starts, row).seed)),
        options: rows.map((row) => at(starts, row).options ?? ""),
        replayLengths: replays.map((replay) => replay.length),
        replayActions: encodeBatch(batchOf(this.description.actionSpace, replays.flat(1))),
      };
      await guard(members, frame, async () => {
        const worker = await this.crew.workerFor(members);
        const buildsCopies = members.some((lane) => this.holders[lane] !== worker);
        for (const lane of members) this.holders[lane] = worker;
        const reply = await worker.ask({ reset });
        writeSteps(reply, members, frame);
        for (const [i, row] of rows.entries()) played[row] = reply.steps?.replayed[i] ?? 0;
        if (buildsCopies) worker.survey();
        if (reply.steps?.replayed.some(Boolean)) seat.noteStep(worker);
      });
    };
    await Promise.all([...rowsBySeat].map(resetOn));
    return played;
  }

  async step(lanes: readonly number[], actions: Batch, frame: Frame): Promise<void> {
    const stepOn = ([worker, members]: [Worker, number[]]) =>
      guard(members, frame, async () => {
        const step = { lanes: members, actions: encodeBatch(takeRows(actions, members)) };
        writeSteps(await worker.ask({ step }), members, frame);
        this.crew.seatOf(at(members, 0)).noteStep(worker);
      });
    await Promise.all([...this.byHolder(lanes)].map(stepOn));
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
    for (const lane of lanes) frame.fail(lane, messageOf(error));
  }
}

function writeSteps({ steps }: Reply, lanes: readonly number[], frame: Frame): void {
  if (!steps) throw new RiglineError("fault", "The Python worker's reply holds no steps.");
  const [observations, count] = [decodeBatch(steps.observations), lanes.length];
  const { rows = [], texts = [] } = steps.faults ?? {};
  const isWhole =
    holdsRows(observations, count, frame.observations) &&
    steps.rewards.length === 8 * count &&
    steps.terminated.length === count &&
    steps.truncated.length === count &&
    rows.length === texts.length &&
    rows.every((row) => row < count);
  if (!isWhole)
    throw new RiglineError("fault", "The Python worker's reply does not fit its lanes.");
  copyRows(frame.observations, lanes, observations, undefined);
  for (const [row, lane] of lanes.entries()) {
    frame.rewards[lane] = steps.rewards.readDoubleLE(row * 8);
    frame.terminated[lane] = at(steps.terminated, row);
    frame.truncated[lane] = at(steps.truncated, row);
    frame.infos[lane] = steps.infos[row] ?? "";
  }
  for (const [index, row] of rows.entries()) frame.fail(at(lanes, row), at(texts, index));
}
