import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import type { Duplex, Writable } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import {
  type ErrorCode,
  messageOf,
  notAllowed,
  notFound,
  RiglineError,
  unavailable,
} from "../../core/errors.js";
import { checkBytes, type Limits, MEGABYTE } from "../../core/input/limits.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import type { Json } from "../../core/json.js";
import { httpHostOf, requireGuard } from "../access/address.js";
import { isForOwnUser, OwnUserCheck } from "../access/own-user.js";
import { type Role, requireRole } from "../access/roles.js";
import { type AccessOptions, type Caller, isLoopback, TokenTable } from "../access/tokens.js";
import type { Context } from "../context.js";
import { errorMessage } from "../grpc/calls.js";
import type { Metrics } from "../ops/metrics.js";

export interface HttpRequest {
  readonly method: string;
  /** Still percent-encoded. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  text(): Promise<string>;
}

export interface Admitted<Route> extends HttpRequest {
  readonly route: Route;
  readonly caller: Caller;
}

/** What is served on one address. It answers only the requests that passed the access rules. */
export interface HttpSite<Route extends string> {
  /** The least role for each route. No route can be served without one. */
  readonly routes: Readonly<Record<Route, Role>>;
  /** Throws `not_found` for a request that is for none. */
  routeOf(request: HttpRequest): Route;
  answer(request: Admitted<Route>): Promise<HttpReply>;
  /** What to do with a new WebSocket. Throw to refuse it. */
  accept?(request: Admitted<Route>): (socket: WebSocket) => void;
}

export interface HttpOptions extends AccessOptions {
  /** HOST:PORT. Port 0 picks a free one. */
  readonly listen: string;
  /** The token is the first part of every path, so that a browser needs nothing but the URL. */
  readonly isTokenInPath?: boolean | undefined;
}

export interface HttpServer {
  readonly url: string;
  /** Drops every connection. */
  close(): void;
}

export type HttpGuards = Pick<Context, "limits" | "quotas" | "audit" | "isPrivate"> & {
  readonly health: Pick<Context["health"], "problems">;
};

/** Serves a site, and `/health`, which needs no token. */
export async function startHttp<Route extends string>(
  site: HttpSite<Route>,
  { limits, quotas, audit, health, isPrivate }: HttpGuards,
  options: HttpOptions,
): Promise<HttpServer> {
  const { listen, token, withoutToken = false, tls, isTokenInPath } = options;
  const host = httpHostOf(listen);
  requireGuard(listen, options);
  const tokens = new TokenTable(token);
  const ownUser = new OwnUserCheck();
  const admit = async (message: IncomingMessage) => {
    const sent = requestOf(message, limits);
    const [, key = "", ...rest] = sent.path.split("/");
    const request = isTokenInPath ? { ...sent, path: `/${rest.join("/")}` } : sent;
    const { socket } = message;
    const attempt = {
      call: `${request.method} ${request.path}`,
      peer: `${socket.remoteAddress}:${socket.remotePort}`,
    };
    let caller: Caller | undefined;
    try {
      refuseOtherSites(message.headers, token !== undefined || withoutToken);
      if (isForOwnUser(options)) await ownUser.requireOwnUser(socket, socket);
      else if (isPrivate) await ownUser.refuseOtherUsers(socket, socket);
      // Without the slash, a page's relative links would lose the token.
      const inPath = rest.length > 0 ? [key] : undefined;
      caller = isTokenInPath
        ? tokens.identify(
            inPath,
            "Open the whole URL that the server printed, including its last slash.",
          )
        : identify(message.headers, tokens);
      const route = site.routeOf(request);
      requireRole(caller.role, site.routes[route], route);
      quotas.spendCall(caller.name);
      const ended = audit.began({ ...attempt, call: route, caller });
      return { request: { ...request, route, caller }, ended };
    } catch (error) {
      audit.refused({ ...attempt, caller }, error);
      throw error;
    }
  };
  const answer = async (message: IncomingMessage): Promise<HttpReply> => {
    // Under any path, since a client appends it to whatever base URL it has.
    if (requestOf(message, limits).path.endsWith("/health")) {
      refuseOtherSites(message.headers, true);
      const { problems } = health;
      if (problems.length === 0) return jsonReply({ status: "healthy" });
      return jsonReply({ status: "unhealthy", problems }, 503);
    }
    const { request, ended } = await admit(message);
    const reply = await site.answer(request).catch(errorReply);
    ended(String(reply.status));
    return reply;
  };

  const mutual = { ca: tls?.clientCa, requestCert: tls?.clientCa !== undefined };
  const server = tls
    ? createSecureServer({ ...tls, ...mutual, rejectUnauthorized: true })
    : createServer();
  server.on("request", async (message: IncomingMessage, response: ServerResponse) => {
    const { status, headers, body, keepOpen } = await answer(message).catch(errorReply);
    // A browser would ask for a password, which such a server does not read.
    const { "www-authenticate": _, ...withoutChallenge } = headers;
    response.writeHead(status, isTokenInPath ? withoutChallenge : headers);
    if (!keepOpen) return void response.end(body);
    response.write(body);
    keepOpen(response);
  });
  const maxPayload = limits.http_message_mb * MEGABYTE;
  const sockets = new WebSocketServer({ noServer: true, maxPayload });
  server.on("upgrade", async (message: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on("error", () => {});
    const closed = new Promise((resolve) => socket.once("close", resolve));
    try {
      const { request, ended } = await admit(message);
      void closed.then(() => ended("closed"));
      if (!server.listening) throw unavailable("The server is stopping.");
      if (!site.accept) throw notFound("There is no WebSocket here.");
      sockets.handleUpgrade(message, socket, head, site.accept(request));
    } catch (error) {
      refuseUpgrade(socket, errorReply(error));
    }
  });

  server.listen(Number(listen.slice(host.length + 1)), host.replace(/^\[|\]$/g, ""));
  await once(server, "listening").catch((error) => {
    throw unavailable(`Cannot listen on ${listen}: ${messageOf(error)}`);
  });
  return {
    url: `${tls ? "https" : "http"}://${host}:${(server.address() as AddressInfo).port}`,
    close() {
      server.close().closeAllConnections();
      for (const socket of sockets.clients) socket.terminate();
    },
  };
}

function requestOf(message: IncomingMessage, limits: Limits): HttpRequest {
  const [path = "/", ...query] = (message.url ?? "/").split("?");
  return {
    method: message.method ?? "GET",
    path,
    query: new URLSearchParams(query.join("?")),
    headers: message.headers,
    text: () => readBody(message, limits),
  };
}

async function readBody(message: IncomingMessage, limits: Limits): Promise<string> {
  const chunks: Buffer[] = [];
  const declared = Number(message.headers["content-length"] ?? 0);
  checkBytes(limits, "http_message_mb", "The request", declared);
  let size = 0;
  try {
    for await (const chunk of message) {
      size += chunk.length;
      if (size <= limits.http_message_mb * MEGABYTE) chunks.push(chunk);
    }
  } catch {
    throw new RiglineError("cancelled", "The client disconnected before its request was complete.");
  }
  checkBytes(limits, "http_message_mb", "The request", size);
  return Buffer.concat(chunks).toString();
}

function refuseUpgrade(socket: Duplex, { status, headers, body }: HttpReply): void {
  const all = { ...headers, "content-length": Buffer.byteLength(body), connection: "close" };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`, () =>
    socket.destroy(),
  );
}

/** Any page that the user visits can make the browser call a local port. This refuses those calls. */
function refuseOtherSites(headers: IncomingHttpHeaders, takesAnyHost: boolean): void {
  const { host = "", origin } = headers;
  // After DNS rebinding, another site's page would pass as the same origin.
  if (!takesAnyHost && !isLoopback(host.replace(/:\d+$/, "").toLowerCase())) {
    throw notAllowed("A server with no token answers only to localhost and loopback addresses.");
  }
  const isForeign =
    origin === undefined
      ? /^(cross|same)-site$/.test(String(headers["sec-fetch-site"])) &&
        headers["sec-fetch-dest"] !== "document"
      : origin.replace(/^https?:\/\//, "") !== host;
  if (isForeign) throw notAllowed("Requests from other sites are refused.");
}

/** Takes a bearer token, or the password of a URL, which is all that some clients can send. */
function identify({ authorization }: IncomingHttpHeaders, tokens: TokenTable): Caller {
  const [, scheme = "", value = ""] = /^(\w+) +(\S+)$/.exec(authorization ?? "") ?? [];
  const password = Buffer.from(value, "base64")
    .toString()
    .replace(/^[^:]*:/, "");
  // Some clients send a URL's password as it was written, escapes and all.
  const given = { bearer: [value], basic: [password, percentDecoded(password)] };
  const [, tries = []] = Object.entries(given).find(([key]) => key === scheme.toLowerCase()) ?? [];
  return tokens.identify(
    authorization ? tries : undefined,
    'Send "Authorization: Bearer TOKEN", or use http://rigline:TOKEN@HOST:PORT.',
  );
}

export interface HttpReply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  /** For a stream of events, which stays open after `body`. */
  readonly keepOpen?: (stream: Writable) => void;
}

const STATUS: Partial<Record<ErrorCode, number>> = {
  unauthenticated: 401,
  not_allowed: 403,
  not_found: 404,
  unknown_environment: 404,
  conflict: 409,
  fault: 500,
  internal: 500,
  unavailable: 503,
};

export function jsonReply(value: Json, status = 200): HttpReply {
  const headers = {
    "content-type": "application/json",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    ...(status === 401 && { "www-authenticate": 'Basic realm="Rigline"' }),
  };
  return { status, headers, body: writePlainJson(value) };
}

function errorReply(error: unknown): HttpReply {
  const { code, message } = errorMessage(error);
  return jsonReply({ code, message }, STATUS[code] ?? 400);
}

export const METRICS_ROUTES = { "GET metrics": "viewer" } as const;

export function metricsSite(
  { quotas, catalog, health }: Context,
  metrics: Metrics,
): HttpSite<keyof typeof METRICS_ROUTES> {
  return {
    routes: METRICS_ROUTES,
    routeOf({ method, path }) {
      if (method === "GET" && path === "/metrics") return "GET metrics";
      throw notFound("Only GET /metrics and /health are served here.");
    },
    answer: async () => ({
      status: 200,
      headers: { "content-type": metrics.counts.registry.contentType, "cache-control": "no-store" },
      body: await metrics.text(quotas, catalog, health),
    }),
  };
}
