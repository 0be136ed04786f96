import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import type { Jiti } from "jiti";
import type { Awaitable } from "../../core/environment.js";
import { messageOf, RiglineError, tryOrUndefined } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { PACKAGE_ROOT } from "../../wire/definitions.js";
import { stackOf } from "../single/copies.js";
import type { Copy } from "../single/interface.js";

const EXTENSIONS = [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"];
const DATA_EXPORTS = ["package.json", "proto", "schema"];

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
    // A module may stand in a folder that has no packages of its own.
    const rxjs = dirname(createRequire(import.meta.url).resolve("rxjs/package.json"));
    const alias = {
      rxjs,
      rigline: join(PACKAGE_ROOT, "dist/index.js"),
      "rigline/client": join(PACKAGE_ROOT, "dist/client/index.js"),
      // An alias also catches the paths under it.
      ...Object.fromEntries(
        DATA_EXPORTS.map((name) => [`rigline/${name}`, join(PACKAGE_ROOT, name)]),
      ),
    };
    return createJiti(import.meta.url, { fsCache: false, alias });
  });
  try {
    return await (await loader).import(path);
  } catch (error) {
    throw refusal(explainImport(error));
  }
}

export function isFile(path: string): boolean {
  return tryOrUndefined(() => statSync(path).isFile()) ?? false;
}

/** The loader's own stack says nothing about a syntax error or a missing import. */
function explainImport(error: unknown): string {
  const message = messageOf(error).replace(/\s+/g, " ").trim();
  if (message.startsWith("ParseError: ")) return message.replace("ParseError", "syntax error");
  if (/^Cannot find (module|package)/.test(message))
    return message.replace(" Require stack: -", " in");
  return `importing it threw ${stackOf(error)}`;
}

type Factory = (kwargs: JsonObject) => Awaitable<Copy>;

/** Imports a module whose default export is a one-copy environment's class, or its factory. */
export async function loadFactory(id: string, path: string): Promise<Factory> {
  const refusal = (why: string) =>
    new RiglineError("unknown_environment", `Cannot load ${id}: ${why}`);
  const module = await importModule(path, refusal);
  const exported = typeof module === "function" ? module : Object(module).default;
  if (typeof exported === "function") {
    return isClass(exported) ? (kwargs) => Reflect.construct(exported, [kwargs]) : exported;
  }
  const wanted = "the environment's class, or a function that returns a new environment";
  if (typeof Object(exported).step === "function") {
    throw refusal(
      `its default export is one environment, but each lane needs its own. Export ${wanted}.`,
    );
  }
  const names = Object.keys(Object(module)).filter((name) => name !== "default");
  const others = names.length > 0 ? ` It exports only: ${names.join(", ")}.` : "";
  throw refusal(`it needs a default export that is ${wanted}.${others}`);
}

function isClass(exported: { prototype?: { step?: unknown } }): boolean {
  return exported.prototype?.step !== undefined || /^class\b/.test(String(exported));
}
