import type { ActionMask } from "../core/action-masks.js";
import { type Environment, type EnvironmentRef, stepLimitOf } from "../core/environment.js";
import type { Frame } from "../core/frame.js";
import type { Json } from "../core/json.js";
import type { Seed } from "../core/random.js";
import { allFinished, at, groupBy, pick, range } from "../util/arrays.js";
import { getOrSet } from "../util/cache.js";
import { Bare, type EpisodeResult, type Pass, type StackContext } from "./bare.js";
import { SnapshotCache } from "./snapshots/cache.js";
import { mayRestore, resetLanes, routeOn } from "./snapshots/reset.js";
import { type StageObservationLimits, StageObservations } from "./stage-observations.js";
import {
  dynamicsSeedOf,
  type ResetPlan,
  type Resettable,
  type SeededResetPlan,
  type Wrapper,
  type WrapperLayer,
} from "./wrapper.js";

type Group = readonly [WrapperLayer, readonly number[]];

/**
 * An environment's lanes, each under its own wrapper set. A wrapper's depth is its index in the set,
 * with 0 next to the environment. A layer runs, as one batch, all the lanes that have the same kind
 * of wrapper at one depth. A step goes inward through the layers and back out, so the environment
 * is stepped once however the sets differ.
 */
export class Stack implements Resettable {
  readonly frame: Frame;
  readonly bare: Bare;
  readonly stageObservations: StageObservations | undefined;
  private readonly layersByDepth: Map<string, WrapperLayer>[] = [];
  /** Each lane's layers, innermost first. */
  private readonly assigned: (readonly WrapperLayer[])[];
  /** A list of layers, and how many lanes have it. If all do, a step need not group the lanes. */
  private common: readonly WrapperLayer[] = [];
  private sharingCommon: number;
  private hasChain = false;
  /** Sets with the same kinds of wrapper share a list of layers, which keeps steps quick. */
  private readonly layersByKinds = new Map<string, readonly WrapperLayer[]>();
  private readonly layersOfSets = new WeakMap<readonly Wrapper[], readonly WrapperLayer[]>();

  constructor(
    environment: Environment,
    ref: EnvironmentRef,
    private readonly shared: StackContext,
    readonly snapshots = new SnapshotCache(),
    collects?: StageObservationLimits,
  ) {
    this.bare = new Bare(environment, ref, shared);
    this.frame = this.bare.frame;
    this.stageObservations = collects && new StageObservations(this.frame, snapshots, collects);
    this.assigned = new Array(this.frame.laneCount).fill(this.common);
    this.sharingCommon = this.frame.laneCount;
    this.layersByKinds.set("", this.common);
  }

  static async open(
    ref: EnvironmentRef,
    shared: StackContext,
    snapshots?: SnapshotCache,
    collects?: StageObservationLimits,
  ): Promise<Stack> {
    const { environments, replayed, renderMode } = shared;
    const environment = await environments.open(ref, replayed.length, renderMode);
    return new Stack(environment, ref, shared, snapshots, collects);
  }

  get description() {
    return this.bare.environment.description;
  }

  get mayRestore(): boolean {
    return mayRestore(this.bare, this.snapshots);
  }

  async reset(
    lanes: readonly number[],
    plans: readonly ResetPlan[],
    spareSteps = Infinity,
  ): Promise<void> {
    const { frame, stageObservations } = this;
    frame.clear(lanes);
    stageObservations?.clear(lanes);
    for (let row = 0; row < lanes.length; row++) {
      frame.solutions[lanes[row] as number] = undefined;
      this.assign(lanes[row] as number, plans[row] as ResetPlan);
    }
    const replays = plans.map((plan) => plan.wrappers[0]?.replays?.(plan) ?? []);
    await resetLanes(
      this.bare,
      this.snapshots,
      lanes,
      plans,
      replays,
      spareSteps,
      stageObservations,
    );
    // A Stage must replay the same way every time, so the hooks inside it use the task's seed
    // during the replay, and get the episode's `hookSeed` only afterwards.
    const seedHooks = (areInsideStage: boolean) => {
      for (const [row, { hookSeed, wrappers }] of plans.entries()) {
        if (hookSeed === undefined) continue;
        const lastStage = wrappers.findLastIndex((wrapper) => wrapper.replays);
        const lane = at(lanes, row);
        for (const [depth, layer] of at(this.assigned, lane).entries())
          if (depth < lastStage === areInsideStage) layer.seedHooks?.(lane, hookSeed);
      }
    };
    seedHooks(false);
    for (let depth = 0; depth < this.layersByDepth.length; depth++) {
      for (const [layer, members] of this.groupsAt(depth, frame.withoutFaults(lanes))) {
        if (stageObservations && layer.changesObservations)
          await this.observeReplayed(stageObservations, layer, depth, members, lanes, plans);
        await layer.started?.(members);
      }
      if (stageObservations && depth === 0 && this.mayRestore)
        this.cacheReplayed(stageObservations, lanes, plans, replays);
    }
    seedHooks(true);
    const dynamicsSeeds = plans.map(dynamicsSeedOf);
    if (dynamicsSeeds.some((seed) => seed !== undefined))
      await this.seedDynamics(lanes, dynamicsSeeds);
    for (const lane of lanes) frame.clearStep(lane);
  }

  /** Caches the observations of the innermost Stages that were just played step by step. */
  private cacheReplayed(
    observations: StageObservations,
    lanes: readonly number[],
    plans: readonly ResetPlan[],
    replays: readonly (readonly Json[])[],
  ): void {
    for (const [row, lane] of lanes.entries()) {
      const actions = at(replays, row);
      if (actions.length > 1 && this.bare.replayedInReset[lane] === 0 && !this.frame.faults[lane])
        observations.remember(lane, routeOn(this.bare, lane, at(plans, row), actions));
    }
  }

  /**
   * Runs a hook on the observations of the Stages inside it, so that they show nothing that it hides.
   * The hook then starts afresh, so the episode is the same whether or not they were asked for.
   */
  private async observeReplayed(
    observations: StageObservations,
    layer: WrapperLayer,
    depth: number,
    members: readonly number[],
    lanes: readonly number[],
    plans: readonly ResetPlan[],
  ): Promise<void> {
    await observations.transform(members, (some) =>
      layer.observe?.({ lanes: some, actions: [], staging: false }),
    );
    const isMember = new Set(members);
    for (const [row, lane] of lanes.entries()) {
      if (!isMember.has(lane)) continue;
      const plan = at(plans, row);
      layer.assign(lane, at(plan.wrappers, depth), plan as SeededResetPlan);
      const isOutsideStages = depth > plan.wrappers.findLastIndex((wrapper) => wrapper.replays);
      if (isOutsideStages && plan.hookSeed !== undefined) layer.seedHooks?.(lane, plan.hookSeed);
    }
  }

  private async seedDynamics(
    lanes: readonly number[],
    dynamicsSeeds: readonly (Seed | undefined)[],
  ): Promise<void> {
    const rows = range(lanes.length).filter(
      (row) => dynamicsSeeds[row] !== undefined && !this.frame.faults[at(lanes, row)],
    );
    for (const [bare, some] of groupBy(rows, (row) => this.playing(at(lanes, row)))) {
      const [members, seeds] = [pick(lanes, some), pick(dynamicsSeeds, some) as Seed[]];
      await bare.environment.reseed?.(members, seeds, bare.frame);
      for (const lane of members) this.frame.adoptFault(lane, bare.frame);
    }
  }

  seedHooks(lane: number, hookSeed: Seed): void {
    for (const layer of at(this.assigned, lane)) layer.seedHooks?.(lane, hookSeed);
  }

  /** Counts a step that was played under a lease. */
  adoptStep(lane: number, envReturn: number, peak: number): void {
    for (const layer of this.assigned[lane] as WrapperLayer[]) layer.skipStep?.(lane);
    this.bare.adoptStep(lane, envReturn, peak);
  }

  /** Opens the account of an episode that was started under a lease. */
  adoptStart(lane: number, plan: ResetPlan, skipped: number, replayed: number): void {
    this.frame.clear([lane]);
    this.assign(lane, plan);
    this.bare.stepLimits[lane] = stepLimitOf(plan, this.description);
    this.bare.beginEpisode(lane, skipped, { steps: replayed, peak: undefined });
  }

  step(pass: Pass, depth = this.layersByDepth.length): Promise<void> {
    this.frame.clear(pass.lanes);
    return this.stepInside(depth, pass);
  }

  async results(lanes: readonly number[], depth = Infinity): Promise<readonly EpisodeResult[]> {
    if (!this.hasChain) return this.bare.results(lanes);
    const groups = groupBy(lanes, (lane) => this.outermostChain(lane, depth) ?? this.bare);
    const found = new Map<number, EpisodeResult | undefined>();
    for (const [judge, members] of groups) {
      const results = await judge.results?.(members);
      for (const [row, lane] of members.entries()) found.set(lane, results?.[row]);
    }
    return lanes.map((lane) => found.get(lane) as EpisodeResult);
  }

  /** The unwrapped environment that the lane is in now, which under a Chain is its current leg. */
  playing(lane: number, depth = Infinity): Bare {
    return this.outermostChain(lane, depth)?.playing?.(lane) ?? this.bare;
  }

  /** False while no lane has had an action mask, as in most environments. */
  get mayHaveMasks(): boolean {
    return this.hasChain || this.frame.actionMasks.length > 0;
  }

  actionMask(lane: number, depth = Infinity): ActionMask {
    let mask = this.frame.actionMasks[lane];
    for (const [place, layer] of at(this.assigned, lane).entries())
      if (place < depth && layer.actionMask) mask = layer.actionMask(lane, mask);
    return mask;
  }

  /** Counts a blocked step, which the environment never saw, against its step limit. */
  async chargeBlocked(pass: Pass, depth = this.layersByDepth.length): Promise<void> {
    const { frame } = this;
    const groups = groupBy(pass.lanes, (lane) => this.outermostChain(lane, depth) ?? this.bare);
    for (const [charged, lanes] of groups) {
      if (charged instanceof Bare) {
        for (const lane of lanes) if (charged.chargeBlocked(lane)) frame.truncated[lane] = 1;
        continue;
      }
      await charged.chargeBlocked?.({ ...pass, lanes });
      // A new leg's first observation must still pass the hooks between the Chain and the block.
      const above = at(this.assigned, at(lanes, 0)).indexOf(charged) + 1;
      for (let place = above; place < depth; place++) {
        for (const [layer, members] of this.groupsAt(place, frame.handedOff(lanes))) {
          await layer.observe?.({ ...pass, lanes: members });
        }
      }
    }
  }

  async close(): Promise<void> {
    const layers = this.layersByDepth.flatMap((byKind) => [...byKind.values()]);
    await allFinished([...layers.map((layer) => layer.close?.()), this.bare.environment.close()]);
  }

  /** Steps through the layers below `depth`. */
  private async stepInside(depth: number, pass: Pass): Promise<void> {
    if (depth === 0) return this.bare.step(pass);
    const groups = this.groupsAt(depth - 1, pass.lanes);
    let held: Set<number> | undefined;
    for (const [layer, lanes] of groups) {
      const onward = layer.inward ? await layer.inward({ ...pass, lanes }) : lanes;
      if (onward.length === lanes.length) continue;
      held ??= new Set();
      for (const lane of lanes) held.add(lane);
      for (const lane of onward) held.delete(lane);
    }
    const lanes = held ? pass.lanes.filter((lane) => !held.has(lane)) : pass.lanes;
    if (lanes.length > 0) await this.stepInside(depth - 1, { ...pass, lanes });
    for (const [layer, members] of groups) {
      if (layer.outward) await layer.outward({ ...pass, lanes: this.frame.withoutFaults(members) });
    }
  }

  private assign(lane: number, plan: ResetPlan): void {
    const { wrappers } = plan;
    const layers = this.layersOfSets.get(wrappers) ?? this.layersFor(wrappers);
    for (let depth = 0; depth < layers.length; depth++)
      (layers[depth] as WrapperLayer).assign(
        lane,
        wrappers[depth] as Wrapper,
        plan as SeededResetPlan,
      );
    this.sharingCommon -= Number(this.assigned[lane] === this.common);
    this.assigned[lane] = layers;
    if (layers === this.common) this.sharingCommon++;
    if (this.sharingCommon > 0) return;
    this.common = layers;
    this.sharingCommon = this.assigned.filter((each) => each === layers).length;
  }

  private layersFor(wrappers: readonly Wrapper[]): readonly WrapperLayer[] {
    const kinds = wrappers.map(({ kind }) => kind).join("\n");
    const create = () => wrappers.map((wrapper, depth) => this.layerFor(wrapper, depth));
    const layers = getOrSet(this.layersByKinds, kinds, create);
    this.layersOfSets.set(wrappers, layers);
    return layers;
  }

  private groupsAt(depth: number, lanes: readonly number[]): Iterable<Group> {
    const { assigned } = this;
    if (this.sharingCommon < assigned.length) return this.sortAt(depth, lanes);
    const layer = this.common[depth];
    return layer && lanes.length > 0 ? [[layer, lanes]] : [];
  }

  /** Groups lanes by their layer at a depth. There are few, so a search is quicker than a Map. */
  private sortAt(depth: number, lanes: readonly number[]): Group[] {
    const { assigned } = this;
    const layers: WrapperLayer[] = [];
    const members: number[][] = [];
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      const layer = (assigned[lane] as readonly WrapperLayer[])[depth];
      if (!layer) continue;
      let place = 0;
      while (place < layers.length && layers[place] !== layer) place++;
      if (place < layers.length) (members[place] as number[]).push(lane);
      else {
        layers.push(layer);
        members.push([lane]);
      }
    }
    return layers.map((layer, place) => [layer, members[place] as number[]]);
  }

  private outermostChain(lane: number, depth: number): WrapperLayer | undefined {
    if (!this.hasChain) return undefined;
    return at(this.assigned, lane).findLast((layer, place) => place < depth && layer.results);
  }

  private layerFor(wrapper: Wrapper, depth: number): WrapperLayer {
    const byKind = this.layersByDepth[depth] ?? new Map<string, WrapperLayer>();
    this.layersByDepth[depth] = byKind;
    const known = byKind.get(wrapper.kind);
    if (known) return known;
    const layer = wrapper.createLayer({
      depth,
      frame: this.frame,
      ref: this.bare.ref,
      description: this.description,
      shared: this.shared,
      stageObservations: this.stageObservations,
      step: (pass) => this.step(pass, depth),
      results: (lanes) => this.results(lanes, depth),
      playing: (lane) => this.playing(lane, depth),
      actionMask: (lane) => this.actionMask(lane, depth),
      chargeBlocked: (pass) => this.chargeBlocked(pass, depth),
      openLeg: (ref) => Stack.open(ref, this.shared),
    });
    byKind.set(wrapper.kind, layer);
    this.hasChain ||= layer.results !== undefined;
    return layer;
  }
}
