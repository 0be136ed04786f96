import { RiglineError } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import { type Task, taskKey } from "../../core/tasks.js";
import { areIdentical } from "../../evaluation/summary.js";
import { isWin } from "../../lanes/episode.js";
import type { Lanes } from "../../lanes/lanes.js";
import { rollOut } from "../../lanes/play-policy.js";
import type { Rollout, RolloutOptions } from "../../lanes/rollout.js";
import type { Policy } from "../../policies/policy.js";
import { groupBy, range } from "../../util/arrays.js";
import { counted } from "../../util/text.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { refuseUnjudged } from "./verifier.js";

/** How the policy does on one training task, with no lesson. */
export interface Evidence {
  readonly task: Task;
  /** One that faulted is a loss, and identical ones stand here once. */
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
      range(each).map((repeat) => ({
        task,
        set,
        random: new Random(random.seed()),
        // If this one wins, it can serve as a witness.
        keepsSeedLuck: some === tasks && repeat === 0,
      })),
    );
    return rollOut(lanes, policy, jobs, { ...options, keepPaths: true });
  };
  const most = policy.isDeterministic && !set.bounds.hasContract ? 1 : options.rolloutsPerTask;
  const first = options.isBrief ? Math.min(BRIEF_ROLLOUTS, most) : most;
  const firstRollouts = await play(tasks, first);
  const promising = tasks.filter((task) =>
    firstRollouts.some((each) => each.task === task && isWin(each)),
  );
  const rollouts = [...firstRollouts, ...(await play(promising, most - first))];
  // Only tasks that were won were played again, so those rollouts would flatter the policy.
  const baseline = promising.length === tasks.length ? rollouts : firstRollouts;
  // A task that cannot start says nothing of the policy, and can have no lesson.
  const started = rollouts.filter(({ couldNotStart }) => !couldNotStart);
  refuseUnusable(lanes, rollouts);
  const isDeterministic = policy.isDeterministic === true || areIdentical(started);
  const evidence = [...groupBy(started, ({ task }) => taskKey(task)).values()].flatMap((group) => {
    // Under hooks' chance, even a deterministic policy's rollouts differ.
    const kept = areIdentical(group) && isDeterministic ? group.slice(0, 1) : group;
    const successRate = kept.filter(isWin).length / kept.length;
    return kept.slice(0, 1).map(({ task }) => ({ task, rollouts: kept, successRate }));
  });
  return { evidence, rollouts, baseline, isDeterministic };
}

/** What the report is to say of rollouts that faulted or never ended. */
export function remarksOn({ rollouts }: Observation): string[] {
  const remarks: string[] = [];
  const of = `of ${counted(rollouts.length, "baseline rollout")}`;
  const faults = rollouts.flatMap(({ fault }) => fault ?? []);
  if (faults[0])
    remarks.push(`${faults.length} ${of} faulted, and count as not won. ${faults[0].cause}`);
  const unfinished = rollouts.filter(({ isUnfinished }) => isUnfinished).length;
  if (unfinished > 0) {
    remarks.push(
      `${unfinished} ${of} had not ended when the budget did, and count as not won. ` +
        "The environment declares no step limit: set one with max_episode_steps=.",
    );
  }
  return remarks;
}

function refuseUnusable(lanes: Lanes, rollouts: readonly Rollout[]): void {
  const fault = rollouts.every((each) => each.fault) && rollouts[0]?.fault;
  if (fault) throw new RiglineError(fault.code, `Every baseline rollout faulted. ${fault.cause}`);
  refuseUnjudged(lanes);
}
