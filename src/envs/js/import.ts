import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, extname } from "node:path";
import type { Jiti } from "jiti";
import { messageOf } from "../../core/errors.js";
import { stackOf } from "../single/copies.js";

const EXTENSIONS = [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"];

let loader: Promise<Jiti> | undefined;

/** Imports the operator's TypeScript or JavaScript, with no build step. */
export async function importModule(
  path: string,
  refusal: (why: string) => Error,
): Promise<unknown> {
  if (!isFile(path)) throw refusal(`there is no file ${path}.`);
  if (!EXTENSIONS.includes(extname(path))) {
    throw refusal(`a module's name ends in one of ${EXTENSIONS.join(", ")}.`);
  }
  loader ??= import("jiti").then(({ createJiti }) => {
    // A hook's module may stand in a folder that has no packages of its own.
    const rxjs = dirname(createRequire(import.meta.url).resolve("rxjs/package.json"));
    return createJiti(import.meta.url, { fsCache: false, alias: { rxjs } });
  });
  try {
    return await (await loader).import(path);
  } catch (error) {
    throw refusal(explainImport(error));
  }
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The loader's own stack says nothing about a syntax error or a missing import. */
function explainImport(error: unknown): string {
  const message = messageOf(error).replace(/\s+/g, " ").trim();
  if (message.startsWith("ParseError: ")) return message.replace("ParseError", "syntax error");
  if (/^Cannot find (module|package)/.test(message))
    return message.replace(" Require stack: -", " in");
  return `importing it threw ${stackOf(error)}`;
}
