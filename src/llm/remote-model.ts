import { throwIfCancelled } from "../core/errors.js";
import { type Json, type JsonObject, stringifyJson } from "../core/json.js";
import { withAnySignal } from "../core/signals.js";
import { sum } from "../util/arrays.js";
import { counted, shorten } from "../util/text.js";
import type { ReplyCache } from "./cache.js";
import {
  DEFAULT_OUTPUT_TOKENS,
  lowerLimit,
  MIN_OUTPUT_TOKENS,
  outputShareOf,
  promptTokens,
} from "./context.js";
import type { Endpoint } from "./endpoint.js";
import { type CallFailure, failureOf, overflow } from "./failures.js";
import { type Gate, sleep } from "./gate.js";
import { countImages, imagesOf, MAX_TOKENS_PER_IMAGE, withFirstImages } from "./images.js";
import type { Meter, TokenCounts } from "./meter.js";
import {
  ContextOverflow,
  type LanguageModel,
  ModelFailure,
  type ModelReply,
  type ModelRequest,
} from "./model.js";
import { optionsIn } from "./options.js";
import { type Attempt, type Outcome, prepareCall, prepareEmbedding } from "./sdk.js";

/** Of silence. Some providers send nothing while the model thinks. */
const DEFAULT_TIMEOUT_SECONDS = 600;
const DEFAULT_RETRIES = 4;
const FIRST_BACKOFF_MS = 500;
const MAX_WAIT_MS = 120_000;
/** What a provider may add to a prompt: a chat template, and instructions for tools or a schema. */
const ADDED_TOKENS = { plain: 64, structured: 640 };
/** A shorter key is a placeholder, such as "EMPTY", which could be an ordinary word in a reply. */
const MIN_SECRET_LENGTH = 8;
/** Within every provider's limit. */
const TEXTS_PER_CALL = 64;
/** The default limit on output is lowered until a cap covers so many of the longest replies. */
const REPLIES_PER_CAP = 4;

interface Work<Reply> {
  /** The worst case. */
  readonly most: TokenCounts;
  readonly signal: AbortSignal | undefined;
  readonly attempt: Attempt<Reply>;
}

type FinalFailure = CallFailure & { readonly tries?: number };

/** A model behind an HTTP API, with its cache, limits, retries and meter. */
export class RemoteModel implements LanguageModel {
  readonly name: string;
  readonly settings: JsonObject;
  imageRefusal: string | undefined;
  /** What the provider has shown that it takes. */
  private maxImages = Infinity;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly meter: Meter,
    private readonly gate: Gate,
    private readonly cache: ReplyCache | undefined,
  ) {
    this.name = endpoint.settings.model;
    const { max_output_tokens: output = null, ...others } = optionsIn(endpoint.settings);
    this.settings = { url: endpoint.url, output, ...others };
  }

  async call(given: ModelRequest): Promise<ModelReply> {
    const { context_tokens: context = Infinity, temperature } = this.endpoint.settings;
    const allowed = withFirstImages(given, this.endpoint.settings.max_images ?? Infinity);
    const request = { ...allowed, temperature: given.temperature ?? temperature };
    const output = this.outputLimit(request);
    if (request.canTrim && promptTokens(request) + output > context)
      throw this.error(overflow(`the prompt leaves no room in ${counted(context, "token")}`));
    const asked = [this.name, this.settings, request.sample ?? null, request.temperature ?? null];
    const question = stringifyJson([...asked, output, promptText(request)]);
    const cache = request.sample === undefined ? undefined : this.cache;
    const known = await cache?.get(question);
    if (known) {
      this.meter.noteCacheHit();
      return known;
    }
    const reply = this.cleaned(
      await this.negotiate(this.withImagesThatFit(request, output), output),
    );
    await cache?.put(question, reply);
    return reply;
  }

  async embed(texts: readonly string[], signal?: AbortSignal): Promise<number[][]> {
    const vectors: number[][] = [];
    for (let start = 0; start < texts.length; start += TEXTS_PER_CALL) {
      const some = texts.slice(start, start + TEXTS_PER_CALL);
      const most = { input: Buffer.byteLength(JSON.stringify(some)), cachedInput: 0, output: 0 };
      const attempt = await prepareEmbedding(this.endpoint, some);
      const outcome = await this.withRetries({ most, signal, attempt });
      if (!("reply" in outcome)) throw this.error(outcome);
      vectors.push(...outcome.reply);
    }
    return vectors;
  }

  private outputLimit({ maxOutputTokens }: ModelRequest): number {
    const { max_output_tokens: configured, context_tokens, prices } = this.endpoint.settings;
    const chosen = configured ?? maxOutputTokens;
    if (chosen) return chosen;
    let limit = DEFAULT_OUTPUT_TOKENS;
    while (limit > MIN_OUTPUT_TOKENS && !this.meter.covers(REPLIES_PER_CAP * limit, prices))
      limit /= 2;
    return Math.min(limit, outputShareOf(context_tokens ?? Infinity));
  }

  /** As many as the model takes, and as its context and the caps have room for. */
  private withImagesThatFit(request: ModelRequest, output: number): ModelRequest {
    const { context_tokens: context = Infinity, prices } = this.endpoint.settings;
    for (let count = Math.min(countImages(request), this.maxImages); count > 0; count--) {
      const fewer = withFirstImages(request, count);
      const fits = promptTokens(fewer) + output <= context;
      if (fits && this.meter.hasRoomFor(this.worstCase(fewer, output), prices)) return fewer;
    }
    return withFirstImages(request, 0);
  }

  /** Asks for less if the server refuses a default. It refuses before it draws any reply, so that is free. */
  private async negotiate(request: ModelRequest, output: number): Promise<ModelReply> {
    const { schema, system, canTrim = false, signal } = request;
    const attempt = await prepareCall(this.endpoint, request, output);
    const most = this.worstCase(request, output);
    const outcome = await this.withRetries({ most, signal, attempt });
    if ("reply" in outcome) return outcome.reply;
    if (outcome.refusesSchema && schema) {
      const told = `${system}\n\nReply with only a JSON object of this schema: ${stringifyJson(schema)}`;
      return this.negotiate({ ...request, system: told, schema: undefined }, output);
    }
    const mayLower = outcome.blamesOutputLimit && !this.endpoint.settings.max_output_tokens;
    const hasImages = countImages(request) > 0;
    const lower = mayLower ? lowerLimit(output, outcome.context, canTrim || hasImages) : undefined;
    if (lower !== undefined) return this.negotiate(request, lower);
    if (!hasImages || (outcome.kind === "outage" && !outcome.isInternalError))
      throw this.error(outcome);
    return this.retryWithFewerImages(request, output, outcome);
  }

  /** Some refusals never mention images, so the proof is that the same request passes without them. */
  private async retryWithFewerImages(request: ModelRequest, output: number, failure: CallFailure) {
    const count = countImages(request);
    if (failure.overflows)
      return this.negotiate(withFirstImages(request, Math.floor(count / 2)), output);
    const { maxImages: named = 0, why } = failure;
    const fewer = named < count ? named : 0;
    const reply = await this.negotiate(withFirstImages(request, fewer), output);
    this.maxImages = Math.min(this.maxImages, fewer);
    this.imageRefusal ??= shorten(this.withoutKey(why), 200);
    return reply;
  }

  private worstCase(request: ModelRequest, output: number): TokenCounts {
    const { tools, schema, messages } = request;
    const added = tools?.length || schema ? ADDED_TOKENS.structured : ADDED_TOKENS.plain;
    // No token is shorter than a byte, but a short signature can stand for long reasoning.
    const thought = messages.map((each) => ("reasoning" in each && each.reasoning?.tokens) || 0);
    const texts = messages.map((each) => ({ ...each, reasoning: undefined, images: undefined }));
    const images = messages
      .flatMap(imagesOf)
      .map(({ caption }) => Buffer.byteLength(caption) + MAX_TOKENS_PER_IMAGE);
    const bytes = Buffer.byteLength(promptText({ ...request, messages: texts }));
    const input = bytes + sum(thought) + sum(images) + added;
    const cacheWrite = this.endpoint.api === "anthropic" ? input : 0;
    return { input, cachedInput: 0, cacheWrite, output };
  }

  private async withRetries<Reply>(work: Work<Reply>): Promise<{ reply: Reply } | FinalFailure> {
    const { retries = DEFAULT_RETRIES } = this.endpoint.settings;
    for (let tries = 1; ; tries++) {
      const outcome = await this.gate.through(work.signal, () => this.tryOnce(work));
      if ("reply" in outcome) return outcome;
      const { kind, retryAfterMs } = outcome;
      if ((retryAfterMs ?? 0) > MAX_WAIT_MS)
        return { ...outcome, tries, advice: `It asks for a wait of over ${MAX_WAIT_MS / 1000} s.` };
      if (kind !== "outage" || tries > retries) return { ...outcome, tries };
      if (retryAfterMs !== undefined) continue;
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), MAX_WAIT_MS);
      await sleep(backoff * (1 - Math.random() / 4), work.signal);
    }
  }

  private async tryOnce<Reply>(work: Work<Reply>): Promise<Outcome<Reply>> {
    const { most } = work;
    const { prices, timeout_seconds: seconds = DEFAULT_TIMEOUT_SECONDS } = this.endpoint.settings;
    const settle = await this.meter.reserve(most, prices, work.signal);
    const silent = new AbortController();
    const timer = setTimeout(() => silent.abort(), seconds * 1000);
    const progress = { heard: () => timer.refresh(), mayBeBilled: false };
    let charged: TokenCounts | undefined;
    try {
      const { outcome, used } = await withAnySignal([silent.signal, work.signal], (signal) =>
        work.attempt(progress, signal),
      );
      const { input, cachedInput = 0, cacheWrite = 0, output = most.output } = used;
      if (input) charged = { input, cachedInput, cacheWrite, output };
      return outcome;
    } catch (error) {
      throwIfCancelled(work.signal);
      if (silent.signal.aborted) {
        const advice = "If the model needs longer, raise its timeout_seconds.";
        return { kind: "outage", why: `it sent nothing for ${seconds} s`, advice };
      }
      const failure = failureOf(error, this.endpoint);
      // A stream may open before the request is checked.
      if (failure.kind !== "outage") progress.mayBeBilled = false;
      const { retryAfterMs = 0 } = failure;
      if (retryAfterMs <= MAX_WAIT_MS) this.gate.pause(retryAfterMs);
      return failure;
    } finally {
      clearTimeout(timer);
      // Work that the provider has not counted is charged its worst case, so that a cap still holds.
      settle(charged ?? (progress.mayBeBilled ? most : undefined));
    }
  }

  private error({ kind, why, advice, overflows, tries }: FinalFailure): ModelFailure {
    const said = shorten(this.withoutKey(why), 400).replace(/\.?\s*$/, ".");
    const failed = tries ? `failed after ${counted(tries, "attempt")}` : "was not called";
    const message = `${this.name} ${failed}: ${said}${advice ? ` ${advice}` : ""}`;
    return overflows ? new ContextOverflow(message) : new ModelFailure(kind, message);
  }

  private cleaned(reply: ModelReply): ModelReply {
    return JSON.parse(JSON.stringify(reply), (_, value) =>
      typeof value === "string" ? this.withoutKey(value) : value,
    );
  }

  private withoutKey(text: string): string {
    const { key = "" } = this.endpoint;
    return key.length < MIN_SECRET_LENGTH ? text : text.replaceAll(key, "[key]");
  }
}

function promptText({ system, messages, tools, schema }: ModelRequest): string {
  return (
    JSON.stringify([system, messages]) + stringifyJson([tools ?? null, schema ?? null] as Json)
  );
}
