// Tells a policy that loses by chance, which more plain training can mend, from one that loses
// certain tasks every time, which needs lessons.

import { asOutage, Outage } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import type { Task } from "../../core/tasks.js";
import { isWin } from "../../lanes/episode.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { Policy } from "../../policies/policy.js";
import { at, range } from "../../util/arrays.js";
import { Stage } from "../../wrappers/stage.js";
import type { Player } from "../player.js";
import type { LessonTable } from "../scheduler/lesson-table.js";

/** Each try has enough episodes for this many wins, at the trainer's success rate. */
const EXPECTED_WINS = 10;
const MAX_EPISODES = 40;

/** The second try says nothing unless this many wins would be usual in it. */
const MIN_EXPECTED_WINS = 2;

/**
 * Plays the trainer's latest tasks, and then again those that were lost. Returns the second success
 * rate over the first, which is 1 if losses are chance, and 0 if the same tasks are always lost.
 * The trainer's own outcomes cannot serve as the first try, since its policy has improved since.
 */
export async function successOnRetry(
  { lanes, base, budget, signal }: Player,
  policy: Policy,
  { plainEntries, plainTally }: LessonTable,
  random: Random,
): Promise<number | undefined> {
  const count = Math.min(
    MAX_EPISODES,
    Math.ceil((EXPECTED_WINS * plainTally.count) / plainTally.wins),
  );
  // A Stage, even an empty one, gives the dynamics fresh chance. Else a seed would repeat its bad luck.
  const set = base.with([new Stage({ actions: [] })]);
  const play = async (tasks: readonly Task[], steps: number) => {
    if (tasks.length === 0) return [];
    const jobs = range(count).map((index) => ({
      task: at(tasks, index % tasks.length),
      set,
      random: new Random(random.seed()),
    }));
    const options = { budget: budget.part(steps), signal };
    const rollouts = await rollOut(lanes, policy, jobs, options).catch(asOutage);
    return rollouts instanceof Outage ? [] : rollouts;
  };
  const first = await play(plainEntries.map(({ task }) => task).reverse(), budget.left / 2);
  const lost = first.filter((each) => !isWin(each)).map(({ task }) => task);
  if (first.length > 0 && lost.length === 0) return 1;
  const second = await play(lost, budget.left);
  const expected = second.length * (1 - lost.length / first.length);
  return expected >= MIN_EXPECTED_WINS ? second.filter(isWin).length / expected : undefined;
}
