// What the rigger knows of the policy: a row for each way to start an episode, with its outcomes.

import { z } from "zod";
import type { Json } from "../../core/json.js";
import { taskSchema } from "../../curriculum/definition.js";
import { sum } from "../../util/arrays.js";

const countsSchema = z.object({
  episodes: z.number(),
  wins: z.number().default(0),
  /** The sum of their scores. */
  score: z.number(),
  /** The sum of score × (1 − score), which is 0 where every episode is won or lost. */
  partial: z.number(),
  /** The sum of their simulated steps, and of the replayed ones among those. */
  steps: z.number(),
  replayed: z.number(),
});

/** A row's lesson. A start along a win is built again from the win, so it stores no witness. */
const lessonSchema = taskSchema.extend({
  wrapperSet: z.string(),
  /** The hash of the observation that its Stage reaches. */
  reaches: z.string().optional(),
  witness: z.array(z.custom<Json>()).readonly().optional(),
  assisted: z.boolean().optional(),
  direction: z.enum(["easier", "harder"]).optional(),
});

const rowSchema = z.object({
  /** Higher is harder. For a start along a win, it is the number of actions left to the policy. */
  level: z.number(),
  counts: countsSchema,
  /** None until its witness has been proved. Starts that were validated together share a row. */
  lessons: z.array(lessonSchema),
});

const groupSchema = z.object({
  key: z.string(),
  family: z.enum(["plain", "start", "harder", "written", "parameters", "prefix"]),
  /** For starts along a win, the key of its task. */
  task: z.string().optional(),
  /** Its episodes draw fresh tasks. */
  isPool: z.boolean(),
  rows: z.array(rowSchema),
  /** The share of a pool's variance that lies within tasks. The rest teaches nothing. */
  withinTasks: z.number().default(1),
  /** The number of tasks that it was measured on. */
  repeatedTasks: z.number().default(0),
  /** For starts along a win: what its steps usually cost, if anything, and the most that one pays. */
  stepCost: z.number().default(0),
  bestReward: z.number().default(0),
  /** The highest frontier that it has had, and the epochs of training since that last rose. */
  best: z.number().optional(),
  idleEpochs: z.number().default(0),
});

export const tableSchema = z.array(groupSchema);

export type Counts = z.output<typeof countsSchema>;
export type RowLesson = z.output<typeof lessonSchema>;
export type Row = z.output<typeof rowSchema>;

/** The rows of one family on one task, or on one pool of tasks. They share their evidence. */
export type Group = z.output<typeof groupSchema>;
export type FamilyKind = Group["family"];

/** How one episode ended, whether the trainer or the rigger played it. */
export interface RowOutcome {
  readonly score: number;
  readonly steps: number;
  readonly replayed: number;
}

const NO_COUNTS: Counts = { episodes: 0, wins: 0, score: 0, partial: 0, steps: 0, replayed: 0 };
const FIELDS = Object.keys(NO_COUNTS) as (keyof Counts)[];

export function newGroup(key: string, family: FamilyKind, isPool: boolean): Group {
  return {
    key,
    family,
    isPool,
    rows: [],
    withinTasks: 1,
    repeatedTasks: 0,
    idleEpochs: 0,
    stepCost: 0,
    bestReward: 0,
  };
}

/** The group's row at a level, which is added if it is missing. */
export function rowAt(group: Group, level: number): Row {
  const found = group.rows.find((row) => row.level === level);
  if (found) return found;
  const row = { level, counts: { ...NO_COUNTS }, lessons: [] };
  group.rows = [...group.rows, row].sort((a, b) => a.level - b.level);
  return row;
}

/** Adds an episode. The group's earlier ones fade, since an older policy played them. */
export function record(group: Group, level: number, outcome: RowOutcome, memory: number): void {
  const row = rowAt(group, level);
  const { counts } = row;
  // Easy values give many short episodes, which must not wipe out what is known of the hard ones.
  const fadesByRow = group.family === "parameters" || group.family === "prefix";
  discount(fadesByRow ? { rows: [row] } : group, 1 - 1 / memory);
  counts.episodes += 1;
  counts.wins += Number(outcome.score === 1);
  counts.score += outcome.score;
  counts.partial += outcome.score * (1 - outcome.score);
  counts.steps += outcome.steps;
  counts.replayed += outcome.replayed;
}

export function discount({ rows }: Pick<Group, "rows">, factor: number): void {
  for (const { counts } of rows) for (const field of FIELDS) counts[field] *= factor;
}

export function totalOf(rows: readonly Row[]): Counts {
  const total = { ...NO_COUNTS };
  for (const field of FIELDS) total[field] = sum(rows.map(({ counts }) => counts[field]));
  return total;
}
