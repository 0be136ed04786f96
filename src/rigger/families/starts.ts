// The family of starts along a known win: a reverse curriculum (Florensa et al., 2017).

import { scalarAt } from "../../core/dtypes.js";
import type { Description } from "../../core/environment.js";
import type { Json, JsonObject } from "../../core/json.js";
import { choicesAt } from "../../core/spaces.js";
import { at, range, sum } from "../../util/arrays.js";
import { Stage } from "../../wrappers/stage.js";
import type { Round } from "../designer.js";
import type { Group } from "../scheduler/table.js";
import type { Proposal } from "../validation/validator.js";
import type { Win } from "../wins/win-store.js";
import { hook } from "./family.js";
import { needsPenalisedAction } from "./penalties.js";

const LEVEL_GROWTH = 1.25;

/** Without a deadline, a lost episode would wander far from what its start teaches. */
const DEADLINE_SPARE_STEPS = 10;
const MAX_DEADLINE_FACTOR = 8;
const MIN_PACE_ACTIONS = 20;

/** Epochs with no progress after which a win's starts get rails. */
const STALLED_EPOCHS = 2;

/** A blocked step costs what the usual one does, and this share of what the best pays above that. */
const RAIL_PENALTY = 0.05;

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

/**
 * Whether a start gets a rail in this epoch. The policy's wrong habit may be known to lie at its very
 * first action. Where it is not known, the starts of a win that has stalled take turns.
 */
export function needsRail(group: Group, level: number, epoch: number): boolean {
  const cliff = cliffOf(group);
  if (group.idleEpochs >= 1 && cliff?.lost === level && cliff.won === level - 1) return true;
  const turn = group.rows.findIndex((row) => row.level === level) + (epoch >> 1);
  return group.idleEpochs >= STALLED_EPOCHS && turn % 2 === 0;
}

/**
 * The factor on deadlines for the next epoch, from the trainer's wins in the last. A policy may
 * rightly take many more steps than a lucky witness, and a deadline must not push it to gamble.
 */
export function nextDeadlineFactor(
  wins: readonly { played: number; level: number }[],
  deadline: number,
  factor: number,
): number {
  // Where winning does not end an episode, its length says nothing of the policy's pace.
  const early = wins.filter(
    ({ played, level }) => played < deadline * factor * level + DEADLINE_SPARE_STEPS,
  );
  const actions = sum(early.map(({ level }) => level));
  if (actions < MIN_PACE_ACTIONS) return factor;
  const pace = sum(early.map(({ played }) => played)) / actions;
  // Powers of two seldom change, and each change makes new lessons.
  return Math.min(MAX_DEADLINE_FACTOR, 2 ** Math.max(0, Math.floor(Math.log2(pace))));
}

/** The lesson that replays all but the win's last `actionsLeft` actions. */
export async function startAlong(
  round: Round,
  { task, actions }: Win,
  actionsLeft: number,
  railed?: Group,
): Promise<Proposal> {
  const replayed = actions.length - actionsLeft;
  const { deadline, rail_steps } = round.validator.settings.scheduler;
  // Without a deadline, a policy that never takes the action might never finish.
  const hasRail = railed && rail_steps > 0 && deadline > 0;
  const limits = hasRail ? rail(round.description, at(actions, replayed), railed) : [];
  const spare = Math.max(DEADLINE_SPARE_STEPS, limits.length > 0 ? rail_steps : 0);
  const steps = Math.ceil(deadline * round.deadlineFactor * actionsLeft) + spare;
  if (round.hasTrainer && deadline > 0) limits.push(hook("max_steps", { steps }));
  if (needsPenalisedAction(actions, round.penalties))
    // It goes innermost, or it would remove the rail's penalty too.
    limits.unshift(hook("clip_reward", { min: round.penalties?.usual }));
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
  { stepCost, bestReward }: Group,
): JsonObject[] {
  if (actionSpace.kind !== "discrete" || choicesAt(actionSpace, 0) > MAX_RAILED_ACTIONS) return [];
  const start = Number(scalarAt(actionSpace.low, 0));
  const actions = range(Number(choicesAt(actionSpace, 0))).map((index) => start + index);
  const reward = -Number((stepCost + RAIL_PENALTY * (bestReward + stepCost)).toPrecision(3));
  return [hook("require_before", { first: { actions: [needed] }, actions, reward })];
}
