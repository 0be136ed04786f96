import { RiglineError } from "../core/errors.js";
import { planFor } from "../lanes/episode.js";
import { groupSeed, hookSeedFor, type Planner } from "../lanes/planner.js";
import { at } from "../util/arrays.js";
import type { Curriculum } from "./curriculum.js";
import { heldOutView } from "./evaluate.js";

/** A trainer's validation episodes. A lane's seed is a place in a fixed list of held-out tasks. */
export function heldOutPlanner(curriculum: Curriculum, lanes: number): Planner {
  const { set, tasks } = heldOutView(curriculum, lanes);
  if (tasks.length === 0) {
    const problem = `Curriculum "${curriculum.name}" holds out no tasks. Choose some with held_out=.`;
    throw new RiglineError("invalid_argument", problem);
  }
  return ({ laneSeed, count, task, options, group }) => {
    if (task !== undefined) {
      throw new RiglineError(
        "invalid_argument",
        "Held-out lanes choose a task by seed, not by id.",
      );
    }
    const place = group === undefined ? laneSeed + BigInt(count) : groupSeed(group);
    const hookSeed = hookSeedFor(set, { laneSeed, count, group });
    return { ...planFor(at(tasks, Number(place % BigInt(tasks.length))), set, hookSeed), options };
  };
}
