import type { Scalar } from "../core/dtypes.js";
import type { Json } from "../core/json.js";
import type { FindingKind, HabitKind } from "../curriculum/objectives.js";
import type { Evaluation } from "../evaluation/summary.js";
import type { Usage } from "../llm/meter.js";

// These are stored as JSON with each epoch, so a field that has been released keeps its meaning.

export type Finding = {
  readonly kind: FindingKind;
  /** It holds for this many of the tasks observed. */
  readonly tasks: number;
  readonly text: string;
};

/** Episodes are numbered as the designer saw them on the task. Both count from 1. */
export type Citation = { readonly episode: number; readonly step: number; readonly action: Json };

/** A designer's diagnosis of the policy on one task. The steps that it cites exist. */
export type Flaw = {
  /** Set where it was measured. Otherwise it is a model's opinion. */
  readonly kind?: HabitKind | undefined;
  readonly text: string;
  readonly task?: string | undefined;
  readonly seed: Scalar;
  readonly citations: readonly Citation[];
};

/** The policy on one task with no lesson. A fault is a loss, and identical rollouts count once. */
export type Observed = {
  readonly task?: string | undefined;
  readonly seed: Scalar;
  readonly rollouts: number;
  readonly wins: number;
};

export type Diagnosis = {
  readonly summary: string;
  readonly baseline: Evaluation;
  /** Older reports lack it. */
  readonly tasks?: readonly Observed[] | undefined;
  readonly findings: readonly Finding[];
  readonly notes: readonly string[];
  readonly actionNoise: number;
  readonly flaws?: readonly Flaw[] | undefined;
};

export type Direction = "easier" | "harder";

export type Candidate = {
  readonly wrappers: Json;
  readonly wrapperSet: string;
  readonly task?: string | undefined;
  readonly seed: Scalar;
  readonly successRate?: number | undefined;
  /** 95%, for the success rate. */
  readonly interval?: readonly [low: number, high: number] | undefined;
  /** Those that faulted included. */
  readonly rollouts: number;
  readonly faults?: number | undefined;
  readonly baselineSuccessRate?: number | undefined;
  /** Only ever actions that won on replay. */
  readonly witness?: readonly Json[] | undefined;
  readonly reason: string;
  /** It hints, or rewrites actions. */
  readonly assisted?: boolean | undefined;
  /** Where its designer said so. */
  readonly direction?: Direction | undefined;
  /** Its lesson draws fresh training tasks. The witness is for the task named here. */
  readonly onFreshTasks?: boolean | undefined;
  /** It stays from the last epoch, and its figures are from the trainer's own episodes. */
  readonly kept?: boolean | undefined;
  /** Its share of the new epoch's episodes. */
  readonly weight?: number | undefined;
};

/** How the new epoch's episodes are shared out, and why. */
export type Mix = {
  /** For fresh tasks with no lesson. */
  readonly plainShare: number;
  /** The trainer's episodes that this round read. */
  readonly trainingEpisodes: number;
  /** Its success on fresh tasks with no lesson, where it played any. */
  readonly freshSuccessRate?: number | undefined;
};

/** Environment steps, replays included. */
export type Cost = {
  readonly observe: number;
  readonly search: number;
  readonly validate: number;
  readonly heldOut: number;
  /** Steps that snapshots saved. They were not simulated, so they are in none of the above. */
  readonly skipped?: number | undefined;
};

/** All the steps that a round simulated. */
export function totalSteps({ observe, search, validate, heldOut }: Cost): number {
  return observe + search + validate + heldOut;
}

export type Report = {
  readonly epoch: number;
  readonly diagnosis: Diagnosis;
  readonly accepted: readonly Candidate[];
  /** Lessons with a witness, which the trainer's episodes are to judge. */
  readonly onTrial?: readonly Candidate[] | undefined;
  readonly rejected: readonly Candidate[];
  readonly heldOut?: Evaluation | undefined;
  readonly cost: Cost;
  readonly mix?: Mix | undefined;
  /** The designer's model and LLM policies together. */
  readonly usage?: Usage | undefined;
};
