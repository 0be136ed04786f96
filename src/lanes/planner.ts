import type { Description } from "../core/environment.js";
import { RiglineError } from "../core/errors.js";
import { contentHash, parseObject, show } from "../core/json.js";
import { deriveSeed, type Seed } from "../core/random.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import type { EpisodePlan } from "./episode.js";

/** What a lane knows when it needs its next episode. */
export interface Draw {
  /** The seed that the lane was last reset with, or a random one. */
  readonly laneSeed: Seed;
  /** Episodes that the lane has drawn since. */
  readonly count: number;
  /** What the caller gave this reset, if anything. */
  readonly seed?: Seed | undefined;
  readonly task?: string | undefined;
  readonly options?: string | undefined;
  /** The key of the episode's group. It decides the draw, in place of the lane and the seed. */
  readonly group?: string | undefined;
}

/** Decides the episodes of a trainer's lanes. */
export interface Planner {
  (draw: Draw): EpisodePlan;
  /** Where plans change with time: for each group key, the planner as it was at the key's first use. */
  readonly pinned?: (keys: readonly string[]) => Promise<readonly Planner[]>;
}

/** The same 64 bits for a key on every server. Stored runs repeat by it, so it must never change. */
export function groupSeed(key: string): Seed {
  return BigInt(`0x${contentHash(key)}`);
}

/** The task that reset options name. An environment without named tasks keeps that key for itself. */
export function taskInOptions(
  options: string | undefined,
  { tasks }: Description,
): string | undefined {
  const { task } = parseObject(options ?? "", "The reset options");
  if (!tasks || task === undefined || task === null) return undefined;
  if (typeof task === "string") return tasks.known(task);
  throw new RiglineError(
    "invalid_argument",
    `The option "task" is a task's id, not ${show(task)}.`,
  );
}

/** Every episode under one wrapper set. With no wrappers, only the caller seeds, as in Gymnasium. */
export function fixedPlanner(set: WrapperSet, { tasks }: Description, seedsAll = false): Planner {
  const needsSeed = seedsAll || set.wrappers.length > 0;
  return ({ laneSeed, count, seed: own, task: named, options, group }) => {
    const given = group === undefined ? own : (set.boundTo.seed ?? deriveSeed(groupSeed(group)));
    const seed = given ?? set.boundTo.seed ?? (needsSeed ? deriveSeed(laneSeed, count) : undefined);
    const task = named ?? set.boundTo.id ?? tasks?.forSeed(seed ?? deriveSeed(laneSeed, count));
    return { seed, task, options, set };
  };
}
