import type { Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { Fingerprint } from "../../core/row-hash.js";
import { at, range } from "../../util/arrays.js";
import { mapInTurns } from "../../util/turns.js";
import { type Cells, RESOLUTIONS } from "./cells.js";
import type { Features } from "./features.js";

/** Actions from the start of an episode. It is a linked list, so that routes share their prefixes. */
export class Route {
  /** A burst has started from it, or from a longer route that it is part of. */
  isReplayed = false;

  private constructor(
    readonly length: number,
    /** A hash of the state that it leads to, if that is known. */
    public state: number | undefined,
    readonly before?: Route,
    readonly action: Json = null,
  ) {}

  static empty(): Route {
    return new Route(0, undefined);
  }

  plus(action: Json, state: number | undefined): Route {
    return new Route(this.length + 1, state, this, action);
  }

  prefix(length: number): Route {
    let route: Route = this;
    while (route.before && route.length > length) route = route.before;
    return route;
  }

  /** Every prefix but the empty one, the shortest first. */
  prefixes(): Route[] {
    const prefixes: Route[] = [];
    for (let route: Route = this; route.before; route = route.before) prefixes.push(route);
    return prefixes.reverse();
  }

  actions(): Json[] {
    return this.prefixes().map(({ action }) => action);
  }
}

/** An observation, and a way to get to it. */
export interface Visit {
  readonly features: Features;
  route: Route;
}

/** One cell, with the shortest known route into it. */
interface Entry {
  visit: Visit;
  /** The next coarser cell that the visit is in. */
  parent: Entry | undefined;
  timesChosen: number;
  timesSeen: number;
}

/** Bounds memory where observations never repeat. It is for each resolution. */
const MAX_CELLS = 20_000;

/** What tells visits apart once the usual cells have run out: any difference, and then time too. */
const REFINEMENTS = [
  ({ features }: Visit) => features.exact,
  ({ features, route }: Visit) =>
    new Fingerprint().add(features.exact % 2 ** 32).add(route.length).value,
];

/** Every cell that search has reached on one task. */
export class Archive {
  /** By key, for each resolution from coarse to fine. */
  private levels = range(RESOLUTIONS).map(() => new Map<number, Entry>());

  constructor(private readonly cells: Cells) {}

  /** The number of cells at the finest resolution. */
  get size(): number {
    return at(this.levels, this.levels.length - 1).size;
  }

  /** Counts a visit, and says at which resolutions its cell is new. */
  add(visit: Visit): boolean[] {
    let parent: Entry | undefined;
    return this.keysOf(visit).map((key, resolution) => {
      const level = at(this.levels, resolution);
      const known = level.get(key);
      const entry = known ?? { visit, parent, timesChosen: 0, timesSeen: 0 };
      entry.timesSeen++;
      if (visit.route.length < entry.visit.route.length)
        Object.assign(entry, { visit, parent, timesChosen: 0 });
      parent = entry;
      if (known || level.size >= MAX_CELLS) return false;
      level.set(key, entry);
      return true;
    });
  }

  /**
   * A visit to explore from, if any has a route of at most `maxLength`. It draws a resolution, and
   * then favours the cells there that have been seen and chosen least.
   */
  choose(maxLength: number, random: Random): Visit | undefined {
    const level = at(this.levels, random.weighted(this.levels.map(({ size }) => Math.log1p(size))));
    const entries = [...level.values()].filter(({ visit }) => visit.route.length <= maxLength);
    const weights = entries.map(
      (entry) => rarityOf(entry) / Math.sqrt(entry.timesSeen) / (1 + entry.timesChosen) ** 2,
    );
    const entry = entries[random.weighted(weights)];
    if (entry) entry.timesChosen++;
    return entry?.visit;
  }

  /** Adds a finer resolution, if there is one left. */
  refine(): void {
    if (this.levels.length < RESOLUTIONS + REFINEMENTS.length) this.levels.push(new Map());
  }

  /** Files every entry again, after the cells have changed. If it is interrupted, nothing changes. */
  async rebuild(): Promise<void> {
    const levels = this.levels.map(() => new Map<number, Entry>());
    const old = this.levels.flatMap((level, resolution) =>
      [...level.values()].map((entry) => ({ entry, resolution })),
    );
    await mapInTurns(old, ({ entry: { visit, timesSeen, timesChosen }, resolution: own }) => {
      let parent: Entry | undefined;
      for (const [resolution, key] of this.keysOf(visit).entries()) {
        const level = at(levels, resolution);
        const entry = level.get(key) ?? { visit, parent, timesChosen: 0, timesSeen: 0 };
        if (visit.route.length < entry.visit.route.length) Object.assign(entry, { visit, parent });
        if (resolution === own) entry.timesChosen += timesChosen;
        // The finest usual cells are the best record of where the steps were spent.
        if (own === Math.max(resolution, RESOLUTIONS - 1)) entry.timesSeen += timesSeen;
        level.set(key, entry);
        parent = entry;
      }
    });
    for (const level of levels) for (const entry of level.values()) entry.timesSeen ||= 1;
    this.levels = levels;
  }

  private keysOf(visit: Visit): number[] {
    const refinements = REFINEMENTS.slice(0, this.levels.length - RESOLUTIONS);
    return [...this.cells.keysOf(visit.features), ...refinements.map((keyOf) => keyOf(visit))];
  }
}

/** A cell is rarer for lying in a rare coarse cell, such as a new room. */
function rarityOf({ parent, timesSeen }: Entry): number {
  return (parent ? rarityOf(parent) : 1) / timesSeen;
}
