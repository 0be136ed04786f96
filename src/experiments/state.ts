import { createHash } from "node:crypto";
import { invalid } from "../core/errors.js";
import { contentHash, type Json, parseJson, show, stringifyJson } from "../core/json.js";

/** What an experiment tests: a harness or a policy's weights, as named files. Never change one in place. */
export type State = ReadonlyMap<string, Uint8Array>;

/** Text is stored as UTF-8, and undefined removes the file. */
export type Files = Readonly<Record<string, string | Uint8Array | undefined>>;

export function withFiles(state: State, files: Files): State {
  const next = new Map(state);
  for (const [name, content] of Object.entries(files)) {
    if (content === undefined) next.delete(name);
    else next.set(name, typeof content === "string" ? Buffer.from(content) : content);
  }
  return next;
}

export function withJson(state: State, name: string, value: Json): State {
  return withFiles(state, { [name]: `${stringifyJson(value)}\n` });
}

export function textIn(state: State, name: string): string | undefined {
  const bytes = state.get(name);
  return bytes && new TextDecoder().decode(bytes);
}

export function jsonIn(state: State, name: string): Json | undefined {
  const text = textIn(state, name);
  return text === undefined ? undefined : parseJson(text, `The state's ${name}`);
}

export function digestOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** A snapshot's name. Records hold it, so it must never change. */
export function hashState(state: State): string {
  const names = [...state.keys()].sort();
  return contentHash(names.map((name) => [name, digestOf(state.get(name) as Uint8Array)]));
}

/** A state is written out as a folder, so no name may lead outside one or be both a file and a folder. */
export function checkState(state: State): void {
  if (!(state instanceof Map)) throw invalid("A state is a Map of file names to bytes.");
  for (const [name, content] of state) {
    const parts = String(name).split("/");
    const isBad = (part: string) =>
      /^\.{0,2}$|[\\\p{Cc}\p{Cs}]/u.test(part) || Buffer.byteLength(part) > 255;
    if (typeof name !== "string" || parts.some(isBad)) {
      throw invalid(`${show(name)} cannot name a state's file. Use a path such as skills/a.md.`);
    }
    if (!(content instanceof Uint8Array)) throw invalid(`The state's ${show(name)} is not bytes.`);
    const folder = parts
      .map((_, end) => parts.slice(0, end).join("/"))
      .find((each) => state.has(each));
    if (folder) throw invalid(`The state has ${show(folder)} as both a file and a folder.`);
  }
}
