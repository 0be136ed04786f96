// Chooses the tasks that a round watches the policy on, and says what it could not watch.

import type { Random } from "../../core/random.js";
import { identityOf, type Task } from "../../core/tasks.js";
import type { Curriculum } from "../../curriculum/curriculum.js";
import type { Budget } from "../../lanes/budget.js";
import type { Lanes } from "../../lanes/lanes.js";
import type { RolloutOptions } from "../../lanes/rollout.js";
import type { Meter } from "../../llm/meter.js";
import type { Policy } from "../../policies/policy.js";
import { counted } from "../../util/text.js";
import { SAMPLE_SHARE } from "../budgets.js";
import type { Designer } from "../designer.js";
import type { RiggerState } from "../state.js";
import { type Observation, observe, remarksOn } from "./observe.js";

/** Of the round's steps. */
const OBSERVE_SHARE = 0.25;

const MAX_DRAWS_PER_TASK = 20;

export interface ObserveRoundOptions extends Pick<RolloutOptions, "sampler" | "signal"> {
  readonly policy: Policy | undefined;
  readonly state: RiggerState;
  readonly designer: Designer;
  /** The trainer's episodes steer the round, so a few rollouts for the diagnosis are enough. */
  readonly isSample: boolean;
  readonly budget: Budget;
  readonly tokens: Meter;
  readonly random: Random;
  note(text: string): void;
}

export async function observeRound(
  curriculum: Curriculum,
  lanes: Lanes,
  options: ObserveRoundOptions,
): Promise<Observation & { readonly steps: number; readonly wasCutShort: boolean }> {
  const { policy, state, designer, isSample, tokens, random, note } = options;
  const { base, settings } = curriculum;
  if (!policy || (isSample && state.skipsSample)) {
    const nothing = { evidence: [], rollouts: [], baseline: [], isDeterministic: false };
    return { ...nothing, steps: 0, wasCutShort: false };
  }
  const rolloutsPerTask = isSample ? 1 : settings.baseline_rollouts;
  const oneTask = rolloutsPerTask * (lanes.longestEpisode(base) + base.bounds.replayed);
  const share = isSample ? state.journal.steps * SAMPLE_SHARE : options.budget.left * OBSERVE_SHARE;
  const budget = options.budget.part(Math.max(share, oneTask));
  const tasks = chooseTasks(curriculum, isSample ? [] : designer.carriedTasks, random);
  const observed = await observe(lanes, policy, {
    tasks,
    set: base,
    rolloutsPerTask,
    isBrief: state.hasTrainer && settings.protocol !== "five_and_five",
    random,
    budget,
    sampler: options.sampler,
    signal: options.signal,
  });
  for (const remark of remarksOn(observed)) note(remark);
  const missed = isSample ? 0 : tasks.length - observed.evidence.length;
  if (missed > 0) {
    const limit = tokens.spent ? "model's budget" : "step budget";
    const why = observed.rollouts.some(({ fault }) => fault) ? "Faults or the" : "The";
    note(`${why} ${limit} left ${missed} of ${counted(tasks.length, "task")} unobserved.`);
  }
  if (observed.rollouts.length === 0 && !tokens.spent) {
    note(
      `Observing one task can take ${counted(oneTask, "step")}, so give a larger budget with max_steps=.`,
    );
  }
  return { ...observed, steps: budget.spent, wasCutShort: missed > 0 };
}

/** The designer's own tasks first, then fresh ones. A named task stands once, whatever its seed. */
function chooseTasks(curriculum: Curriculum, carried: readonly Task[], random: Random): Task[] {
  const most = curriculum.settings.tasks_per_round;
  const count = Math.min(most, curriculum.split.trainingSize);
  const chosen = new Map<string, Task>();
  const add = (task: Task) => {
    if (chosen.size < most && !chosen.has(identityOf(task))) chosen.set(identityOf(task), task);
  };
  for (const task of carried) add(task);
  for (let draw = 0; chosen.size < count && draw < MAX_DRAWS_PER_TASK * most; draw++)
    add(curriculum.drawTask({ set: curriculum.base }, random));
  return [...chosen.values()];
}
