import { z } from "zod";
import { eachLane, stockHook } from "../hook.js";
import { ANY_ACTION, choiceOptions, matchChosen } from "./matching.js";
import { changeTexts, checkText, observedTexts, textKey } from "./observed.js";
import { Pattern, patternText } from "./pattern.js";

export const rewriteResponse = stockHook({
  name: "rewrite_response",
  description: "Rewrites the text that answers an action; any action, unless some are chosen.",
  options: z.strictObject({
    replacement: z.string().describe("The new text, taken literally."),
    find: patternText.optional().describe("An RE2 pattern to replace; the whole text by default."),
    ...choiceOptions,
    key: textKey,
  }),
  prepare({ replacement, find, key, ...choice }, description) {
    const texts = observedTexts(description, key);
    checkText(texts, replacement, ["replacement"]);
    const pattern = find === undefined ? undefined : new Pattern(find, ["find"]);
    return {
      texts,
      matches: matchChosen(choice, description) ?? ANY_ACTION,
      rewrite: (text: string) => pattern?.replace(text, replacement) ?? replacement,
    };
  },
}).runs({
  onTransition: eachLane(({ actions, frame }, lane, { settings: { texts, matches, rewrite } }) => {
    // A blocked step has no response, and a hand-off's text is the next leg's task.
    if (frame.blocked[lane] !== undefined || frame.handOffs[lane] !== undefined) return;
    if (matches(actions, lane)) changeTexts(frame, lane, texts, rewrite);
  }),
});
