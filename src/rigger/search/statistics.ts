import { Transitions } from "./transitions.js";

/** A feature with more distinct values than this, not all whole numbers, is continuous. */
const MAX_DISCRETE_VALUES = 32;
/** How many observations a claim about a feature needs. */
const MIN_EVIDENCE = 10;
/** Few of the parts of a one-hot position can change in more than this share of the steps. */
const SELDOM = 0.25;

/** How one feature of the observation behaves from step to step. */
export class FeatureStatistics {
  private steps = 0;
  private total = 0;
  private totalOfSquares = 0;
  private totalChange = 0;
  private changes = 0;
  private readonly distinct = new Set<number>();
  private readonly transitions = new Transitions();
  private isWhole = true;
  /** By group of actions. */
  private readonly stepsByAction: number[] = [];
  private readonly squaredChangeByAction: number[] = [];
  /** Changes that another episode of the task also made at the same time. */
  private changesOnSchedule = 0;
  private dependsOnActions = false;

  /** `atSameTime` is its value after `time` steps of another episode of the task. */
  add(
    before: number,
    after: number,
    actionGroup: number,
    time: number,
    atSameTime: number | undefined,
  ): void {
    const change = Math.abs(after - before);
    this.steps++;
    // Where many values are possible, episodes that share a seed make noise look like a sequence.
    if (this.distinct.size <= MAX_DISCRETE_VALUES) this.transitions.add(before, after, time);
    this.total += after;
    this.totalOfSquares += after * after;
    this.stepsByAction[actionGroup] = (this.stepsByAction[actionGroup] ?? 0) + 1;
    if (atSameTime !== undefined && atSameTime !== after) this.dependsOnActions = true;
    if (change === 0) return;
    this.changes++;
    this.totalChange += change;
    this.squaredChangeByAction[actionGroup] =
      (this.squaredChangeByAction[actionGroup] ?? 0) + change * change;
    if (atSameTime === after) this.changesOnSchedule++;
    if (this.distinct.size <= MAX_DISCRETE_VALUES) this.distinct.add(after);
    this.isWhole &&= Number.isInteger(after);
  }

  get mean(): number {
    return this.total / Math.max(1, this.steps);
  }

  /** The mean absolute change in a step. */
  get speed(): number {
    return this.totalChange / Math.max(1, this.steps);
  }

  get changesSeldom(): boolean {
    return this.changes < SELDOM * this.steps;
  }

  get isContinuous(): boolean {
    return !this.isWhole && this.distinct.size > MAX_DISCRETE_VALUES;
  }

  /** It changes with time, and in the same way whatever the actions. */
  get isClock(): boolean {
    return !this.dependsOnActions && this.changesOnSchedule >= MIN_EVIDENCE;
  }

  /**
   * Whichever the action, its correlation with its last value is under a half. That is also true of
   * progress which most actions undo, but that has to be made in order.
   */
  get isNoise(): boolean {
    const variance = this.totalOfSquares / this.steps - this.mean ** 2;
    const meanSquaredChanges = this.stepsByAction.flatMap((steps, group) =>
      steps >= MIN_EVIDENCE ? [(this.squaredChangeByAction[group] ?? 0) / steps] : [],
    );
    return (
      meanSquaredChanges.length > 0 &&
      meanSquaredChanges.every((each) => each > 0 && each > variance) &&
      !this.transitions.showsDependence
    );
  }
}
