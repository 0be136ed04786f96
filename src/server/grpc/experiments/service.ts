import type * as pb from "../../../wire/generated/messages.js";
import type { Context } from "../../context.js";
import { converse } from "../conversation.js";

/** Loaded at first use, so that other servers start no slower for it. */
const calls = () => import("./calls.js");

export function experimentService(context: Context): pb.ExperimentServiceHandlers {
  return {
    RunExperiment: (call) =>
      converse(context, call, async (...asked) => (await calls()).run(context, ...asked)),
    ServeUpdates: (call) =>
      converse(context, call, async (...asked) => (await calls()).serveUpdates(context, ...asked)),
  };
}
