import { setImmediate } from "node:timers/promises";
import { joinMasks } from "../../../core/action-masks.js";
import {
  type Batch,
  copyRows,
  emptyBatch,
  emptyLike,
  holdsRows,
  takeRows,
} from "../../../core/batch.js";
import type { Random } from "../../../core/random.js";
import type { Agent } from "../../../experiments/adapters.js";
import type { State } from "../../../experiments/state.js";
import type { Query } from "../../../policies/policy.js";
import { at, groupBy, range, sum } from "../../../util/arrays.js";
import { decodeBatch, encodeBatch } from "../../../wire/batch.js";
import { encodeDescription } from "../../../wire/space.js";
import { type Ask, encodeState, unexpected } from "./messages.js";

interface Waiting {
  readonly state: State;
  readonly query: Query;
  readonly episodes: readonly number[];
  readonly draws: readonly number[];
  resolve(actions: Batch): void;
  reject(error: unknown): void;
}

/** The client's agents. Episodes that wait for actions at the same moment share one round trip. */
export class ClientAgents {
  private readonly numbers = new WeakMap<Random, number>();
  private episodes = 0;
  private sent: { adapter: string; state: State } | undefined;

  constructor(private readonly ask: Ask) {}

  agent(adapter: string): Agent {
    const queue: Waiting[] = [];
    let isBusy = false;
    const drain = async () => {
      isBusy = true;
      while (queue.length > 0) {
        // Lets the other lanes take their step and join.
        await setImmediate();
        for (const group of groupBy(queue.splice(0), ({ state }) => state).values())
          await this.answer(adapter, group);
      }
      isBusy = false;
    };
    const act = (state: State, query: Query) =>
      new Promise<Batch>((resolve, reject) => {
        const episodes = query.randoms.map((random) => this.numberOf(random));
        const draws = query.randoms.map((random) => random.next());
        queue.push({ state, query, episodes, draws, resolve, reject });
        if (!isBusy) void drain();
      });
    return { load: (state) => ({ policy: () => ({ act: (query) => act(state, query) }) }) };
  }

  private numberOf(random: Random): number {
    const number = this.numbers.get(random) ?? this.episodes++;
    this.numbers.set(random, number);
    return number;
  }

  private async answer(adapter: string, group: readonly Waiting[]): Promise<void> {
    try {
      const { answer, error, actions } = await this.ask(() => ({
        act: this.queryFor(adapter, group),
      }));
      if (answer === "error") {
        if (group.length === 1) throw new Error(error);
        // Asked alone, an episode cannot lose by another's error.
        for (const one of group) await this.answer(adapter, [one]);
        return;
      }
      const batch = decodeBatch(actions);
      const rows = sum(group.map(({ episodes }) => episodes.length));
      const { actionSpace } = at(group, 0).query.description;
      if (!holdsRows(batch, rows, emptyBatch(actionSpace, 0)))
        unexpected(`actions for ${rows} rows`);
      const places = range(rows);
      for (const { episodes, resolve } of group)
        resolve(takeRows(batch, places.splice(0, episodes.length)));
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }

  private queryFor(adapter: string, group: readonly Waiting[]) {
    const { state, query: first } = at(group, 0);
    const lanes = group.flatMap(({ episodes }) => episodes);
    const observations = emptyLike(first.observations, lanes.length);
    const places = range(lanes.length);
    for (const { query, episodes } of group)
      copyRows(observations, places.splice(0, episodes.length), query.observations, undefined);
    const { sent } = this;
    this.sent = { adapter, state };
    return {
      adapter,
      state: sent?.adapter === adapter && sent.state === state ? undefined : encodeState(state),
      draws: group.flatMap(({ draws }) => draws),
      query: {
        description: sent ? undefined : encodeDescription(first.description),
        observations: encodeBatch(observations),
        lanes,
        episodeStarts: Buffer.concat(group.map(({ query }) => query.episodeStarts)),
        actionMasks: joinMasks(
          group.flatMap(({ query }) => query.lanes.map((_, row) => query.actionMasks?.[row])),
        ),
      },
    };
  }
}
