// `/mcp` for MCP's own clients. The SDK speaks the protocol, and this finds each request's episode.

import { randomUUID } from "node:crypto";
import { finished } from "node:stream";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import type { LRUCache } from "lru-cache";
import { invalid } from "../../core/errors.js";
import { isObject, type Json, type JsonObject, show } from "../../core/json.js";
import type { Space } from "../../core/spaces.js";
import { getOrSet, lruCache } from "../../util/cache.js";
import { VERSION } from "../../wire/definitions.js";
import type { Caller } from "../access/tokens.js";
import { type Admitted, type HttpReply, type HttpRequest, jsonReply } from "../http/server.js";
import type { Source } from "../openenv/session.js";
import type { Sessions } from "../openenv/sessions.js";
import { forSdk, GET_TASK, ServedEpisode } from "./episode.js";

const SESSION_HEADER = "mcp-session-id";
const QUERY_KEYS = ["episode", "group", "task"];
const MAX_NAME_LENGTH = 200;
/** For each token. They are kept so that a client which comes back does not start another. */
const MAX_IDLE_EPISODES = 10_000;
/** Proxies and clients drop a stream that stays silent. */
const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = ": keep-alive\n\n";

export class McpEndpoint {
  private readonly byCaller = new Map<Caller, LRUCache<string, ServedEpisode>>();

  constructor(private readonly sessions: Sessions) {}

  async answer(
    request: Admitted<string>,
    message: Json,
    source: Source,
    space: Space,
  ): Promise<HttpReply> {
    const { method, caller, headers } = request;
    const { episode: named, ...choice } = readQuery(request);
    const isNew = named === undefined && isObject(message) && message.method === "initialize";
    const name = named ?? (isNew ? randomUUID() : headers[SESSION_HEADER]);
    if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH) {
      throw invalid(
        "This request is for no episode. Begin with initialize, or end the URL with " +
          `?episode=NAME, using a new name of up to ${MAX_NAME_LENGTH} characters for each episode.`,
      );
    }
    const capacity = this.sessions.most + MAX_IDLE_EPISODES;
    const episode = getOrSet(
      getOrSet(this.byCaller, caller, () => lruCache<ServedEpisode>(capacity)),
      JSON.stringify([source.curriculum, source.env, name]),
      () => new ServedEpisode(this.sessions.of(caller), source, choice),
    );
    if (method === "DELETE") return jsonReply(await episode.end());
    // A named episode outlives its connections, so no stream is held for it.
    if (method === "GET" && named === undefined) return streamFor(episode);
    const reply = await answerWithSdk(request, message, episode, space);
    return isNew ? { ...reply, headers: { ...reply.headers, [SESSION_HEADER]: name } } : reply;
  }
}

function readQuery({ query }: HttpRequest): Record<string, string> {
  const unknown = [...query.keys()].find((key) => !QUERY_KEYS.includes(key));
  if (unknown === undefined) return Object.fromEntries(query);
  throw invalid(`The URL takes ${QUERY_KEYS.join(", ")}, and not ${show(unknown)}.`);
}

/** Few clients say that they are leaving, but most hold this stream open until they do. */
function streamFor(episode: ServedEpisode): HttpReply {
  return {
    status: 200,
    headers: { "content-type": "text/event-stream", "cache-control": "no-store" },
    body: KEEP_ALIVE,
    keepOpen(stream) {
      const timer = setInterval(() => stream.write(KEEP_ALIVE), KEEP_ALIVE_MS).unref();
      finished(stream, () => {
        clearInterval(timer);
        if (episode.isRunning) void episode.end();
      });
    },
  };
}

async function answerWithSdk(
  { method, headers }: HttpRequest,
  message: Json,
  episode: ServedEpisode,
  space: Space,
): Promise<HttpReply> {
  // A subscription would never end, and a reply is read whole.
  const handler = createMcpHandler(({ era }) => serverFor(episode, space, era === "legacy"), {
    maxSubscriptions: 0,
  });
  const sent = new Request("http://localhost/mcp", {
    method,
    headers: Object.entries(headers).map(([name, value]): [string, string] => [
      name,
      String(value),
    ]),
  });
  try {
    const parsedBody = method === "POST" ? forSdk(message) : undefined;
    const response = await handler.fetch(sent, { parsedBody });
    const body = await response.text();
    return { status: response.status, headers: Object.fromEntries(response.headers), body };
  } finally {
    await handler.close();
  }
}

/** Since MCP's revision of 2026-07-28, news of changed tools needs a subscription. */
function serverFor(episode: ServedEpisode, space: Space, listChanged: boolean): Server {
  const server = new Server(
    { name: "rigline", version: VERSION },
    {
      capabilities: { tools: { listChanged } },
      instructions: `Call ${GET_TASK}, then do that task with the other tools until the episode ends.`,
    },
  );
  server.setRequestHandler("tools/list", async () => ({ tools: await episode.tools(space) }));
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
    episode.call(params.name, (params.arguments ?? {}) as JsonObject, space, async () => {
      if (listChanged) await mcpReq.notify({ method: "notifications/tools/list_changed" });
    }),
  );
  return server;
}
