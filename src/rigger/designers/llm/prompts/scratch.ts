import type { Tried } from "../scratch.js";
import { showWithStart } from "./episode.js";
import { type Prompt, showFrames } from "./images.js";
import { showState } from "./task.js";

const TITLE = "Your try";

export function scratchPrompt(tried: Tried | undefined, triesLeft: number): Prompt {
  const left = `Tries left on this task: ${triesLeft}.`;
  if (!tried) return { text: `The step budget does not cover those actions. ${left}` };
  const lines = [...showWithStart(TITLE, tried.transcript), ...showState("now", tried), left];
  return { text: lines.join("\n"), images: showFrames({ [TITLE]: tried.transcript }) };
}
