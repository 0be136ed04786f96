import type { Json } from "../../../core/json.js";
import { isWin } from "../../../lanes/episode.js";
import type { Rollout } from "../../../lanes/rollout.js";
import { at, groupBy } from "../../../util/arrays.js";
import type { Evidence } from "../../observation/observe.js";
import type { Player } from "../../player.js";
import { withGridsDrawn } from "./grids.js";
import { compact } from "./quote.js";
import { replayOf, type Transcript, transcribe } from "./transcripts.js";

/** What the model is shown of one training task. */
export interface Dossier {
  readonly evidence: Evidence;
  readonly episodes: readonly Transcript[];
  /** These three are from the start of the task. */
  taskText: string | undefined;
  stateView: Json;
  validActions: readonly Json[] | null;
}

export const MAX_EPISODES = 5;

/**
 * Replays some of the policy's episodes to read them. It gives "astray" when a replay faults or goes
 * another way, and undefined when the budget covers none.
 */
export async function compileDossier(
  player: Player,
  evidence: Evidence,
): Promise<Dossier | "astray" | undefined> {
  const { lanes, base } = player;
  const dossier: Dossier = {
    evidence,
    episodes: [],
    taskText: undefined,
    stateView: null,
    validActions: null,
  };
  const replays = chooseRollouts(evidence.rollouts).map((rollout) => replayOf(rollout, base));
  const episodes = await transcribe(player, replays, async (active, step) => {
    if (step > 0 || active[0] !== 0) return;
    dossier.taskText = lanes.frame.taskTexts[0];
    dossier.stateView = compact(withGridsDrawn(at(await lanes.stateViews([0]), 0)));
    dossier.validActions = at(await lanes.validActions([0]), 0);
  });
  if (episodes.length === 0) return undefined;
  if (episodes.some(({ isAstray, fault }) => isAstray || fault !== undefined)) return "astray";
  return { ...dossier, episodes };
}

/** Different ones, with a loss and a win first where there are both. */
function chooseRollouts(rollouts: readonly Rollout[]): Rollout[] {
  const distinct = [...groupBy(rollouts, ({ actionsPrint }) => actionsPrint).values()].map((same) =>
    at(same, 0),
  );
  const [wins, losses] = [distinct.filter(isWin), distinct.filter((each) => !isWin(each))];
  return [...losses.splice(0, 1), ...wins.splice(0, 1), ...losses, ...wins].slice(0, MAX_EPISODES);
}
