import type { Task } from "../../core/tasks.js";
import { isWin } from "../../lanes/episode.js";
import { at, range } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { watch } from "../observation/habits/watch.js";
import type { FamilyContext } from "./context.js";
import type { Family } from "./family.js";

const FURTHER_LEGS = [1, 2, 4];

/** More tasks of the same environment, all to be won in one episode. The policy's own win is the witness. */
export const chain: Family = {
  fit(context) {
    const { round, curriculum } = context;
    if (!context.hasGoal) return undefined;
    return {
      count: FURTHER_LEGS.length,
      suitsAnyTask: true,
      async draft(level, wins) {
        // The curriculum's wrappers lie inside the Chain, where they reach only the first leg.
        const then = range(at(FURTHER_LEGS, level)).map(() => ({
          wrappers: curriculum.base.wrappers.map(({ data }) => data),
        }));
        const wrappers = [{ chain: { then } }];
        const set = await context.setOf(wrappers);
        const starts = wins.flatMap(({ task }) =>
          isTraining(context, task, set) ? [{ task, set }] : [],
        );
        const won = (await watch(round, starts)).filter(isWin);
        return won.map(({ task, path }) => ({ task, wrappers, actions: path?.actions ?? [] }));
      },
    };
  },
};

/** Whether no leg would play a held-out task. */
function isTraining({ curriculum }: FamilyContext, task: Task, set: WrapperSet): boolean {
  return set.legTasks(task.seed).every((leg) => !curriculum.split.heldOut.has(leg.task));
}
