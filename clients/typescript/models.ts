import { type JsonObject, show } from "../../dist/core/json.js";
import { invalid, jsonText, uint32 } from "./arguments.js";

/** A language model that the server calls. The server's config fills in what is missing. */
export interface ModelOptions {
  /** "provider/name". By default it is the server's RIGLINE_MODEL. */
  readonly model?: string | undefined;
  readonly url?: string | undefined;
  /** How hard the model thinks, in its provider's words, such as "low" or "high". */
  readonly effort?: string | undefined;
  readonly temperature?: number | undefined;
  /** The limit for each reply, thinking included. */
  readonly maxOutputTokens?: number | undefined;
  /** How many tokens a prompt and its reply may have together. */
  readonly contextTokens?: number | undefined;
  /** Fields to merge into each request. A null removes a field. */
  readonly extraBody?: JsonObject | undefined;
}

export function modelMessage(options: ModelOptions) {
  const { model, url, effort, temperature } = options;
  if (temperature !== undefined && typeof temperature !== "number")
    throw invalid(`temperature must be a number, not ${show(temperature)}.`);
  return {
    model,
    url,
    effort,
    temperature,
    maxOutputTokens: uint32("maxOutputTokens", options.maxOutputTokens),
    contextTokens: uint32("contextTokens", options.contextTokens),
    extraBodyJson: jsonText(options.extraBody),
  };
}
