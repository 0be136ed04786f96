import type { Tried } from "../scratch.js";
import { showWithStart } from "./episode.js";
import { showState } from "./task.js";

export function scratchPrompt(tried: Tried | undefined, triesLeft: number): string {
  const left = `Tries left on this task: ${triesLeft}.`;
  if (!tried) return `The step budget does not cover those actions. ${left}`;
  return [...showWithStart("Your try", tried.transcript), ...showState("now", tried), left].join(
    "\n",
  );
}
