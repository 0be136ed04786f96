import { z } from "zod";
import { showSpace } from "../../core/spaces.js";
import { eachLane, stockHook } from "../hook.js";
import { badWrapper, positiveInteger } from "../options.js";
import { changeTexts, observedTexts, textKey } from "./observed.js";

export const truncateObservation = stockHook({
  name: "truncate_observation",
  description: "Cuts each text to a length.",
  options: z.strictObject({
    characters: positiveInteger.describe("The most characters that each text keeps."),
    keep: z.enum(["start", "end"]).optional().describe("The side to keep; start by default."),
    key: textKey,
  }),
  prepare({ characters, keep = "start", key }, description) {
    const texts = observedTexts(description, key);
    const tooLong = texts.find(({ space }) => space.minLength > characters)?.space;
    if (tooLong) {
      throw badWrapper(
        ["characters"],
        `${showSpace(tooLong)} needs at least ${tooLong.minLength}.`,
      );
    }
    const kept = keep === "start" ? [0, characters] : [-characters];
    const cut = (text: string) =>
      text.length <= characters ? text : [...text].slice(...kept).join("");
    return { texts, cut };
  },
}).runs({
  onObservation: eachLane(({ frame }, lane, { settings: { texts, cut } }) => {
    changeTexts(frame, lane, texts, cut);
  }),
});
