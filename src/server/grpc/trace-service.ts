import { base64Of } from "../../core/dtypes.js";
import { invalid, notFound } from "../../core/errors.js";
import { inlineDocument, withDocument } from "../../core/input/document.js";
import { checkNesting, MEGABYTE } from "../../core/input/limits.js";
import { under } from "../../core/input/located.js";
import { type Json, show, stringifyInTurns } from "../../core/json.js";
import { refuseHeldOutTrace } from "../../curriculum/held-out-tasks.js";
import type { ArrayLookup } from "../../lanes/traces/arrays.js";
import { readTrace } from "../../lanes/traces/read.js";
import { replayTrace } from "../../lanes/traces/replay.js";
import type { Trace } from "../../lanes/traces/trace.js";
import type { Traces } from "../../store/traces.js";
import { sum } from "../../util/arrays.js";
import { lruCache } from "../../util/cache.js";
import { giveWay } from "../../util/turns.js";
import type * as pb from "../../wire/generated/messages.js";
import { checkWrapperSize } from "../../wrappers/config/size.js";
import { environmentsFor } from "../access/held-out.js";
import { seesHeldOut } from "../access/roles.js";
import type { Context } from "../context.js";
import { unary } from "./calls.js";
import { decodeObject } from "./requests.js";

/** Of the arrays in one answer, which is copied several times on its way out. */
const PAGE_BYTES = 2 * MEGABYTE;
const MAX_UNPAGED_BYTES = 128 * MEGABYTE;
const MAX_REPLAYED_BYTES = 8 * MEGABYTE;

export function traceService(context: Context): pb.TraceServiceHandlers {
  const { store, limits, role } = context;
  const { traces } = store;
  /** The traces that this role has begun to read, so that each later page costs only its arrays. */
  const permitted = lruCache<true>(64);
  const storedText = async (id: string): Promise<string> => {
    const text = traces.text(id);
    if (!seesHeldOut(role)) await refuseHeldOutTrace(context, await readTrace(text));
    return text;
  };
  return {
    GetTrace: unary(async ({ id, paged, after }) => {
      const text = after !== "" && permitted.get(id) ? "" : await storedText(id);
      permitted.set(id, true);
      const { members, next } = await pageOf(traces, id, after, paged);
      const arrays = `"arrays":{${members}}`;
      if (after !== "") return { json: `{${arrays}}`, next };
      return { json: members.length === 0 ? text : `${text.slice(0, -1)},${arrays}}`, next };
    }),
    Replay: unary(async ({ id = "", json, pythonCallable }) => {
      const text = json ?? (await storedText(id));
      const callable = pythonCallable.length > 0 ? pythonCallable : undefined;
      const stored: ArrayLookup = (hash) => traces.array(id, hash);
      const { difference, trace } = await withDocument(inlineDocument(null, "trace"), async () => {
        const recorded = await readTrace(text, (part) => checkNesting(limits, "The trace", part));
        decodeObject(recorded.env_kwargs ?? "", "env_kwargs", limits);
        under(["wrappers"], () => checkWrapperSize(recorded.wrappers, limits));
        return replayTrace(environmentsFor(context), recorded, {
          pythonCallable: callable,
          recordedArrays: json === undefined ? stored : undefined,
        });
      });
      return { difference, json: await stringifyInTurns(withFewArrays(trace) as Json) };
    }),
  };
}

/** Members of a trace's `arrays` as JSON, and where the next page starts if there is one. */
async function pageOf(traces: Traces, id: string, after: string, isPaged: boolean) {
  const members: string[] = [];
  let [size, last] = [0, after];
  for (const [hash, bytes] of traces.arrays(id, after)) {
    if (isPaged && size >= PAGE_BYTES) return { members, next: last };
    [size, last] = [size + bytes.length, hash];
    if (!isPaged && size > MAX_UNPAGED_BYTES) {
      const problem = `The trace ${show(id)} has over ${MAX_UNPAGED_BYTES / MEGABYTE} MB of arrays`;
      throw invalid(`${problem}. Upgrade the client, or ask for it with \`paged\`.`);
    }
    members.push(`"${hash}":"${base64Of(bytes)}"`);
    await giveWay();
  }
  if (traces.has(id)) return { members };
  throw notFound(`The trace ${show(id)} was deleted while it was being read.`);
}

/** A replay's own trace comes back in one answer, so it leaves its arrays out if they are large. */
function withFewArrays(trace: Trace): Trace {
  const bytes = sum(Object.values(trace.arrays ?? {}).map(({ length }) => length));
  return bytes <= MAX_REPLAYED_BYTES ? trace : { ...trace, arrays: undefined };
}
