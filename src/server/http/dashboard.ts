import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { notAllowed, notFound, RiglineError, unavailable } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { Curricula } from "../../curriculum/curricula.js";
import { refuseHeldOutTrace } from "../../curriculum/held-out-tasks.js";
import { type ServerView, TrainerActivity } from "../../reporting/views/activity.js";
import { Live } from "../../reporting/views/live.js";
import { type Screen, ViewReader } from "../../reporting/views/reader.js";
import { VERSION } from "../../wire/definitions.js";
import { httpHostOf } from "../access/address.js";
import { type Role, seesHeldOut } from "../access/roles.js";
import { type AccessOptions, isLoopback } from "../access/tokens.js";
import type { Context } from "../context.js";
import {
  type HttpReply,
  type HttpRequest,
  type HttpServer,
  type HttpSite,
  startHttp,
} from "./server.js";

export const DASHBOARD_ROUTES = {
  "GET page": "viewer",
  "GET api/index": "viewer",
  "GET api/comparison": "viewer",
  "GET api/curriculum": "viewer",
  "GET api/round": "viewer",
  "GET api/episodes": "viewer",
  "GET api/episode": "viewer",
  "GET api/frames": "viewer",
  "GET api/experiment": "evaluator",
  "GET api/server": "viewer",
  "GET api/live": "viewer",
} as const satisfies Record<string, Role>;

type Route = keyof typeof DASHBOARD_ROUTES;

/** The same from src/ and from dist/. */
const PAGE_FOLDER = new URL("../../../dist/dashboard/page/", import.meta.url);

const PAGE_FILES = new Map<string, readonly [file: string, type: string]>([
  ["/", ["index.html", "text/html"]],
  ["/page.js", ["page.js", "text/javascript"]],
  ["/page.css", ["page.css", "text/css"]],
  ["/icon.svg", ["icon.svg", "image/svg+xml"]],
]);

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

/** A private server's URL holds its key. */
export async function startDashboard(
  context: Context,
  listen: string,
  access: AccessOptions,
): Promise<HttpServer> {
  // Other users of this machine can reach a port.
  const key = context.isPrivate ? randomBytes(24).toString("hex") : undefined;
  if (key && !isLoopback(httpHostOf(listen))) {
    throw notAllowed(
      `A private server's dashboard is on loopback only, not ${listen}. Run "rigline serve --dashboard" for other machines.`,
    );
  }
  const stopped = new AbortController();
  const guard = key ? { token: key, isTokenInPath: true } : access;
  const server = await startHttp(siteOf(context, stopped.signal), context, { ...guard, listen });
  return {
    url: key ? `${server.url}/${key}/` : `${server.url}/`,
    close() {
      stopped.abort();
      server.close();
    },
  };
}

function siteOf(context: Context, stopped: AbortSignal): HttpSite<Route> {
  const { store, catalog, curricula, events, health, metrics } = context;
  const loaded = (name: string | null) =>
    name !== null && curricula instanceof Curricula ? curricula.ifLoaded(name) : undefined;
  const activity = new TrainerActivity();
  const reader = new ViewReader({
    store,
    folder: context.dataFolder,
    isLive: true,
    frameSourceFor: (name) => ({
      environments: catalog,
      pythonCallable: loaded(name)?.target.ref.pythonCallable,
      isBusy: () => activity.isBusy,
      signal: stopped,
    }),
  });
  const live = new Live(store, reader.experiments, loaded);
  if (metrics) metrics.activity = activity;
  events.subscribe({ next: (event) => live.noteEvent(event), complete: () => activity.close() });

  const serverView = (role: Role): ServerView => ({
    version: VERSION,
    problems: health.problems,
    workers: catalog.workerCount,
    memoryBytes: process.memoryUsage.rss(),
    ...activity.view(seesHeldOut(role)),
  });
  return {
    routes: DASHBOARD_ROUTES,
    routeOf,
    async answer({ route, path, query, caller: { role } }) {
      if (route === "GET page") return pageFile(path);
      if (route === "GET api/live") return viewReply(live.view());
      if (route === "GET api/server") return viewReply(serverView(role));
      const started = performance.now();
      const screen = seesHeldOut(role) ? undefined : screenOf(context);
      const reply = viewReply(await reader.get(route.slice("GET api/".length), query, screen));
      // An episode never changes, so no page fetches it again.
      if (route !== "GET api/episode" && route !== "GET api/frames")
        live.noteWork(performance.now() - started);
      return reply;
    },
  };
}

function routeOf({ method, path }: HttpRequest): Route {
  if (method !== "GET") throw notFound("The dashboard only reads, so it answers only GET.");
  if (PAGE_FILES.has(path)) return "GET page";
  const route = `GET ${path.slice(1)}`;
  if (route !== "GET page" && Object.hasOwn(DASHBOARD_ROUTES, route)) return route as Route;
  throw notFound(`The dashboard has nothing at ${show(path)}.`);
}

function screenOf(context: Context): Screen {
  return (trace) =>
    refuseHeldOutTrace(context, trace).catch((error) => {
      const { code, message } = RiglineError.from(error);
      const doubt =
        "The episode may be held out. That cannot be checked, because its environment did not load.";
      throw notAllowed(code === "not_allowed" ? message : `${doubt} ${message}`);
    });
}

function viewReply(view: object): HttpReply {
  return {
    status: 200,
    headers: { ...HEADERS, "content-type": "application/json" },
    body: JSON.stringify(view),
  };
}

async function pageFile(path: string): Promise<HttpReply> {
  const [file = "", type] = PAGE_FILES.get(path) ?? [];
  const body = await readFile(new URL(file, PAGE_FOLDER), "utf8").catch(() => {
    throw unavailable(`The dashboard's page is not built. Run "npm run build".`);
  });
  return { status: 200, headers: { ...HEADERS, "content-type": `${type}; charset=utf-8` }, body };
}
