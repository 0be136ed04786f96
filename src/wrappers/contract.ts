import { firstValueFrom, of } from "rxjs";
import type { ActionMask } from "../core/action-masks.js";
import { type Batch, copyRows, emptyBatch, emptyLike } from "../core/batch.js";
import type { Awaitable } from "../core/environment.js";
import { messageOf } from "../core/errors.js";
import { mergeInfos } from "../core/info.js";
import type { JsonObject } from "../core/json.js";
import { Random, type Seed } from "../core/random.js";
import { mainText, type ObservedText } from "../core/spaces.js";
import { at, groupBy, range } from "../util/arrays.js";
import { wellFormed } from "../util/text.js";
import type { Pass } from "./bare.js";
import {
  type Hook,
  type HookBatch,
  type HookEpisode,
  type HookOperator,
  repeatsObservation,
  tellBlocked,
} from "./hook.js";
import {
  HOOK_STREAM,
  type Inner,
  type SeededResetPlan,
  type StepBounds,
  stateViewsOf,
  validActionsOf,
  type Wrapper,
  type WrapperLayer,
} from "./wrapper.js";

/** Hooks on each step's action, transition and observation. */
export class Contract implements Wrapper {
  readonly kind: string;
  readonly boundTo;
  readonly deadline;

  constructor(
    readonly data: JsonObject,
    readonly hook: Hook,
    readonly settings: unknown,
  ) {
    this.kind = `contract ${hook.name}`;
    this.boundTo = hook.boundTo?.(settings);
    this.deadline = hook.isDeadline ? hook.stepBudget?.(settings) : undefined;
  }

  bounds(inner: StepBounds): StepBounds {
    // Budgets further in do not see blocked steps, so they stop bounding the episode.
    const longest = this.hook.blocks ? inner.declared : inner.longest;
    const budget = this.hook.stepBudget?.(this.settings) ?? Infinity;
    return { ...inner, longest: Math.min(longest, budget), hasContract: true };
  }

  createLayer(inner: Inner): WrapperLayer {
    return new ContractLayer(inner, this.hook);
  }
}

/** One lane's state under a Contract. It is reused for each episode, which avoids garbage. */
class ContractEpisode implements HookEpisode<unknown, unknown> {
  settings: unknown;
  step = 0;
  memory: unknown;
  blockedHere = false;
  /** Holds the action as it came in, which is what the hooks further out must see again. */
  received: Batch | undefined;
  private generator: Random | undefined;
  /** Until the generator is first used. */
  seed: Seed | undefined;

  constructor(private readonly stream: readonly number[]) {}

  begin(settings: unknown, seed: Seed): void {
    this.settings = settings;
    this.seed = seed;
    this.step = 0;
    this.memory = this.received = undefined;
    this.blockedHere = false;
  }

  get random(): Random {
    this.generator ??= new Random(0n);
    if (this.seed !== undefined) this.generator.reseed(this.seed, this.stream);
    this.seed = undefined;
    return this.generator;
  }
}

class ContractLayer implements WrapperLayer {
  readonly changesObservations: boolean;
  private readonly episodes: ContractEpisode[];
  /** What this Contract last passed outward, which a blocked step returns again. */
  private readonly lastObservations: Batch | undefined;
  private readonly mayChangeActions: boolean;
  private readonly observes: boolean;
  private readonly text: ObservedText | undefined;

  constructor(
    private readonly inner: Inner,
    private readonly hook: Hook,
  ) {
    const { laneCount } = inner.frame;
    const stream = [HOOK_STREAM, inner.depth];
    this.episodes = range(laneCount).map(() => new ContractEpisode(stream));
    this.mayChangeActions = hook.onAction !== undefined && !hook.keepsActions;
    this.changesObservations = hook.onObservation !== undefined;
    this.observes = this.changesObservations || hook.blocks === true;
    this.text = mainText(inner.description.observationSpace);
    if (hook.blocks)
      this.lastObservations = emptyBatch(inner.description.observationSpace, laneCount);
  }

  assign(lane: number, contract: Contract, plan: SeededResetPlan): void {
    (this.episodes[lane] as ContractEpisode).begin(contract.settings, plan.seed);
  }

  seedHooks(lane: number, hookSeed: Seed): void {
    at(this.episodes, lane).seed = hookSeed;
  }

  actionMask(lane: number, inner: ActionMask): ActionMask {
    const { hook } = this;
    return inner && hook.actionMask
      ? hook.actionMask(at(this.episodes, lane).settings, inner)
      : inner;
  }

  skipStep(lane: number): void {
    at(this.episodes, lane).step++;
  }

  started(lanes: readonly number[]): Awaitable<void> {
    if (this.observes) return this.observe({ lanes, actions: [], staging: false });
  }

  inward(pass: Pass): Awaitable<readonly number[]> {
    return this.hook.onAction ? this.act(this.hook.onAction, pass) : pass.lanes;
  }

  private async act(onAction: HookOperator, pass: Pass): Promise<readonly number[]> {
    if (this.mayChangeActions) {
      const copy = emptyLike(pass.actions, this.inner.frame.laneCount);
      copyRows(copy, pass.lanes, pass.actions, pass.lanes);
      for (const lane of pass.lanes) at(this.episodes, lane).received = copy;
    }
    await this.run(onAction, pass);
    return this.notBlockedHere(this.inner.frame.withoutFaults(pass.lanes));
  }

  async outward(pass: Pass): Promise<void> {
    const { frame } = this.inner;
    const lanes = this.notBlockedHere(pass.lanes);
    if (this.hook.onTransition) await this.run(this.hook.onTransition, { ...pass, lanes });
    if (this.mayChangeActions) {
      for (const [received, some] of groupBy(
        pass.lanes,
        (lane) => at(this.episodes, lane).received,
      ))
        copyRows(pass.actions, some, received, some);
    }
    const blocked =
      lanes.length === pass.lanes.length
        ? []
        : pass.lanes.filter((lane) => this.episodes[lane]?.blockedHere);
    this.countSteps(pass);
    if (blocked.length > 0) await this.answerBlocked({ ...pass, lanes: blocked });
    if (this.observes) await this.observe({ ...pass, lanes: frame.withoutFaults(lanes) });
  }

  async observe(pass: Pass): Promise<void> {
    if (this.hook.onObservation) await this.run(this.hook.onObservation, pass);
    if (!this.lastObservations) return;
    const { frame } = this.inner;
    // The text of a step that was blocked further in holds a reason, which must not come back later.
    const lanes = this.text
      ? pass.lanes.filter((lane) => !repeatsObservation(frame, lane))
      : pass.lanes;
    copyRows(this.lastObservations, lanes, frame.observations, lanes);
  }

  private countSteps(pass: Pass): void {
    const { episodes } = this;
    const { lanes, staging } = pass;
    const { rewards } = this.inner.frame;
    for (let row = 0; row < lanes.length; row++) {
      const lane = lanes[row] as number;
      if (!Number.isFinite(rewards[lane]))
        this.fail(pass, lane, `it made the reward ${rewards[lane]}`);
      if (!staging) (episodes[lane] as ContractEpisode).step++;
    }
  }

  private notBlockedHere(lanes: readonly number[]): readonly number[] {
    if (!this.hook.blocks) return lanes;
    return lanes.filter((lane) => !this.episodes[lane]?.blockedHere);
  }

  private async answerBlocked(pass: Pass): Promise<void> {
    const { lanes, staging } = pass;
    const { frame } = this.inner;
    copyRows(frame.observations, lanes, this.lastObservations ?? [], lanes);
    // Hooks further in may be shown a new leg's first observation, but never the reason.
    const reasons = lanes.map((lane) => frame.blocked[lane]);
    for (const lane of lanes) frame.blocked[lane] = undefined;
    await this.inner.chargeBlocked(pass);
    const handedOff = frame.handedOff(lanes);
    if (handedOff.length > 0) await this.observe({ ...pass, lanes: handedOff });
    for (const [row, lane] of lanes.entries()) {
      at(this.episodes, lane).blockedHere = false;
      frame.blocked[lane] = reasons[row];
      const mask = repeatsObservation(frame, lane) && this.inner.playing(lane).maskInfo(lane);
      if (mask) frame.infos[lane] = mergeInfos(mask, at(frame.infos, lane));
      if (this.text && !staging && repeatsObservation(frame, lane))
        tellBlocked(frame, lane, this.text);
    }
  }

  /** Each batch gets its own subscription, so an error ends that one and not the stream's. */
  private async run(operator: HookOperator, pass: Pass): Promise<void> {
    if (pass.lanes.length === 0) return;
    const { inner, episodes } = this;
    const batch: HookBatch = {
      lanes: pass.lanes,
      actions: pass.actions,
      staging: pass.staging,
      episodes,
      frame: inner.frame,
      description: inner.description,
      block: (lane, reason, reward = 0) => {
        at(episodes, lane).blockedHere = true;
        inner.frame.blocked[lane] = wellFormed(reason);
        inner.frame.rewards[lane] = reward;
      },
      fail: (lane, cause) => this.fail(pass, lane, cause),
      actionMask: (lane) => inner.actionMask(lane),
      stateViews: (lanes) => stateViewsOf(inner, lanes),
      validActions: (lanes) => validActionsOf(inner, lanes),
    };
    try {
      await firstValueFrom(of(batch).pipe(operator));
    } catch (error) {
      for (const lane of pass.lanes) this.fail(pass, lane, messageOf(error));
    }
  }

  private fail({ actions, staging }: Pass, lane: number, cause: string): void {
    const { frame, ref, depth } = this.inner;
    const contract = `The Contract at wrappers[${depth}] (${this.hook.name})`;
    const step = at(this.episodes, lane).step + 1;
    const when = staging
      ? "in a Stage's replay"
      : actions.length === 0
        ? "at the reset"
        : `at step ${step}`;
    frame.fail(lane, `${contract} failed on ${ref.id} ${when}: ${wellFormed(cause)}`);
  }
}
