// What a provider's error means. They share no codes, so most are told apart by their words.

import { messageOf } from "../core/errors.js";
import { isObject, tryParseJson } from "../core/json.js";
import type { Endpoint } from "./endpoint.js";
import type { ModelFailure } from "./model.js";

/** What went wrong with one attempt. Only an outage is worth another of the same. */
export interface CallFailure {
  readonly kind: ModelFailure["kind"];
  /** It may quote the provider, and so hold a key. */
  readonly why: string;
  /** What the user can do about it. */
  readonly advice?: string | undefined;
  readonly retryAfterMs?: number | undefined;
  /** The prompt did not fit, with or without its reply. */
  readonly overflows?: boolean;
  /** The size of the context, where the provider names it. */
  readonly context?: number | undefined;
  /** A lower limit on output might be accepted. */
  readonly blamesOutputLimit?: boolean;
  readonly refusesSchema?: boolean;
  /** The most images that a request may have, where the provider names it. */
  readonly maxImages?: number | undefined;
  /** An outage that the request itself may have caused. */
  readonly isInternalError?: boolean;
}

/** The fields of the SDK's APICallError, and those of an error within a stream. */
interface ProviderError {
  readonly name?: string;
  readonly message?: string;
  readonly statusCode?: number;
  readonly code?: unknown;
  readonly type?: unknown;
  readonly responseHeaders?: Readonly<Record<string, string>>;
  readonly responseBody?: string;
}

const OVERFLOW =
  /context[ _](length|window|size|limit)|prompt is too long|input token count|max_model_len|maximum model length|`inputs` tokens|tokens exceed the configured limit/i;
const CONTEXT_SIZE =
  /(?:context (?:length|size|limit)(?: is| of)? \(?|max_model_len\D{0,20}|must be <= |context limit: \d+ \+ \d+ > )(\d+)/i;
const OUTPUT_LIMIT =
  /max[_ ]\w*tokens|(output|completion).?tokens|(in|for) the (completion|output)/i;
const NO_TOOLS = /enable-auto-tool-choice|does not support tools|tools param requires/i;
const NO_IMAGES = /image input is not supported/i;
const MAX_IMAGES = /(?:at most|up to) (\d+) image/i;

const TOOLS_ADVICE =
  "The server does not parse tool calls. Start vLLM with --enable-auto-tool-choice and " +
  "--tool-call-parser NAME, or llama.cpp with --jinja, or play by text with tools=False (--text-only).";
const CONTEXT_ADVICE =
  "The prompt does not fit the model's context. Serve it with a larger one (vLLM's " +
  "--max-model-len, llama.cpp's --ctx-size, OLLAMA_CONTEXT_LENGTH), set the model's " +
  "context_tokens to its size, or lower its max_output_tokens.";
const QUOTA_ADVICE = "Raise the quota, or set the model's context_tokens to fit within it.";

export const MALFORMED: CallFailure = { kind: "outage", why: "its reply was malformed" };

export function overflow(why: string): CallFailure {
  return { kind: "rejected", why, advice: CONTEXT_ADVICE, overflows: true };
}

export function failureOf(error: unknown, endpoint: Endpoint): CallFailure {
  const given: ProviderError = Object(error);
  const { responseHeaders = {}, responseBody = "" } = given;
  const status = statusOf(given);
  const body = tryParseJson(responseBody);
  // Older versions of vLLM put the message where the SDK does not look.
  const said = String((isObject(body) && body.message) || (given.message ?? messageOf(error)));
  const why = status === undefined || status < 300 ? said : `HTTP ${status}: ${said}`;
  if (NO_TOOLS.test(said)) return { kind: "misconfigured", why, advice: TOOLS_ADVICE };
  if (/^AI_(InvalidResponseData|TypeValidation|JSONParse)Error$/.test(given.name ?? ""))
    return MALFORMED;
  // A quota that one request exceeds counts the limit on output, and is no fault of the policy.
  if (status === 413 && /tokens per (minute|day)/i.test(said))
    return { kind: "misconfigured", why, advice: QUOTA_ADVICE, blamesOutputLimit: true };
  const blamesOutputLimit = OUTPUT_LIMIT.test(said);
  // Some servers report an overflow as their own error, and it must not pass for an outage.
  if (status === 413 || (status !== 429 && OVERFLOW.test(said))) {
    const context = Number(CONTEXT_SIZE.exec(said)?.[1]) || undefined;
    return { ...overflow(why), context, blamesOutputLimit };
  }
  if (status === undefined || status < 300) return { kind: "outage", why };
  // llama.cpp refuses an image with 500, which is not worth a retry.
  if (NO_IMAGES.test(said)) return { kind: "rejected", why };
  if (status >= 500 || [408, 409, 429].includes(status)) {
    const retryAfterMs = waitInHeader(responseHeaders["retry-after"]) ?? waitInBody(responseBody);
    return { kind: "outage", why, retryAfterMs, isInternalError: status === 500 };
  }
  // Gemini answers a wrong key with 400.
  if (status < 400 || (status > 400 && status <= 405) || /api.key/i.test(said))
    return { kind: "misconfigured", why, advice: endpoint.whyNoKey };
  if (/\bstream(_options|ing)?\b/i.test(said))
    return { kind: "misconfigured", why, advice: "Use a server and a model that stream replies." };
  const setting = settingBlamed(said, endpoint);
  if (setting) return { kind: "misconfigured", why, advice: `Check the model's ${setting}.` };
  const refusesSchema = /response_format|json_schema/.test(said);
  const maxImages = Number(MAX_IMAGES.exec(said)?.[1]) || undefined;
  return { kind: "rejected", why, blamesOutputLimit, refusesSchema, maxImages };
}

/** An error within a stream has no HTTP status of its own. */
function statusOf(error: ProviderError): number | undefined {
  const { statusCode, code, type } = error;
  if (statusCode !== undefined || error instanceof Error) return statusCode;
  if (typeof code === "number" && code >= 400) return code;
  return type === "invalid_request_error" ? 400 : 500;
}

/** A setting that the provider refuses would lose every episode, through no fault of the policy. */
function settingBlamed(said: string, { settings }: Endpoint): string | undefined {
  if (settings.effort !== undefined && /effort|thinking.?level/i.test(said)) return "effort";
  if (settings.temperature !== undefined && /temperature/i.test(said)) return "temperature";
  if (settings.max_output_tokens && OUTPUT_LIMIT.test(said)) return "max_output_tokens";
  const words = new Set(said.match(/\w+/g));
  return Object.keys(settings.extra_body ?? {}).some((field) => words.has(field))
    ? "extra_body"
    : undefined;
}

/** The header holds seconds or a date. */
function waitInHeader(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const wait = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** Gemini's `RetryInfo`. */
function waitInBody(body: string): number | undefined {
  const seconds = /"retryDelay":\s*"(\d+(?:\.\d+)?)s"/.exec(body)?.[1];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}
