import { dirname, join, resolve } from "node:path";
import { isFile } from "../../envs/javascript/import.js";
import { readUserFile } from "../../store/files.js";
import { digestOf } from "../state.js";

const IMPORT_BY_PATH = /\b(?:from|import|require)\s*\(?\s*["'](\.{0,2}\/[^"'\n]+)["']/g;
const ENDINGS = [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".json"];

/** Changes with a module's text, and with that of every file that it imports by path. Packages are not followed. */
export function moduleDigest(path: string): string {
  const files = new Set([path]);
  const texts: Buffer[] = [];
  for (const file of files) {
    const text = Buffer.from(readUserFile(file));
    texts.push(text);
    for (const [, name = ""] of text.toString().matchAll(IMPORT_BY_PATH)) {
      const found = spellingsOf(resolve(dirname(file), name)).find(isFile);
      if (found) files.add(found);
    }
  }
  return digestOf(Buffer.concat(texts));
}

function spellingsOf(path: string): string[] {
  const completed = ENDINGS.flatMap((ending) => [path + ending, join(path, `index${ending}`)]);
  return [path, path.replace(/\.([cm]?)js$/, ".$1ts"), ...completed];
}
