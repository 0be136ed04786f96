import type { Description } from "../core/environment.js";
import { invalid, RiglineError } from "../core/errors.js";
import { Random, type Seed } from "../core/random.js";
import { NamedPool, resolveTasks, standardTasks } from "../core/task-pool.js";
import type { Task, TaskSelection } from "../core/tasks.js";
import { bindTask } from "../lanes/episode.js";
import { Lanes } from "../lanes/lanes.js";
import { rollOut } from "../lanes/play-policy.js";
import { type Rollout, type RolloutOptions, rolloutLanesOf } from "../lanes/rollout.js";
import type { Policy } from "../policies/policy.js";
import { range } from "../util/arrays.js";
import { mapInTurns } from "../util/turns.js";
import type { Target } from "../wrappers/config/compile.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { type Evaluation, summarise } from "./summary.js";

export interface EvaluateOptions {
  readonly episodes?: number | undefined;
  /** Seeds the policy's sampling. */
  readonly seed?: Seed | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly record?: RolloutOptions["record"];
  readonly onProgress?: RolloutOptions["onProgress"];
}

/** Episodes to score together. A task that is listed twice is played twice. */
export interface EvaluationView {
  readonly set: WrapperSet;
  readonly tasks: readonly Task[];
}

export const DEFAULT_TASKS = 100;
const LIGHT_LANES = 256;
const MAX_EPISODES = 1_000_000;

/** Scores a fixed policy under one wrapper set, `episodes` times on each task. */
export async function evaluate(
  target: Target,
  set: WrapperSet,
  policy: Policy,
  {
    tasks: selection,
    episodes = 1,
    ...options
  }: EvaluateOptions & { tasks?: TaskSelection | undefined },
): Promise<Evaluation> {
  const tasks = chooseTasks(target, set, selection, episodes).flatMap((task) =>
    range(episodes).map(() => task),
  );
  const [rollouts = []] = await playViews(target, policy, [{ set, tasks }], options);
  refuseUnstarted(rollouts);
  return summarise(rollouts);
}

/** If no episode could start, the policy was not measured, and 0% would be false. */
export function refuseUnstarted(rollouts: readonly Rollout[]): void {
  const fault = rollouts.every(({ couldNotStart }) => couldNotStart) && rollouts[0]?.fault;
  if (fault) throw new RiglineError(fault.code, fault.cause);
}

export function checkEpisodeCount(count: number): void {
  if (count <= MAX_EPISODES) return;
  const [asked, most] = [count, MAX_EPISODES].map((each) => each.toLocaleString("en-US"));
  throw invalid(
    `This evaluation would play ${asked} episodes, and the limit is ${most}. Use fewer tasks or episodes.`,
  );
}

export async function playViews(
  { environments, ref, description }: Target,
  policy: Policy,
  views: readonly EvaluationView[],
  { seed = 0n, signal, record, onProgress }: EvaluateOptions,
): Promise<Rollout[][]> {
  await policy.check?.(description, signal);
  const byView = await mapInTurns(views, ({ set, tasks }, view) =>
    mapInTurns(tasks, (task, index) => ({ task, set, random: new Random(seed, view, index) })),
  );
  const jobs = byView.flat();
  const laneCount = Math.max(1, Math.min(widthFor(description, policy, views), jobs.length));
  const lanes = await Lanes.open(environments, ref, laneCount, {
    forRollouts: true,
    signal,
    record: record !== undefined,
  });
  try {
    const rollouts = await rollOut(lanes, policy, jobs, { signal, record, onProgress });
    return views.map(({ tasks }) => rollouts.splice(0, tasks.length));
  } finally {
    await lanes.close();
  }
}

/** With light lanes and a model in the server, the cost lies in each batch, so they are made wide. */
function widthFor(
  description: Description,
  policy: Policy,
  views: readonly EvaluationView[],
): number {
  const { recipe, maxLanes = Infinity } = policy;
  const hasLegs = views.some(({ set }) => set.wrappers.some((wrapper) => wrapper.legTasks));
  const isLight = description.hasLightLanes && recipe && "onnx" in recipe && !hasLegs;
  return isLight ? LIGHT_LANES : Math.min(maxLanes, rolloutLanesOf(description, policy));
}

function chooseTasks(
  { description }: Target,
  set: WrapperSet,
  selection: TaskSelection | undefined,
  episodes: number,
): Task[] {
  const { tasks: named } = description;
  const { seed, id } = set.boundTo;
  checkEpisodeCount(episodes * (selection ? 1 : DEFAULT_TASKS));
  if (selection) {
    const pool = resolveTasks(selection, description);
    checkEpisodeCount(pool.size * episodes);
    // A choice by seed leaves the id open, and a choice by id the seed.
    return pool
      .list(Infinity)
      .map((task) =>
        "seeds" in selection
          ? { ...task, id: id ?? task.id }
          : { ...task, seed: seed ?? task.seed },
      );
  }
  if (seed !== undefined || id !== undefined)
    return [bindTask({ seed: 0n, id: named?.forSeed(seed ?? 0n) }, set)];
  if (!named) return range(DEFAULT_TASKS).map((index) => ({ seed: BigInt(index) }));
  const all = new NamedPool(named.all.map((task) => task.id));
  return standardTasks(all, Math.min(all.size, DEFAULT_TASKS));
}
