import { RiglineError } from "../../dist/core/errors.js";
import type { EvaluateStart } from "../../dist/wire/generated/rigline/v1/EvaluateStart.js";
import type { PolicyQuery__Output } from "../../dist/wire/generated/rigline/v1/PolicyQuery.js";
import type { PolicyRef } from "../../dist/wire/generated/rigline/v1/PolicyRef.js";
import { actionsMessage, type Cancellable, type Seed, uint32, uint64 } from "./arguments.js";
import { type EpisodePolicy, EpisodeRunner } from "./episodes.js";
import { type ModelOptions, modelMessage } from "./models.js";
import { type Description, present, readDescription } from "./results.js";
import { type Observations, readObservations } from "./steps.js";
import {
  deferred,
  inBandError,
  type Request,
  type Response,
  type Transport,
  unlessAborted,
} from "./transport.js";

const RESULTS = ["evaluation", "curriculumEvaluation", "report"];

export interface PolicyQuery {
  readonly observations: Observations;
  /** The lane of each row, and whether its episode has just begun. */
  readonly lanes: readonly number[];
  readonly episodeStarts: readonly boolean[];
  /** The rows' action masks, end to end, where the environment has them. */
  readonly actionMasks: Uint8Array | undefined;
}

/** A language model that the server calls to play. */
export interface LlmAgentOptions extends ModelOptions {
  readonly systemPrompt?: string | undefined;
  /** Offers the model no tools. */
  readonly textOnly?: boolean | undefined;
  /** How many of its latest steps the model sees. By default, as many as fit its context. */
  readonly history?: number | undefined;
}

/**
 * An ONNX model's bytes, the name of one that the server's operator configured, a language model,
 * "random", a loop that plays whole episodes, or a function that gives an action for each row. If
 * that function throws, the call fails with what it threw.
 */
export type Policy =
  | Uint8Array
  | { readonly model: string }
  | { readonly llm: LlmAgentOptions }
  | "random"
  | EpisodePolicy
  | ((query: PolicyQuery) => ArrayLike<unknown> | Promise<ArrayLike<unknown>>);

export interface ScoringOptions extends Cancellable {
  readonly episodes?: number | undefined;
  /** A model takes the arg-max or the mean, and does not sample. */
  readonly deterministic?: boolean | undefined;
  /** Seeds the policy's sampling. */
  readonly seed?: Seed | undefined;
}

function playsEpisodes(policy: Policy | undefined): policy is EpisodePolicy {
  return typeof (policy as EpisodePolicy | undefined)?.play === "function";
}

export async function policyRef(
  transport: Transport,
  policy: Policy,
  signal: AbortSignal | undefined,
): Promise<PolicyRef> {
  if (policy === "random") return { random: true };
  if (typeof policy === "function") return { callback: true };
  if (policy instanceof Uint8Array) return transport.call("UploadPolicy", { onnx: policy }, signal);
  if (playsEpisodes(policy))
    return { episodes: { concurrency: uint32("concurrency", policy.concurrency) ?? 16 } };
  const { model, llm }: { model?: unknown; llm?: LlmAgentOptions } = Object(policy);
  if (typeof model === "string") return { model };
  if (llm) {
    const { systemPrompt = "", textOnly = false } = llm;
    const history = uint32("history", llm.history) ?? 0;
    return { llm: { model: modelMessage(llm), systemPrompt, textOnly, history } };
  }
  const kinds =
    'ONNX bytes, {model: NAME}, {llm: OPTIONS}, {play: FUNCTION}, "random" or a function';
  throw new RiglineError("invalid_policy", `A policy is ${kinds}.`);
}

export async function evaluate(
  transport: Transport,
  source: EvaluateStart,
  policy: Policy,
  { episodes, deterministic, seed, signal }: ScoringOptions,
): Promise<Response<"Evaluate">> {
  const start = {
    ...source,
    deterministic,
    episodes: uint32("episodes", episodes),
    seed: uint64("A seed", seed),
    policy: await policyRef(transport, policy, signal),
  };
  return rollOut(transport, "Evaluate", { start }, [policy], signal);
}

/** Sends `start`, answers each query, and returns the result. `policies` may end in a baseline. */
export async function rollOut<Name extends "Evaluate" | "EndEpoch">(
  transport: Transport,
  name: Name,
  start: Request<Name>,
  policies: readonly (Policy | undefined)[],
  signal: AbortSignal | undefined,
): Promise<Response<Name>> {
  const { promise, resolve, reject } = deferred<Response<Name>>();
  let description: Description | undefined;
  const runners = policies.map((policy) =>
    playsEpisodes(policy)
      ? new EpisodeRunner(policy, (answer) => call.write({ answer }))
      : undefined,
  );
  const answer = async (query: PolicyQuery__Output) => {
    if (query.episode) return present(runners[Number(query.baseline)]).hear(query.episode);
    description ??= readDescription(query.description);
    const policy = policies[Number(query.baseline)];
    const chosen = await present(typeof policy === "function" ? policy : undefined)({
      observations: readObservations(description.observationSpace, query.observations),
      lanes: query.lanes,
      episodeStarts: Array.from(query.episodeStarts, Boolean),
      actionMasks: query.actionMasks.length > 0 ? query.actionMasks : undefined,
    });
    const actions = actionsMessage(description.actionSpace, chosen, query.lanes.length);
    call.write({ answer: { actions } });
  };
  const take = (response: Response<Name>) => {
    const failure =
      response.error?.code === "invalid_policy" && runners.find((each) => each?.failure)?.failure;
    if (failure) reject(failure.error);
    else if (response.error) reject(inBandError(response.error));
    else if (response.query) answer(response.query).catch(reject);
    else if (RESULTS.includes(response.response ?? "")) resolve(response);
  };
  const call = transport.converse(name, take, reject);
  if (!signal?.aborted) call.write(start);
  return unlessAborted(promise, signal).finally(() => {
    for (const runner of runners) runner?.close();
    call.cancel();
  });
}
