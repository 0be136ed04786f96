import type { Json } from "../../core/json.js";
import type { Route } from "./archive.js";

/** Bounds memory where states never repeat. */
const MAX_STATES = 50_000;
/** A shortcut must save one step for every so many that follow it, since those are replayed again. */
const MAX_REPLAYS_PER_SAVED_STEP = 8;

interface Known {
  /** The shortest route that has been played to the state. */
  route: Route;
  /** The state that each action led to. */
  readonly successors: Map<Json, number | undefined>;
  /** It has behaved in two ways, by chance or because the observation hides something. */
  isAmbiguous: boolean;
}

/** A shorter route that should lead to the same state, but has not been played. */
export interface Shortcut {
  readonly route: Route;
  /** The route that it branches from, and the state at which it left the long one for that. */
  readonly trunk: Route;
  readonly junction: Known | undefined;
}

/**
 * Makes routes shorter, which matters where the step limit is tight. A route that passes through a
 * state can take a shorter way to that state, and can leave out its own loops.
 */
export class Shortcuts {
  private readonly states = new Map<number, Known>();

  /** Notes the last step of a route that has been played. */
  record(route: Route): void {
    const { before, state, action } = route;
    const from = this.knownAt(before);
    if (from && typeof action !== "object") {
      if ((from.successors.get(action) ?? state) !== state) from.isAmbiguous = true;
      from.successors.set(action, state);
    }
    const known = this.knownAt(route);
    if (known && route.length < known.route.length) known.route = route;
    if (!known && state !== undefined && this.states.size < MAX_STATES)
      this.states.set(state, { route, successors: new Map(), isAmbiguous: false });
  }

  propose(long: Route): Shortcut | undefined {
    const steps = long.prefixes();
    let [junction, place, saved]: [Known | undefined, number, number] = [undefined, 0, 0];
    for (const step of steps) {
      const known = this.knownAt(step);
      if (!known || known.isAmbiguous) continue;
      const saving = step.length - known.route.length;
      if (saving >= Math.max(1, saved, (long.length - step.length) / MAX_REPLAYS_PER_SAVED_STEP))
        [junction, place, saved] = [known, step.length, saving];
    }
    // Loops in a part that has been replayed were cut before, unless that failed.
    const replayed = steps.findLast(({ isReplayed }) => isReplayed) ?? long.prefix(0);
    const trunk = junction?.route ?? replayed;
    let route = trunk;
    const trail = new Map([[trunk.state, trunk]]);
    for (const { action, state, isReplayed } of steps.slice(junction ? place : trunk.length)) {
      const earlier = isReplayed || state === undefined ? undefined : trail.get(state);
      route = earlier && earlier.length <= route.length ? earlier : route.plus(action, state);
      trail.set(state, route);
    }
    return route.length < long.length ? { route, trunk, junction } : undefined;
  }

  /** Takes the outcome of playing a shortcut. */
  settle({ route, trunk, junction }: Shortcut, hasArrived: boolean): void {
    if (junction && !hasArrived) junction.isAmbiguous = true;
    for (const step of route.prefixes().slice(trunk.length)) {
      if (hasArrived) this.record(step);
      else step.state = undefined;
    }
  }

  private knownAt(route: Route | undefined): Known | undefined {
    return route?.state === undefined ? undefined : this.states.get(route.state);
  }
}
