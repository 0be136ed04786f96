import { at, range } from "../../../core/arrays.js";
import { scalarAt } from "../../../core/dtypes.js";
import type { Json, JsonObject } from "../../../core/json.js";
import { choicesAt } from "../../../core/spaces.js";
import { taskKey } from "../../../core/tasks.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Round } from "../../designer.js";
import type { Outgrown } from "../../standing.js";
import type { Proposal } from "../../validator.js";
import { blockedReward, hook } from "./harder/family.js";
import { type Ladder, proposalFor } from "./ladder.js";

/** A lost episode would otherwise wander to the environment's limit, far from what the rung teaches. */
const STEPS_AN_ACTION = 3;
const SPARE_STEPS = 5;
const TRIES_ON_A_RAIL = 50;

/** Listing more actions than this would bloat the lesson. */
const MOST_RAILED_ACTIONS = 64;

/** Moves a ladder off a rung that the trainer wins too often or too seldom. */
export function move(ladder: Ladder, { place, isFlawless }: Omit<Outgrown, "task">): void {
  const { rung = 1, easy = 0, hard = 0, isRailed, witness } = ladder;
  if (place === "impossible") {
    ladder.hard = rung;
    ladder.isRailed = rung === easy + 1;
    const lower = Math.max(Math.floor(rung * 0.8), easy < rung ? easy + 1 : 1);
    ladder.rung = Math.min(rung, lower);
    if (rung <= easy) ladder.easy = 0;
  } else if (isRailed) ladder.isRailed = false;
  else {
    const onward = Math.ceil(rung * (isFlawless ? 1.6 : 1.3)) + 1;
    ladder.easy = rung;
    ladder.rung = Math.min(witness.length, rung < hard ? Math.ceil((rung + hard) / 2) : onward);
  }
}

/** Makes lessons of the rungs where these ladders stand, for the trainer's episodes to judge. */
export async function putOnTrial(
  round: Round,
  ladders: Map<string, Ladder>,
  chosen: readonly Ladder[],
  why: string,
): Promise<void> {
  const proposals: Proposal[] = [];
  for (const ladder of chosen) {
    const proposal = proposalFor(ladder, ladder.rung ?? 1);
    const first = at(proposal.witness, 0);
    const steps =
      STEPS_AN_ACTION * proposal.witness.length + (ladder.isRailed ? TRIES_ON_A_RAIL : SPARE_STEPS);
    const limits = [
      ...(ladder.isRailed ? rail(round, first) : []),
      ...(proposal.wrappers.length > 0 ? [hook("max_steps", { steps })] : []),
    ];
    // A rail holds for one seed, but a lesson on a named task draws fresh ones unless a Stage binds it.
    const needsBinding =
      ladder.task.id !== undefined && limits.length > 0 && proposal.wrappers.length === 0;
    const wrappers = needsBinding ? [new Stage({ actions: [] })] : proposal.wrappers;
    proposals.push({ ...proposal, wrappers, limits: await round.compile(limits) });
  }
  for (const { fate, task } of await round.validator.putOnTrial(proposals, why))
    if (fate === "unwinnable") ladders.delete(taskKey(task));
}

/**
 * Training can drive out an action, as when it is punished everywhere else. Blocking the others
 * holds the policy on the one step that it gets wrong, so that every step is another try.
 */
function rail({ description: { actionSpace }, plainRollouts }: Round, needed: Json): JsonObject[] {
  if (actionSpace.kind !== "discrete" || choicesAt(actionSpace, 0) > MOST_RAILED_ACTIONS) return [];
  const start = Number(scalarAt(actionSpace.low, 0));
  const actions = range(Number(choicesAt(actionSpace, 0))).map((index) => start + index);
  const reward = blockedReward(plainRollouts);
  return [hook("require_before", { first: { actions: [needed] }, actions, reward })];
}
