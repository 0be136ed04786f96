// Fetches views from the server, or from the report that this page is part of, and keeps them fresh.

import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { type ApiError, ROUTES, SOURCE_HEADER } from "../../reporting/views/api.js";
import type { LiveView } from "../../reporting/views/live.js";
import type { EpisodesView } from "../../reporting/views/reader.js";
import { lruCache } from "../../util/cache.js";
import { KEPT_VIEWS_ID, type KeptViews } from "../kept-views.js";

export type ViewAnswer<View> =
  | { readonly view: View; readonly refusal?: undefined }
  | { readonly view?: undefined; readonly refusal: ApiError };

/** The code of a refusal that is the page's own: no answer came. */
export const UNREACHABLE = "unreachable";

const embedded = document.getElementById(KEPT_VIEWS_ID)?.textContent;
export const report: KeptViews | undefined = embedded ? JSON.parse(embedded) : undefined;

/** Lets Back show a view at once. */
const seen = lruCache<ViewAnswer<unknown>>(30);

/** Where the views come from. It is another after a restart, when the run may be another too. */
const source = { id: "", restarts: 0, hasServer: true, onRestart: () => {} };

function noteSource(id: string | null): void {
  if (id === null || id === source.id) return;
  const isFirst = source.id === "";
  source.id = id;
  if (isFirst) return;
  source.restarts++;
  seen.clear();
  source.onRestart();
}

/** False for what a report left out or a folder lacks, so that nothing links to it. */
export function isOffered(route: string): boolean {
  if (route === ROUTES.server() && !source.hasServer) return false;
  return !report || Object.hasOwn(report.views, route) || route.startsWith(ROUTES.episodes());
}

async function ask<View>(route: string, patienceMs = 120_000): Promise<ViewAnswer<View>> {
  if (report) return fromReport(report, route) as ViewAnswer<View>;
  try {
    // A URL that holds a password cannot be fetched, and `origin` leaves it out.
    const url = new URL(route, location.origin + location.pathname);
    const response = await fetch(url, {
      cache: "no-store",
      signal: AbortSignal.timeout(patienceMs),
    });
    const body = await response.json();
    noteSource(response.headers.get(SOURCE_HEADER));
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

export interface Pulse {
  readonly live?: LiveView | undefined;
  /** Counts the server's answers. */
  readonly beats: number;
  /** Set while the server gives none. */
  readonly lost?: { readonly since: string; readonly refusal: ApiError } | undefined;
}

const BEAT_MS = 1000;
const PATIENCE_MS = 8000;
/** A view waits this many times as long as it last took to fetch and draw, so that looking costs training little. */
const REST_FACTOR = 50;
const MAX_REST_MS = 10_000;

export const PulseContext = createContext<Pulse>({ beats: 0 });

/** Asks the server what has changed, unless the tab is hidden. */
export function usePulse(): Pulse {
  const [pulse, setPulse] = useState<Pulse>({ beats: 0 });
  useEffect(() => {
    // Every view is drawn again at once, so that none is left over beside a new one.
    source.onRestart = () => setPulse(({ beats }) => ({ beats }));
    async function beat(): Promise<void> {
      if (!document.hidden) {
        const { view, refusal } = await ask<LiveView>(ROUTES.live(), PATIENCE_MS);
        if (view) source.hasServer = view.hasServer;
        setPulse((last) =>
          refusal
            ? { ...last, lost: { since: last.lost?.since ?? new Date().toISOString(), refusal } }
            : { live: view, beats: last.beats + 1 },
        );
      }
      setTimeout(beat, BEAT_MS);
    }
    if (!report) void beat();
  }, []);
  return pulse;
}

/**
 * Fetches a view, and again whenever `stampOf` changes. It gives undefined until the first answer,
 * and keeps the last view while the server is away, but not once another has taken its place.
 */
export function useView<View>(
  route: string,
  stampOf?: (pulse: Pulse) => unknown,
): ViewAnswer<View> | undefined {
  const pulse = useContext(PulseContext);
  const stamp = stampOf?.(pulse);
  const keyNow = () => `${source.restarts} ${route}`;
  const key = keyNow();
  const [last, setLast] = useState<{
    key: string;
    stamp: unknown;
    answer: ViewAnswer<View>;
    isSettled: boolean;
  }>();
  const [busyWith, setBusyWith] = useState<string | undefined>(undefined);
  const answer =
    last?.key === key ? last.answer : (seen.get(route) as ViewAnswer<View> | undefined);
  const isFresh = last?.key === key && last.stamp === stamp && last.isSettled;

  useEffect(() => {
    if (isFresh || busyWith === key) return;
    setBusyWith(key);
    const started = performance.now();
    void ask<View>(route).then(async (fresh) => {
      if (key !== keyNow()) return;
      const isSettled = !fresh.refusal || FINAL_CODES.includes(fresh.refusal.code);
      if (fresh.view) seen.set(route, fresh);
      setLast({ key, stamp, isSettled, answer: isSettled || !answer?.view ? fresh : answer });
      await drawn();
      const rest = Math.min(MAX_REST_MS, REST_FACTOR * (performance.now() - started));
      setTimeout(
        () => setBusyWith((busy) => (busy === key ? undefined : busy)),
        isSettled ? rest : Math.max(rest, 2 * BEAT_MS),
      );
    });
  });
  return answer;
}

function drawn(): Promise<void> {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/** Asking again would get the same refusal. */
const FINAL_CODES = ["not_found", "invalid_argument", "not_allowed"];

export const anyChange = ({ live }: Pulse) => live?.stamp;

/** One that does not exist yet may come with any change. */
export const changeIn = (list: "curricula" | "experiments", name: string) => (pulse: Pulse) =>
  pulse.live?.[list].find((one) => one.name === name)?.stamp ?? anyChange(pulse);
