import { inlineDocument, withDocument } from "../core/document.js";
import { type Json, parseJson, stringifyJson } from "../core/json.js";
import { checkNesting } from "../core/limits.js";
import { under } from "../core/located.js";
import { replayTrace } from "../lanes/replay.js";
import { parseTrace } from "../lanes/trace.js";
import type { TraceServiceHandlers } from "../wire/generated/rigline/v1/TraceService.js";
import { checkWrapperSize } from "../wrappers/size.js";
import { unary } from "./calls.js";
import type { Context } from "./context.js";
import { environmentsFor, refuseHeldOutTrace } from "./held-out.js";
import { decodeObject } from "./requests.js";
import { seesHeldOut } from "./roles.js";

export function traceService(context: Context): TraceServiceHandlers {
  const { store, limits, role } = context;
  const stored = async (id: string): Promise<Json> => {
    const data = store.trace(id);
    if (!seesHeldOut(role)) await refuseHeldOutTrace(context, parseTrace(data));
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
