// A witness proves that a win exists, and not that it can be found from what the policy sees. These
// checks look for signs that it cannot. They err towards refusing, since a lost lesson does no harm.

import { canonicalJson } from "../../core/json.js";
import { showTask, type Task } from "../../core/tasks.js";
import { isWin } from "../../lanes/episode.js";
import type { Rollout } from "../../lanes/rollout.js";
import { at, groupBy, range } from "../../util/arrays.js";
import type { WrapperSet } from "../../wrappers/wrapper-set.js";
import { watch } from "../observation/habits/watch.js";
import type { Played, Script } from "../player.js";
import type { Actions } from "../wins/win-store.js";
import type { FamilyContext } from "./context.js";

/** Why a lesson is not worth validating. */
export interface Objection {
  readonly status: "trivial" | "impossible" | "unwinnable" | "undecided";
  readonly reason: string;
}

/** Episodes that look for a lesson's losses, and further tries that each lost task gets. */
export const SAMPLED_EPISODES = 10;
const MAX_RETRIES = 8;

/** Episodes that start at each point of a win, and the share of them that guessing seldom reaches. */
const RESUMED_EPISODES = 12;
const MIN_RESUMED_SUCCESS = 0.75;

const OUT_OF_STEPS: Objection = {
  status: "undecided",
  reason: "Not validated: the step budget ran out.",
};

function unlearnable(why: string): Objection {
  return { status: "unwinnable", reason: `It may not be learnable: ${why}.` };
}

function decidedAtOnce({ task }: Rollout): Objection {
  return unlearnable(
    `one choice loses ${showTask(task)}, and the lesson may hide what that choice needs`,
  );
}

/** Where a win ends the episode, a loss that ends it is a wrong answer, and not a want of time. */
function isWrongAnswer({ hasGoal }: FamilyContext, rollout: Rollout): boolean {
  return hasGoal && rollout.terminated && !isWin(rollout);
}

/** Objects if the policy ends one of the starts with a wrong answer, which it may have had to guess. */
export async function checkWrongAnswers(
  context: FamilyContext,
  scripts: readonly Script[],
): Promise<Objection | undefined> {
  const rollouts = await playAll(context, scripts);
  if (!rollouts) return OUT_OF_STEPS;
  const wrong = rollouts.find((rollout) => isWrongAnswer(context, rollout));
  return wrong && decidedAtOnce(wrong);
}

/** Objects if two starts look the same until their wins part, and neither win works for the other. */
export async function checkLookAlikes(
  { round: { player } }: FamilyContext,
  scripts: readonly Script[],
): Promise<Objection | undefined> {
  const starts = await player.play(scripts.map((script) => ({ ...script, actions: [] })));
  if (starts.length < scripts.length) return OUT_OF_STEPS;
  const groups = groupBy(range(scripts.length), (index) => at(starts, index).startHash);
  for (const group of [...groups.values()].filter(({ length }) => length > 1)) {
    const alike = group.map((index) => at(scripts, index));
    const played = await player.play(alike);
    if (played.length < alike.length) return OUT_OF_STEPS;
    for (const [index, one] of alike.entries()) {
      const other = alike.find(
        (_, earlier) => earlier < index && partUnseen(at(played, earlier), at(played, index)),
      );
      if (!other) continue;
      const swapped = await player.play([
        { ...one, actions: other.actions },
        { ...other, actions: one.actions },
      ]);
      if (swapped.some(({ won }) => won)) continue;
      if (swapped.length < 2) return OUT_OF_STEPS;
      const both = `${showTask(other.task)} and ${showTask(one.task)}`;
      return unlearnable(`${both} look the same in it, but need different actions`);
    }
  }
  return undefined;
}

/**
 * For a lesson that alters observations. Each episode that it makes the policy lose must be on a task
 * that the policy sometimes wins under it, and must not be decided by a single choice.
 */
export async function checkLosses(
  context: FamilyContext,
  set: WrapperSet,
  tasks: readonly Task[],
): Promise<Objection | undefined> {
  const { player } = context.round;
  const under = (wrappers: WrapperSet, some: readonly { task: Task }[]) =>
    playAll(
      context,
      some.map(({ task }) => ({ task, set: wrappers })),
    );
  const sampled = await under(
    set,
    tasks.map((task) => ({ task })),
  );
  if (!sampled) return OUT_OF_STEPS;
  const lost = sampled.filter((rollout) => !isWin(rollout));
  if (lost.length === sampled.length)
    return {
      status: "impossible",
      reason: `Impossible for now: the policy won none of ${sampled.length} episodes.`,
    };
  const plain = await under(player.base, lost);
  if (!plain) return OUT_OF_STEPS;
  const losses = lost.flatMap((loss, index) => {
    const win = at(plain, index);
    return isWin(win) ? [{ ...loss, upToMistake: upToFirstMistake(loss, win) }] : [];
  });
  if (losses.length === 0)
    return {
      status: "trivial",
      reason: `Trivial: it cost the policy none of ${sampled.length} episodes.`,
    };

  const fatal = losses.find(
    (loss) => isWrongAnswer(context, loss) || loss.upToMistake.length >= loss.steps,
  );
  if (fatal) return decidedAtOnce(fatal);
  const resumed = await playAll(
    context,
    losses.map(({ task, upToMistake }) => ({ task, set: player.staged(upToMistake) })),
  );
  if (!resumed) return OUT_OF_STEPS;
  const unrecovered = resumed.find((rollout) => !isWin(rollout));
  if (unrecovered) return decidedAtOnce(unrecovered);

  let unwon: readonly Rollout[] = losses;
  for (let retry = 0; retry < MAX_RETRIES; retry++) {
    const again = await under(set, unwon);
    if (!again) return OUT_OF_STEPS;
    unwon = again.filter((rollout) => !isWin(rollout));
    if (unwon.length === 0) return undefined;
  }
  return unlearnable(`the policy never wins ${showTask(at(unwon, 0).task)} under it`);
}

/**
 * Whether the policy can finish its own wins without having seen how they began. If it cannot, a
 * Stage would take it past a cue that is shown only once.
 */
export async function canResumeWins(context: FamilyContext): Promise<boolean> {
  const { player } = context.round;
  const wins = context.wins.filter(({ actions }) => actions.length > 1);
  if (wins.length === 0) return false;
  for (const cutOf of [() => 1, (steps: number) => steps >> 1, (steps: number) => steps - 1]) {
    const starts = range(RESUMED_EPISODES).map((index) => {
      const { task, actions } = at(wins, index % wins.length);
      return { task, set: player.staged(actions.slice(0, cutOf(actions.length))) };
    });
    const won = (await playAll(context, starts))?.filter(isWin) ?? [];
    if (won.length < MIN_RESUMED_SUCCESS * starts.length) return false;
  }
  return true;
}

/** One of the policy's episodes for each start, with fresh luck. Undefined if the budget ran out. */
async function playAll({ round }: FamilyContext, starts: readonly Pick<Script, "task" | "set">[]) {
  const rollouts = await watch(round, starts, round.policy, false);
  return rollouts.length === starts.length ? rollouts : undefined;
}

/** The number of actions that both lists begin with. */
function commonLength(one: Actions, other: Actions): number {
  const first = one.findIndex(
    (action, step) =>
      step >= other.length || canonicalJson(action) !== canonicalJson(at(other, step)),
  );
  return first < 0 ? one.length : first;
}

/** Whether two wins take different actions before anything that they see has differed. */
function partUnseen(one: Played, other: Played): boolean {
  const step = commonLength(one.actions, other.actions);
  if (!one.won || !other.won || step === Math.min(one.actions.length, other.actions.length))
    return false;
  return range(step + 1).every((each) => one.observations[each] === other.observations[each]);
}

/** A loss's actions, up to and including the first that the win does not take. */
function upToFirstMistake(loss: Rollout, win: Rollout): Actions {
  const actions = loss.path?.actions ?? [];
  return actions.slice(0, commonLength(actions, win.path?.actions ?? []) + 1);
}
