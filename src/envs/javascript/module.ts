import { resolve } from "node:path";
import { DEFAULT_START_TIMEOUT, type DeadlineOptions } from "../../core/deadlines.js";
import type { Awaitable, Environment, EnvironmentRef } from "../../core/environment.js";
import { RiglineError } from "../../core/errors.js";
import { type JsonObject, parseObject } from "../../core/json.js";
import { withinTime } from "../single/copies.js";
import type { Copy } from "../single/interface.js";
import { lift } from "../single/lift.js";
import { importModule } from "./import.js";
import { finishesWithin } from "./interrupt.js";
import { printingToStderr, withMethodsPrintingToStderr } from "./output.js";

type Factory = (kwargs: JsonObject) => Awaitable<Copy>;

/** `js:FILE`: a module whose default export is a one-copy environment's class, or its factory. */
export async function openJavaScript(
  deadlines: DeadlineOptions,
  { id, kwargs = "", stepTimeout }: EnvironmentRef,
  laneCount: number,
  renderMode: string | undefined,
): Promise<Environment> {
  const seconds = deadlines.startTimeout ?? DEFAULT_START_TIMEOUT;
  const late = `it did not start within ${seconds} s (start_timeout).`;
  let isSettled = false;
  const opening = printingToStderr(async () => {
    const factory = await loadFactory(id);
    // Parsed for each copy, so that copies never share a mutable argument.
    const build = () => factory(parseObject(kwargs, "env_kwargs"));
    const buildFirst = () => {
      let copy: Awaitable<Copy> | undefined;
      const finished = finishesWithin(seconds, () => {
        copy = build();
      });
      if (!finished) throw new RiglineError("fault", late);
      return copy as Awaitable<Copy>;
    };
    const source = { name: id, build, stepTimeout, deadlines, finishesWithin };
    return withMethodsPrintingToStderr(await lift(source, laneCount, renderMode, buildFirst));
  });
  const settling = opening.finally(() => {
    isSettled = true;
  });
  await withinTime(seconds, [settling]);
  if (isSettled) return opening;
  opening.then((environment) => environment.close()).catch(() => {});
  throw new RiglineError("fault", `Cannot load ${id}: ${late}`);
}

async function loadFactory(id: string): Promise<Factory> {
  const refusal = (why: string) =>
    new RiglineError("unknown_environment", `Cannot load ${id}: ${why}`);
  const module = await importModule(resolve(id.slice("js:".length)), refusal);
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
