import type { Scalar } from "../../core/dtypes.js";
import { taskLabel } from "../../core/tasks.js";
import { groupBy, sum } from "../../util/arrays.js";
import { giveWay } from "../../util/turns.js";
import type { Rate } from "./api.js";
import { rateOf } from "./rates.js";

/** The map covers this many of the latest. */
export const MAX_EPOCHS = 200;
const MAX_TASKS = 200;
const MAX_CELLS = 6000;

export interface TaskResults {
  readonly task: string;
  readonly wins: number;
  /** The faulted ones included. */
  readonly episodes: number;
  readonly faults: number | null;
  /** How many independent trials the episodes are worth, where that is fewer than their number. */
  readonly trials?: number | undefined;
}

/** All that was measured on single tasks in one epoch. */
export interface Measured {
  readonly trained: readonly (TaskResults & { readonly isWrapped: boolean })[];
  /** Before the epoch, under its lessons. */
  readonly validated: readonly TaskResults[];
  /** Before it too, with no lesson. */
  readonly observed: readonly TaskResults[];
}

export interface TaskCell {
  readonly epoch: number;
  /** With no lesson's wrappers: the rigger's rollouts at the epoch's start, or else the trainer's episodes. */
  readonly plain: Rate | null;
  /** Under the epoch's lessons: the trainer's episodes, or else the rollouts that validated them. */
  readonly lesson: Rate | null;
}

/** One epoch of the map, by task. */
export type TaskMapColumn = ReadonlyMap<string, TaskCell>;

/** Of a task as a report holds it. */
export function labelOf(named: {
  readonly task?: string | undefined;
  readonly seed: Scalar;
}): string {
  return taskLabel({ id: named.task, seed: BigInt(named.seed) });
}

export function columnOf(epoch: number, { trained, validated, observed }: Measured): TaskMapColumn {
  const column = new Map<string, TaskCell>();
  /** It replaces what an earlier call gave the same side. */
  const fill = (side: "plain" | "lesson", counts: readonly TaskResults[]) => {
    const played = counts.filter(({ episodes }) => episodes > 0);
    for (const [task, own] of groupBy(played, (each) => each.task)) {
      const total = (key: "wins" | "episodes" | "faults") => sum(own.map((each) => each[key] ?? 0));
      const faults = own.some((each) => each.faults === null) ? null : total("faults");
      const cell = { epoch, plain: null, lesson: null, ...column.get(task) };
      const trials = sum(own.map((each) => each.trials ?? each.episodes));
      const rate = rateOf(total("wins"), total("episodes"), faults, trials);
      column.set(task, { ...cell, [side]: rate });
    }
  };
  const byWrapping = groupBy(trained, ({ isWrapped }) => isWrapped);
  fill("lesson", validated);
  fill("lesson", byWrapping.get(true) ?? []);
  fill("plain", byWrapping.get(false) ?? []);
  fill("plain", observed);
  return column;
}

export async function taskMapOf(columns: readonly TaskMapColumn[]) {
  const rows = new Map<string, { label: string; cells: TaskCell[] }>();
  for (const column of columns) {
    for (const [label, cell] of column) {
      const row = rows.get(label);
      if (row) row.cells.push(cell);
      else rows.set(label, { label, cells: [cell] });
    }
    await giveWay();
  }
  const all = [...rows.values()];
  const lastOf = (cells: readonly TaskCell[]) => cells.at(-1)?.epoch ?? 0;
  const ranked = all.toSorted(
    ({ cells: a }, { cells: b }) => b.length - a.length || lastOf(b) - lastOf(a),
  );
  const shown = new Set<string>();
  let room = MAX_CELLS;
  for (const { label, cells } of ranked.slice(0, MAX_TASKS)) {
    if (room > 0) shown.add(label);
    room -= cells.length;
  }
  return {
    /** In order of appearance. A label is a task's id, or such as "seed 7". */
    tasks: all.filter(({ label }) => shown.has(label)),
    /** Beyond the map's size, those that were measured in the fewest epochs. */
    tasksLeftOut: all.length - shown.size,
  };
}
