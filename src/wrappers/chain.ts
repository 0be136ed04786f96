import { z } from "zod";
import type { ActionMask } from "../core/action-masks.js";
import { copyRows } from "../core/batch.js";
import type { Description, EnvironmentRef } from "../core/environment.js";
import { messageOf } from "../core/errors.js";
import { mergeInfos } from "../core/info.js";
import type { JsonObject } from "../core/json.js";
import { deriveSeed, type Seed } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { toolsOf } from "../core/tool-calls.js";
import type { Verdict } from "../core/verdict.js";
import { allFinished, at, groupBy, sum } from "../util/arrays.js";
import { loadOnce } from "../util/cache.js";
import type { Bare, EpisodeResult, Pass } from "./bare.js";
import { anyValue, positiveInteger } from "./options.js";
import {
  type Inner,
  LEG_STREAM,
  type LegTask,
  type ResetPlan,
  type Resettable,
  type SeededResetPlan,
  type StepBounds,
  type Wrapped,
  type Wrapper,
  type WrapperLayer,
} from "./wrapper.js";

export const legSchema = z.strictObject({
  env: z.string().optional().describe("An environment id. By default, the wrapped environment."),
  env_kwargs: z.record(z.string(), anyValue).optional().describe("Arguments for the environment."),
  success: anyValue.optional().describe("The leg's success rule."),
  task: z.string().optional().describe("A named task. By default, the leg's seed picks one."),
  wrappers: z.array(anyValue).optional().describe("The leg's own wrapper set."),
  when: z
    .enum(["success", "failure", "always"])
    .optional()
    .describe("The verdict that the last leg to run must have; success by default."),
});

export const chainSchema = z.strictObject({
  then: z.array(legSchema).min(1).describe("The legs after the wrapped environment."),
  budget: positiveInteger.optional().describe("The agent's steps over all legs."),
});

export type LegOptions = z.output<typeof legSchema>;

/** Runs further environments in the same episode, under one budget. */
export class Chain implements Wrapper {
  readonly kind = "chain";

  constructor(
    readonly data: JsonObject,
    /** The legs after the first, which is whatever the Chain wraps. */
    readonly legs: readonly Leg[],
    readonly budget: number,
  ) {}

  bounds(inner: StepBounds): StepBounds {
    const all = [inner, ...this.legs.map((leg) => leg.bounds)];
    return {
      declared: Math.min(this.budget, sum(all.map((each) => each.declared))),
      longest: Math.min(this.budget, sum(all.map((each) => each.longest))),
      replayed: sum(all.map((each) => each.replayed)),
      hasContract: all.some((each) => each.hasContract),
    };
  }

  /** The task of leg 1, 2... in an episode with this seed. */
  taskOf(number: number, episodeSeed: Seed, depth: number): Task {
    const { fixed, description } = at(this.legs, number - 1);
    const seed = fixed.seed ?? deriveSeed(episodeSeed, LEG_STREAM, depth, number);
    return { seed, id: fixed.id ?? description.tasks?.forSeed(seed) };
  }

  legTasks(episodeSeed: Seed, depth: number): LegTask[] {
    return this.legs.flatMap(({ ref, description, wrappers }, index) => {
      const task = this.taskOf(index + 1, episodeSeed, depth);
      const nested = wrappers.flatMap((inner, place) => inner.legTasks?.(task.seed, place) ?? []);
      return [{ env: ref.id, description, task }, ...nested];
    });
  }

  createLayer(inner: Inner): WrapperLayer {
    return new ChainLayer(inner);
  }
}

/** The environment as a wrapper around `wrappers` meets it: with what their Chains' legs bring. */
export function describeWrapped(first: Description, wrappers: readonly Wrapper[]): Description {
  const legs = wrappers.flatMap((wrapper) => (wrapper instanceof Chain ? wrapper.legs : []));
  const all = [first, ...legs.map((leg) => describeWrapped(leg.description, leg.wrappers))];
  const tools = all.flatMap(({ actionSpace }) => toolsOf(actionSpace));
  return {
    ...first,
    hasValidActions: all.some((each) => each.hasValidActions),
    actionSpace: tools.length > 0 ? { kind: "agent_action", tools } : first.actionSpace,
  };
}

export interface Leg {
  readonly ref: EnvironmentRef;
  readonly description: Description;
  readonly wrappers: readonly Wrapper[];
  readonly bounds: StepBounds;
  /** What the leg, or a Stage in it, fixes of its task. */
  readonly fixed: Partial<Task>;
  readonly when: "success" | "failure" | "always";
}

/** The number of the leg that follows `leg` with this verdict, if one does. */
function legAfter(chain: Chain, leg: number, success: boolean | undefined): number | undefined {
  const wanted = success === undefined ? undefined : success ? "success" : "failure";
  const index = chain.legs.findIndex(
    ({ when }, each) => each >= leg && (when === "always" || when === wanted),
  );
  return index < 0 ? undefined : index + 1;
}

/** The whole episode's result, from those of the legs that ran, by number. */
function combine(
  chain: Chain,
  ran: ReadonlyMap<number, EpisodeResult>,
  firstEnv: string,
): EpisodeResult {
  const numbers = [...ran.keys()];
  const results = [...ran.values()];
  const last = at(results, results.length - 1);
  // Legs that were still to come count as lost, or ending the episode early would win it.
  let unplayed = 0;
  let next = legAfter(chain, at(numbers, numbers.length - 1), last.verdict?.success);
  for (; next !== undefined; next = legAfter(chain, next, true)) unplayed++;
  // A `failure` leg answers for the leg before it.
  const counting = results.filter(
    (_, i) => chain.legs[(numbers[i + 1] ?? 0) - 1]?.when !== "failure",
  );
  const verdicts = counting.map((result) => result.verdict);
  const known = verdicts.filter((verdict): verdict is Verdict => verdict !== undefined);
  const lost = unplayed > 0 || known.some((verdict) => !verdict.success);
  const score = sum(known.map((verdict) => verdict.score)) / (verdicts.length + unplayed);
  return {
    verdict: lost || known.length === verdicts.length ? { success: !lost, score } : undefined,
    envReturn: sum(results.map((result) => result.envReturn)),
    endedItself: last.endedItself && unplayed === 0,
    hasJudge: results.some((result) => result.hasJudge),
    isLostByDefault: last.isLostByDefault,
    legs: [firstEnv, ...chain.legs.map((leg) => leg.ref.id)].flatMap((env, number) => {
      const result = ran.get(number);
      return result?.legs ?? [{ env, ran: result !== undefined, verdict: result?.verdict }];
    }),
  };
}

/** One lane's way through its Chain. Legs are numbered from 0, the wrapped environment. */
interface ChainProgress {
  readonly chain: Chain;
  readonly plan: SeededResetPlan;
  hookSeed?: Seed;
  leg: number;
  /** Where the current leg runs; undefined for leg 0. */
  stack: Resettable | undefined;
  steps: number;
  /** By leg, for those that have ended. */
  readonly ended: Map<number, EpisodeResult>;
}

class ChainLayer implements WrapperLayer {
  private readonly progressByLane: ChainProgress[] = [];
  private readonly stacks = new Map<string, Promise<Resettable>>();

  constructor(private readonly inner: Inner) {}

  assign(lane: number, chain: Chain, plan: SeededResetPlan): void {
    this.progressByLane[lane] = {
      chain,
      plan,
      leg: 0,
      stack: undefined,
      steps: 0,
      ended: new Map(),
    };
  }

  seedHooks(lane: number, hookSeed: Seed): void {
    const progress = at(this.progressByLane, lane);
    progress.hookSeed = hookSeed;
    progress.stack?.seedHooks(lane, this.hookSeedOf(progress.leg, hookSeed));
  }

  private hookSeedOf(leg: number, hookSeed: Seed): Seed {
    return deriveSeed(hookSeed, LEG_STREAM, this.inner.depth, leg);
  }

  inward(pass: Pass): readonly number[] {
    return pass.lanes.filter((lane) => at(this.progressByLane, lane).leg === 0);
  }

  async outward(pass: Pass): Promise<void> {
    const elsewhere = groupBy(pass.lanes, (lane) => at(this.progressByLane, lane).stack);
    await allFinished(
      [...elsewhere].map(([stack, lanes]) => this.stepLeg(stack, { ...pass, lanes })),
    );
    await this.moveOn(pass);
  }

  /** Counts the step, and judges and follows each leg that it ended. */
  private async moveOn(pass: Pass): Promise<void> {
    const { frame } = this.inner;
    const ending = frame.withoutFaults(pass.lanes).filter((lane) => frame.ended(lane));
    for (const [lane, result] of await this.currentResults(ending)) {
      const progress = at(this.progressByLane, lane);
      progress.ended.set(progress.leg, result);
    }
    const moving: number[] = [];
    for (const lane of frame.withoutFaults(pass.lanes)) {
      const progress = at(this.progressByLane, lane);
      if (!pass.staging) progress.steps++;
      const goesOn = frame.ended(lane) && this.hasNextLeg(lane);
      if (goesOn) frame.terminated[lane] = frame.truncated[lane] = 0;
      if (progress.steps >= progress.chain.budget) frame.truncated[lane] = 1;
      else if (goesOn) moving.push(lane);
    }
    const byEnvironment = groupBy(moving, (lane) => keyOf(this.nextLegOf(lane).ref));
    await allFinished([...byEnvironment].map(([key, lanes]) => this.handOff(key, lanes)));
  }

  async results(lanes: readonly number[]): Promise<readonly EpisodeResult[]> {
    const midLeg = lanes.filter((lane) => {
      const { ended, leg } = at(this.progressByLane, lane);
      return !ended.has(leg);
    });
    const current = await this.currentResults(midLeg);
    return lanes.map((lane) => {
      const { chain, ended, leg } = at(this.progressByLane, lane);
      const result = current.get(lane);
      return combine(chain, result ? new Map([...ended, [leg, result]]) : ended, this.inner.ref.id);
    });
  }

  playing(lane: number): Bare {
    return this.currentLeg(lane).playing(lane);
  }

  actionMask(lane: number, inner: ActionMask): ActionMask {
    const { stack } = at(this.progressByLane, lane);
    return stack ? stack.actionMask(lane) : inner;
  }

  private readonly currentLeg = (lane: number) => at(this.progressByLane, lane).stack ?? this.inner;

  async chargeBlocked(pass: Pass): Promise<void> {
    const { inner } = this;
    for (const [leg, lanes] of groupBy(pass.lanes, this.currentLeg)) {
      if (leg !== inner) leg.frame.clear(lanes);
      await leg.chargeBlocked({ ...pass, lanes });
      if (leg === inner) continue;
      this.showLeg(leg, leg.frame.handedOff(lanes));
      for (const lane of lanes) {
        inner.frame.terminated[lane] = at(leg.frame.terminated, lane);
        inner.frame.truncated[lane] = at(leg.frame.truncated, lane);
        inner.frame.handOffs[lane] = leg.frame.handOffs[lane];
        inner.frame.adoptFault(lane, leg.frame);
      }
    }
    await this.moveOn(pass);
  }

  async close(): Promise<void> {
    const opened = await Promise.allSettled(this.stacks.values());
    await allFinished(
      opened.map((each) => (each.status === "fulfilled" ? each.value.close() : undefined)),
    );
  }

  private async stepLeg(stack: Resettable, pass: Pass): Promise<void> {
    await stack.step(pass);
    const [to, from] = [this.inner.frame, stack.frame];
    this.showLeg(stack, pass.lanes);
    for (const lane of pass.lanes) {
      to.rewards[lane] = at(from.rewards, lane);
      to.terminated[lane] = at(from.terminated, lane);
      to.truncated[lane] = at(from.truncated, lane);
      to.invalid[lane] = at(from.invalid, lane);
      to.blocked[lane] = from.blocked[lane];
      to.handOffs[lane] = from.handOffs[lane];
    }
  }

  private showLeg(stack: Wrapped, lanes: readonly number[]): void {
    const [to, from] = [this.inner.frame, stack.frame];
    copyRows(to.observations, lanes, from.observations, lanes);
    for (const lane of lanes) {
      // At a hand-off, the ending leg's info is already there.
      to.infos[lane] = mergeInfos(at(to.infos, lane), at(from.infos, lane));
      to.taskTexts[lane] = from.taskTexts[lane];
      to.adoptFault(lane, from);
    }
  }

  private async currentResults(lanes: readonly number[]): Promise<Map<number, EpisodeResult>> {
    const found = new Map<number, EpisodeResult>();
    for (const [leg, members] of groupBy(lanes, this.currentLeg)) {
      const results = await leg.results(members);
      for (const [row, lane] of members.entries()) {
        found.set(lane, at(results, row));
        this.inner.frame.adoptFault(lane, leg.frame);
      }
    }
    return found;
  }

  private hasNextLeg(lane: number): boolean {
    const { chain, leg, ended } = at(this.progressByLane, lane);
    const verdict = ended.get(leg)?.verdict;
    if (verdict === undefined && (chain.legs[leg]?.when ?? "always") !== "always") {
      const { id } = this.playing(lane).ref;
      const cause = `The Chain cannot choose its next leg, because ${id} gave no verdict.`;
      this.inner.frame.fail(lane, `${cause} Name a success rule for it, or use "when: always".`);
      return false;
    }
    return legAfter(chain, leg, verdict?.success) !== undefined;
  }

  private nextNumberOf(lane: number): number {
    const { chain, leg, ended } = at(this.progressByLane, lane);
    return legAfter(chain, leg, ended.get(leg)?.verdict?.success) ?? leg;
  }

  private nextLegOf(lane: number): Leg {
    return at(at(this.progressByLane, lane).chain.legs, this.nextNumberOf(lane) - 1);
  }

  /** Starts the lanes' next legs, which all run in one environment. The ending reward stays. */
  private async handOff(key: string, lanes: readonly number[]): Promise<void> {
    const { frame } = this.inner;
    const { ref } = this.nextLegOf(at(lanes, 0));
    try {
      const plans = lanes.map((lane) => this.planNextLeg(lane));
      const stack = await loadOnce(this.stacks, key, () => this.inner.openLeg(ref));
      for (const lane of lanes) {
        Object.assign(at(this.progressByLane, lane), { leg: this.nextNumberOf(lane), stack });
        frame.handOffs[lane] = ref.id;
      }
      await stack.reset(lanes, plans);
      this.showLeg(stack, lanes);
    } catch (error) {
      for (const lane of lanes)
        frame.fail(lane, `The Chain cannot start ${ref.id}: ${messageOf(error)}`);
    }
  }

  private planNextLeg(lane: number): ResetPlan {
    const { chain, plan, hookSeed } = at(this.progressByLane, lane);
    const leg = this.nextNumberOf(lane);
    const { seed, id } = chain.taskOf(leg, plan.seed, this.inner.depth);
    const { wrappers, ref } = this.nextLegOf(lane);
    const legHookSeed = hookSeed === undefined ? undefined : this.hookSeedOf(leg, hookSeed);
    const next = { seed, task: id, wrappers, hookSeed: legHookSeed };
    const isSameEnvironment = ref.id === this.inner.ref.id && ref.kwargs === this.inner.ref.kwargs;
    return isSameEnvironment && plan.parameters ? plan.parameters.appliedTo(next) : next;
  }
}

function keyOf(ref: EnvironmentRef): string {
  return JSON.stringify([ref.id, ref.kwargs, ref.success]);
}
