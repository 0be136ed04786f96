import type * as pb from "../../../wire/generated/messages.js";
import type { Context } from "../../context.js";
import { converse } from "../conversation.js";
import type { AdapterReply } from "./messages.js";

/** Loaded at first use, so that other servers start no slower for it. */
const calls = () => import("./calls.js");

export function experimentService(context: Context): pb.ExperimentServiceHandlers {
  return {
    RunExperiment: (call) =>
      converse<pb.RunExperimentStart__Output, pb.RunExperimentResponse, AdapterReply>(
        context,
        call,
        async (start, conversation) => (await calls()).run(context, start, conversation),
      ),
    ServeUpdates: (call) =>
      converse<pb.ClientAdapter__Output, pb.ServeUpdatesResponse, AdapterReply>(
        context,
        call,
        async (start, conversation) => (await calls()).serveUpdates(context, start, conversation),
      ),
  };
}
