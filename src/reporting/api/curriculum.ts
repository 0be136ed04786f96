import type { Interval } from "../../stats/intervals.js";
import type { PlainValue, Rate } from "./common.js";

export type LessonKind = "plain" | "stage" | "contract" | "chain" | "mixed";

export type EpochSpend = {
  /** The trainer's own steps, and those that Stages replayed for it, if any were counted. */
  readonly trainerSteps: number | null;
  readonly replayedSteps: number | null;
  /** The rigger's, replays included. */
  readonly riggerSteps: number;
  /** The designer's and LLM policies' in the rigger's finished rounds. */
  readonly tokens: number;
  /** Null if a model without prices was called. */
  readonly money: number | null;
};

/** Everything here is about the time from this epoch's start to the next's. */
export type EpochSummary = {
  readonly epoch: number;
  readonly origin: "created" | "rigger" | "set" | "rollback";
  readonly startedAt: string;
  readonly lessons: number;
  /** Shares of the sampling weight, by what a lesson adds to the curriculum's own wrappers. */
  readonly mix: Readonly<Record<LessonKind, number>>;
  /** The trainer's episodes: all of them, and those on fresh tasks with no lesson's wrappers. */
  readonly training: Rate | null;
  readonly trainingPlain: Rate | null;
  /** Null where no trainer was counted, as in a store from before version 3. */
  readonly faults: number | null;
  /** From the round that ended this epoch: training tasks with no lesson, and held-out tasks. */
  readonly observed: Rate | null;
  readonly heldOut: Rate | null;
  readonly heldOutFaults: number | null;
  readonly spent: EpochSpend;
};

export type TaskCell = {
  readonly epoch: number;
  /** With no lesson's wrappers: the rigger's rollouts at the epoch's end, or else the trainer's episodes. */
  readonly plain: Rate | null;
  /** Under the epoch's lessons: the trainer's episodes, or else the rollouts that validated them. */
  readonly lesson: Rate | null;
};

export type CurriculumView = {
  readonly name: string;
  readonly environment: string;
  readonly designer: string;
  readonly band: Interval;
  /** Under every lesson. */
  readonly wrappers: readonly PlainValue[];
  /** Oldest first. Each but the first has a `round` view. */
  readonly epochs: readonly EpochSummary[];
  /** Over the latest 200 epochs, in order of appearance. A label is a task's id, or such as "seed 7". */
  readonly tasks: readonly { readonly label: string; readonly cells: readonly TaskCell[] }[];
  /** Beyond the map's size, those that were measured in the fewest epochs. */
  readonly tasksLeftOut: number;
  readonly spent: EpochSpend;
};
