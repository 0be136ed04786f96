import { isWin } from "../../../lanes/episode.js";
import type { Player } from "../../player.js";
import type { Assessment } from "../../validation/judge.js";
import { replayOf, type Transcript, transcribe } from "./transcripts.js";
import type { WrittenLesson } from "./trial.js";

/** The episodes that explain a rejection. */
export interface Exhibits {
  /** The policy's: a loss, or a win if the lesson was too easy. */
  readonly rollout?: Transcript | undefined;
  /** The model's own witness, if it did not win. */
  readonly witness?: Transcript | undefined;
}

/** Replays them, as far as the player's budget goes. */
export async function gatherExhibits(
  player: Player,
  { task, witness: actions }: WrittenLesson,
  { status, set, rollouts = [] }: Assessment,
): Promise<Exhibits> {
  const telling = rollouts.find((each) => !each.fault && isWin(each) === (status === "trivial"));
  const [rollout] = telling ? await transcribe(player, [replayOf(telling, set)]) : [];
  const [witness] = actions.length > 0 ? await transcribe(player, [{ task, set, actions }]) : [];
  return {
    rollout: rollout?.isAstray ? undefined : rollout,
    witness: witness?.outcome === "won" ? undefined : witness,
  };
}
