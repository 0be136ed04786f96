import { z } from "zod";
import { eachLane, paragraphGap, stockHook } from "../hook.js";
import { changeTexts, checkText, observedTexts, textKey } from "./observed.js";

export const addHint = stockHook({
  name: "add_hint",
  description: "Adds a paragraph to the observation's text.",
  options: z.strictObject({
    text: z.string().min(1).describe("The hint."),
    after_steps: z.int().min(0).optional().describe("The agent's steps before it; 0 by default."),
    once: z.boolean().optional().describe("Shows it once, and not at every later step too."),
    key: textKey,
  }),
  prepare({ text: hint, after_steps: first = 0, once, key }, description) {
    const texts = observedTexts(description, key);
    checkText(texts, hint, ["text"]);
    const appenders = texts.map((text) => {
      const gap = paragraphGap(text.space);
      return { texts: [text], append: (seen: string) => seen + gap + hint };
    });
    return { appenders, first, last: once ? first : Infinity };
  },
}).runs({
  onObservation: eachLane(({ frame }, lane, { settings: { appenders, first, last }, step }) => {
    if (step < first || step > last) return;
    for (const { texts, append } of appenders) changeTexts(frame, lane, texts, append);
  }),
});
