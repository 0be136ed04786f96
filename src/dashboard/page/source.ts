// Where views come from: the server, or the report that this page is part of.

import type { EpisodesView } from "../../reporting/api/episode.js";
import { type ApiError, ROUTES } from "../../reporting/api/routes.js";
import { KEPT_VIEWS_ID, type KeptViews } from "../kept-views.js";

export type ViewAnswer<View> =
  | { readonly view: View; readonly refusal?: undefined }
  | { readonly view?: undefined; readonly refusal: ApiError };

/** The code of a refusal that is the page's own: no answer came. */
export const UNREACHABLE = "unreachable";

const embedded = document.getElementById(KEPT_VIEWS_ID)?.textContent;
export const report: KeptViews | undefined = embedded ? JSON.parse(embedded) : undefined;

/** False for what a report left out, so that nothing links to it. */
export function isOffered(route: string): boolean {
  return !report || Object.hasOwn(report.views, route) || route.startsWith(ROUTES.episodes());
}

export async function ask<View>(route: string, patienceMs = 120_000): Promise<ViewAnswer<View>> {
  if (report) return fromReport(report, route) as ViewAnswer<View>;
  try {
    // A URL that holds a password cannot be fetched, and `origin` leaves it out.
    const url = new URL(route, location.origin + location.pathname);
    const response = await fetch(url, {
      cache: "no-store",
      signal: AbortSignal.timeout(patienceMs),
    });
    const body = await response.json();
    return response.ok ? { view: body } : { refusal: body };
  } catch {
    return { refusal: { code: UNREACHABLE, message: "The server does not answer." } };
  }
}

function fromReport({ views }: KeptViews, route: string): ViewAnswer<unknown> {
  const [path, query] = route.split("?");
  if (path === ROUTES.episodes()) {
    const wanted = [...new URLSearchParams(query)];
    const episodes = (views[path] as EpisodesView).episodes.filter((episode) =>
      wanted.every(([key, value]) => String(episode[key as keyof typeof episode]) === value),
    );
    return { view: { episodes, total: episodes.length, next: null } };
  }
  if (Object.hasOwn(views, route)) return { view: views[route] };
  const message = route.startsWith(ROUTES.frames(""))
    ? "This report leaves out the frames."
    : "This report does not include this view. Its first page lists what was left out.";
  return { refusal: { code: "not_found", message } };
}
