import { type ActionMask, allowedActions, sampleAllowed } from "../../core/action-masks.js";
import { emptyBatch, readValue, tensorColumn } from "../../core/batch.js";
import { scalarAt, setScalar } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import { canonicalJson, type Json, nest } from "../../core/json.js";
import { misfit } from "../../core/membership.js";
import type { Random } from "../../core/random.js";
import { sampleValue } from "../../core/sample.js";
import { choicesAt, isTensorSpace, type Leaf, leavesOf, type Space } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";

const MAX_LISTED_ACTIONS = 256;
/** The most actions that statistics tell apart, and that are tried as ways to stay put. */
const FEW_ACTIONS = 8;
/** The weight left to an action that is predicted to do nothing, or to lose. */
const MIN_WEIGHT = 0.05;
/** An action that did nothing in a cell, or lost there, counts as tried this many times. */
const TRIES_IF_USELESS = 10;
/** The share of continuous actions that are at their bounds, since full force travels furthest. */
const FULL_FORCE_SHARE = 0.75;

/** Where an action is chosen. */
export interface Situation {
  readonly symbols: Int32Array;
  /** How often each action has been tried in the cell. */
  readonly tries: Map<Json, number>;
}

/** Chooses random actions, and learns which ones do nothing or lose, on any task. */
export class Moves {
  private readonly listed: readonly Json[] | undefined;
  private readonly changesState = new Classifier();
  private readonly loses = new Classifier();
  private hasLost = false;

  constructor(private readonly space: Space) {
    const count = space.kind === "discrete" ? choicesAt(space, 0) : Infinity;
    const start = space.kind === "discrete" ? Number(scalarAt(space.low, 0)) : 0;
    this.listed =
      count <= MAX_LISTED_ACTIONS ? range(Number(count)).map((index) => start + index) : undefined;
  }

  /** Prefers actions that are new in the cell, unlikely to lose, and likely to change something. */
  pick(
    { symbols, tries }: Situation,
    valid: readonly Json[] | null | undefined,
    random: Random,
    mayStandStill: boolean,
    mask?: ActionMask,
  ): Json {
    const actions = valid?.length ? valid : (allowedActions(this.space, mask) ?? this.listed);
    if (!actions) return mask ? sampleAllowed(this.space, mask, random) : this.sample(random);
    const weights = actions.map((action) => {
      const novelty = 1 / (1 + (tries.get(keyOf(action)) ?? 0)) ** 4;
      const index = this.indexOf(action);
      if (index < 0) return novelty;
      const effect = mayStandStill ? 1 : this.changesState.predict(symbols, index);
      const safety = this.hasLost ? 1 - this.loses.predict(symbols, index) : 1;
      return novelty * (MIN_WEIGHT + effect * safety);
    });
    return at(actions, random.weighted(weights));
  }

  learn({ symbols, tries }: Situation, action: Json, hasChanged: boolean, hasLost: boolean): void {
    const index = this.indexOf(action);
    if (this.space.kind !== "box") {
      const key = keyOf(action);
      tries.set(key, (tries.get(key) ?? 0) + (hasChanged && !hasLost ? 1 : TRIES_IF_USELESS));
    }
    if (index < 0) return;
    this.hasLost ||= hasLost;
    if (this.hasLost) this.loses.learn(symbols, index, hasLost);
    if (!hasLost) this.changesState.learn(symbols, index, hasChanged);
  }

  /** A small number that is the same for equal actions. */
  groupOf(action: Json): number {
    return Math.max(0, this.indexOf(action)) % FEW_ACTIONS;
  }

  /** Actions that might keep things as they are: no force at all, the last one, or a few others. */
  waysToStay(last: Json, random: Random): Json[] {
    const { space, listed = [] } = this;
    const zero = space.kind === "box" ? [readValue(space, emptyBatch(space, 1), 0)] : [];
    const others = random.shuffled(listed.filter((action) => action !== last));
    return [...zero.filter((action) => !misfit(space, action)), last, ...others].slice(
      0,
      FEW_ACTIONS,
    );
  }

  private sample(random: Random): Json {
    const { space } = this;
    if (space.kind !== "box" || random.next() >= FULL_FORCE_SHARE)
      return sampleValue(space, random);
    const corner = tensorColumn(space.dtype, space.shape, 1);
    for (let index = 0; index < corner.width; index++) {
      const bound = scalarAt(random.pick([space.low, space.high]), index);
      if (!Number.isFinite(Number(bound))) return sampleValue(space, random);
      setScalar(corner, index, bound);
    }
    return nest(corner, space.shape);
  }

  private indexOf(action: Json): number {
    return this.listed ? Number(action) - Number(this.listed[0]) : -1;
  }
}

function keyOf(action: Json): Json {
  return typeof action === "object" ? canonicalJson(action) : action;
}

export function isSearchable({ actionSpace, hasValidActions }: Description): boolean {
  const canGuess = ({ space }: Leaf) =>
    isTensorSpace(space) ||
    (space.kind === "text"
      ? space.maxLength !== undefined
      : !["json", "agent_action"].includes(space.kind));
  return hasValidActions === true || leavesOf(actionSpace).every(canGuess);
}

const TABLE_BITS = 17;
const LEARNING_RATE = 3;

/**
 * Predicts a yes or no for an action from the symbols of an observation: online logistic regression
 * on hashed features, with AdaGrad's step sizes.
 */
export class Classifier {
  private readonly weights = new Float32Array(1 << TABLE_BITS);
  private readonly squaredErrors = new Float32Array(1 << TABLE_BITS);

  predict(symbols: Int32Array, action: number): number {
    let logit = 0;
    for (let i = 0; i < symbols.length; i++)
      logit += this.weights[slotOf(symbols[i] as number, action)] as number;
    return 1 / (1 + Math.exp(-logit));
  }

  learn(symbols: Int32Array, action: number, outcome: boolean): void {
    const { weights, squaredErrors } = this;
    const error = Number(outcome) - this.predict(symbols, action);
    const step = (LEARNING_RATE * error) / Math.sqrt(symbols.length);
    for (let i = 0; i < symbols.length; i++) {
      const slot = slotOf(symbols[i] as number, action);
      const total = (squaredErrors[slot] as number) + error * error;
      squaredErrors[slot] = total;
      weights[slot] = (weights[slot] as number) + step / Math.sqrt(1 + total);
    }
  }
}

function slotOf(symbol: number, action: number): number {
  return (
    ((Math.imul(symbol ^ (symbol >>> 15), 0x9e3779b1) >>> (32 - TABLE_BITS)) + action) %
    (1 << TABLE_BITS)
  );
}
