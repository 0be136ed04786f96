import type { Json } from "../../../core/json.js";
import type { Task } from "../../../core/tasks.js";
import { isWin, planFor } from "../../../lanes/episode.js";
import { listedActions } from "../../../lanes/play-actions.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at } from "../../../util/arrays.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import type { Round } from "../../designer.js";
import type { Player, Script } from "../../player.js";
import { Experience } from "../../search/experience.js";
import { Explorer } from "../../search/explorer.js";
import { isSearchable } from "../../search/moves.js";
import { PolicyActions } from "../../search/policy-actions.js";
import { shorten } from "../../search/shorten.js";
import type { Actions } from "../../wins/win-store.js";

/** Of the steps that are left, for each candidate. */
const SEARCH_SHARE = 1 / 8;

/** A block that lasts longer is taken to be for good. */
const MAX_RETRIES = 20;

/** What the Stages among these wrappers replay. */
export function stagedBy(wrappers: readonly Wrapper[]): Json[] {
  return wrappers.flatMap((each) => (each instanceof Stage ? (each.options.actions ?? []) : []));
}

/**
 * Actions that win under the player's wrappers, which are a candidate's: the first of `guesses` that
 * does, if need be with retries, else a win of the policy's there, else one found by search.
 * It also gives the policy's rollouts, if it played any.
 */
export async function findWitness(
  { validator, description, random }: Round,
  player: Player,
  task: Task,
  guesses: readonly Actions[],
): Promise<{ witness: Actions | undefined; rollouts?: Rollout[] }> {
  const set = player.base;
  const scripts = guesses
    .filter(({ length }) => length > 0)
    .map((actions) => ({ task, set, actions }));
  const guessed = (await player.play(scripts)).find(({ won }) => won);
  if (guessed) return { witness: guessed.actions };
  const retried = set.bounds.hasContract && (await retryBlocked(player, scripts));
  if (retried) return { witness: retried };

  const rollouts = await validator.sample(task, set, validator.settings.validation_rollouts);
  const own = rollouts.find(isWin)?.path?.actions;
  if (own || !isSearchable(description)) return { witness: own, rollouts };

  const searcher = player.within(player.budget.left * SEARCH_SHARE);
  const explorer = new Explorer(task, new Experience(player.lanes.ref, description));
  const played = await explorer.explore(searcher, new PolicyActions(undefined), random, {
    steps: Infinity,
    factor: 1,
  });
  return { witness: played && (await shorten(searcher, task, played, random)), rollouts };
}

/** The first script that wins if each blocked action is sent again. Nobody can foresee which ones chance will block. */
async function retryBlocked(
  player: Player,
  scripts: readonly Script[],
): Promise<Actions | undefined> {
  const { lanes } = player;
  const lists = scripts.map(({ actions }) => [...actions]);
  const episodes = scripts.map(({ task, set, actions }) => ({
    plan: planFor(task, set),
    maxCost: actions.length + MAX_RETRIES + set.bounds.replayed,
  }));
  const results = await player.run(episodes, listedActions(lanes, lists), {
    stopsAtWin: true,
    onStep(stepped, step) {
      for (const lane of stepped) {
        const list = at(lists, lane);
        const mayRetry = list.length < at(scripts, lane).actions.length + MAX_RETRIES;
        if (step > 0 && mayRetry && lanes.frame.blocked[lane] !== undefined)
          list.splice(step, 0, at(list, step - 1));
      }
    },
  });
  return lists[results.findIndex(({ won }) => won)];
}
