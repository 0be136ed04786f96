import type { Json } from "../../../core/json.js";
import type { Task } from "../../../core/tasks.js";
import { isWin } from "../../../lanes/episode.js";
import { Stage } from "../../../wrappers/stage.js";
import type { Wrapper } from "../../../wrappers/wrapper.js";
import type { Round } from "../../designer.js";
import type { Player } from "../../player.js";
import { Experience } from "../../search/experience.js";
import { Explorer } from "../../search/explorer.js";
import { isSearchable } from "../../search/moves.js";
import { PolicyActions } from "../../search/policy-actions.js";
import { shorten } from "../../search/shorten.js";
import type { Actions } from "../../wins/win-store.js";

/** Of the steps that are left, for each candidate. */
const SEARCH_SHARE = 1 / 8;

/** What the Stages among these wrappers replay. */
export function stagedBy(wrappers: readonly Wrapper[]): Json[] {
  return wrappers.flatMap((each) => (each instanceof Stage ? (each.options.actions ?? []) : []));
}

/**
 * Actions that win under the player's wrappers, which are a candidate's: the first of `guesses` that
 * does, else a win of the policy's there, else one found by search.
 */
export async function findWitness(
  { validator, description, random }: Round,
  player: Player,
  task: Task,
  guesses: readonly Actions[],
): Promise<Actions | undefined> {
  const set = player.base;
  const scripts = guesses
    .filter(({ length }) => length > 0)
    .map((actions) => ({ task, set, actions }));
  const guessed = (await player.play(scripts)).find(({ won }) => won);
  if (guessed) return guessed.actions;

  const rollouts = await validator.sample(task, set, validator.settings.validation_rollouts);
  const own = rollouts.find(isWin)?.path?.actions;
  if (own || !isSearchable(description)) return own;

  const searcher = player.within(player.budget.left * SEARCH_SHARE);
  const explorer = new Explorer(task, new Experience(player.lanes.ref, description));
  const played = await explorer.explore(searcher, new PolicyActions(undefined), random, {
    steps: Infinity,
    factor: 1,
  });
  return played && shorten(searcher, task, played, random);
}
