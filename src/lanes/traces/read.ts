// Reads a trace's JSON a step at a time, since a long one would hold up the server for seconds.

import { parseWith, under } from "../../core/input/located.js";
import { isList, isObject, type Json, parseJson } from "../../core/json.js";
import { giveWay, mapInTurns } from "../../util/turns.js";
import { parseTrace, stepSchema, type Trace } from "./trace.js";

/** How many characters are scanned between two chances for other work. */
const SCAN_LENGTH = 1 << 16;

/** `check` sees each part of the data at its own depth, before the part is used. */
export async function readTrace(text: string, check = (_: Json) => {}): Promise<Trace> {
  const { rest, steps } = await cutOutSteps(text);
  const data = parseJson(rest, "The trace");
  check(data);
  const trace = parseTrace(data);
  // Of two keys with one name, the last counts.
  if (isObject(data) && isList(data.steps) && data.steps.length > 0) return trace;
  trace.steps = await mapInTurns(steps, (stepText, index) => {
    const step = parseJson(stepText, `Step ${index + 1} of the trace`);
    check({ steps: [step] });
    return under(["steps", index], () => parseWith(stepSchema, step));
  });
  return trace;
}

/** The text of each item of the top-level list "steps", and the whole with that list empty. */
async function cutOutSteps(text: string): Promise<{ rest: string; steps: string[] }> {
  const steps: string[] = [];
  let [depth, lastKey, nextPause] = [0, "", SCAN_LENGTH];
  /** Where the list's items begin, and where the current one does. Both are 0 outside the list. */
  let [listStart, itemStart] = [0, 0];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') {
      const end = endOfString(text, index);
      if (depth === 1) lastKey = text.slice(index + 1, end);
      index = end;
    } else if (character === "[" || character === "{") {
      if (++depth === 2 && character === "[" && lastKey === "steps")
        listStart = itemStart = index + 1;
    } else if (listStart > 0 && depth === 2 && (character === "," || character === "]")) {
      const item = text.slice(itemStart, index);
      if (character === "," || steps.length > 0 || /\S/.test(item)) steps.push(item);
      if (character === "]") return { rest: text.slice(0, listStart) + text.slice(index), steps };
      itemStart = index + 1;
    } else if (character === "]" || character === "}") depth--;
    if (index < nextPause) continue;
    nextPause = index + SCAN_LENGTH;
    await giveWay();
  }
  return { rest: text, steps: [] };
}

/** The index of the quote that closes the string, or the text's length. */
function endOfString(text: string, opening: number): number {
  for (let end = text.indexOf('"', opening + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}
