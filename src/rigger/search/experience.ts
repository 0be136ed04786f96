import type { Description, EnvironmentRef } from "../../core/environment.js";
import { Cells } from "./cells.js";
import { FeatureReader } from "./features.js";
import { Moves } from "./moves.js";
import { Strategies } from "./strategies.js";

/** Counts how often something that costs steps has worked, so that it is dropped if it seldom does. */
class Heuristic {
  private successes = 0;
  private failures = 0;

  /** It may fail `freeFailures` times, and `failuresPerSuccess` more for each success. */
  constructor(
    private readonly freeFailures: number,
    private readonly failuresPerSuccess: number,
  ) {}

  get isWorthTrying(): boolean {
    return this.failures < this.freeFailures + this.failuresPerSuccess * this.successes;
  }

  record(hasWorked: boolean): void {
    if (hasWorked) this.successes++;
    else this.failures++;
  }
}

/** What search has learnt about an environment, which carries over from one task to the next. */
export class Experience {
  readonly cells: Cells;
  readonly moves: Moves;
  readonly strategies = new Strategies();
  /** Under stochastic dynamics, a shorter route leads somewhere else. */
  readonly takingShortcuts = new Heuristic(8, 1);
  readonly shortening = new Heuristic(2, 2);
  readonly reusingWins = new Heuristic(2, 4);
  /** The recent share of bursts that ended in a loss. */
  lossRate = 0;
  /** False once an episode has lasted to the step limit and has not been won. */
  mayWinByLasting: boolean;

  constructor(ref: EnvironmentRef, description: Description, cell?: readonly string[]) {
    const { observationSpace, actionSpace, successRule } = description;
    const rule = ref.success ?? successRule;
    this.mayWinByLasting = rule !== "terminated" && rule !== "positive_reward";
    this.cells = new Cells(new FeatureReader(observationSpace, cell));
    this.moves = new Moves(actionSpace);
  }
}
