import { isList, isObject, type Json, parseJson, stringifyJson } from "../../core/json.js";

/** Equal as far as a hook can tell. */
export function same(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (isList(a)) return isList(b) && a.length === b.length && a.every((x, i) => same(x, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]))
  );
}

/**
 * Typed JSON for `after`, given the typed `text` that was read as `before`. Whatever did not change
 * keeps its text, and so its type: 1.0 stays a float, and a NumPy array stays one.
 */
export function patchText(text: string, before: Json | undefined, after: Json): string {
  if (same(before, after)) return text;
  if (isList(before) && isList(after) && text.startsWith("[")) {
    const parts = split(text);
    const items = after.map((item, i) => patchText(parts[i] ?? "", before[i], item));
    return `[${items.join()}]`;
  }
  if (isObject(before) && isObject(after)) {
    const known = membersOf(text);
    const members = Object.entries(after).map(([key, value]) => {
      const old = known.get(key);
      if (!old) return [JSON.stringify(key), stringifyJson(value)] as const;
      return [old.key, patchText(old.value, before[key], value)] as const;
    });
    return members.every(([key]) => /^"(?!\$)/.test(key))
      ? `{${members.map((member) => member.join(":")).join()}}`
      : `{"$map":[${members.map((member) => `[${member.join()}]`).join()}]}`;
  }
  const written = stringifyJson(after);
  const wasFloat = /^-?\d+[.eE]/.test(text);
  return wasFloat && /^-?\d+$/.test(written) ? `${written}.0` : written;
}

/** The texts of an object's keys and values, by the key that a hook sees. */
export function membersOf(text: string): Map<string, { key: string; value: string }> {
  const outer = split(text);
  const parts = outer[0] === '"$map"' ? split(outer[1] ?? "").flatMap(split) : outer;
  const members = new Map<string, { key: string; value: string }>();
  for (let i = 0; i + 1 < parts.length; i += 2) {
    const [key = "", value = ""] = [parts[i], parts[i + 1]];
    members.set(String(parseJson(key)), { key, value });
  }
  return members;
}

/** The items of a list's text, or the keys and values of an object's in turn. */
function split(text: string): string[] {
  const parts: string[] = [];
  let [depth, start, inString] = [0, 1, false];
  for (let i = 1; i < text.length; i++) {
    const character = text[i];
    if (inString) {
      if (character === "\\") i++;
      else inString = character !== '"';
    } else if (character === '"') {
      inString = true;
    } else if (depth === 0 && (character === "," || character === ":" || i === text.length - 1)) {
      parts.push(text.slice(start, i).trim());
      start = i + 1;
    } else if (character === "[" || character === "{") {
      depth++;
    } else if (character === "]" || character === "}") {
      depth--;
    }
  }
  return parts.filter((part) => part !== "");
}
