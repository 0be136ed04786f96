import { at, range } from "../../../core/arrays.js";
import { scalarAt } from "../../../core/dtypes.js";
import type { Json, JsonObject } from "../../../core/json.js";
import { choicesAt } from "../../../core/spaces.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Round } from "../../designer.js";
import type { Proposal } from "../../validator.js";
import { blockedReward, hook } from "./harder/family.js";

/** The Contracts that keep an episode on what its rung teaches. */
export interface Limits {
  readonly isRailed?: boolean | undefined;
  /** More steps before the deadline, in which to try again at the rail. */
  readonly tries?: number | undefined;
  readonly leastReward?: number | undefined;
}

/** A lost episode would otherwise wander to the environment's limit. */
const STEPS_AN_ACTION = 3;
const SPARE_STEPS = 5;

/** Listing more actions than this would bloat the lesson. */
const MOST_RAILED_ACTIONS = 64;

/** The top rung is the task itself, so it gets nothing but a rail. */
export async function withLimits(
  round: Round,
  proposal: Proposal,
  { isRailed, tries = SPARE_STEPS, leastReward }: Limits,
): Promise<Proposal> {
  const { task, wrappers, witness } = proposal;
  const limits = isRailed ? rail(round, at(witness, 0)) : [];
  if (wrappers.length > 0) {
    limits.push(hook("max_steps", { steps: STEPS_AN_ACTION * witness.length + tries }));
    if (leastReward !== undefined) limits.push(hook("clip_reward", { min: leastReward }));
  }
  // A rail holds for one seed, but a lesson on a named task draws fresh ones unless a Stage binds it.
  const needsBinding = task.id !== undefined && limits.length > 0 && wrappers.length === 0;
  return {
    ...proposal,
    wrappers: needsBinding ? [new Stage({ actions: [] })] : wrappers,
    limits: await round.compile(limits),
  };
}

/** Blocking the other actions holds the policy on the one step that it gets wrong, so every step is another try. */
function rail({ description: { actionSpace }, plainRollouts }: Round, needed: Json): JsonObject[] {
  if (actionSpace.kind !== "discrete" || choicesAt(actionSpace, 0) > MOST_RAILED_ACTIONS) return [];
  const start = Number(scalarAt(actionSpace.low, 0));
  const actions = range(Number(choicesAt(actionSpace, 0))).map((index) => start + index);
  const reward = blockedReward(plainRollouts);
  return [hook("require_before", { first: { actions: [needed] }, actions, reward })];
}
