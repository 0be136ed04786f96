// The HTTP side of one attempt: what is added to the request, and how its response is watched.

import { Agent, EnvHttpProxyAgent, fetch as send } from "undici";
import { isList, isObject, type Json, type JsonObject, tryParseJson } from "../core/json.js";

/** Node's own fetch gives up after 300 seconds of silence, and a model may think for longer. */
const dispatcher = new (process.env.NODE_USE_ENV_PROXY === "1" ? EnvHttpProxyAgent : Agent)({
  headersTimeout: 0,
  bodyTimeout: 0,
});

const BROKEN_CONNECTION = ["UND_ERR_SOCKET", "ECONNRESET"];

/** What the caller of an attempt learns while it runs. */
export interface Progress {
  /** Called whenever the provider sends anything. */
  heard(): void;
  /** False while the provider cannot have begun the work, and once it has refused it. */
  mayBeBilled: boolean;
}

/** A `fetch` for the SDK. It merges each patch into the request's body. */
export function fetchFor(progress: Progress, patches: readonly JsonObject[]): typeof fetch {
  return async (url, init = {}) => {
    const body = patches.reduce<Json>(merged, JSON.parse(String(init.body))) as JsonObject;
    progress.mayBeBilled = !init.signal?.aborted;
    const response = await send(String(url), {
      method: "POST",
      headers: [...new Headers(init.headers)],
      body: JSON.stringify(body),
      signal: init.signal ?? null,
      // A redirect could carry the key to another host.
      redirect: "manual",
      dispatcher,
    }).catch((error) => {
      if (!init.signal?.aborted)
        progress.mayBeBilled = BROKEN_CONNECTION.includes(error.cause?.code);
      throw error;
    });
    progress.mayBeBilled = response.ok;
    progress.heard();
    const watched = (response.body as ReadableStream<Uint8Array> | null)?.pipeThrough(
      new TransformStream<Uint8Array, Uint8Array>({
        transform(bytes, controller) {
          progress.heard();
          controller.enqueue(bytes);
        },
      }),
    );
    const { status, statusText, headers } = response;
    const answer = new Response(watched, { status, statusText, headers: [...headers] });
    const isWhole = response.ok && body.stream && headers.get("content-type")?.includes("json");
    return isWhole ? new Response(asEvents(await answer.text())) : answer;
  };
}

/** As in RFC 7396: objects merge, and null removes a field. */
function merged(target: Json | undefined, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const fields = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) fields.delete(name);
    else fields.set(name, merged(fields.get(name), value));
  }
  return Object.fromEntries(fields);
}

/** Some servers ignore `stream`. Their whole chat completion becomes a stream of one chunk. */
function asEvents(text: string): string {
  const whole = tryParseJson(text);
  const choice = isObject(whole) && isList(whole.choices) ? whole.choices[0] : undefined;
  if (!isObject(whole) || !isObject(choice) || !isObject(choice.message)) return text;
  const { message, finish_reason: reason } = choice;
  const calls = isList(message.tool_calls) ? message.tool_calls : [];
  const delta = { ...message, tool_calls: calls.map((call, index) => merged(call, { index })) };
  const choices = [{ index: 0, delta, finish_reason: reason ?? "stop" }];
  return `data: ${JSON.stringify({ ...JSON.parse(text), choices })}\n\n`;
}
