import { groupBy, sum } from "../core/arrays.js";
import { type Task, taskKey } from "../core/tasks.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { Entry } from "../curriculum/journal.js";
import { mostRollouts, type Tally } from "./protocol.js";

/** What the trainer's own episodes since the last round say. Reading them costs no step. */
export class Training {
  private readonly bySet: Map<string, Entry[]>;

  constructor(
    private readonly curriculum: Curriculum,
    private readonly entries: readonly Entry[],
  ) {
    this.bySet = groupBy(entries, ({ wrapperSet }) => wrapperSet);
  }

  get episodes(): number {
    return this.entries.length;
  }

  get steps(): number {
    return sum(this.entries.map(({ steps }) => steps));
  }

  /** The mean steps of an episode with no wrappers but the curriculum's, and of one with more. */
  get lengths(): { plain: number | undefined; wrapped: number | undefined } {
    const { hash } = this.curriculum.base;
    const mean = (some: readonly Entry[]) =>
      some.length > 0 ? sum(some.map(({ steps }) => steps)) / some.length : undefined;
    return {
      plain: mean(this.bySet.get(hash) ?? []),
      wrapped: mean(this.entries.filter(({ wrapperSet }) => wrapperSet !== hash)),
    };
  }

  /** The newest episodes under a set, on one task or on all. The policy that played older ones is gone. */
  on(wrapperSet: string, task?: Task): Tally {
    const newest = (this.bySet.get(wrapperSet) ?? [])
      .filter((entry) => !task || identityOf(entry.task) === identityOf(task))
      .slice(-mostRollouts(this.curriculum.settings));
    return { wins: newest.filter(({ won }) => won).length, count: newest.length };
  }

  /** Fresh tasks with no lesson. Episodes on one task end alike, so each task counts once. */
  get fresh(): Tally {
    const { base, epoch } = this.curriculum;
    const chosen = epoch.lessons.flatMap(({ set, pool }) =>
      set.hash === base.hash && pool ? [pool] : [],
    );
    const drawn = (this.bySet.get(base.hash) ?? []).filter(
      ({ task }) => !chosen.some((pool) => pool.has(task)),
    );
    const tasks = [...groupBy(drawn, ({ task }) => taskKey(task)).values()];
    const rates = tasks.map((each) => each.filter(({ won }) => won).length / each.length);
    return { wins: sum(rates), count: tasks.length };
  }
}

/** A named task is the same under any seed. */
export function identityOf(task: Task): string {
  return task.id ?? taskKey(task);
}
