import { z } from "zod";
import { emptyBatch, hashRow, writeValue } from "../core/batch.js";
import type { Description, Start } from "../core/environment.js";
import { mergeInfos } from "../core/info.js";
import { under } from "../core/input/located.js";
import { type Json, type JsonObject, show } from "../core/json.js";
import { showTask } from "../core/tasks.js";
import { at } from "../util/arrays.js";
import { giveWay } from "../util/turns.js";
import { repeatsObservation } from "./hook.js";
import { anyValue, badWrapper, checkAction, checkTask, writtenSeed } from "./options.js";
import { YIELD_AFTER_MS } from "./snapshots/replay.js";
import type { StageObservations } from "./stage-observations.js";
import type { Inner, SeededResetPlan, StepBounds, Wrapper, WrapperLayer } from "./wrapper.js";

const actionList = z.array(anyValue);

export const stageSchema = z
  .strictObject({
    actions: actionList.optional().describe("Actions to replay after the reset."),
    by_task: z
      .record(z.string(), actionList)
      .optional()
      .describe("Actions for each task id or seed. Other tasks get `actions`, or none."),
    seed: writtenSeed.optional().describe("Binds the Stage to this seed."),
    task: z.string().optional().describe("Binds the Stage to this named task."),
    reaches: z.string().optional().describe("The hash of the observation after the replay."),
  })
  .refine((stage) => stage.actions || stage.by_task, 'a Stage needs "actions" or "by_task"');

export type StageOptions = z.output<typeof stageSchema>;

/** Replays actions after the reset, so that the episode starts elsewhere. */
export class Stage implements Wrapper {
  readonly kind = "stage";
  readonly boundTo;
  readonly deadline = Infinity;

  /** The actions must be in the space. `Stage.checked` is for those that may not be. */
  constructor(readonly options: StageOptions) {
    const { seed, task } = options;
    const isBound = seed !== undefined || task !== undefined;
    this.boundTo = isBound
      ? { id: task, seed: seed === undefined ? seed : BigInt(seed) }
      : undefined;
  }

  static checked(options: StageOptions, description: Description): Stage {
    const { actions = [], by_task = {}, task } = options;
    const { tasks, name } = description;
    for (const [index, action] of actions.entries()) {
      checkAction(description, action, ["actions", index]);
    }
    for (const [key, list] of Object.entries(by_task)) {
      if (tasks) under(["by_task", key], () => tasks.known(key));
      else if (!/^(0|[1-9]\d*)$/.test(key)) {
        throw badWrapper(["by_task", key], `${name} has no named tasks, so each key is a seed.`);
      }
      for (const [index, action] of list.entries()) {
        checkAction(description, action, ["by_task", key, index]);
      }
    }
    checkTask(task, name, description);
    return new Stage(options);
  }

  get data(): JsonObject {
    return { stage: this.options as JsonObject };
  }

  get reaches(): string | undefined {
    return this.options.reaches;
  }

  replays(start: Start): readonly Json[] {
    const { actions = [], by_task } = this.options;
    const key = start.task ?? String(start.seed);
    return by_task && Object.hasOwn(by_task, key) ? (by_task[key] ?? []) : actions;
  }

  bounds(inner: StepBounds): StepBounds {
    const { actions = [], by_task = {} } = this.options;
    const lengths = Object.values(by_task).map((list) => list.length);
    const most = lengths.reduce((a, b) => Math.max(a, b), actions.length);
    return { ...inner, replayed: inner.replayed + most };
  }

  createLayer(inner: Inner): WrapperLayer {
    return new StageLayer(inner);
  }
}

interface StageReplay {
  readonly stage: Stage;
  readonly plan: SeededResetPlan;
  readonly actions: readonly Json[];
  played: number;
}

class StageLayer implements WrapperLayer {
  private readonly replays: StageReplay[] = [];

  constructor(private readonly inner: Inner) {}

  assign(lane: number, stage: Stage, plan: SeededResetPlan): void {
    this.replays[lane] = { stage, plan, actions: stage.replays(plan), played: 0 };
  }

  async started(lanes: readonly number[]): Promise<void> {
    const { inner } = this;
    const { frame, description } = inner;
    for (const lane of lanes) {
      if (inner.depth === 0)
        at(this.replays, lane).played = at(inner.playing(lane).replayedInReset, lane);
      this.checkBinding(lane);
      const { whyNoReplay } = inner.playing(lane).environment.description;
      if (whyNoReplay && at(this.replays, lane).actions.length > 0) this.refuse(lane, whyNoReplay);
    }
    let replaying = lanes.filter((lane) => this.goesOn(lane));
    const actions = emptyBatch(description.actionSpace, replaying.length > 0 ? frame.laneCount : 0);
    const yieldsAfter = inner.shared.forRollouts ? 0 : performance.now() + YIELD_AFTER_MS;
    while (replaying.length > 0) {
      if (performance.now() > yieldsAfter) await giveWay();
      if (inner.stageObservations) replaying = this.collect(inner.stageObservations, replaying);
      if (replaying.length === 0) break;
      for (const lane of replaying) {
        const replay = at(this.replays, lane);
        writeValue(description.actionSpace, actions, lane, at(replay.actions, replay.played++));
      }
      const infos = replaying.map((lane) => at(frame.infos, lane));
      await inner.step({ lanes: replaying, actions, staging: true });
      for (const [row, lane] of replaying.entries()) {
        // A blocked step never reaches the environment, whose last info still stands.
        if (!repeatsObservation(frame, lane)) continue;
        frame.infos[lane] = mergeInfos(at(infos, row), at(frame.infos, lane));
      }
      replaying = replaying.filter((lane) => this.goesOn(lane));
    }
    for (const lane of frame.withoutFaults(lanes)) {
      this.checkArrival(lane);
      frame.clearStep(lane);
    }
  }

  /** Collects the lanes' observations, and returns the lanes that had room for them. */
  private collect(observations: StageObservations, lanes: readonly number[]): number[] {
    return lanes.filter((lane) => {
      const problem = observations.add(lane);
      if (problem) this.refuse(lane, problem);
      return !problem;
    });
  }

  /** Refuses a lane whose last action went wrong, and says whether it has more to play. */
  private goesOn(lane: number): boolean {
    const { frame } = this.inner;
    const { actions, played } = at(this.replays, lane);
    if (frame.faults[lane]) return false;
    if (!frame.ended(lane) && !frame.invalid[lane]) return played < actions.length;
    const action = `its action ${played} of ${actions.length}, ${show(actions[played - 1])},`;
    this.refuse(lane, `${action} ${frame.invalid[lane] ? "is invalid there" : "ends the episode"}`);
    return false;
  }

  private checkBinding(lane: number): void {
    const { stage, plan } = at(this.replays, lane);
    const { seed = plan.seed, id = plan.task } = stage.boundTo ?? {};
    if (id !== plan.task) this.refuse(lane, `it is bound to task ${show(id)}`);
    else if (seed !== plan.seed) this.refuse(lane, `it is bound to seed ${seed}, not ${plan.seed}`);
  }

  private checkArrival(lane: number): void {
    const { reaches } = at(this.replays, lane).stage.options;
    if (reaches === undefined) return;
    const { description, frame } = this.inner;
    const reached = hashRow(description.observationSpace, frame.observations, lane);
    if (reached === reaches) return;
    this.refuse(
      lane,
      `it should reach the observation with hash ${reaches}, but reached ${reached}. ` +
        "The environment has changed, or does not replay from its seed",
    );
  }

  private refuse(lane: number, why: string): void {
    const { plan } = at(this.replays, lane);
    const { frame, ref, depth } = this.inner;
    const where = `${ref.id}, ${showTask({ seed: plan.seed, id: plan.task })}`;
    const changed = this.inner.playing(lane).environment.members?.changesOf(lane)?.names ?? [];
    const cause =
      changed.length > 0 ? ` This lane was changed through ${changed.map(show).join(", ")}.` : "";
    frame.fail(
      lane,
      `The Stage at wrappers[${depth}] is refused on ${where}: ${why}.${cause}`,
      "stage_refused",
    );
  }
}
