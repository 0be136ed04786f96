import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Received {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: ReturnType<typeof JSON.parse>;
}

/** A string is the reply's text. With `body` or `status`, the HTTP response is given whole. */
export type Answer =
  | string
  | { text?: string; tool?: { name: string; arguments: unknown }; finish?: string }
  | { status?: number; headers?: Record<string, string>; body?: unknown }
  | { events: Iterable<unknown> | AsyncIterable<unknown> }
  | { hang: true };

/** A list is answered in order, and its last answer repeats. */
export type Script =
  readonly Answer[] | ((request: Received, index: number) => Answer | Promise<Answer>);

/** The events of a streamed chat completion. */
export function chatEvents(deltas: readonly object[], finish: string, usage: object, more = {}) {
  const chunk = (choice: object) => ({ ...more, choices: [{ index: 0, delta: {}, ...choice }] });
  return [
    ...deltas.map((delta) => chunk({ delta })),
    chunk({ finish_reason: finish }),
    { ...more, choices: [], usage },
  ];
}

function completion({ text, tool, finish }: Extract<Answer, { text?: string }>, index: number) {
  const given = tool?.arguments;
  const call = tool && {
    index: 0,
    id: `call_${index}`,
    type: "function",
    function: { ...tool, arguments: typeof given === "string" ? given : JSON.stringify(given) },
  };
  const delta = { role: "assistant", content: text ?? null, tool_calls: call && [call] };
  const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
  return { events: chatEvents([delta], finish ?? (tool ? "tool_calls" : "stop"), usage) };
}

/** An OpenAI-compatible server on loopback, closed when the test ends. Each reply uses 100 + 10 tokens. */
export async function mockModel(script: Script) {
  const requests: Received[] = [];
  const server = createServer(async (request, response) => {
    const received = {
      path: request.url ?? "",
      headers: request.headers,
      body: await json(request),
    };
    const index = requests.push(received) - 1;
    const said =
      typeof script === "function"
        ? await script(received, index)
        : (script[index] ?? script.at(-1) ?? "");
    const answer = typeof said === "string" ? { text: said } : said;
    if ("hang" in answer) return;
    const isGiven = "status" in answer || "body" in answer || "events" in answer;
    const sent = isGiven ? answer : completion(answer as { text?: string }, index);
    if ("events" in sent) {
      response.writeHead(200, { "content-type": "text/event-stream" });
      for await (const event of sent.events) response.write(`data: ${JSON.stringify(event)}\n\n`);
      response.end();
      return;
    }
    const { status = 200, headers, body = { error: { message: "scripted failure" } } } = sent;
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return { url, requests, ref: { model: "openai/mock", url } };
}
