import { maskAllows, sampleAllowed } from "../core/action-masks.js";
import { hashRow } from "../core/batch.js";
import type { Awaitable } from "../core/environment.js";
import type { Json } from "../core/json.js";
import { Random, type Seed } from "../core/random.js";
import { fingerprintOf } from "../core/row-hash.js";
import type { Task } from "../core/tasks.js";
import type { Budget } from "../lanes/budget.js";
import { type Episode, type EpisodePlan, planFor } from "../lanes/episode.js";
import type { Lanes } from "../lanes/lanes.js";
import {
  type ActionSource,
  actionWriter,
  giveWayUnlessCancelled,
  listedActions,
  type PlayOptions,
  type PlayResult,
  playActions,
} from "../lanes/play-actions.js";
import type { ActionPath } from "../lanes/rollout.js";
import { at, range, sum } from "../util/arrays.js";
import { Stage } from "../wrappers/stage.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { refuseUnjudged } from "./observation/verifier.js";

export interface Script {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly actions: readonly Json[];
  readonly hookSeed?: Seed | undefined;
  /** For actions that are a guess: whether to stop before a masked one, or play an allowed one instead. */
  readonly ifMasked?: "stop" | "replace" | undefined;
}

/** What came of a script. Its path stops where the episode ended, or was won for good. */
export interface Played extends ActionPath {
  readonly won: boolean;
  readonly fault: string | undefined;
  readonly isStageRefused: boolean;
  /** The hash of the first observation. */
  readonly startHash: string;
  /** The places of the actions that the environment called invalid. */
  readonly invalid: number[];
  readonly rewards: number[];
}

/** An episode to start, and the most steps that it can cost. */
export interface BudgetedPlan {
  readonly plan: EpisodePlan;
  readonly maxCost: number;
}

interface RunOptions extends Pick<PlayOptions, "stopsAtWin" | "onStep" | "known"> {
  /** Puts off a check of snapshots that the round's budget does not cover. */
  readonly limitsChecks?: boolean;
}

/** Steps the rigger's lanes with chosen actions, within a budget. */
export class Player {
  private readonly write: ReturnType<typeof actionWriter>;

  constructor(
    readonly lanes: Lanes,
    /** The curriculum's own wrappers. */
    readonly base: WrapperSet,
    readonly budget: Budget,
    readonly signal: AbortSignal | undefined,
  ) {
    this.write = actionWriter(lanes);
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
    await giveWayUnlessCancelled(this.signal);
    await this.lanes.start(range(plans.length), plans, undefined, this.budget.leftInAll);
  }

  /** `actions` has one for each of `lanes`. The caller answers for the cost. */
  async step(lanes: readonly number[], actions: readonly Json[]): Promise<Episode[]> {
    await giveWayUnlessCancelled(this.signal);
    const batch = this.write(lanes, (_, row) => at(actions, row));
    const ended = await this.lanes.step(lanes, batch);
    refuseUnjudged(this.lanes);
    return ended;
  }

  /** Plays episode i on lane i, for as many of the episodes as the lanes and the budget cover. */
  async run(
    episodes: readonly BudgetedPlan[],
    source: ActionSource,
    { onStep, limitsChecks, ...options }: RunOptions = {},
  ): Promise<PlayResult[]> {
    const { lanes, budget, signal } = this;
    const covered: BudgetedPlan[] = [];
    for (const episode of episodes.slice(0, lanes.count)) {
      if (!budget.reserve(episode.maxCost)) break;
      covered.push(episode);
    }
    if (covered.length === 0) return [];
    const plans = covered.map(({ plan }) => plan);
    const results = await playActions(lanes, plans, source, {
      ...options,
      signal,
      spareSteps: limitsChecks ? budget.leftInAll : Infinity,
      onStep(stepped, step) {
        if (step > 0) refuseUnjudged(lanes);
        return onStep?.(stepped, step);
      },
    });
    this.settle(sum(covered.map(({ maxCost }) => maxCost)), covered.length);
    return results;
  }

  /**
   * Plays script i on lane i, and calls `look` with the lanes that have not faulted, after the reset
   * (step 0) and after each step. Returns how many of the scripts the lanes and the budget covered.
   */
  async watch(
    scripts: readonly Script[],
    look: (lanes: readonly number[], step: number) => Awaitable<void>,
  ): Promise<number> {
    const onStep = (stepped: readonly number[], step: number) => {
      const working = this.lanes.frame.withoutFaults(stepped);
      if (working.length > 0) return look(working, step);
    };
    return (await this.runScripts(scripts, { onStep })).length;
  }

  /** Plays the scripts in order. The result stops at the first that the budget does not cover. */
  async play(scripts: readonly Script[]): Promise<Played[]> {
    const played: Played[] = [];
    while (played.length < scripts.length) {
      const wave = await this.playWave(
        scripts.slice(played.length, played.length + this.lanes.count),
      );
      if (wave.length === 0) break;
      played.push(...wave);
    }
    return played;
  }

  /** Charges what the episodes on the first `count` lanes have cost, against a reservation. */
  settle(reserved: number, count: number): void {
    const { lanes, budget } = this;
    const cost = sum(range(count).map((lane) => lanes.cost(lane)));
    budget.settle(reserved, cost, sum(range(count).map((lane) => lanes.skipped(lane))));
  }

  /** Writes any action that replaces a masked one into `lists`, which start as the scripts' actions. */
  private runScripts(
    scripts: readonly Script[],
    options: RunOptions,
    lists = scripts.map(({ actions }) => [...actions]),
  ): Promise<PlayResult[]> {
    const episodes = scripts.map(({ task, set, hookSeed, actions }) => ({
      plan: planFor(task, set, hookSeed),
      maxCost: actions.length + set.bounds.replayed,
    }));
    const { lanes } = this;
    const space = lanes.description.actionSpace;
    const listed = listedActions(lanes, lists);
    const hasNext = (lane: number, step: number) => {
      if (!listed.hasNext(lane, step)) return false;
      const [{ ifMasked }, list] = [at(scripts, lane), at(lists, lane)];
      const mask = ifMasked && lanes.actionMask(lane);
      if (!mask || maskAllows(space, mask, at(list, step))) return true;
      if (ifMasked === "replace") list[step] = sampleAllowed(space, mask, new Random(BigInt(step)));
      return ifMasked === "replace";
    };
    return this.run(episodes, { ...listed, hasNext }, options);
  }

  private async playWave(scripts: readonly Script[]): Promise<Played[]> {
    const { frame, observations, description } = this.lanes;
    const lists = scripts.map(({ actions }) => [...actions]);
    const paths = scripts.map(() => ({
      startHash: "",
      actions: [] as Json[],
      observations: [] as number[],
      invalid: [] as number[],
      rewards: [] as number[],
    }));
    const onStep = (stepped: readonly number[], step: number) => {
      for (const lane of stepped) {
        const path = at(paths, lane);
        path.observations.push(fingerprintOf(observations, lane));
        if (step === 0) path.startHash = hashRow(description.observationSpace, observations, lane);
        else path.actions.push(at(at(lists, lane), step - 1));
        if (step > 0) path.rewards.push(at(frame.rewards, lane));
        if (frame.invalid[lane]) path.invalid.push(step - 1);
      }
    };
    const results = await this.runScripts(
      scripts,
      {
        stopsAtWin: true,
        limitsChecks: true,
        known: (lane, step) => at(lists, lane)[step],
        onStep,
      },
      lists,
    );
    return results.map(({ won, ending }, lane) =>
      Object.assign(at(paths, lane), {
        won,
        fault: ending?.fault?.cause,
        isStageRefused: ending?.steps === 0 && ending.fault?.code === "stage_refused",
      }),
    );
  }
}
