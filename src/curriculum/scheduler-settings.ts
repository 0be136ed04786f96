import { z } from "zod";

/** The settings of the rule that shares out an epoch among its lessons. */
export const schedulerSchema = z.strictObject({
  /** About how many of a group's newest episodes count. */
  memory: z.number().min(2).max(10_000).default(40),
  /** What is left of a count after an epoch of training. */
  decay: z.number().min(0).max(1).default(0.5),
  /** How fast success falls as a start moves back: logits for each e-fold of the actions left. */
  slope: z.number().gt(0).max(100).default(4),
  /** That curve counts as this many episodes beside a row's own. */
  curve_weight: z.number().gt(0).default(3),
  /** A row's share of the steps follows its learnability to this power. */
  sharpness: z.number().min(0).max(10).default(2),
  /** Along a win, learnability is multiplied by the rate of losses to this power. */
  headroom: z.number().min(0).max(10).default(1),
  /** A row that draws fresh tasks weighs as much as this many rows on single tasks. */
  pool_weight: z.number().gt(0).max(1e6).default(6),
  /** A start gets at most the actions that it leaves, over this, of all the starts' steps. */
  spread: z.number().min(1).max(10_000).default(32),
  /** The plain task's least share of the steps. */
  plain_floor: z.number().gt(0).max(1).default(0.1),
  /** The most of an epoch's episodes that a model's lessons on one task may have. */
  task_share: z.number().gt(0).max(1).default(0.1),
  /** The share of the steps that revisits mastered values of the parameters. Losses there raise it. */
  review: z.number().min(0).max(1).default(0.05),
  /** Epochs with no progress, after which a lesson has half its weight. */
  patience: z.number().gt(0).default(6),
  /** Plain training or lessons lose the turn once this share of the steps so far brings no progress. 0 means no turns. */
  turn_length: z.number().min(0).max(100).default(0.3),
  /** A start's deadline, in steps for each action that is left. 0 means none. */
  deadline: z.number().min(0).max(1000).default(3),
  /** The spare steps in the deadline of a start whose other first actions are blocked. 0 blocks none. */
  rail_steps: z.int().min(0).max(10_000).default(50),
  /** 1 lets lessons give the first part of a solution, and 0 does not. */
  prefixes: z.int().min(0).max(1).default(1),
  /** 1 lets lessons remove the penalty for an action that their win needs, and 0 does not. */
  clip_penalties: z.int().min(0).max(1).default(1),
});

export interface SchedulerSettings extends z.output<typeof schedulerSchema> {
  /** The most that harder lessons get of the steps. */
  readonly harder_share: number;
}
