import type { Description } from "../core/environment.js";
import { invalid } from "../core/errors.js";
import { contentHash, parseObject, show } from "../core/json.js";
import { deriveSeed, freshSeed, Random, type Seed } from "../core/random.js";
import { at, range } from "../util/arrays.js";
import { counted } from "../util/text.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { drawHookSeed, type EpisodePlan } from "./episode.js";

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

/** Draws each lane's episodes from a planner, and keeps the lane's seed and count between draws. */
export class EpisodeDraws {
  /** The stream has wrappers, or a curriculum that may give any lane some. */
  mayHaveWrappers = false;
  private readonly seeds: Seed[];
  private readonly counts: Uint32Array;
  private pinned = new Map<number, EpisodePlan>();

  constructor(
    private readonly planner: Planner,
    laneCount: number,
  ) {
    const seed = freshSeed();
    this.seeds = range(laneCount).map((lane) => seed ^ BigInt(lane));
    this.counts = new Uint32Array(laneCount);
  }

  /** `groups` is empty, or has a key for each of `lanes`, "" standing for none. */
  async atReset(
    lanes: readonly number[],
    seeds: readonly (Seed | undefined)[],
    groups: readonly string[],
    given: Pick<Draw, "task" | "options">,
  ): Promise<EpisodePlan[]> {
    if (groups.length > 0 && groups.length !== lanes.length) {
      const problem = `Resetting ${counted(lanes.length, "lane")} needs one group key for each lane, but got ${groups.length}.`;
      throw invalid(problem);
    }
    const keys = [...new Set(groups)].filter((key) => key !== "");
    const planners = keys.length > 0 ? await this.planner.pinned?.(keys) : undefined;
    const pinned = new Map<string | undefined, Planner>(
      planners?.map((planner, index) => [at(keys, index), planner]),
    );
    return lanes.map((lane, row) => {
      const group = groups[row] || undefined;
      return this.next(lane, { ...given, seed: seeds[row], group }, pinned.get(group));
    });
  }

  /** Prepares the lane's next plans, up to the first that cannot be. The lane keeps its place. */
  ahead<T>(lane: number, most: number, prepare: (plan: EpisodePlan) => T | undefined): T[] {
    const prepared: T[] = [];
    const [laneSeed, first] = [at(this.seeds, lane), at(this.counts, lane)];
    try {
      while (prepared.length < most) {
        const next = prepare(this.planner({ laneSeed, count: first + prepared.length }));
        if (next === undefined) break;
        prepared.push(next);
      }
    } catch {
      // The lane gets this error when it comes to that draw.
    }
    return prepared;
  }

  /** During `work`, these lanes' next draws are these plans, whose episodes have started already. */
  withPinned<T>(plans: Map<number, EpisodePlan>, work: () => Promise<T>): Promise<T> {
    this.pinned = plans;
    return work().finally(() => plans.clear());
  }

  /** Moves the lane past a plan from `ahead`. */
  pass(lane: number): void {
    (this.counts[lane] as number)++;
  }

  next(
    lane: number,
    { seed, task, options, group }: Omit<Draw, "laneSeed" | "count"> = {},
    planner = this.planner,
  ): EpisodePlan {
    const laneSeed = seed ?? (this.seeds[lane] as Seed);
    const count = seed === undefined ? (this.counts[lane] as number) : 0;
    const plan = this.pinned.get(lane) ?? planner({ laneSeed, count, seed, task, options, group });
    this.pinned.delete(lane);
    if (options) plan.set.parameters?.refuseOverlap(options);
    this.mayHaveWrappers ||= plan.epoch !== undefined || plan.set.wrappers.length > 0;
    this.seeds[lane] = laneSeed;
    this.counts[lane] = count + 1;
    return withHookSeedOption(plan);
  }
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
  throw invalid(`The reset option "task" must be a task's id, not ${show(task)}.`);
}

/** Apart from the streams that draw a lane's lessons and seeds. */
const HOOK_SEED_STREAM = 22;

/** The hook seed of a lane's next episode, for a task whose seed repeats. A group shares one. */
export function hookSeedFor(set: WrapperSet, { laneSeed, count, group }: Draw): Seed | undefined {
  const random =
    group === undefined
      ? new Random(laneSeed, HOOK_SEED_STREAM, count)
      : new Random(groupSeed(group), HOOK_SEED_STREAM);
  return drawHookSeed(set, random);
}

const HOOK_SEED_MEMBER = /,?\s*"hook_seed"\s*:\s*(\w+|\{"\$scalar":\s*\{[^}]*\}\})/;

/** Applies the reset option `hook_seed`, by which an episode that reported one is played again. */
function withHookSeedOption(plan: EpisodePlan): EpisodePlan {
  const { bounds, wrappers } = plan.set;
  if (!plan.options || !(bounds.hasContract || wrappers.some(({ replays }) => replays)))
    return plan;
  const { hook_seed: given, ...others } = parseObject(plan.options, "The reset options");
  if (given === undefined) return plan;
  // Cut from the text, since parsing would lose the other options' types.
  const options =
    Object.keys(others).length > 0
      ? plan.options.replace(HOOK_SEED_MEMBER, "").replace(/^\{\s*,/, "{")
      : undefined;
  if (given === null) return { ...plan, options };
  if (typeof given === "number" && Number.isSafeInteger(given) && given >= 0)
    return { ...plan, options, hookSeed: BigInt(given) };
  throw invalid(
    `The reset option "hook_seed" must be the whole number that an episode reported, not ${show(given)}.`,
  );
}

/** Every episode under one wrapper set. With no wrappers, only the caller seeds, as in Gymnasium. */
export function fixedPlanner(set: WrapperSet, { tasks }: Description, seedsAll = false): Planner {
  const needsSeed = seedsAll || !set.isEmpty;
  return ({ laneSeed, count, seed: own, task: named, options, group }) => {
    const given = group === undefined ? own : (set.boundTo.seed ?? deriveSeed(groupSeed(group)));
    const seed = given ?? set.boundTo.seed ?? (needsSeed ? deriveSeed(laneSeed, count) : undefined);
    const task = named ?? set.boundTo.id ?? tasks?.forSeed(seed ?? deriveSeed(laneSeed, count));
    // A Stage that is bound to a seed repeats it in every episode.
    const isRepeat = set.boundTo.seed !== undefined && (own === undefined || group !== undefined);
    const hookSeed = isRepeat ? hookSeedFor(set, { laneSeed, count, group }) : undefined;
    return { seed, task, options, set, hookSeed };
  };
}
