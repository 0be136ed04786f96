import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { contentHash, isObject, type Json, tryParseJson } from "../../core/json.js";
import type { CodeFingerprint } from "../../util/code-fingerprint.js";
import { isFile } from "../js/import.js";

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
export async function withoutComments(file: string, text: string): Promise<string> {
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
