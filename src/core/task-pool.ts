import type { Description } from "./environment.js";
import { invalid } from "./errors.js";
import { Random } from "./random.js";
import { type NamedTasks, SeedSet, type Task, type TaskSelection } from "./tasks.js";

/** A selection of tasks, resolved against an environment. */
export interface TaskPool {
  readonly size: number;
  /** The first tasks, each always with the same seed. */
  list(limit: number): Task[];
  draw(random: Random): Task;
  has(task: Task): boolean;
}

/** More seeds than this cannot be turned into named tasks one by one. */
const MAX_SEEDS_TO_NAME = 100_000;

export function resolveTasks(selection: TaskSelection, description: Description): TaskPool {
  const { tasks } = description;
  if ("seeds" in selection) {
    const seeds = new SeedPool(new SeedSet(selection.seeds));
    return tasks ? nameSeeds(seeds, tasks) : seeds;
  }
  if (!tasks) {
    throw invalid(`${description.name} has no named tasks, so choose its tasks by seed.`);
  }
  return new NamedPool(
    "ids" in selection
      ? selection.ids.map((id) => tasks.known(id))
      : tasks.matching(selection.filter),
  );
}

export class SeedPool implements TaskPool {
  readonly size: number;

  constructor(readonly seeds: SeedSet) {
    this.size = Number(seeds.size);
  }

  list(limit: number): Task[] {
    const length = Math.min(limit, this.size);
    return Array.from({ length }, (_, place) => ({ seed: this.seeds.at(BigInt(place)) }));
  }

  draw(random: Random): Task {
    return { seed: this.seeds.at(BigInt(random.below(this.size)) % this.seeds.size) };
  }

  has(task: Task): boolean {
    return this.seeds.has(task.seed);
  }
}

export class NamedPool implements TaskPool {
  readonly size: number;
  readonly ids: readonly string[];
  private readonly members: ReadonlySet<string | undefined>;

  constructor(ids: readonly string[]) {
    const members = new Set(ids);
    this.members = members;
    this.ids = [...members];
    this.size = this.ids.length;
  }

  list(limit: number): Task[] {
    return this.ids.slice(0, limit).map((id) => ({ id, seed: 0n }));
  }

  draw(random: Random): Task {
    return { id: random.pick(this.ids), seed: random.seed() };
  }

  has(task: Task): boolean {
    return this.members.has(task.id);
  }
}

/** Named tasks, each with the seed that picks it. */
function nameSeeds(seeds: SeedPool, tasks: NamedTasks): TaskPool {
  if (seeds.size > MAX_SEEDS_TO_NAME) {
    throw invalid(
      "This environment names its tasks: choose them by id or attribute, or give fewer seeds.",
    );
  }
  const named = seeds.list(Infinity).map(({ seed }) => ({ seed, id: tasks.forSeed(seed) }));
  const ids = new Set<string | undefined>(named.map(({ id }) => id));
  return {
    size: named.length,
    list: (limit) => named.slice(0, limit),
    draw: (random) => random.pick(named),
    has: ({ id }) => ids.has(id),
  };
}

/** A task that is in both pools, if there is one. */
export function sharedTask(a: TaskPool, b: TaskPool): Task | undefined {
  if (a instanceof SeedPool && b instanceof SeedPool) {
    const seed = a.seeds.shared(b.seeds);
    return seed === undefined ? undefined : { seed };
  }
  return a.list(Infinity).find((task) => b.has(task));
}

/** Beyond this size, a pool is sampled without being listed. */
const MAX_TO_LIST = 100_000;

/**
 * About `count` tasks that stand for the pool, always the same ones: all of them equally often, or a
 * sample with no repeats. The first few would not do, since tasks are often listed kind by kind.
 */
export function standardTasks(pool: TaskPool, count: number): Task[] {
  if (pool.size <= count) {
    const tasks = pool.list(Infinity);
    return Array.from({ length: pool.size && Math.round(count / pool.size) }, () => tasks).flat();
  }
  const random = new Random(0n);
  if (pool.size <= Math.max(MAX_TO_LIST, 2 * count))
    return random.shuffled(pool.list(Infinity)).slice(0, count);
  const chosen = new Map<string, Task>();
  while (chosen.size < count) {
    const task = pool.draw(random);
    chosen.set(task.id ?? String(task.seed), task);
  }
  return [...chosen.values()];
}
