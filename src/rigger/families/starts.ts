// The family of starts along a known win: a reverse curriculum (Florensa et al., 2017).

import { scalarAt } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import type { Json, JsonObject } from "../../core/json.js";
import { choicesAt } from "../../core/spaces.js";
import { at, range } from "../../util/arrays.js";
import { Stage } from "../../wrappers/stage.js";
import type { Round } from "../designer.js";
import type { Group } from "../scheduler/table.js";
import type { Proposal } from "../validation/validator.js";
import type { Win } from "../wins/win-store.js";
import { blockedReward } from "./context.js";
import { hook } from "./family.js";
import { needsPenalisedAction, type Penalties } from "./penalties.js";

const LEVEL_GROWTH = 1.25;

/** Without a deadline, a lost episode would wander far from what its start teaches. */
const DEADLINE_SPARE_STEPS = 10;

/** A level is never won if it has this many episodes after discounting, and less success than this. */
const MIN_CLIFF_EPISODES = 1.5;
const CLIFF_SUCCESS = 0.1;

/** Listing more actions than this would bloat the lesson. */
const MAX_RAILED_ACTIONS = 64;

/** The numbers of actions that lessons may leave to the policy. The last is the whole win. */
export function levelsOf({ actions }: Win): number[] {
  const levels: number[] = [];
  for (let left = 1; left < actions.length; left = Math.ceil(left * LEVEL_GROWTH))
    levels.push(left);
  return [...levels, actions.length];
}

/** The first two neighbouring levels of which the policy mostly wins one, and never the other. */
export function cliffOf({ rows }: Group): { won: number; lost: number } | undefined {
  let won = 0;
  for (const { level, counts } of rows) {
    const isKnown = counts.episodes >= MIN_CLIFF_EPISODES;
    if (isKnown && counts.score < CLIFF_SUCCESS * counts.episodes) return { won, lost: level };
    if (isKnown && counts.score < counts.episodes / 2) return undefined;
    won = level;
  }
  return undefined;
}

/** Whether the policy has been stuck for an epoch on the very first action of this level. */
export function needsRail(group: Group, level: number): boolean {
  const cliff = cliffOf(group);
  return group.idleEpochs >= 1 && cliff?.lost === level && cliff.won === level - 1;
}

/** The lesson that replays all but the win's last `actionsLeft` actions. */
export async function startAlong(
  round: Round,
  { task, actions }: Win,
  actionsLeft: number,
  penalties: Penalties | undefined,
  isRailed = false,
): Promise<Proposal> {
  const replayed = actions.length - actionsLeft;
  const reward = penalties?.usual ?? blockedReward(round.plainRollouts);
  const { deadline, rail_steps } = round.validator.settings.scheduler;
  const limits =
    isRailed && rail_steps > 0 ? rail(round.description, at(actions, replayed), reward) : [];
  const spare = limits.length > 0 ? rail_steps : DEADLINE_SPARE_STEPS;
  const steps = Math.ceil(deadline * actionsLeft) + spare;
  if (round.hasTrainer && deadline > 0) limits.push(hook("max_steps", { steps }));
  if (needsPenalisedAction(actions, penalties))
    limits.push(hook("clip_reward", { min: penalties?.usual }));
  return {
    task,
    wrappers: [new Stage({ actions: actions.slice(0, replayed) })],
    limits: await round.compile(limits),
    witness: actions.slice(replayed),
    direction: "easier",
    actionsLeft,
  };
}

/** Training can drive an action out. Blocking the others makes every step another try at it. */
function rail(
  { actionSpace }: Description,
  needed: Json,
  reward: number | undefined,
): JsonObject[] {
  if (actionSpace.kind !== "discrete" || choicesAt(actionSpace, 0) > MAX_RAILED_ACTIONS) return [];
  const start = Number(scalarAt(actionSpace.low, 0));
  const actions = range(Number(choicesAt(actionSpace, 0))).map((index) => start + index);
  return [hook("require_before", { first: { actions: [needed] }, actions, reward })];
}
