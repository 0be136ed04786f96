import { checkActions } from "../core/actions.js";
import { at, range } from "../core/arrays.js";
import { readValue, spreadRows, takeRows } from "../core/batch.js";
import type { Description } from "../core/environment.js";
import { RiglineError, throwIfCancelled } from "../core/errors.js";
import { Fingerprint, fingerprintOf } from "../core/fingerprint.js";
import type { Fault } from "../core/frame.js";
import type { Json } from "../core/json.js";
import type { Random } from "../core/random.js";
import type { Task } from "../core/tasks.js";
import { giveWay } from "../core/turns.js";
import { Budget } from "../lanes/budget.js";
import { type Episode, planFor, type Samples } from "../lanes/episode.js";
import type { Lanes } from "../lanes/lanes.js";
import type { Trace } from "../lanes/trace.js";
import type { Policy } from "../policies/policy.js";
import type { Result } from "../wrappers/wrapper.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";

/** Enough lanes to batch inference and keep workers busy, and few enough for heavy environments. */
const ROLLOUT_LANES = 32;

export function rolloutLanesOf({ rolloutLanes = ROLLOUT_LANES }: Description): number {
  return Math.min(rolloutLanes, ROLLOUT_LANES);
}

/** One episode to play. `random` is for the policy. */
export interface Job {
  readonly task: Task;
  readonly set: WrapperSet;
  readonly random: Random;
}

/** The actions of an episode, and a fingerprint of the observation before each and after the last. */
export interface Path {
  readonly actions: Json[];
  readonly observations: number[];
}

/** A path with what came of each action. */
export interface FullPath extends Path {
  readonly rewards: number[];
  /** The places of the actions that the environment called invalid, and that a Contract blocked. */
  readonly invalid: number[];
  readonly blocked: number[];
}

export interface Rollout {
  readonly task: Task;
  readonly steps: number;
  readonly replayed: number;
  readonly terminated: boolean;
  /** One of these two is set. */
  readonly result?: Result | undefined;
  readonly fault?: Fault | undefined;
  /** Equal for rollouts that took the same actions. */
  readonly actionsPrint: number;
  readonly path?: FullPath | undefined;
}

export function isWin(rollout: { readonly result?: Result | undefined }): boolean {
  return rollout.result?.verdict?.success === true;
}

export interface RolloutSampler {
  readonly samples: Samples;
  keep(episode: Episode, sample: Trace): void;
}

export interface RolloutOptions {
  readonly budget?: Budget;
  readonly keepPaths?: boolean;
  /** Takes each trace, where the lanes record. A fault of the policy or at the start leaves none. */
  readonly record?: ((trace: Trace) => void) | undefined;
  readonly sampler?: RolloutSampler | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((ended: number, total: number) => void) | undefined;
}

interface Running {
  readonly index: number;
  readonly job: Job;
  readonly reserved: number;
  readonly actionsPrint: Fingerprint;
  readonly path: FullPath | undefined;
  /** The policy's words at each step, if they are recorded. */
  readonly said: (string | undefined)[] | undefined;
  isNew: boolean;
}

type Ending = Pick<Episode, "steps" | "terminated" | "result" | "fault" | "trace">;

/** Call it between steps of long work. It throws once the work is cancelled. */
export function takingTurns(signal: AbortSignal | undefined): () => Promise<void> {
  return async () => {
    await giveWay();
    throwIfCancelled(signal);
  };
}

/**
 * Plays the jobs in order, as many at once as there are lanes. A job starts only if the budget
 * covers its longest episode, because cutting episodes short would favour the quick ones. The
 * result stops at the first job that could not start, or that was unfinished when the policy stopped.
 */
export async function rollOut(
  lanes: Lanes,
  policy: Policy,
  jobs: readonly Job[],
  {
    budget = new Budget(),
    keepPaths = false,
    record,
    sampler,
    signal,
    onProgress,
  }: RolloutOptions = {},
): Promise<Rollout[]> {
  const rollouts: Rollout[] = [];
  const running = new Map<number, Running>();
  const free = range(Math.min(lanes.count, policy.mostLanes ?? Infinity)).reverse();
  const takeTurn = takingTurns(signal);
  let next = 0;

  const finish = (lane: number, ending: Ending) => {
    const { index, job, reserved, actionsPrint, path, said } = running.get(lane) as Running;
    const { steps, terminated, result, fault } = ending;
    const replayed = lanes.replayed(lane);
    rollouts[index] = {
      steps,
      terminated,
      result,
      fault,
      replayed,
      task: job.task,
      actionsPrint: actionsPrint.value,
      path,
    };
    if (ending.trace) record?.(withWords(ending.trace, said));
    if (isWin(ending)) policy.won?.(job);
    budget.settle(reserved, lanes.cost(lane));
    running.delete(lane);
    free.push(lane);
  };

  const admit = (): number[] => {
    const admitted: number[] = [];
    for (; next < jobs.length && free.length > 0; next++) {
      const job = at(jobs, next);
      const reserved = lanes.longestEpisode(job.set) + job.set.bounds.replayed;
      if (!budget.reserve(reserved)) break;
      const lane = free.pop() as number;
      const path = keepPaths
        ? { actions: [], observations: [], rewards: [], invalid: [], blocked: [] }
        : undefined;
      running.set(lane, {
        index: next,
        job,
        reserved,
        path,
        said: (record ?? sampler) && [],
        actionsPrint: new Fingerprint(),
        isNew: true,
      });
      admitted.push(lane);
    }
    return admitted;
  };

  for (;;) {
    await takeTurn();
    onProgress?.(next - running.size, jobs.length);
    const admitted = admit();
    if (admitted.length > 0) {
      const plans = admitted
        .map((lane) => running.get(lane) as Running)
        .map(({ job }) => planFor(job.task, job.set));
      await lanes.start(admitted, plans, sampler?.samples);
      for (const lane of admitted) {
        const fault = lanes.frame.faults[lane];
        if (fault) finish(lane, { steps: 0, terminated: false, fault });
        else running.get(lane)?.path?.observations.push(fingerprintOf(lanes.observations, lane));
      }
    } else if (running.size === 0) return rollouts;
    if (running.size === 0) continue;
    const ended = await step(lanes, policy, running, signal);
    if (!ended) {
      for (const [lane, { reserved }] of running) budget.settle(reserved, lanes.cost(lane));
      return rollouts.slice(0, Math.min(...[...running.values()].map(({ index }) => index)));
    }
    for (const episode of ended) {
      if ("sample" in episode && episode.sample)
        sampler?.keep(episode, withWords(episode.sample, running.get(episode.lane)?.said));
      finish(episode.lane, episode);
    }
  }
}

/** The episodes that ended, or undefined if the policy stopped. */
async function step(
  lanes: Lanes,
  policy: Policy,
  running: ReadonlyMap<number, Running>,
  signal: AbortSignal | undefined,
): Promise<(Episode | (Ending & { lane: number }))[] | undefined> {
  const { description } = lanes;
  const faults = new Map<number, Fault>();
  let hasStopped = false;
  const [active, episodes] = [[...running.keys()], [...running.values()]];
  const answer = await policy.act({
    description,
    lanes: active,
    observations: takeRows(lanes.observations, active),
    episodeStarts: new Uint8Array(episodes.map(({ isNew }) => Number(isNew))),
    randoms: episodes.map(({ job }) => job.random),
    validActions: () => lanes.validActions(active),
    signal,
    tools: (row) => lanes.tools(at(active, row)),
    taskText: (row) => lanes.frame.taskTexts[at(active, row)],
    handedOff: (row) => lanes.frame.handOffs[at(active, row)] !== undefined,
    fault: (row, cause) => faults.set(at(active, row), { code: "fault", cause }),
    stop: () => {
      hasStopped = true;
    },
  });
  if (hasStopped) return undefined;
  const actions = checkPolicyActions(lanes, answer, active);
  for (let row = 0; row < episodes.length; row++) {
    const episode = episodes[row] as Running;
    if (faults.size > 0 && faults.has(at(active, row))) continue;
    episode.isNew = false;
    episode.said?.push(policy.lastSaid?.(episode.job.random) || undefined);
    episode.actionsPrint.addRow(actions, row);
    episode.path?.actions.push(readValue(description.actionSpace, actions, row));
  }
  const acting = faults.size > 0 ? active.filter((lane) => !faults.has(lane)) : active;
  const ended =
    acting.length > 0 ? await lanes.step(acting, spreadRows(actions, active, lanes.count)) : [];
  if (episodes[0]?.path) for (const lane of acting) extend(running.get(lane)?.path, lanes, lane);
  const faulted = [...faults].map(([lane, fault]) => {
    return { lane, fault, steps: lanes.cost(lane) - lanes.replayed(lane), terminated: false };
  });
  return [...ended, ...faulted];
}

function withWords(trace: Trace, said: Running["said"]): Trace {
  return { ...trace, steps: trace.steps.map((step, index) => ({ ...step, said: said?.[index] })) };
}

function extend(path: FullPath | undefined, { frame, observations }: Lanes, lane: number): void {
  if (!path) return;
  if (frame.invalid[lane]) path.invalid.push(path.rewards.length);
  if (frame.blocked[lane] !== undefined) path.blocked.push(path.rewards.length);
  path.rewards.push(at(frame.rewards, lane));
  path.observations.push(fingerprintOf(observations, lane));
}

function checkPolicyActions(
  lanes: Lanes,
  answer: Parameters<typeof checkActions>[1],
  active: number[],
) {
  try {
    return checkActions(lanes.description.actionSpace, answer, active);
  } catch (error) {
    const { code, message } = RiglineError.from(error);
    throw new RiglineError(
      code,
      `The policy gave an action that ${lanes.ref.id} cannot take. ${message}`,
    );
  }
}
