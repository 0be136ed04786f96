import { messageOf } from "../../../core/errors.js";
import { isList, isObject, type Json, type JsonObject, show } from "../../../core/json.js";
import { lineAt } from "../../../util/text.js";
import { fieldName, type Layout, missingFields, type TableEntry, unreadable } from "./row.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\S|\n/g;

/** The records of JSON or JSON Lines. Files are named for either, so the content decides. */
export function jsonEntries(text: string, path: string, layout: Layout): TableEntry[] {
  let whole: Json;
  try {
    whole = JSON.parse(text);
  } catch (error) {
    if (!/^\s*\[/.test(text) && /^[ \t]*\{.*\}[ \t,]*$/m.test(text) && !/^\s*\{\s*\n/.test(text))
      return lineEntries(text);
    const [, offset] = /at position (\d+)/.exec(messageOf(error)) ?? [];
    const place = offset === undefined ? undefined : `line ${lineAt(text, Number(offset))}`;
    const hint = "Look for a comment, a code fence, or a comma after the last item.";
    throw unreadable(path, `${notJson(error)} ${hint}`, place);
  }
  if (isObject(whole)) return objectEntries(whole, layout, lineAt(text, text.indexOf("{")));
  if (!isList(whole)) throw unreadable(path, `expected a list of records, got ${show(whole)}.`);
  const lines = itemLines(text);
  return whole.map((item, index) => entryOf(`line ${lines[index]} (record ${index + 1})`, item));
}

function lineEntries(text: string): TableEntry[] {
  return text.split("\n").flatMap((line, index) => {
    const place = `line ${index + 1}`;
    if (/^\s*($|```|\/\/)/.test(line)) return [];
    try {
      return entryOf(place, JSON.parse(line.trim().replace(/,$/, "")));
    } catch (error) {
      return { place, problem: notJson(error) };
    }
  });
}

/** One record, records by their ids, or a wrapper around one list of records. */
function objectEntries(whole: JsonObject, layout: Layout, line: number): TableEntry[] {
  const members = Object.entries(whole);
  const isRecord = (value: Json): value is JsonObject =>
    isObject(value) && missingFields(Object.keys(value), layout).length < layout.required.length;
  const hasOwnFields = missingFields(Object.keys(whole), layout).length < layout.required.length;
  const lists = members.filter(([, value]) => isList(value) && value.some(isRecord));
  const [name, list] = lists[0] ?? [];
  if (!hasOwnFields && lists.length === 1 && isList(list))
    return list.map((item, index) => entryOf(`${name}[${index}]`, item));
  if (hasOwnFields || !members.some(([, value]) => isRecord(value)))
    return [entryOf(`line ${line}`, whole)];
  const { keyField } = layout;
  return members.map(([key, value]) => {
    const lacksKey =
      keyField && isObject(value) && !Object.keys(value).map(fieldName).includes(keyField);
    return entryOf(`key ${show(key)}`, lacksKey ? { ...value, [keyField]: key } : value);
  });
}

function entryOf(place: string, value: Json): TableEntry {
  if (isObject(value)) return { place, cells: Object.entries(value) };
  return { place, problem: `expected an object, got ${show(value)}.` };
}

/** The line on which each item starts, in a text that is a valid JSON array. */
function itemLines(text: string): number[] {
  const lines: number[] = [];
  let [line, depth, itemIsNext] = [1, 0, false];
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === "\n") {
      line++;
      continue;
    }
    if (itemIsNext) lines.push(line);
    if (token === "[" || token === "{") depth++;
    if (token === "]" || token === "}") depth--;
    itemIsNext = depth === 1 && (token === "[" || token === ",");
  }
  return lines;
}

/** V8 quotes the text near the mistake, which may be a task's answer. */
function notJson(error: unknown): string {
  return `this is not JSON: ${messageOf(error).replace(/, (\.\.\.)?".*| in JSON at .*/s, "")}.`;
}
