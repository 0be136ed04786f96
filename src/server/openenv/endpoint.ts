import { randomBytes } from "node:crypto";
import { unescape as percentDecoded } from "node:querystring";
import { notAllowed, notFound, type RiglineError } from "../../core/errors.js";
import { checkNesting } from "../../core/input/limits.js";
import { readPlainJson } from "../../core/input/plain-json.js";
import { isObject, type Json, show } from "../../core/json.js";
import { lazy } from "../../util/lazy.js";
import { VERSION } from "../../wire/definitions.js";
import { httpHostOf } from "../access/address.js";
import { type AccessOptions, isLoopback } from "../access/tokens.js";
import type { Context } from "../context.js";
import { type HttpRequest, type HttpSite, jsonReply, startHttp } from "../http/server.js";
import { answerCall } from "./calls.js";
import { schemasOf } from "./messages.js";
import { resolveSource, type Source } from "./session.js";
import { Sessions } from "./sessions.js";
import { OPENENV_DEFAULTS, type OpenEnvSettings } from "./settings.js";
import { serveSocket } from "./socket.js";

export const OPENENV_ROUTES = {
  "GET schema": "viewer",
  "GET metadata": "viewer",
  "GET ws": "trainer",
  "POST mcp": "trainer",
  "GET mcp": "trainer",
  "DELETE mcp": "trainer",
} as const;

type Route = keyof typeof OPENENV_ROUTES;

/** A base URL, and then what OpenEnv's clients append to it. An id may hold slashes. */
const ROUTE = /^(?:\/(curricula|envs)\/(.+))?\/(\w+)$/;

export type OpenEnvEndpoint = Awaited<ReturnType<typeof startOpenEnv>>;

export async function startOpenEnv(
  context: Context,
  settings: OpenEnvSettings,
  access: AccessOptions & { readonly acceptsCallables?: boolean },
) {
  const {
    listen = OPENENV_DEFAULTS.listen,
    max_sessions = OPENENV_DEFAULTS.max_sessions,
    timeout = OPENENV_DEFAULTS.timeout,
  } = settings;
  // A private server loads any module, and other users of this machine can reach a port.
  const secret = access.acceptsCallables ? randomBytes(24).toString("hex") : undefined;
  if (secret && !isLoopback(httpHostOf(listen))) {
    throw notAllowed(
      `A private server loads any environment, so it serves loopback only, not ${listen}. ` +
        'Run "rigline serve --openenv" for other machines.',
    );
  }
  const token = secret ?? access.token;
  // A curriculum may be made later, but a wrong environment will stay wrong.
  if (settings.env !== undefined) await resolveSource(context, settings);
  const sessions = new Sessions(context, max_sessions, timeout * 1000);
  const site = siteOf(context, sessions, settings);
  const server = await startHttp(site, context, { ...access, listen, token });
  return {
    url: server.url,
    /** What gRPC clients are told. A private server's holds its token. */
    clientsUrl: secret ? server.url.replace("//", `//rigline:${secret}@`) : server.url,
    close() {
      server.close();
      return sessions.endAll();
    },
  };
}

function siteOf(context: Context, sessions: Sessions, root: Source): HttpSite<Route> {
  // The SDK takes a while to load, and OpenEnv's clients do not need it.
  const mcp = lazy(async () => new (await import("../mcp/endpoint.js")).McpEndpoint(sessions));
  return {
    routes: OPENENV_ROUTES,
    routeOf(request) {
      const { route } = locate(request, root);
      if (Object.hasOwn(OPENENV_ROUTES, route)) return route as Route;
      throw noRoute(request);
    },
    async answer(request) {
      const { source, route } = locate(request, root);
      if (route.endsWith(" mcp")) {
        const { actionSpace } = (await resolveSource(context, source)).target.description;
        const message = route === "POST mcp" ? readPlainJson(await request.text()) : null;
        checkNesting(context.limits, "The message", message);
        if (speaksMcp(request, message))
          return (await mcp()).answer(request, message, source, actionSpace);
        return jsonReply(await answerCall(message, sessions.of(request.caller), source));
      }
      if (route !== "GET schema" && route !== "GET metadata") throw noRoute(request);
      const { ref, description } = (await resolveSource(context, source)).target;
      if (route === "GET schema") return jsonReply(schemasOf(description));
      const what = source.curriculum === undefined ? "The environment" : "A curriculum on";
      return jsonReply({
        name: source.curriculum ?? ref.id,
        description: `${what} ${ref.id}, served by Rigline.`,
        version: VERSION,
      });
    },
    accept(request) {
      const { source, route } = locate(request, root);
      if (route !== "GET ws") throw noRoute(request);
      return (socket) =>
        serveSocket(socket, sessions.of(request.caller), source, request.query.get("session_id"));
    },
  };
}

/** OpenEnv's calls share the route, but have no handshake and none of MCP's headers. */
function speaksMcp({ method, query, headers }: HttpRequest, message: Json): boolean {
  return (
    method !== "POST" ||
    query.has("episode") ||
    (headers["mcp-session-id"] ?? headers["mcp-protocol-version"]) !== undefined ||
    (isObject(message) && message.method === "initialize")
  );
}

function locate({ method, path }: HttpRequest, root: Source): { source: Source; route: string } {
  const [, kind, escaped = "", last] = ROUTE.exec(path) ?? [];
  const name = percentDecoded(escaped);
  const named = kind === "envs" ? { env: name } : { curriculum: name };
  return { source: kind === undefined ? root : named, route: `${method} ${last}` };
}

function noRoute({ method, path }: HttpRequest): RiglineError {
  return notFound(
    `There is no ${method} ${show(path)}. Episodes run on the WebSocket /ws. The routes /ws, /schema, ` +
      "/metadata, /health and /mcp are under /, /curricula/NAME and /envs/ID.",
  );
}
