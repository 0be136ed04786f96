import { groupBy, range } from "../core/arrays.js";
import { RiglineError } from "../core/errors.js";
import { Random } from "../core/random.js";
import { type Task, taskKey } from "../core/tasks.js";
import { isWin, type Rollout, type RolloutOptions, rollOut } from "../evaluation/rollouts.js";
import { areIdentical } from "../evaluation/summary.js";
import type { Lanes } from "../lanes/lanes.js";
import type { Policy } from "../policies/policy.js";
import type { WrapperSet } from "../wrappers/wrapper-set.js";
import { refuseUnjudged } from "./verifier.js";

/** How the policy does on one training task, with no lesson. */
export interface Evidence {
  readonly task: Task;
  /** None faulted, and identical ones stand here once. */
  readonly rollouts: readonly Rollout[];
  readonly successRate: number;
}

/** The fingerprint of the task's first observation. */
export function startOf({ rollouts }: Evidence): number | undefined {
  return rollouts[0]?.path?.observations[0];
}

export interface Observation {
  readonly evidence: readonly Evidence[];
  /** Every rollout that ran. */
  readonly rollouts: readonly Rollout[];
  /** As many on each task, whatever came of them. */
  readonly baseline: readonly Rollout[];
  readonly isDeterministic: boolean;
}

export interface ObserveOptions extends RolloutOptions {
  readonly tasks: readonly Task[];
  readonly set: WrapperSet;
  readonly rolloutsPerTask: number;
  /** A task whose first rollouts are lost gets no more. */
  readonly isBrief?: boolean;
  readonly random: Random;
}

const BRIEF_ROLLOUTS = 2;

export async function observe(
  lanes: Lanes,
  policy: Policy,
  options: ObserveOptions,
): Promise<Observation> {
  const { tasks, set, random } = options;
  const play = (some: readonly Task[], each: number) => {
    const jobs = some.flatMap((task) =>
      range(each).map(() => ({ task, set, random: new Random(random.seed()) })),
    );
    return rollOut(lanes, policy, jobs, { ...options, keepPaths: true });
  };
  const most = policy.isDeterministic ? 1 : options.rolloutsPerTask;
  const first = options.isBrief ? Math.min(BRIEF_ROLLOUTS, most) : most;
  const glance = await play(tasks, first);
  const promising = tasks.filter((task) =>
    glance.some((each) => each.task === task && isWin(each)),
  );
  const rollouts = [...glance, ...(await play(promising, most - first))];
  // Only tasks that were won were played again, so those rollouts would flatter the policy.
  const baseline = promising.length === tasks.length ? rollouts : glance;
  const sound = rollouts.filter(({ fault }) => !fault);
  refuseUnusable(lanes, rollouts, sound);
  const isDeterministic = policy.isDeterministic === true || areIdentical(sound);
  const evidence = [...groupBy(sound, ({ task }) => taskKey(task)).values()].flatMap((group) => {
    const counted = isDeterministic ? group.slice(0, 1) : group;
    const successRate = counted.filter(isWin).length / counted.length;
    return counted.slice(0, 1).map(({ task }) => ({ task, rollouts: counted, successRate }));
  });
  return { evidence, rollouts, baseline, isDeterministic };
}

function refuseUnusable(
  lanes: Lanes,
  rollouts: readonly Rollout[],
  sound: readonly Rollout[],
): void {
  const fault = sound.length === 0 && rollouts[0]?.fault;
  if (fault) throw new RiglineError(fault.code, `Every baseline rollout faulted. ${fault.cause}`);
  refuseUnjudged(lanes);
}
