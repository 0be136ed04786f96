import { once } from "node:events";
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { messageOf, RiglineError } from "../../core/errors.js";
import { httpHostOf, requireGuard } from "../address.js";
import { refuseOtherSites, requireHttpToken } from "./access.js";
import { errorReply, jsonReply, type Reply } from "./reply.js";

export interface HttpRequest {
  readonly method: string;
  /** Still percent-encoded. */
  readonly path: string;
  readonly query: URLSearchParams;
  text(): Promise<string>;
}

/** What is served on one address. It sees only the requests that passed the access rules. */
export interface Site {
  answer(request: HttpRequest): Promise<Reply>;
  /** What to do with a new WebSocket. Throw to refuse it. */
  accept?(request: HttpRequest): (socket: WebSocket) => void;
}

export interface HttpOptions {
  /** HOST:PORT. Port 0 picks a free one. */
  readonly listen: string;
  /** Needed on any address but loopback. */
  readonly token?: string | undefined;
}

export interface HttpServer {
  readonly url: string;
  /** Drops every connection. */
  close(): void;
}

const LARGEST_MESSAGE = 16 * 1024 * 1024;

/** Serves a site, and `/health`, which needs no token. */
export async function startHttp(site: Site, { listen, token }: HttpOptions): Promise<HttpServer> {
  const host = httpHostOf(listen);
  requireGuard(listen, token);
  const admit = (message: IncomingMessage): HttpRequest => {
    refuseOtherSites(message.headers, token !== undefined);
    if (token !== undefined) requireHttpToken(message.headers, token);
    return requestOf(message);
  };
  const answer = async (message: IncomingMessage): Promise<Reply> => {
    // Under any path, since a client appends it to whatever base URL it has.
    const isHealth = requestOf(message).path.endsWith("/health");
    if (!isHealth) return site.answer(admit(message));
    refuseOtherSites(message.headers, true);
    return jsonReply({ status: "healthy" });
  };

  const server = createServer(async (message, response) => {
    const { status, headers, body } = await answer(message).catch(errorReply);
    response.writeHead(status, headers).end(body);
  });
  const sockets = new WebSocketServer({ noServer: true, maxPayload: LARGEST_MESSAGE });
  server.on("upgrade", (message, socket, head) => {
    try {
      const request = admit(message);
      if (!site.accept) throw new RiglineError("not_found", "There is no WebSocket here.");
      sockets.handleUpgrade(message, socket, head, site.accept(request));
    } catch (error) {
      refuseUpgrade(socket, errorReply(error));
    }
  });

  server.listen(Number(listen.slice(host.length + 1)), host.replace(/^\[|\]$/g, ""));
  await once(server, "listening").catch((error) => {
    throw new RiglineError("unavailable", `Cannot listen on ${listen}: ${messageOf(error)}`);
  });
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    close() {
      server.close().closeAllConnections();
      for (const socket of sockets.clients) socket.terminate();
    },
  };
}

function requestOf(message: IncomingMessage): HttpRequest {
  const [path = "/", ...query] = (message.url ?? "/").split("?");
  return {
    method: message.method ?? "GET",
    path,
    query: new URLSearchParams(query.join("?")),
    text: () => readBody(message),
  };
}

async function readBody(message: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of message) {
      size += chunk.length;
      if (size <= LARGEST_MESSAGE) chunks.push(chunk);
    }
  } catch {
    throw new RiglineError("cancelled", "The client left in mid-request.");
  }
  if (size <= LARGEST_MESSAGE) return Buffer.concat(chunks).toString();
  throw new RiglineError("invalid_argument", `A request is at most ${LARGEST_MESSAGE >> 20} MiB.`);
}

function refuseUpgrade(socket: Duplex, { status, headers, body }: Reply): void {
  const all = { ...headers, "content-length": Buffer.byteLength(body), connection: "close" };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.on("error", () => {});
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.join("")}\r\n${body}`, () =>
    socket.destroy(),
  );
}
