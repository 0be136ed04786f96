import type { EnvironmentSource } from "../core/environment.js";
import { invalid } from "../core/errors.js";
import { type Json, show } from "../core/json.js";
import { Random } from "../core/random.js";
import { standardTasks, type TaskPool } from "../core/task-pool.js";
import {
  checkEpisodeCount,
  type EvaluateOptions,
  type EvaluationView,
  playViews,
  refuseUnstarted,
} from "../evaluation/evaluate.js";
import { type Evaluation, summarise } from "../evaluation/summary.js";
import { bindTask, planFor } from "../lanes/episode.js";
import { groupSeed, hookSeedFor, type Planner } from "../lanes/planner.js";
import type { Rollout } from "../lanes/rollout.js";
import type { Policy } from "../policies/policy.js";
import { at, range } from "../util/arrays.js";
import { counted } from "../util/text.js";
import type { Curriculum } from "./curriculum.js";
import type { Epoch } from "./lesson.js";

export interface CurriculumEvaluation {
  readonly epoch: Epoch;
  /** One for each of the epoch's lessons. */
  readonly lessons: readonly Evaluation[];
  readonly heldOut: Evaluation | undefined;
}

/** What is stored of one. Causes and notes are left out, since they may quote a held-out task. */
export type StoredEvaluation = {
  /** In words, such as "a random policy". */
  readonly policy: string | undefined;
  readonly heldOut: EvaluationFigures | undefined;
  readonly lessons: readonly (EvaluationFigures & { readonly wrapperSet: string })[];
};

export type EvaluationFigures = Omit<Evaluation, "faultCauses" | "notes">;

function figuresOf({ faultCauses, notes, ...figures }: Evaluation): EvaluationFigures {
  return figures;
}

/** Episodes by default. A list of up to ten times as many tasks is played whole. */
const LESSON_EPISODES = 20;
const HELD_OUT_EPISODES = 100;

/** A sample of a pool this large is plainly a sample. */
const ENDLESS_POOL = 1_000_000;

function defaultEpisodes(pool: TaskPool | undefined, usual: number): number {
  return pool && pool.size <= 10 * usual ? Math.max(usual, pool.size) : usual;
}

/** Says so when the rollouts cover only part of a list of tasks. */
export function summariseSample(
  rollouts: readonly Rollout[],
  pool: TaskPool | undefined,
): Evaluation {
  const evaluation = summarise(rollouts);
  if (!pool || rollouts.length >= pool.size || pool.size >= ENDLESS_POOL) return evaluation;
  const note = `These results cover ${rollouts.length} of the ${counted(pool.size, "task")}, in a fixed random sample.`;
  return { ...evaluation, notes: [...evaluation.notes, note] };
}

/** The same held-out tasks every time, under the curriculum's own wrappers and no lesson. */
export function heldOutView({ split, base }: Curriculum, episodes: number): EvaluationView {
  // Wrappers that are bound to one training task cannot play another.
  const isBound = base.boundTo.seed !== undefined || base.boundTo.id !== undefined;
  return { set: base, tasks: standardTasks(split.heldOut, isBound ? 0 : episodes) };
}

/** For a caller that may not see every task. */
export interface Restriction {
  /** Stands in for the curriculum's own source. */
  readonly environments?: EnvironmentSource | undefined;
  readonly skipsHeldOut?: boolean | undefined;
}

interface CurriculumEvaluateOptions extends EvaluateOptions, Restriction {
  /** Says in the stored results what was scored. */
  readonly policyName?: string | undefined;
}

/** Scores a policy on each current lesson and on the held-out tasks. The results are stored, and steer nothing. */
export async function evaluateCurriculum(
  curriculum: Curriculum,
  policy: Policy,
  { episodes, environments, skipsHeldOut, policyName, ...options }: CurriculumEvaluateOptions,
): Promise<CurriculumEvaluation> {
  const { epoch } = curriculum;
  const target = { ...curriculum.target, ...(environments && { environments }) };
  checkEpisodeCount((epoch.lessons.length + 1) * (episodes ?? LESSON_EPISODES));
  const views = epoch.lessons.map((lesson, index): EvaluationView => {
    const { set, pool } = lesson;
    const random = new Random(options.seed ?? 0n, index);
    const count = episodes ?? defaultEpisodes(pool, LESSON_EPISODES);
    const tasks = pool
      ? standardTasks(pool, count).map((task) => bindTask(task, set))
      : range(count).map(() => curriculum.drawTask(lesson, random));
    return { set, tasks };
  });
  const pools = [curriculum.split.heldOut, ...epoch.lessons.map(({ pool }) => pool)];
  const heldOutEpisodes = episodes ?? defaultEpisodes(pools[0], HELD_OUT_EPISODES);
  const heldOut = heldOutView(curriculum, skipsHeldOut ? 0 : heldOutEpisodes);
  const store = curriculum.history?.evaluation();
  const played = await playViews(target, policy, [heldOut, ...views], options);
  refuseUnstarted(at(played, 0));
  const evaluations = played.map((rollouts, index) => summariseSample(rollouts, pools[index]));
  const lessons = evaluations.slice(1);
  const onHeldOut = heldOut.tasks.length > 0 ? evaluations[0] : undefined;
  const stored: StoredEvaluation = {
    policy: policyName,
    heldOut: onHeldOut && figuresOf(onHeldOut),
    lessons: lessons.map((each, index) => ({
      ...figuresOf(each),
      wrapperSet: at(epoch.lessons, index).set.hash,
    })),
  };
  store?.(stored as Json);
  return { epoch, lessons, heldOut: onHeldOut };
}

/** A trainer's validation episodes. A lane's seed is a place in a fixed list of held-out tasks. */
export function heldOutPlanner(curriculum: Curriculum, lanes: number): Planner {
  const { set, tasks } = heldOutView(curriculum, lanes);
  if (tasks.length === 0) {
    const problem = `Curriculum "${curriculum.name}" holds out no tasks. Choose some with held_out=.`;
    throw invalid(problem);
  }
  return ({ laneSeed, count, task, options, group }) => {
    if (task !== undefined) {
      throw invalid(
        `Held-out lanes choose a task by seed, so they cannot be reset to the task ${show(task)}. Pass a seed instead.`,
      );
    }
    const place = group === undefined ? laneSeed + BigInt(count) : groupSeed(group);
    const hookSeed = hookSeedFor(set, { laneSeed, count, group });
    return { ...planFor(at(tasks, Number(place % BigInt(tasks.length))), set, hookSeed), options };
  };
}
