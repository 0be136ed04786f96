import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, dirname, join, relative, resolve } from "node:path";
import { contentHash, isObject, type Json, tryParseJson } from "../../core/json.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { isFile } from "../js/import.js";
import { fileDigest } from "./files.js";

const IMPORT_BY_PATH = /\b(?:from|import|require)\s*\(?\s*["'](\.{0,2}\/[^"'\n]+)["']/g;
const IMPORT_OF_PACKAGE = /\b(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+\/)?\w[\w.-]*)["'/]/g;
const ENDINGS = [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".json"];
/** A longer file is a bundle or data, and parsing it would hold up the server. */
const MAX_PARSED_LENGTH = 200_000;

/** A module's file, and every file that it imports by path. Packages are not followed. */
export function moduleFiles(path: string): Map<string, Buffer> {
  const files = new Map([[path, readFileSync(path)]]);
  for (const [file, bytes] of files) {
    for (const [, name = ""] of bytes.toString().matchAll(IMPORT_BY_PATH)) {
      const found = spellingsOf(resolve(dirname(file), name)).find(isFile);
      if (found && !files.has(found)) files.set(found, readFileSync(found));
    }
  }
  return files;
}

/** The code of a module and its imports, without comments, and the packages that they import. */
export async function moduleFingerprint(path: string): Promise<CodeFingerprint> {
  const parts: Record<string, string> = {};
  for (const [file, bytes] of moduleFiles(path)) {
    const code = await withoutComments(file, bytes.toString());
    parts[relative(dirname(path), file)] = contentHash(code);
    for (const [, name = ""] of code.matchAll(IMPORT_OF_PACKAGE)) {
      const version = name === "rigline" ? undefined : await versionOf(name, file);
      if (version) parts[`the version of ${name}`] = version;
    }
  }
  return parts;
}

function spellingsOf(path: string): string[] {
  const completed = ENDINGS.flatMap((ending) => [path + ending, join(path, `index${ending}`)]);
  return [path, path.replace(/\.([cm]?)js$/, ".$1ts"), ...completed];
}

/** Its tokens, or the text as it is if that cannot be parsed. */
async function withoutComments(file: string, text: string): Promise<string> {
  if (text.length > MAX_PARSED_LENGTH) return text;
  const [{ tokenizer }, { transform }] = await Promise.all([import("acorn"), import("sucrase")]);
  try {
    const { code } = /\.[cm]?ts$/.test(file)
      ? transform(text, { transforms: ["typescript"], disableESTransforms: true })
      : { code: text };
    const tokens = [...tokenizer(code, { ecmaVersion: "latest" })];
    return tokens.map(({ start, end }) => code.slice(start, end)).join(" ");
  } catch {
    return text;
  }
}

async function versionOf(name: string, importer: string): Promise<string | undefined> {
  const folders = createRequire(importer).resolve.paths(name) ?? [];
  const manifest = folders.map((folder) => join(folder, name, "package.json")).find(isFile);
  const data: Json | undefined = manifest && tryParseJson(await readFile(manifest, "utf8"));
  return isObject(data) ? String(data.version) : undefined;
}

// The files and environment variables that a module's code names.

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
