// Checks that a lesson brings out the habit that its model names, and that play decides it, not luck.

import { show, stringifyJson } from "../../../core/json.js";
import { Random } from "../../../core/random.js";
import { isWritten, type Space } from "../../../core/spaces.js";
import type { Task } from "../../../core/tasks.js";
import type { HabitKind } from "../../../curriculum/objectives.js";
import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { range } from "../../../util/arrays.js";
import { kindOf } from "../../observation/habits/actions.js";
import type { SpottedKind } from "../../observation/habits/habits.js";
import { spotterFor } from "../../observation/habits/spot.js";
import type { Played, Player } from "../../player.js";
import type { Band } from "../../validation/protocol.js";
import type { Actions } from "../../wins/win-store.js";

/** A flaw that can be measured. */
export interface Claim {
  readonly habit: HabitKind | "other";
  /** For `never_tries`: the tool, command or action. */
  readonly untried: string;
}

/** The witness is replayed with so many draws of the hooks' chance, and more if luck alone loses any. */
const FIRST_DRAWS = 8;
const MORE_DRAWS = 12;

/** The reason to reject a lesson that can be won without the action that it is meant to teach. */
export function whyFlawIsAvoided(
  { habit, untried }: Claim,
  space: Space,
  staged: Actions,
  witness: Actions,
): string | undefined {
  const kind = kindOf(space, untried);
  const takesIt = (actions: Actions) => actions.some((action) => kindOf(space, action) === kind);
  if (habit !== "never_tries" || takesIt(witness)) return undefined;
  return takesIt(staged)
    ? `It starts after the flaw: its Stage takes ${show(kind)}, and the rest is won without it.`
    : `It does not bring out the flaw: it is won without ${show(kind)}.`;
}

/** The reason to reject a lesson that the policy mostly loses in some other way than by the habit. */
export function whyFlawIsAbsent(
  { habit }: Claim,
  space: Space,
  rollouts: readonly Rollout[],
): string | undefined {
  if (habit === "other" || habit === "never_tries") return undefined;
  if (habit === "stops_early" && !isWritten(space)) return undefined;
  // A lesson makes an action fail by blocking it, so either kind of repetition will do.
  const kinds: SpottedKind[] =
    habit === "stops_early" ? [habit] : ["repeats_failures", "ignores_blocks"];
  const spotters = kinds.map((kind) => spotterFor(kind, space, rollouts));
  const losses = rollouts.filter((each) => !isWin(each));
  const showing = losses.filter((loss) => spotters.some((spot) => spot(loss))).length;
  if (2 * showing >= losses.length) return undefined;
  return `It does not bring out the flaw: ${habit} shows in ${showing} of the ${losses.length} episodes that the policy lost.`;
}

/**
 * The reason to reject a lesson whose chance ends the witness's episode with no warning, so often
 * that it would bring even a flawless policy into the band. The player has the lesson's wrappers.
 */
export async function whyLottery(
  player: Player,
  task: Task,
  witness: Actions,
  { band_high: high }: Band,
): Promise<string | undefined> {
  const set = player.base;
  // Stock hooks draw with a probability, and code with ctx.random(). Replays can be costly.
  if (!/probability|random/.test(stringifyJson(set.data))) return undefined;
  // One action more tells an episode that has ended from one that is only a step behind.
  const script = { task, set, actions: [...witness, ...witness.slice(-1)] };
  const [win] = await player.play([script]);
  if (!win?.won) return undefined;
  const isUnlucky = ({ won, actions, observations }: Played) =>
    !won &&
    actions.length <= witness.length &&
    observations.slice(0, -1).every((seen, step) => seen === win.observations[step]);
  const random = new Random(task.seed);
  const draw = (count: number) =>
    player.play(range(count).map(() => ({ ...script, hookSeed: random.seed() })));
  const played = await draw(FIRST_DRAWS);
  if (played.some(isUnlucky)) played.push(...(await draw(MORE_DRAWS)));
  const unlucky = played.filter(isUnlucky).length;
  if (unlucky === 0 || (played.length - unlucky) / played.length > high) return undefined;
  return `It is a lottery: chance ended ${unlucky} of ${played.length} replays of its witness as losses, before anything that the policy sees had differed.`;
}
