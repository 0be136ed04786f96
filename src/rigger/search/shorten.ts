import { infoText } from "../../core/info.js";
import type { Json } from "../../core/json.js";
import type { Random } from "../../core/random.js";
import { sampleAction } from "../../core/sample.js";
import type { Task } from "../../core/tasks.js";
import { Judge, showsSuccess } from "../../core/verdict.js";
import { isWin, planFor } from "../../lanes/episode.js";
import { at, range } from "../../util/arrays.js";
import type { Played, Player } from "../player.js";
import type { Actions } from "../wins/win-store.js";
import { isSearchable } from "./moves.js";

/** A run of actions to drop, from `start` up to `end`. */
type Cut = readonly [start: number, end: number];

/** Shortening stops after this many cuts in a row have failed, or more if they cost few steps. */
const MAX_FAILED_CUTS = 3;
const CHEAP_STEPS = 300;
/** What shortening may cost in all, in replays of the win that it starts from. */
const MAX_REPLAYS = 12;

/** How many random first actions must all succeed for a task to count as won at reset. */
const FIRST_ACTIONS = 16;

/**
 * Replays some action lists, and returns the first that wins, up to its first success and without the
 * actions that it can spare. A task that is won at reset gives none.
 */
export async function proveAndShorten(
  player: Player,
  task: Task,
  attempts: readonly Actions[],
  random: Random,
): Promise<Actions | undefined> {
  for (const actions of attempts) {
    const [played] = await player.play([{ task, set: player.base, actions }]);
    if (!played?.won) continue;
    if (await isWonAtReset(player, task, random)) return undefined;
    return shorten(player, task, played, random);
  }
  return undefined;
}

/** Whether the reset shows success, or the first step does whatever the action. */
export async function isWonAtReset(player: Player, task: Task, random: Random): Promise<boolean> {
  const { lanes, base, budget } = player;
  const { frame, description } = lanes;
  const judge = new Judge(lanes.ref.success, description.successRule);
  const infoShowsSuccess = () => {
    const info = infoText(at(frame.infos, 0));
    return showsSuccess(info, judge.ruleFor(info));
  };
  const cost = base.bounds.replayed + 1;
  for (let tries = 0; tries < FIRST_ACTIONS; tries++) {
    if (!budget.reserve(cost)) return tries > 0;
    try {
      await player.start([planFor(task, base)]);
      if (frame.faults[0]) return false;
      if (infoShowsSuccess()) return true;
      if (!isSearchable(description)) return false;
      const [valid] = description.hasValidActions ? await lanes.validActions([0]) : [];
      const [episode] = await player.step(
        [0],
        [sampleAction(description.actionSpace, valid, random, lanes.actionMask(0))],
      );
      if (!(episode ? isWin(episode) : infoShowsSuccess())) return false;
    } finally {
      player.settle(cost, 1);
    }
  }
  return true;
}

/**
 * Drops loops and spare actions from a win, on at most half of the player's steps. The environment's
 * step limit counts a Stage's steps, so every wasted one is taken from the agent.
 */
export async function shorten(
  whole: Player,
  task: Task,
  win: Played,
  random: Random,
): Promise<Actions> {
  const steps = MAX_REPLAYS * Math.max(CHEAP_STEPS / MAX_FAILED_CUTS, win.actions.length);
  const player = whole.within(Math.min(steps, whole.budget.left / 2));
  const maxFailures = Math.max(MAX_FAILED_CUTS, CHEAP_STEPS / win.actions.length);
  let best = win;
  let candidates = cutsOf(best, random);
  for (let failures = 0; failures < maxFailures; ) {
    const cuts = candidates[failures];
    const actions = cuts && without(best.actions, cuts);
    const scripts = actions ? [{ task, set: player.base, actions, ifMasked: "stop" as const }] : [];
    const [played] = await player.play(scripts);
    if (!played) break;
    if (played.won) [best, candidates, failures] = [played, cutsOf(played, random), 0];
    else failures++;
  }
  return best.actions;
}

/** Sets of cuts to try, the most promising first. */
function cutsOf(win: Played, random: Random): Cut[][] {
  const loops = loopsOf(win);
  // The observation may hide what a loop changed, or a detour may never repeat one.
  const singleLoops = loops.length > 1 ? loops.toSorted((a, b) => b[1] - b[0] - (a[1] - a[0])) : [];
  const singles = [...singleLoops, ...random.shuffled(shortRunsOf(win.actions))];
  return [...(loops.length > 0 ? [loops] : []), ...singles.map((cut) => [cut])];
}

/** Runs that end on the observation they began with, and invalid actions. None overlap. */
function loopsOf({ observations, actions, invalid }: Played): Cut[] {
  const lastSeen = new Map(
    observations.slice(0, -1).map((observation, place) => [observation, place]),
  );
  const cuts: Cut[] = [];
  for (let place = 0; place < actions.length - 1; place++) {
    const end = lastSeen.get(at(observations, place)) ?? place;
    if (end > place) {
      cuts.push([place, end]);
      place = end - 1;
    } else if (invalid.includes(place)) cuts.push([place, place + 1]);
  }
  return cuts;
}

/** Every single action and every pair, short of the winning one. */
function shortRunsOf(actions: Actions): Cut[] {
  return [1, 2].flatMap((length) =>
    range(Math.max(0, actions.length - length)).map((start): Cut => [start, start + length]),
  );
}

function without(actions: Actions, cuts: readonly Cut[]): Json[] {
  return actions.filter((_, place) => !cuts.some(([start, end]) => place >= start && place < end));
}
