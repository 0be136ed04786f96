import type { Description } from "../../core/environment.js";
import { invalid } from "../../core/errors.js";
import type { Isolation__Output as Isolation } from "../../wire/generated/rigline/worker/v1/Isolation.js";
import { MAX_UNDECLARED_PROCESSES } from "../processes/process-pool.js";

/** The limit on rollout lanes where each lane needs a process, but `own_process` is not set. */
const UNDECLARED_ROLLOUT_LANES = 8;

/** Whether the environment's state is known to belong to its process. */
export function ownsItsProcess(isolation: Isolation | undefined): boolean {
  return Boolean(isolation?.ownProcess || isolation?.shared);
}

export function needsProcessPerLane(isolation: Isolation | undefined): boolean {
  return ownsItsProcess(isolation) || Boolean(isolation?.untested);
}

/** Refuses to start more processes than a user who never asked for them would expect. */
export function checkLaneCount(id: string, isolation: Isolation | undefined, count: number): void {
  const why = explain(isolation);
  if (why === undefined || count <= MAX_UNDECLARED_PROCESSES) return;
  throw invalid(
    `${id} cannot have ${count} lanes: the limit is ${MAX_UNDECLARED_PROCESSES}. ${why}`,
  );
}

/** Adds the probe's warnings, and limits rollout lanes if the probe found that each needs a process. */
export function withIsolation(
  description: Description,
  isolation: Isolation | undefined,
): Description {
  const why = explain(isolation);
  const { warnings = [], rolloutLanes = Infinity } = description;
  const told = isolation?.warning ? [isolation.warning, ...warnings] : warnings;
  if (why === undefined)
    return told === warnings ? description : { ...description, warnings: told };
  return {
    ...description,
    warnings: [why, ...told],
    rolloutLanes: Math.min(rolloutLanes, UNDECLARED_ROLLOUT_LANES),
  };
}

function explain(isolation: Isolation | undefined): string | undefined {
  const { shared, untested } = isolation ?? {};
  if (!shared && !untested) return undefined;
  const finding = shared
    ? `Its copies share state within a process: ${shared}.`
    : `Rigline cannot test whether its copies share state within a process, because ${untested}.`;
  return (
    `${finding} So each lane gets a process of its own. Set own_process = True on the environment ` +
    "to confirm that it needs one, or own_process = False if no copy can change another's episodes."
  );
}
