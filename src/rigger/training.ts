import { sum } from "../core/arrays.js";
import type { TaskPool } from "../core/task-pool.js";
import { type Task, taskKey } from "../core/tasks.js";
import { mapInTurns } from "../core/turns.js";
import type { Curriculum } from "../curriculum/curriculum.js";
import type { Entry } from "../curriculum/journal.js";
import { mostRollouts, type Tally } from "./protocol.js";

/** What the trainer's own episodes since the last round say. Reading them costs no step. */
export class Training {
  private readonly bySet = new Map<string, Entry[]>();
  private readonly plain = { episodes: 0, steps: 0 };
  private readonly wrapped = { episodes: 0, steps: 0 };
  private readonly byFreshTask = new Map<string, { wins: number; count: number }>();
  private knownFresh: Tally | undefined;
  /** Tasks that a lesson names, though it adds no wrapper. */
  private readonly chosen: readonly TaskPool[];

  /** With no episodes. */
  constructor(private readonly curriculum: Curriculum) {
    const { base, epoch } = curriculum;
    this.chosen = epoch.lessons.flatMap(({ set, pool }) =>
      pool && set.hash === base.hash ? [pool] : [],
    );
  }

  static async read(curriculum: Curriculum, entries: readonly Entry[]): Promise<Training> {
    const training = new Training(curriculum);
    await mapInTurns(entries, (entry) => training.add(entry));
    return training;
  }

  get episodes(): number {
    return this.plain.episodes + this.wrapped.episodes;
  }

  get steps(): number {
    return this.plain.steps + this.wrapped.steps;
  }

  /** The mean steps of an episode with no wrappers but the curriculum's, and of one with more. */
  get lengths(): { plain: number | undefined; wrapped: number | undefined } {
    const [plain, wrapped] = [this.plain, this.wrapped].map(({ episodes, steps }) =>
      episodes > 0 ? steps / episodes : undefined,
    );
    return { plain, wrapped };
  }

  /** The newest episodes under a set, on one task or on all. The policy that played older ones is gone. */
  on(wrapperSet: string, task?: Task): Tally {
    const identity = task && identityOf(task);
    const newest = (this.bySet.get(wrapperSet) ?? [])
      .filter((entry) => !task || identityOf(entry.task) === identity)
      .slice(-mostRollouts(this.curriculum.settings));
    return { wins: newest.filter(({ won }) => won).length, count: newest.length };
  }

  /** Fresh tasks with no lesson. Episodes on one task end alike, so each task counts once. */
  get fresh(): Tally {
    this.knownFresh ??= {
      wins: sum([...this.byFreshTask.values()].map(({ wins, count }) => wins / count)),
      count: this.byFreshTask.size,
    };
    return this.knownFresh;
  }

  private add(entry: Entry): void {
    const { wrapperSet, task, won, steps } = entry;
    const others = this.bySet.get(wrapperSet);
    if (others) others.push(entry);
    else this.bySet.set(wrapperSet, [entry]);
    const isPlain = wrapperSet === this.curriculum.base.hash;
    const total = isPlain ? this.plain : this.wrapped;
    total.episodes++;
    total.steps += steps;
    if (!isPlain || this.chosen.some((pool) => pool.has(task))) return;
    const key = taskKey(task);
    const { wins = 0, count = 0 } = this.byFreshTask.get(key) ?? {};
    this.byFreshTask.set(key, { wins: wins + Number(won), count: count + 1 });
  }
}

/** A named task is the same under any seed. */
export function identityOf(task: Task): string {
  return task.id ?? taskKey(task);
}
