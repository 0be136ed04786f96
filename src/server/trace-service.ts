import { inlineDocument, withDocument } from "../core/document.js";
import { type Json, parseJson, stringifyJson } from "../core/json.js";
import { checkNesting } from "../core/limits.js";
import { under } from "../core/located.js";
import { replayTrace } from "../lanes/replay.js";
import { parseTrace, type Trace } from "../lanes/trace.js";
import type { TraceServiceHandlers } from "../wire/generated/rigline/v1/TraceService.js";
import { compileWrappers, targetOf } from "../wrappers/compile.js";
import { checkWrapperSize } from "../wrappers/size.js";
import { unary } from "./calls.js";
import type { Context } from "./context.js";
import { environmentsFor } from "./held-out.js";
import { decodeObject } from "./requests.js";
import { seesHeldOut } from "./roles.js";

export function traceService(context: Context): TraceServiceHandlers {
  const { store, limits, role } = context;
  const stored = async (id: string): Promise<Json> => {
    const data = store.trace(id);
    if (!seesHeldOut(role)) await refuseHeldOut(context, parseTrace(data));
    return data;
  };
  return {
    GetTrace: unary(async ({ id }) => ({ json: stringifyJson(await stored(id)) })),
    Replay: unary(async ({ id, json, pythonCallable }) => {
      const data = json === undefined ? await stored(id ?? "") : parseJson(json, "The trace");
      checkNesting(limits, "The trace", data);
      const callable = pythonCallable.length > 0 ? pythonCallable : undefined;
      const { difference, trace } = await withDocument(inlineDocument(data, "trace"), () => {
        const recorded = parseTrace(data);
        decodeObject(recorded.env_kwargs ?? "", "env_kwargs", limits);
        under(["wrappers"], () => checkWrapperSize(recorded.wrappers, limits));
        return replayTrace(environmentsFor(context), recorded, callable);
      });
      return { difference, json: stringifyJson(trace as Json) };
    }),
  };
}

async function refuseHeldOut({ catalog, heldOut }: Context, trace: Trace): Promise<void> {
  const target = await targetOf(catalog, { id: trace.env, kwargs: trace.env_kwargs });
  const seed = BigInt(trace.seed);
  heldOut.refuse(target, { seed, id: trace.task });
  const set = await compileWrappers(trace.wrappers, target);
  for (const { env, description, task } of set.legTasks(seed)) {
    heldOut.refuse({ ref: { id: env }, description }, task);
  }
}
