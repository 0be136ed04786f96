import { messageOf, throwIfCancelled } from "../core/errors.js";
import { type Json, stringifyJson } from "../core/json.js";
import { withAnySignal } from "../core/signals.js";
import { counted, shorten } from "../util/text.js";
import type { ReplyCache } from "./cache.js";
import type { Endpoint } from "./endpoint.js";
import { type Gate, sleep } from "./gate.js";
import type { Meter, TokenCounts } from "./meter.js";
import { type LanguageModel, ModelFailure, type ModelReply, type ModelRequest } from "./model.js";
import { attempt, attemptEmbedding, loadEmbedder, loadModel, type ModelAttempt } from "./sdk.js";

const DEFAULT_OUTPUT_TOKENS = 1024;
const DEFAULT_TIMEOUT_SECONDS = 120;
const DEFAULT_RETRIES = 4;
const FIRST_BACKOFF_MS = 500;
const MAX_WAIT_MS = 120_000;
/** What a provider may add to a prompt: a chat template, and instructions for tools or a schema. */
const ADDED_TOKENS = { plain: 64, structured: 640 };
/** A shorter key is a placeholder, such as "EMPTY", which could be an ordinary word in a reply. */
const MIN_SECRET_LENGTH = 8;
/** Within every provider's limit. */
const TEXTS_PER_CALL = 64;

/** As vLLM, TGI and the providers word it. */
const NAMES_OUTPUT_LIMIT = /max_\w*tokens|output.?tokens|(in|for) the completion/i;

interface Work<Reply> {
  /** The worst case. */
  readonly most: TokenCounts;
  readonly signal: AbortSignal | undefined;
  attempt(signal: AbortSignal): Promise<ModelAttempt<Reply>>;
}

/** A model behind an HTTP API, with its cache, limits, retries and meter. */
export class RemoteModel implements LanguageModel {
  readonly name: string;
  readonly settings;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly meter: Meter,
    private readonly gate: Gate,
    private readonly cache: ReplyCache | undefined,
  ) {
    this.name = endpoint.settings.model;
    this.settings = { url: endpoint.url, output: endpoint.settings.max_output_tokens ?? null };
  }

  async call(given: ModelRequest): Promise<ModelReply> {
    const { max_output_tokens: configured, prices } = this.endpoint.settings;
    const { maxOutputTokens: usual = DEFAULT_OUTPUT_TOKENS, fallbackOutputTokens: fallback } =
      given;
    if (configured || !fallback) return this.callWithLimit(given, configured ?? usual);
    if (!this.meter.covers(2 * usual, prices)) return this.callWithLimit(given, fallback);
    // A server with a small context rejects the usual limit before it draws any reply.
    return this.callWithLimit(given, usual).catch((error) => {
      const wasRejected = error instanceof ModelFailure && error.kind === "rejected";
      if (!wasRejected || !NAMES_OUTPUT_LIMIT.test(error.message)) throw error;
      return this.callWithLimit(given, fallback);
    });
  }

  private async callWithLimit(given: ModelRequest, output: number): Promise<ModelReply> {
    const { url } = this.endpoint;
    const { system, messages, tools, schema, temperature, sample } = given;
    const prompt =
      JSON.stringify([system, messages]) + stringifyJson([tools ?? null, schema ?? null] as Json);
    const question = JSON.stringify([this.name, url, sample, output, temperature, prompt]);
    const cache = sample === undefined ? undefined : this.cache;
    const known = await cache?.get(question);
    if (known) {
      this.meter.noteCacheHit();
      return known;
    }
    // No token is shorter than a byte.
    const added = tools?.length || schema ? ADDED_TOKENS.structured : ADDED_TOKENS.plain;
    const most = { input: Buffer.byteLength(prompt) + added, cachedInput: 0, output };
    const model = await loadModel(this.endpoint);
    const reply = this.cleaned(
      await this.withRetries({
        most,
        signal: given.signal,
        attempt: (signal) => attempt(model, { ...given, maxOutputTokens: output, signal }),
      }),
    );
    await cache?.put(question, reply);
    return reply;
  }

  async embed(texts: readonly string[], signal?: AbortSignal): Promise<number[][]> {
    const model = await loadEmbedder(this.endpoint);
    const vectors: number[][] = [];
    for (let start = 0; start < texts.length; start += TEXTS_PER_CALL) {
      const some = texts.slice(start, start + TEXTS_PER_CALL);
      const input = Buffer.byteLength(JSON.stringify(some));
      const most = { input, cachedInput: 0, output: 0 };
      const attempt = (within: AbortSignal) => attemptEmbedding(model, some, within);
      vectors.push(...(await this.withRetries({ most, signal, attempt })));
    }
    return vectors;
  }

  private async withRetries<Reply>(work: Work<Reply>): Promise<Reply> {
    const { retries = DEFAULT_RETRIES } = this.endpoint.settings;
    for (let tries = 1; ; tries++) {
      const outcome = await this.gate.through(work.signal, () => this.tryOnce(work));
      if ("reply" in outcome) return outcome.reply;
      const { kind, why, retryAfterMs } = outcome;
      const isTooLong = (retryAfterMs ?? 0) > MAX_WAIT_MS;
      if (kind !== "outage" || tries > retries || isTooLong) {
        const asked = isTooLong ? ` It asks for a wait of over ${MAX_WAIT_MS / 1000} s.` : "";
        const said = shorten(this.withoutKey(why), 400).replace(/\.?\s*$/, ".");
        const failed = `${this.name} failed after ${counted(tries, "attempt")}`;
        const { whyNoKey } = this.endpoint;
        const advice = kind === "misconfigured" && whyNoKey ? ` ${whyNoKey}` : "";
        throw new ModelFailure(kind, `${failed}: ${said}${asked}${advice}`);
      }
      if (retryAfterMs !== undefined) continue;
      const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), MAX_WAIT_MS);
      await sleep(backoff * (1 - Math.random() / 4), work.signal);
    }
  }

  private async tryOnce<Reply>(work: Work<Reply>): Promise<{ reply: Reply } | CallFailure> {
    const { most } = work;
    const { prices, timeout_seconds: seconds = DEFAULT_TIMEOUT_SECONDS } = this.endpoint.settings;
    const settle = await this.meter.reserve(most, prices, work.signal);
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), seconds * 1000);
    let charged: TokenCounts | undefined;
    try {
      const { reply, used } = await withAnySignal([late.signal, work.signal], (signal) =>
        work.attempt(signal),
      );
      // A provider that does not count is charged the worst case, so that a cap still holds.
      charged = used.input
        ? {
            input: used.input,
            cachedInput: used.cachedInput ?? 0,
            output: used.output ?? most.output,
          }
        : most;
      return reply ? { reply } : MALFORMED;
    } catch (error) {
      throwIfCancelled(work.signal);
      if (late.signal.aborted) return { kind: "outage", why: `no reply within ${seconds} s` };
      const trouble = failureOf(error);
      const { retryAfterMs = 0 } = trouble;
      if (retryAfterMs <= MAX_WAIT_MS) this.gate.pause(retryAfterMs);
      return trouble;
    } finally {
      clearTimeout(timer);
      settle(charged);
    }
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

/** What went wrong with one attempt. Only an outage is worth another. */
export interface CallFailure {
  readonly kind: ModelFailure["kind"];
  /** It may quote the provider, and so hold a key. */
  readonly why: string;
  readonly retryAfterMs?: number | undefined;
}

/** The fields of the SDK's APICallError. */
interface HttpError {
  readonly statusCode?: number;
  readonly responseHeaders?: Readonly<Record<string, string>>;
}

export const MALFORMED: CallFailure = { kind: "outage", why: "its reply was malformed" };

export function failureOf(error: unknown): CallFailure {
  const { statusCode: status, responseHeaders = {} }: HttpError = Object(error);
  const said = messageOf(error);
  if (status === undefined) return { kind: "outage", why: said };
  if (status < 300) return MALFORMED;
  const why = `HTTP ${status}: ${said}`;
  if (status >= 500 || [408, 409, 429].includes(status)) {
    return { kind: "outage", why, retryAfterMs: retryAfterMs(responseHeaders["retry-after"]) };
  }
  // Gemini answers a wrong key with 400.
  const isSetup = status < 400 || (status > 400 && status <= 405) || /api.key/i.test(said);
  return { kind: isSetup ? "misconfigured" : "rejected", why };
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const wait = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
