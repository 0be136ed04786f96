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
import { decodeModelRef } from "./model-ref.js";

interface Said<Start, Answer> {
  readonly start?: Start | null;
  readonly answer?: Answer | null;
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
  { models, languageModels }: Context,
  call: ServerDuplexStream<Said<Start, Answer>, Response>,
  work: (start: Start, conversation: Conversation<Response, Answer>) => Promise<Response>,
): void {
  const cancelled = new AbortController();
  const inbox = new Inbox<Said<Start, Answer>>();
  call.on("data", (said: Said<Start, Answer>) => inbox.put(said));
  call.on("end", () =>
    inbox.close(invalid("The client ended the stream before the call had finished.")),
  );
  const cancel = () => {
    cancelled.abort();
    inbox.close(new RiglineError("cancelled", "The call was cancelled."));
  };
  call.on("cancelled", cancel).on("error", cancel);

  const send = (response: Response) => void (cancelled.signal.aborted || call.write(response));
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

/** A queue of the client's messages. The two sides take turns, so it holds at most two. */
class Inbox<Message> {
  private readonly held: Message[] = [];
  private failure: Error | undefined;
  private wake: (() => void) | undefined;

  put(message: Message): void {
    if (this.held.length < 2) this.held.push(message);
    else this.close(invalid("The client sent an `answer` without a `query`."));
    this.wake?.();
  }

  close(failure: Error): void {
    this.failure ??= failure;
    this.wake?.();
  }

  async take(): Promise<Message> {
    for (;;) {
      const message = this.held.shift();
      if (message) return message;
      if (this.failure) throw this.failure;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
  }
}
