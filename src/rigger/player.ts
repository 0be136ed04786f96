import { type Batch, emptyBatch, hashRow, writeValue } from "../core/batch.js";
import type { Json } from "../core/json.js";
import type { Seed } from "../core/random.js";
import { fingerprintOf } from "../core/row-hash.js";
import type { Task } from "../core/tasks.js";
import type { Budget } from "../lanes/budget.js";
import { type Episode, type EpisodePlan, isWin, planFor } from "../lanes/episode.js";
import type { Lanes } from "../lanes/lanes.js";
import { takingTurns } from "../lanes/play-policy.js";
import type { Path } from "../lanes/rollout.js";
import { at, range, sum } from "../util/arrays.js";
import { Stage } from "../wrappers/stage.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { refuseUnjudged } from "./verifier.js";

export interface Script {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly actions: readonly Json[];
  readonly hookSeed?: Seed | undefined;
}

/** What came of a script. Its path stops where the episode ended, or was won for good. */
export interface Played extends Path {
  readonly won: boolean;
  readonly fault: string | undefined;
  readonly isStageRefused: boolean;
  /** The hash of the first observation. */
  readonly startHash: string;
  /** The places of the actions that the environment called invalid. */
  readonly invalid: number[];
}

/** Steps the rigger's lanes with chosen actions, within a budget. */
export class Player {
  private readonly giveWay: () => Promise<void>;
  private readonly actions: Batch;

  constructor(
    readonly lanes: Lanes,
    /** The curriculum's own wrappers. */
    readonly base: WrapperSet,
    readonly budget: Budget,
    readonly signal: AbortSignal | undefined,
  ) {
    this.giveWay = takingTurns(signal);
    this.actions = emptyBatch(lanes.description.actionSpace, lanes.count);
  }

  /** The same player, on a part of its budget. */
  within(steps: number): Player {
    return new Player(this.lanes, this.base, this.budget.part(steps), this.signal);
  }

  /** The base with a Stage around it. The actions must be in the space. */
  staged(actions: readonly Json[]): WrapperSet {
    return actions.length === 0
      ? this.base
      : this.base.with([new Stage({ actions: [...actions] })]);
  }

  /** Starts episodes on the first lanes. The caller answers for the cost. */
  async start(plans: readonly EpisodePlan[]): Promise<void> {
    await this.giveWay();
    await this.lanes.start(range(plans.length), plans, undefined, this.budget.leftInAll);
  }

  /** `actions` has one for each of `lanes`. The caller answers for the cost. */
  async step(lanes: readonly number[], actions: readonly Json[]): Promise<Episode[]> {
    await this.giveWay();
    const { actionSpace } = this.lanes.description;
    for (const [row, lane] of lanes.entries())
      writeValue(actionSpace, this.actions, lane, at(actions, row));
    const ended = await this.lanes.step(lanes, this.actions);
    refuseUnjudged(this.lanes);
    return ended;
  }

  /** Plays the scripts in order. The result stops at the first that the budget does not cover. */
  async play(scripts: readonly Script[]): Promise<Played[]> {
    const played: Played[] = [];
    while (played.length < scripts.length) {
      const wave: Script[] = [];
      let reserved = 0;
      for (const script of scripts.slice(played.length, played.length + this.lanes.count)) {
        const most = script.actions.length + script.set.bounds.replayed;
        if (!this.budget.reserve(most)) break;
        reserved += most;
        wave.push(script);
      }
      if (wave.length === 0) break;
      played.push(...(await this.playWave(wave)));
      this.settle(reserved, wave.length);
    }
    return played;
  }

  /** Charges what the episodes on the first `count` lanes have cost, against a reservation. */
  settle(reserved: number, count: number): void {
    const { lanes, budget } = this;
    const cost = sum(range(count).map((lane) => lanes.cost(lane)));
    budget.settle(reserved, cost, sum(range(count).map((lane) => lanes.skipped(lane))));
  }

  private async playWave(scripts: readonly Script[]): Promise<Played[]> {
    const { lanes } = this;
    const { frame, observations, description } = lanes;
    const all = range(scripts.length);
    await this.start(scripts.map(({ task, set, hookSeed }) => planFor(task, set, hookSeed)));
    const played = all.map((lane) => ({
      won: false,
      fault: frame.faults[lane]?.cause,
      isStageRefused: frame.faults[lane]?.code === "stage_refused",
      startHash: hashRow(description.observationSpace, observations, lane),
      actions: [] as Json[],
      observations: [fingerprintOf(observations, lane)],
      invalid: [] as number[],
    }));
    let active = frame.sound(all);
    for (let step = 0; ; step++) {
      active = active.filter((lane) => step < at(scripts, lane).actions.length);
      if (active.length === 0) return played;
      const actions = active.map((lane) => at(at(scripts, lane).actions, step));
      for (const episode of await this.step(active, actions)) {
        Object.assign(at(played, episode.lane), {
          won: isWin(episode),
          fault: episode.fault?.cause,
        });
      }
      for (const [row, lane] of active.entries()) {
        at(played, lane).actions.push(at(actions, row));
        at(played, lane).observations.push(fingerprintOf(observations, lane));
        if (frame.invalid[lane]) at(played, lane).invalid.push(step);
      }
      active = active.filter((lane) => !frame.ended(lane));
      for (const lane of active) at(played, lane).won = await lanes.isWonAlready(lane);
      active = active.filter((lane) => !at(played, lane).won);
    }
  }
}
