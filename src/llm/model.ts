import { RiglineError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import type { Tool } from "../core/spaces.js";
import type { Meter } from "./meter.js";
import type { ModelOptions } from "./options.js";

/** Which model to use. RIGLINE_MODEL and RIGLINE_MODEL_URL fill in what is missing. */
export interface ModelRef extends Readonly<ModelOptions> {
  /** `provider/name`. */
  readonly model?: string | undefined;
  readonly url?: string | undefined;
  /** The user says that this model is not trained, so its replies are cached. */
  readonly cache?: boolean | undefined;
}

export interface ModelToolCall {
  readonly id: string;
  readonly name: string;
  /** Not checked against the tool's schema. */
  readonly arguments: JsonObject;
  /** What the model wrote, where that was no JSON object. `arguments` is then empty. */
  readonly malformedArguments?: string | undefined;
  /** Opaque. Some providers want it back with the call. */
  readonly signature?: JsonObject | undefined;
}

/** What a model thought before it replied. Providers want it back with that reply. */
export interface Reasoning {
  /** Opaque. */
  readonly data: JsonObject;
  /** The size of the whole reply, which encrypted reasoning does not show. */
  readonly tokens: number;
}

/** It follows its message's text. Where it cannot be sent, its caption is left out too. */
export type Image = {
  readonly caption: string;
  /** In base64, and at most 512 pixels a side. */
  readonly png: string;
};

export type Message =
  | { readonly role: "user"; readonly text: string; readonly images?: readonly Image[] | undefined }
  | {
      readonly role: "assistant";
      readonly text: string;
      readonly toolCall?: ModelToolCall | undefined;
      readonly reasoning?: Reasoning | undefined;
    }
  | { readonly role: "tool"; readonly text: string; readonly toolCall: ModelToolCall };

export interface ModelRequest {
  readonly system: string;
  readonly messages: readonly Message[];
  readonly tools?: readonly Tool[] | undefined;
  /** A JSON Schema. The provider is asked for such an object; the caller parses and checks the text. */
  readonly schema?: JsonObject | undefined;
  /** Replaces the default, which leaves room for thinking. The model's own setting overrides it. */
  readonly maxOutputTokens?: number | undefined;
  /** The caller can drop messages, and would rather get ContextOverflow than less room for the reply. */
  readonly canTrim?: boolean | undefined;
  /** 0 asks for the likeliest reply. Unset leaves the model's setting, or the provider's default. */
  readonly temperature?: number | undefined;
  /**
   * Names this draw, such as by an episode's seed. The cache answers only an equal request with an
   * equal name, and none without one.
   */
  readonly sample: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface ModelReply {
  /** Without the model's thoughts. */
  readonly text: string;
  readonly toolCalls: readonly ModelToolCall[];
  readonly reasoning?: Reasoning | undefined;
  /** `length` is cut-off output, and `malformed` a tool call that cannot be read. The caller decides whether to ask again. */
  readonly finish: "stop" | "length" | "refusal" | "malformed";
}

export interface LanguageModel {
  /** `provider/name`. */
  readonly name: string;
  /** The settings that shape its replies, besides its name. */
  readonly settings?: JsonObject | undefined;
  /** What its provider said, once it has refused images. Later calls leave those out. */
  readonly imageRefusal?: string | undefined;
  /** Throws ModelFailure, CapSpent, or a `cancelled` error. Outages have been retried by then. */
  call(request: ModelRequest): Promise<ModelReply>;
  /** A vector for each text, from an embedding model. It throws as `call` does, and is never cached. */
  embed(texts: readonly string[], signal?: AbortSignal): Promise<number[][]>;
}

export interface LanguageModels {
  /** Calls nothing. It refuses a model that is unnamed, not allowed, or lacks its key. */
  open(ref: ModelRef, meter: Meter): LanguageModel;
}

/** A call gave no reply. */
export class ModelFailure extends RiglineError {
  constructor(
    /**
     * `outage`: time-outs, 429s, 5xx or malformed replies, beyond the retries. `rejected`: the provider
     * will not take this request. `misconfigured`: it will take none, as with a wrong key or name.
     */
    readonly kind: "outage" | "rejected" | "misconfigured",
    message: string,
  ) {
    super(kind === "misconfigured" ? "unavailable" : "fault", message);
  }
}

/** The prompt, with room for its reply, does not fit the model's context. */
export class ContextOverflow extends ModelFailure {
  constructor(message: string) {
    super("rejected", message);
  }
}
