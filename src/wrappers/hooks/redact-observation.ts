import { z } from "zod";
import type { TextColumn } from "../../core/batch.js";
import { isList, isObject, type Json, parseJson, stringifyJson } from "../../core/json.js";
import { type ObservedText, type Space, showSpace } from "../../core/spaces.js";
import { at } from "../../util/arrays.js";
import { eachLane, stockHook } from "../hook.js";
import { badWrapper } from "../options.js";
import { changeTexts, checkText, lacking, observedLeaves } from "./observed.js";
import { Pattern, patternText } from "./pattern.js";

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
