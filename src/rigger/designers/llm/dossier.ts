import { readValue } from "../../../core/batch.js";
import type { Json } from "../../../core/json.js";
import { fingerprintOf } from "../../../core/row-hash.js";
import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at, groupBy } from "../../../util/arrays.js";
import type { Evidence } from "../../observation/observe.js";
import type { Player } from "../../player.js";
import { compact } from "./quote.js";

/** The reset is step 0. */
export interface Moment {
  readonly step: number;
  readonly observation: Json;
  readonly isUnchanged: boolean;
  readonly reward: number;
  readonly isInvalid: boolean;
}

export interface ShownEpisode {
  readonly outcome: "won" | "lost" | "ran out of steps";
  readonly actions: readonly Json[];
  /** The reset, and the first and last few steps. */
  readonly moments: Moment[];
}

/** What the model is shown of one training task. */
export interface Dossier {
  readonly evidence: Evidence;
  readonly episodes: readonly ShownEpisode[];
  /** These three are from the start of the task. */
  taskText: string | undefined;
  stateView: Json;
  validActions: readonly Json[] | null;
}

const MAX_EPISODES = 5;

/** Over all of a task's episodes. */
const MAX_STEPS_SHOWN = 30;

/**
 * Replays some of the policy's episodes to read them, since rollouts keep no observations. It gives
 * "astray" when a replay faults or goes another way, and undefined when the budget covers none.
 */
export async function compileDossier(
  player: Player,
  evidence: Evidence,
): Promise<Dossier | "astray" | undefined> {
  const { lanes, base } = player;
  const { frame, observations, description } = lanes;
  const rollouts = chooseRollouts(evidence.rollouts);
  const episodes = rollouts.map(
    (rollout): ShownEpisode => ({
      outcome: isWin(rollout) ? "won" : rollout.terminated ? "lost" : "ran out of steps",
      actions: rollout.path?.actions ?? [],
      moments: [],
    }),
  );
  const start = { taskText: undefined, stateView: null, validActions: null };
  const dossier: Dossier = { evidence, episodes, ...start };
  const each = Math.floor(MAX_STEPS_SHOWN / episodes.length);
  const last = Math.floor(each / 3);
  let isAstray = false;
  const scripts = rollouts.map(({ task, path, hookSeed }) => ({
    task,
    set: base,
    actions: path?.actions ?? [],
    hookSeed,
  }));
  const count = await player.watch(scripts, async (active, step) => {
    for (const lane of active) {
      const { actions, moments } = at(episodes, lane);
      const seen = at(rollouts, lane).path?.observations ?? [];
      isAstray ||= fingerprintOf(observations, lane) !== seen[step];
      if (step > each - last && step <= actions.length - last) continue;
      moments.push({
        step,
        observation: compact(readValue(description.observationSpace, observations, lane)),
        isUnchanged: seen[step] === seen[step - 1],
        reward: at(frame.rewards, lane),
        isInvalid: frame.invalid[lane] !== 0,
      });
    }
    if (step > 0 || active[0] !== 0) return;
    dossier.taskText = frame.taskTexts[0];
    dossier.stateView = compact(at(await lanes.stateViews([0]), 0));
    dossier.validActions = at(await lanes.validActions([0]), 0);
  });
  if (count === 0) return undefined;
  if (isAstray || frame.faults.slice(0, count).some(Boolean)) return "astray";
  return { ...dossier, episodes: episodes.slice(0, count) };
}

/** Different ones, with a loss and a win first where there are both. */
function chooseRollouts(rollouts: readonly Rollout[]): Rollout[] {
  const distinct = [...groupBy(rollouts, ({ actionsPrint }) => actionsPrint).values()].map((same) =>
    at(same, 0),
  );
  const [wins, losses] = [distinct.filter(isWin), distinct.filter((each) => !isWin(each))];
  return [...losses.splice(0, 1), ...wins.splice(0, 1), ...losses, ...wins].slice(0, MAX_EPISODES);
}
