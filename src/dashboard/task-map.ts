import { groupBy, sum } from "../core/arrays.js";
import type { Scalar } from "../core/dtypes.js";
import { taskLabel } from "../core/tasks.js";
import { giveWay } from "../core/turns.js";
import { rateOf } from "./values.js";
import type { CurriculumView, Rate, TaskCell } from "./views.js";

const MOST_TASKS = 200;
const MOST_CELLS = 6000;

export interface Counts {
  readonly task: string;
  readonly wins: number;
  readonly episodes: number;
}

/** All that was measured on single tasks in one epoch. */
export interface EpochTasks {
  readonly trained: readonly (Counts & { readonly isWrapped: boolean })[];
  /** Before the epoch, under its lessons. */
  readonly validated: readonly Counts[];
  /** After it, with no lesson. */
  readonly observed: readonly Counts[];
}

/** Of a task as a report holds it. */
export function labelOf({
  task,
  seed,
}: {
  readonly task?: string | undefined;
  readonly seed: Scalar;
}): string {
  return taskLabel({ id: task, seed: BigInt(seed) });
}

export async function taskMapOf(
  epochs: readonly EpochTasks[],
): Promise<Pick<CurriculumView, "tasks" | "tasksLeftOut">> {
  const seen = new Map<string, { count: number; last: number }>();
  for (const [epoch, { validated, trained, observed }] of epochs.entries()) {
    for (const { task } of [...validated, ...trained, ...observed]) {
      const known = seen.get(task) ?? { count: 0, last: -1 };
      if (known.count === 0) seen.set(task, known);
      if (known.last !== epoch) [known.count, known.last] = [known.count + 1, epoch];
    }
    await giveWay();
  }
  const cells = new Map<string, TaskCell[]>();
  let room = MOST_CELLS;
  for (const [task, { count }] of [...seen].sort(
    ([, a], [, b]) => b.count - a.count || b.last - a.last,
  )) {
    if (room <= 0 || cells.size === MOST_TASKS) break;
    cells.set(task, []);
    room -= count;
  }
  for (const [epoch, tasks] of epochs.entries()) {
    for (const [task, cell] of cellsOf(tasks, (each) => cells.has(each)))
      cells.get(task)?.push({ epoch, ...cell });
    await giveWay();
  }
  return {
    tasks: [...seen.keys()]
      .filter((task) => cells.has(task))
      .map((label) => ({ label, cells: cells.get(label) ?? [] })),
    tasksLeftOut: seen.size - cells.size,
  };
}

function cellsOf(tasks: EpochTasks, isShown: (task: string) => boolean) {
  const rates = (counts: readonly Counts[]) => {
    const groups = groupBy(counts, ({ task }) => (isShown(task) ? task : undefined));
    return new Map([...groups].map(([task, some]) => [task, pooled(some)]));
  };
  const [observed, validated] = [rates(tasks.observed), rates(tasks.validated)];
  const plain = rates(tasks.trained.filter(({ isWrapped }) => !isWrapped));
  const wrapped = rates(tasks.trained.filter(({ isWrapped }) => isWrapped));
  const names = new Set([observed, validated, plain, wrapped].flatMap((each) => [...each.keys()]));
  return [...names].map((task) => {
    const cell = {
      plain: observed.get(task) ?? plain.get(task) ?? null,
      lesson: wrapped.get(task) ?? validated.get(task) ?? null,
    };
    return [task, cell] as const;
  });
}

function pooled(counts: readonly Counts[]): Rate | null {
  return rateOf(sum(counts.map(({ wins }) => wins)), sum(counts.map(({ episodes }) => episodes)));
}
