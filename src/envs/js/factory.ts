import type { Awaitable } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import type { Copy } from "../single/interface.js";
import { importModule } from "./import.js";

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
