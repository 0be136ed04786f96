import type { ServerDuplexStream } from "@grpc/grpc-js";
import { joinMasks } from "../../core/action-masks.js";
import { invalid, RiglineError } from "../../core/errors.js";
import { Meter } from "../../llm/meter.js";
import { onnxPolicy } from "../../policies/onnx/policy.js";
import type { Policy } from "../../policies/policy.js";
import { randomPolicy } from "../../policies/random.js";
import { decodeBatch, encodeBatch } from "../../wire/batch.js";
import type * as pb from "../../wire/generated/messages.js";
import { encodeDescription } from "../../wire/space.js";
import type { Context } from "../context.js";
import { errorMessage } from "./calls.js";
import { ClientEpisodes } from "./client-episodes.js";
import { Inbox } from "./inbox.js";
import { decodeModelRef } from "./model-ref.js";

interface Said<Start, Answer> {
  readonly start?: Start | null;
  readonly answer?: Answer | null;
  readonly cancel?: boolean;
}

interface Reply {
  error?: pb.Error | null;
  query?: pb.PolicyQuery | null;
}

export interface Conversation<Response, Answer = pb.PolicyAnswer__Output> {
  /** Aborted when the client cancels. */
  readonly signal: AbortSignal;
  send(response: Response): void;
  /** The client's next message, for a call with queries of its own. */
  hear(): Promise<{ readonly answer?: Answer | null }>;
  policy(
    ref: pb.PolicyRef__Output | null,
    how: { deterministic: boolean; baseline?: boolean; meter?: Meter },
  ): Promise<Policy>;
}

/** Serves a call that starts some work, answers its queries for actions, and gets one result. */
export function converse<
  Start,
  Response extends Reply,
  Answer extends Partial<pb.PolicyAnswer__Output> = pb.PolicyAnswer__Output,
>(
  { models, languageModels, limits }: Context,
  call: ServerDuplexStream<Said<Start, Answer>, Response>,
  work: (start: Start, conversation: Conversation<Response, Answer>) => Promise<Response>,
): void {
  const cancelled = new AbortController();
  const inbox = new Inbox<Said<Start, Answer>>();
  const send = (response: Response) => void (cancelled.signal.aborted || call.write(response));
  const episodes = new ClientEpisodes(limits, (query) => send({ query } as Reply as Response));
  const close = (failure: Error) => {
    inbox.close(failure);
    episodes.close(failure);
  };
  call.on("data", (said: Said<Start, Answer>) => {
    if (said.answer?.episode) episodes.hear(said.answer);
    else if (!episodes.areOpen || said.cancel) inbox.put(said);
    else
      close(
        invalid("While episodes are open, each request must be an `answer` with an `episode`."),
      );
  });
  call.on("end", () => close(invalid("The client ended the stream before the call had finished.")));
  const cancel = () => {
    cancelled.abort();
    close(new RiglineError("cancelled", "The call was cancelled."));
  };
  call.on("cancelled", cancel).on("error", cancel);

  let isDescribed = false;
  const callback = (baseline: boolean): Policy => ({
    async act({ description, observations, lanes, episodeStarts, actionMasks }) {
      const described = isDescribed ? undefined : encodeDescription(description);
      isDescribed = true;
      const query = {
        observations: encodeBatch(observations),
        lanes: [...lanes],
        episodeStarts,
        actionMasks: joinMasks(actionMasks),
        baseline,
      };
      send({ query: { ...query, description: described } } as Reply as Response);
      const { answer } = await inbox.take();
      if (!answer) throw invalid("A `query` needs an `answer`.");
      return decodeBatch(answer.actions);
    },
  });
  const policy: Conversation<Response>["policy"] = async (
    ref,
    { deterministic, baseline = false, meter = new Meter() },
  ) => {
    if (ref?.kind === "model") return onnxPolicy(await models.get(ref.model ?? ""), deterministic);
    if (ref?.kind === "callback") return callback(baseline);
    if (ref?.episodes) return episodes.policy(ref.episodes.concurrency, baseline);
    if (ref?.kind === "random") return randomPolicy;
    if (ref?.llm) {
      const { LlmAgent } = await import("../../policies/llm-agent/agent.js");
      return new LlmAgent(languageModels, meter, {
        ...ref.llm,
        model: decodeModelRef(ref.llm.model),
        systemPrompt: ref.llm.systemPrompt || undefined,
        history: ref.llm.history || undefined,
        deterministic,
      });
    }
    throw invalid("The request names no policy.");
  };

  const run = async () => {
    const { start } = await inbox.take();
    if (!start) throw invalid("The first request must be `start`.");
    return work(start, { signal: cancelled.signal, send, hear: () => inbox.take(), policy });
  };
  void run()
    .catch((error) => ({ error: errorMessage(error) }) as Reply as Response)
    .then((response) => {
      send(response);
      if (!cancelled.signal.aborted) call.end();
    });
}
