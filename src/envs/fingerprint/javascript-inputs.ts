// The files and environment variables that a module's code names.

import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { contentHash } from "../../core/json.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { fileDigest } from "./files.js";
import { moduleFiles, withoutComments } from "./javascript.js";

const STRING = /["']([^"'\n\0]+)["']/g;
const FILE_NAME = /\.[A-Za-z]\w{0,9}$/;
const JOINED = /\b(?:join|resolve) \(((?:[^()]|\([^()]*\))*)\)/g;
const WRITTEN =
  /\b(?:(?:write|append)File(?:Sync)?|createWriteStream) ?\(((?:[^(),]|\([^()]*\))*)/g;
const VARIABLE = /\bprocess \. env (?:\. (\w+)|\[ ["'](\w+))/g;
/** A new key alters no result, and a short password could be found from its digest. */
const SECRET = /(^|_)(API_?KEY|KEY|PASSWORD|SECRET|TOKEN)$/i;

/** A digest of each input of a module, and of each file that its options name. */
export async function dataFingerprint(path: string, options: string): Promise<CodeFingerprint> {
  const modules = moduleFiles(path);
  const texts = [...modules].filter(([file]) => !file.endsWith(".json"));
  const codes = await Promise.all(
    [...texts, [path, options] as const].map(async ([file, text]) => ({
      folder: dirname(file),
      code: withWildcards(await withoutComments(file, text.toString())),
    })),
  );
  const everything = codes.map(({ code }) => code).join("\n");
  const parts: Record<string, string> = {};
  for (const [, dotted, quoted] of everything.matchAll(VARIABLE)) {
    const name = dotted ?? quoted ?? "";
    if (!SECRET.test(name))
      parts[`the environment variable ${name}`] = contentHash(process.env[name] ?? null);
  }
  const written = writtenNames(everything);
  for (const { folder, code } of codes) {
    for (const name of new Set(fileNames(code))) {
      for (const [shown, file] of await filesFitting(name, folder)) {
        if (modules.has(file) || written.some((pattern) => fits(file, pattern))) continue;
        const digest = await fileDigest(file);
        if (digest) parts[`the file ${shown}`] ??= digest;
      }
    }
  }
  return parts;
}

/** Turns templates and sums of strings into one string, with `*` for what is computed. */
function withWildcards(code: string): string {
  return code
    .replace(/` ([^`]*) `/g, (_, text: string) => `"${text.replace(/ \$\{ .*? \} /g, "*")}"`)
    .replace(/["'] \+ [\w .]+ \+ ["']/g, "*");
}

function fileNames(code: string): string[] {
  const stringsIn = (text = "") => [...text.matchAll(STRING)].map(([, string = ""]) => string);
  const joined = [...code.matchAll(JOINED)].map(([, parts]) => stringsIn(parts).join("/"));
  return [...stringsIn(code), ...joined].filter((name) => FILE_NAME.test(name));
}

/** A write to a path that cannot be told may be to any of the files. */
function writtenNames(code: string): string[] {
  return [...code.matchAll(WRITTEN)].flatMap(([, path = ""]) => {
    const [, variable] = /^ (?:this \. )?(\w+) $/.exec(path) ?? [];
    const value = variable && new RegExp(`\\b${variable} = (.{0,200}?)(?: ;| const | let |$)`, "m");
    const names = fileNames(value ? (value.exec(code)?.[1] ?? "") : path);
    return names.length > 0 ? names : ["*"];
  });
}

/** By the name to show. A pattern such as `*.json` would fit a project's results, and is left out. */
async function filesFitting(name: string, folder: string): Promise<[string, string][]> {
  const relative = name.replace(/^\*\//, "");
  const found: [string, string][] = [];
  for (const path of relative.startsWith("*")
    ? []
    : [resolve(folder, relative), resolve(relative)]) {
    const entries = path.includes("*")
      ? await readdir(dirname(path)).catch(() => [])
      : [basename(path)];
    for (const entry of entries.filter((each) => fits(each, path))) {
      const shown = relative.startsWith("/") ? entry : join(dirname(relative), entry);
      found.push([shown, join(dirname(path), entry)]);
    }
  }
  return found;
}

/** Only the last parts of the two paths are compared. */
function fits(file: string, pattern: string): boolean {
  const escaped = basename(pattern).replace(/[^\w*]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\*+/g, ".*")}$`).test(basename(file));
}
