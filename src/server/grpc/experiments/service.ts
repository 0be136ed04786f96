import type { ClientAdapter__Output } from "../../../wire/generated/rigline/v1/ClientAdapter.js";
import type { ExperimentServiceHandlers } from "../../../wire/generated/rigline/v1/ExperimentService.js";
import type { RunExperimentResponse } from "../../../wire/generated/rigline/v1/RunExperimentResponse.js";
import type { RunExperimentStart__Output } from "../../../wire/generated/rigline/v1/RunExperimentStart.js";
import type { ServeUpdatesResponse } from "../../../wire/generated/rigline/v1/ServeUpdatesResponse.js";
import type { Context } from "../../context.js";
import { converse } from "../conversation.js";
import type { AdapterReply } from "./messages.js";

/** Loaded at first use, so that other servers start no slower for it. */
const calls = () => import("./calls.js");

export function experimentService(context: Context): ExperimentServiceHandlers {
  return {
    RunExperiment: (call) =>
      converse<RunExperimentStart__Output, RunExperimentResponse, AdapterReply>(
        context,
        call,
        async (start, conversation) => (await calls()).run(context, start, conversation),
      ),
    ServeUpdates: (call) =>
      converse<ClientAdapter__Output, ServeUpdatesResponse, AdapterReply>(
        context,
        call,
        async (start, conversation) => (await calls()).serveUpdates(context, start, conversation),
      ),
  };
}
