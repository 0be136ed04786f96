import type { Json } from "../../../core/json.js";
import { at } from "../../../util/arrays.js";
import type { Player, Script } from "../../player.js";
import { withGridsDrawn } from "./grids.js";
import { compact } from "./quote.js";
import { type Transcript, transcribe } from "./transcripts.js";

export const TRIES_PER_TASK = 4;

/** What came of actions that the model wanted to try. */
export interface Tried {
  readonly transcript: Transcript;
  /** These two are from after the last action, and null if the episode has ended. */
  readonly stateView: Json;
  readonly validActions: Json;
}

/** Plays the script in an episode that counts towards nothing. Undefined if the budget does not cover it. */
export async function tryOnScratch(player: Player, script: Script): Promise<Tried | undefined> {
  const { lanes } = player;
  const [transcript] = await transcribe(player, [script]);
  if (!transcript) return undefined;
  if (transcript.outcome !== "not over") return { transcript, stateView: null, validActions: null };
  const stateView = compact(withGridsDrawn(at(await lanes.stateViews([0]), 0)));
  return { transcript, stateView, validActions: at(await lanes.validActions([0]), 0) };
}
