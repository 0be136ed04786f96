import { at, groupBy } from "../util/arrays.js";
import { suggest } from "../util/text.js";
import { invalid, notFound } from "./errors.js";
import { canonicalJson, isList, type JsonObject, show } from "./json.js";
import { Random, type Seed } from "./random.js";

/** One instance of an environment. `id` is set where the environment names its tasks. */
export interface Task {
  readonly seed: Seed;
  readonly id?: string | undefined;
}

export interface NamedTask {
  readonly id: string;
  readonly attributes: JsonObject;
}

/** Both ends are included. */
export type SeedRange = readonly [first: Seed, last: Seed];

/** Some tasks, as a caller chose them. */
export type TaskSelection =
  | { readonly seeds: readonly SeedRange[] }
  | { readonly ids: readonly string[] }
  | { readonly filter: JsonObject };

export function showTask(task: Task): string {
  return task.id === undefined ? `seed ${task.seed}` : `task ${show(task.id)}`;
}

/** A task's name in a list or on a chart. */
export function taskLabel({ id, seed }: Task): string {
  return id ?? `seed ${seed}`;
}

/** A named task is the same under any seed. */
export function identityOf(task: Task): string {
  return task.id ?? taskKey(task);
}

export function taskKey(task: Task): string {
  return `${task.seed} ${task.id ?? ""}`;
}

/** An environment's list of tasks. */
export class NamedTasks {
  /** Those with no `split`, or with the split "train". */
  readonly training: readonly string[];
  private readonly ids: ReadonlySet<string>;
  private readonly trainingIds: ReadonlySet<string | undefined>;

  constructor(readonly all: readonly NamedTask[]) {
    this.ids = new Set(all.map((task) => task.id));
    this.training = all
      .filter(({ attributes }) => (attributes.split ?? "train") === "train")
      .map((task) => task.id);
    this.trainingIds = new Set(this.training);
  }

  isTraining(id: string | undefined): boolean {
    return this.trainingIds.has(id);
  }

  /** Returns the id, or refuses one that is not in the list. */
  known(id: string): string {
    if (this.ids.has(id)) return id;
    const hint = suggest(id, likelyMeant(id, [...this.ids]));
    throw notFound(`There is no task ${show(id)}.${hint}`);
  }

  /** The task that a bare seed stands for: a training task, if there are any. */
  forSeed(seed: Seed): string {
    const random = new Random(seed);
    return this.training.length > 0 ? random.pick(this.training) : random.pick(this.all).id;
  }

  matching(filter: JsonObject): string[] {
    const wanted = Object.entries(filter).map(([key, value]) => {
      if (!this.all.some((task) => Object.hasOwn(task.attributes, key))) {
        const attributes = new Set(this.all.flatMap((task) => Object.keys(task.attributes)));
        const hint = suggest(key, [...attributes]);
        throw invalid(`No task has the attribute "${key}".${hint}`);
      }
      const values = isList(value) ? [value, ...value] : [value];
      // Tables hold numbers as text, so the filter "5" or "5.0" also finds the number 5.
      const numbers = values.flatMap((each) => numberSpelledBy(each) ?? []);
      return [key, new Set([...values, ...numbers].map(canonicalJson))] as const;
    });
    const ids = this.all
      .filter((task) =>
        wanted.every(([key, values]) => values.has(canonicalJson(task.attributes[key] ?? null))),
      )
      .map((task) => task.id);
    if (ids.length > 0) return ids;
    throw invalid(`No task matches ${show(filter)}.`);
  }
}

/** The number that a text spells in the usual way, or as a float such as "5.0". "1.10" spells none. */
export function numberSpelledBy(text: unknown): number | undefined {
  const number = typeof text === "string" ? Number(text) : Number.NaN;
  const isUsual = text === `${number}` || text === `${number}.0`;
  return isUsual && Number.isFinite(number) ? number : undefined;
}

/** Measuring a typed id against more than this many others would hold up the server. */
const MAX_COMPARED_IDS = 2000;

/** In a long list, the ids that share their start or their end with the typed one, as after one slip. */
function likelyMeant(typed: string, ids: readonly string[]): readonly string[] {
  if (ids.length <= MAX_COMPARED_IDS) return ids;
  const sharedLength = (id: string) => {
    let [start, end] = [0, 0];
    while (start < id.length && id[start] === typed[start]) start++;
    while (start + end < id.length && id.at(-1 - end) === typed.at(-1 - end)) end++;
    return start + end;
  };
  const byLength = groupBy(ids, sharedLength);
  const longestFirst = [...byLength.keys()].sort((a, b) => b - a);
  return longestFirst.flatMap((length) => byLength.get(length) ?? []).slice(0, MAX_COMPARED_IDS);
}

/** A set of seeds, which may be huge. */
export class SeedSet {
  readonly size: bigint;
  /** Sorted and disjoint. */
  readonly ranges: readonly SeedRange[];
  private readonly seedsBefore: bigint[] = [];

  constructor(ranges: readonly SeedRange[]) {
    const merged: [Seed, Seed][] = [];
    for (const [first, last] of [...ranges].sort((a, b) => Number(a[0] - b[0]))) {
      const previous = merged.at(-1);
      if (!previous || first > previous[1] + 1n) merged.push([first, last]);
      else if (last > previous[1]) previous[1] = last;
    }
    this.ranges = merged;
    this.size = 0n;
    for (const [first, last] of merged) {
      this.seedsBefore.push(this.size);
      this.size += last - first + 1n;
    }
  }

  has(seed: Seed): boolean {
    const range = this.ranges[this.lastRangeWhere((index) => at(this.ranges, index)[0] <= seed)];
    return range !== undefined && seed <= range[1];
  }

  /** The seed at this place in ascending order. */
  at(place: bigint): Seed {
    const index = this.lastRangeWhere((i) => at(this.seedsBefore, i) <= place);
    return at(this.ranges, index)[0] + place - at(this.seedsBefore, index);
  }

  /** A seed that both sets hold, if there is one. */
  shared(other: SeedSet): Seed | undefined {
    const firstIn = (a: SeedSet, b: SeedSet) => a.ranges.find(([first]) => b.has(first))?.[0];
    return firstIn(this, other) ?? firstIn(other, this);
  }

  private lastRangeWhere(holds: (index: number) => boolean): number {
    let [low, high] = [-1, this.ranges.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (holds(middle)) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
