import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ROUTES } from "../../reporting/views/api.js";
import { Comparison } from "./comparison.js";
import { Curriculum } from "./curriculum.js";
import { Episode } from "./episode.js";
import { Episodes } from "./episodes.js";
import { Experiment } from "./experiment.js";
import { time } from "./format.js";
import { Home } from "./home.js";
import { isOffered, type Pulse, PulseContext, report, UNREACHABLE, usePulse } from "./live.js";
import { Refused } from "./parts.js";
import { hrefOf, type PageLocation, usePlace } from "./place.js";
import { Round } from "./round.js";
import { Server } from "./server.js";

const TABS = [
  { name: "Overview", route: ROUTES.index(), views: ["", "curriculum", "round", "experiment"] },
  { name: "Compare", route: ROUTES.comparison(), views: ["comparison"] },
  { name: "Episodes", route: ROUTES.episodes(), views: ["episodes", "episode"] },
  { name: "Server", route: ROUTES.server(), views: ["server"] },
];

export function App() {
  const place = usePlace();
  const pulse = usePulse();
  const main = useRef<HTMLElement>(null);
  const enter = () => main.current?.focus({ preventScroll: true });
  useLayoutEffect(() => {
    if (place.visit > 0) enter();
  }, [place]);
  return (
    <PulseContext.Provider value={pulse}>
      <header class="top">
        <button type="button" class="skip" onClick={enter}>
          Skip to the content
        </button>
        <span class="brand">Rigline</span>
        <nav aria-label="Views">
          {TABS.filter(({ route }) => isOffered(route)).map(({ name, route, views }) => (
            <a href={hrefOf(route)} aria-current={views.includes(place.view) ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <Status {...pulse} />
        <Theme />
      </header>
      {pulse.lost && (
        <p class="lost" role="alert">
          {pulse.lost.refusal.code === UNREACHABLE
            ? "The server does not answer."
            : pulse.lost.refusal.message}{" "}
          This page shows what it knew at {time(pulse.lost.since)}, and keeps trying.
        </p>
      )}
      <main ref={main} tabIndex={-1}>
        <Guarded key={place.visit}>
          <View {...place} />
        </Guarded>
      </main>
    </PulseContext.Provider>
  );
}

function View({ view, query }: PageLocation) {
  const name = query.get("name") ?? "";
  if (view === "") return <Home />;
  if (view === "comparison") return <Comparison />;
  if (view === "curriculum") return <Curriculum name={name} />;
  if (view === "round") return <Round name={name} epoch={Number(query.get("epoch"))} />;
  if (view === "episodes") return <Episodes query={query} />;
  if (view === "episode")
    return <Episode id={query.get("id") ?? ""} startAt={Number(query.get("at"))} />;
  if (view === "experiment") return <Experiment name={name} />;
  if (view === "server") return <Server />;
  return <Refused code="not_found" message={`There is no view "${view}".`} />;
}

/** One view's failure leaves the others in reach. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((cause) => console.error(cause));
  return error ? <Refused code="internal" message={`The page failed: ${error}`} /> : children;
}

function Status({ lost, live }: Pulse) {
  if (report) return <span class="status hint">Report of {time(report.writtenAt)}</span>;
  const [state, words] = lost ? ["off", "Offline"] : live ? ["on", "Live"] : ["", "Connecting"];
  return <span class={`status beat ${state}`}>{words}</span>;
}

const THEME_KEY = "rigline-theme";

/** A browser may refuse storage, as some do to a file. The choice then lasts for this visit. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function Theme() {
  const [theme, setTheme] = useState(
    () => withStorage((storage) => storage.getItem(THEME_KEY)) ?? "",
  );
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    withStorage((storage) => storage.setItem(THEME_KEY, theme));
  }, [theme]);
  return (
    <select
      aria-label="Theme"
      value={theme}
      onChange={(event) => setTheme(event.currentTarget.value)}
    >
      <option value="">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
