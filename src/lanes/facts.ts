import { taskLabel } from "../core/tasks.js";
import { type EpisodeFacts, OUTCOMES } from "../store/episodes.js";
import { type Episode, outcomeOf } from "./episode.js";

export type Origin = Pick<EpisodeFacts, "source" | "environment" | "curriculum">;

/** The line that lists a stored episode. */
export function factsOf(episode: Episode, origin: Origin): EpisodeFacts {
  const { plan, steps, result } = episode;
  return {
    ...origin,
    epoch: plan.epoch ?? null,
    task: taskLabel({ id: plan.task, seed: plan.seed ?? 0n }),
    wrapperSet: plan.set.hash,
    outcome: OUTCOMES[outcomeOf(episode)],
    steps,
    envReturn: result?.envReturn ?? null,
  };
}
