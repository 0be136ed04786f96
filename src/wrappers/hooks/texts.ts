// The hooks that change the text of an observation.
import { z } from "zod";
import type { TextColumn } from "../../core/batch.js";
import { isList, isObject, type Json, parseJson, stringifyJson } from "../../core/json.js";
import { type ObservedText, type Space, showSpace } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { eachLane, paragraphGap, stockHook } from "../hook.js";
import { badWrapper, positiveInteger } from "../options.js";
import { ANY_ACTION, choiceOptions, matchChosen } from "./matching.js";
import {
  changeTexts,
  checkText,
  lacking,
  observedLeaves,
  observedTexts,
  textKey,
} from "./observed.js";
import { Pattern, patternText } from "./pattern.js";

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

type Redact = (text: string) => string;

export const redactObservation = stockHook({
  name: "redact_observation",
  description: "Hides a pattern in each observation's text and JSON data.",
  options: z.strictObject({
    find: patternText.describe("An RE2 pattern to hide."),
    replacement: z.string().optional().describe('Taken literally; "[redacted]" by default.'),
    key: z.string().optional().describe("The part to redact; all text and JSON by default."),
  }),
  prepare({ find, replacement, key }, description) {
    const texts: ObservedText[] = [];
    const jsonColumns: number[] = [];
    for (const { space, column } of observedLeaves(description, key)) {
      if (space.kind === "text") texts.push({ space, column });
      else if (space.kind === "json") jsonColumns.push(column);
      else if (holdsText(space)) {
        throw badWrapper(["key"], `${showSpace(space)} cannot be redacted. Name another key.`);
      }
    }
    if (texts.length + jsonColumns.length === 0) {
      throw lacking("redaction needs Text or JSON", description, key);
    }
    checkText(texts, replacement ?? "", ["replacement"]);
    const pattern = new Pattern(find, ["find"]);
    const redact: Redact = (text) => pattern.replace(text, replacement ?? "[redacted]");
    return { texts, jsonColumns, redact };
  },
}).runs({
  onObservation: eachLane(({ frame }, lane, { settings: { texts, jsonColumns, redact } }) => {
    changeTexts(frame, lane, texts, redact);
    for (const column of jsonColumns) {
      const rows = (frame.observations[column] as TextColumn).texts;
      const data = parseJson(at(rows, lane));
      const redacted = stringifyJson(redactData(data, redact));
      // Data with nothing to hide keeps its own text, and so its Python types.
      if (redacted !== stringifyJson(data)) rows[lane] = redacted;
    }
    const reason = frame.blocked[lane];
    if (reason !== undefined) frame.blocked[lane] = redact(reason);
  }),
});

function holdsText(space: Space): boolean {
  if ("spaces" in space) return space.spaces.some(holdsText);
  return space.kind === "sequence" ? holdsText(space.feature) : space.kind === "text";
}

/** Keys and numbers too, since data often repeats the text in them. */
function redactData(value: Json, redact: Redact): Json {
  if (isList(value)) return value.map((item) => redactData(item, redact));
  if (isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [redact(key), redactData(item, redact)]),
    );
  }
  if (value === null || typeof value === "boolean") return value;
  const redacted = redact(String(value));
  return redacted === String(value) ? value : redacted;
}
