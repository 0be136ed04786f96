import { invalid } from "../core/errors.js";
import type { Json } from "../core/json.js";
import type { Random } from "../core/random.js";
import type { TaskPool } from "../core/task-pool.js";
import type { TaskSelection } from "../core/tasks.js";
import { at } from "../util/arrays.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

/** Tasks, a wrapper set and a sampling weight. */
export interface Lesson {
  /** The whole set, the curriculum's own wrappers first. */
  readonly set: WrapperSet;
  /** With neither, the lesson draws fresh training tasks. */
  readonly tasks?: TaskSelection | undefined;
  readonly pool?: TaskPool | undefined;
  readonly weight: number;
}

export interface PlainLesson extends Pick<Lesson, "tasks" | "weight"> {
  readonly set: { readonly data: Json; readonly hash: string };
}

/** A numbered list of lessons. */
export class Epoch {
  /** The draws that trainers have taken with no seed of their own, so that each call gets new ones. */
  drawn = 0;
  private readonly weightUpTo: number[] = [];

  constructor(
    readonly number: number,
    readonly lessons: readonly Lesson[],
  ) {
    for (const { weight } of lessons) this.weightUpTo.push((this.weightUpTo.at(-1) ?? 0) + weight);
    const total = this.weightUpTo.at(-1) ?? 0;
    if (total > 0 && Number.isFinite(total)) return;
    const problem =
      'An epoch needs a lesson with a weight above 0. The plain environment is {"wrappers": []}.';
    throw invalid(problem);
  }

  draw(random: Random): Lesson {
    const point = random.next() * at(this.weightUpTo, this.weightUpTo.length - 1);
    let [low, high] = [0, this.weightUpTo.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (at(this.weightUpTo, middle) > point) high = middle;
      else low = middle + 1;
    }
    return at(this.lessons, low);
  }
}
