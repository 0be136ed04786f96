import type { Random } from "../../core/random.js";
import { Route } from "./archive.js";

/** A burst starts up to this many steps before the end of the route. */
const MAX_STEPS_BACK = 32;
/** After this many bursts with no record, the route is taken to be doomed, and is cut back. */
const BURSTS_TO_BACKTRACK = 32;

/**
 * Depth-first search for the episode that lasts longest. Where a wrong move ends the episode, lasting
 * is progress even if it shows nothing new, and it may be the win itself.
 */
export class Survivor {
  private route = Route.empty();
  private record = 0;
  private burstsSinceRecord = 0;

  get length(): number {
    return this.route.length;
  }

  /** Where to start a burst. Short steps back are likelier than long ones. */
  choose(random: Random): Route {
    if (++this.burstsSinceRecord % BURSTS_TO_BACKTRACK === 0)
      this.route = this.route.prefix(this.record - random.below(this.burstsSinceRecord));
    const back = Math.floor(MAX_STEPS_BACK ** random.next()) - 1;
    return this.route.prefix(this.route.length - back);
  }

  /** Takes a route after which the episode goes on, and says whether it is now the longest. */
  offer(route: Route): boolean {
    if (route.length <= this.route.length) return false;
    this.route = route;
    if (route.length > this.record) [this.record, this.burstsSinceRecord] = [route.length, 0];
    return true;
  }
}
