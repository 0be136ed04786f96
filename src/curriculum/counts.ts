import type { Seed } from "../core/random.js";
import { taskLabel } from "../core/tasks.js";
import type { Episode, Unfinished } from "../lanes/episode.js";
import { isWin } from "../lanes/episode.js";
import { ALL_TASKS, type EpisodeTally } from "../store/tallies.js";
import { sum } from "../util/arrays.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { Epoch } from "./lesson.js";
import type { Split } from "./split.js";

/** An epoch has separate counts for up to this many tasks that lessons name, and as many others. */
const MAX_TASKS = 200;

type TaskKey = string | Seed;
type Pair = readonly [plain: EpisodeTally, wrapped: EpisodeTally];

export interface CountedCurriculum {
  readonly split: Split;
  readonly base: WrapperSet;
}

/** Counts the trainer's episodes that started in one epoch. */
export class EpochCounts {
  private readonly all: Pair;
  private readonly byTask = new Map<TaskKey, Pair>();
  private readonly inLessons: ReadonlySet<TaskKey>;
  /** A fresh seed is never drawn again, so it is not worth counting. */
  private readonly seedsRecur: boolean;
  private others = 0;

  /** `epoch` tells which tasks the lessons name. Without it, all tasks are treated alike. */
  constructor(
    private readonly curriculum: CountedCurriculum,
    private readonly number: number,
    epoch?: Epoch,
  ) {
    this.all = this.newPair(ALL_TASKS);
    this.inLessons = new Set(epoch && tasksOf(epoch));
    this.seedsRecur = curriculum.split.trainingSize <= MAX_TASKS;
  }

  add(episode: Episode): void {
    const { task, seed = 0n } = episode.plan;
    const side = this.sideOf(episode);
    count(this.all[episode.plan.isPicked ? 1 : side], episode);
    if (task === undefined && !this.seedsRecur && this.inLessons.size === 0) return;
    const own = this.byTask.get(task ?? seed) ?? this.admit(task, seed);
    if (own) count(own[side], episode);
  }

  /** Counts the episode's steps, but leaves it out of the success rate. */
  addUnfinished(episode: Unfinished): void {
    countCost(this.all[episode.plan.isPicked ? 1 : this.sideOf(episode)], episode);
  }

  /** Those that have grown since `clear`. */
  get tallies(): EpisodeTally[] {
    return [this.all, ...this.byTask.values()]
      .flat()
      .filter((each) => each.episodes + each.faults + each.steps + each.replayed > 0);
  }

  /** Since `clear`, replayed ones included. */
  get steps(): number {
    return sum(this.all.map(({ steps, replayed }) => steps + replayed));
  }

  clear(): void {
    for (const tally of this.tallies) Object.assign(tally, ZEROS);
  }

  private sideOf({ plan }: Unfinished): 0 | 1 {
    return plan.set.hash === this.curriculum.base.hash ? 0 : 1;
  }

  private admit(id: string | undefined, seed: Seed): Pair | undefined {
    if (!this.inLessons.has(id ?? seed)) {
      if ((id === undefined && !this.seedsRecur) || this.others >= MAX_TASKS) return undefined;
      this.others++;
    }
    const pair = this.newPair(taskLabel({ id, seed }));
    this.byTask.set(id ?? seed, pair);
    return pair;
  }

  private newPair(task: string): Pair {
    const tally = (isWrapped: boolean) => ({ epoch: this.number, task, isWrapped, ...ZEROS });
    return [tally(false), tally(true)];
  }
}

const ZEROS = { episodes: 0, wins: 0, judged: 0, faults: 0, steps: 0, replayed: 0 };

function countCost(tally: EpisodeTally, episode: Unfinished): void {
  tally.steps += episode.steps;
  tally.replayed += episode.replayed ?? episode.plan.set.bounds.replayed;
  if (episode.fault) tally.faults++;
}

function count(tally: EpisodeTally, episode: Episode): void {
  countCost(tally, episode);
  if (!episode.fault) tally.episodes++;
  if (isWin(episode)) tally.wins++;
  if (episode.result?.hasJudge) tally.judged++;
}

function tasksOf({ lessons }: Epoch): TaskKey[] {
  const keys: TaskKey[] = [];
  for (const { pool, set } of lessons.slice(0, MAX_TASKS + 1)) {
    const listed =
      pool && pool.size <= MAX_TASKS - keys.length ? pool.list(pool.size) : [set.boundTo];
    keys.push(...listed.flatMap(({ id, seed }) => id ?? seed ?? []));
  }
  return keys;
}
