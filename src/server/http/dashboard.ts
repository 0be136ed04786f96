import { readFile } from "node:fs/promises";
import { notAllowed, notFound, RiglineError, unavailable } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { Curricula } from "../../curriculum/curricula.js";
import { refuseHeldOutTrace } from "../../curriculum/held-out-tasks.js";
import { type ServerView, TrainerActivity } from "../../reporting/views/activity.js";
import { SOURCE_HEADER } from "../../reporting/views/api.js";
import { Live } from "../../reporting/views/live.js";
import { type Screen, ViewReader } from "../../reporting/views/reader.js";
import { VERSION } from "../../wire/definitions.js";
import { httpHostOf } from "../access/address.js";
import { type Role, seesHeldOut } from "../access/roles.js";
import { type AccessOptions, isLoopback } from "../access/tokens.js";
import type { Context } from "../context.js";
import { atRememberedAddress } from "./remembered-address.js";
import {
  type HttpGuards,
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
  "GET api/frontier": "viewer",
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

/** What a dashboard shows: a server's own store, or a folder. */
interface Source {
  current(): { readonly reader: ViewReader; readonly live: Live };
  serverView(role: Role): ServerView;
  screenFor?(role: Role): Screen | undefined;
}

/** With a `dashboardName`, a private server's dashboard has the URL that it last had under that name. */
export async function startDashboard(
  context: Context,
  listen: string,
  { dashboardName, ...access }: AccessOptions & { readonly dashboardName?: string | undefined },
): Promise<HttpServer> {
  const stopped = new AbortController();
  const site = siteOf(sourceOf(context, stopped.signal));
  const server = context.isPrivate
    ? await startPrivateDashboard(site, context, listen, dashboardName)
    : await startHttp(site, context, { ...access, listen });
  return {
    url: context.isPrivate ? server.url : `${server.url}/`,
    close() {
      stopped.abort();
      server.close();
    },
  };
}

/** Other users of this machine can reach a port, so its URL holds a key. */
export async function startPrivateDashboard(
  site: HttpSite<Route>,
  guards: HttpGuards,
  listen: string,
  name: string | undefined,
): Promise<HttpServer> {
  if (!isLoopback(httpHostOf(listen))) {
    throw notAllowed(
      `A private dashboard is on loopback only, not ${listen}. Run "rigline serve --dashboard" for other machines.`,
    );
  }
  return atRememberedAddress(name, listen, (address, token) =>
    startHttp(site, guards, { listen: address, token, isTokenInPath: true }),
  );
}

function sourceOf(context: Context, stopped: AbortSignal): Source {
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
  const live = new Live(store, reader.experiments, {
    versionOf: (name) => loaded(name)?.history?.version ?? 0,
    isInRound: (name) => loaded(name)?.isInRound === true,
  });
  if (metrics) metrics.activity = activity;
  events.subscribe({ next: (event) => live.noteEvent(event), complete: () => activity.close() });
  return {
    current: () => ({ reader, live }),
    serverView: (role) => ({
      version: VERSION,
      problems: health.problems,
      workers: catalog.workerCount,
      memoryBytes: process.memoryUsage.rss(),
      ...activity.view(seesHeldOut(role)),
    }),
    screenFor: (role) => (seesHeldOut(role) ? undefined : screenOf(context)),
  };
}

export function siteOf(source: Source): HttpSite<Route> {
  return {
    routes: DASHBOARD_ROUTES,
    routeOf,
    async answer({ route, path, query, caller: { role } }) {
      if (route === "GET page") return pageFile(path);
      const { reader, live } = source.current();
      if (route === "GET api/live") return viewReply(live.view(), live);
      if (route === "GET api/server") return viewReply(source.serverView(role), live);
      const started = performance.now();
      const view = await reader.get(
        route.slice("GET api/".length),
        query,
        source.screenFor?.(role),
      );
      const reply = viewReply(view, live);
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

function viewReply(view: object, { id }: Live): HttpReply {
  return {
    status: 200,
    headers: { ...HEADERS, "content-type": "application/json", [SOURCE_HEADER]: id },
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
