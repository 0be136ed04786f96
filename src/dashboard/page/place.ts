// A view's URL is its route, after the #. That works under any path, and in a file.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { ROUTES } from "../../reporting/views/api.js";

export function hrefOf(route: string): string {
  return route === ROUTES.index() ? "#/" : route.replace(/^api/, "#");
}

export function go(route: string): void {
  location.hash = hrefOf(route);
}

export interface PageLocation {
  readonly view: string;
  readonly query: URLSearchParams;
  /** Differs for each visit, so that a view starts afresh. */
  readonly visit: number;
}

function placeNow(visit: number): PageLocation {
  const [view = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, query: new URLSearchParams(query.join("?")), visit };
}

const SAVE_AFTER_MS = 150;
let scrollToRestore = 0;

export function usePlace(): PageLocation {
  const [place, setPlace] = useState(() => {
    scrollToRestore = history.state?.scroll ?? 0;
    return placeNow(0);
  });
  useLayoutEffect(() => {
    // The browser would restore the scroll before the view has come.
    history.scrollRestoration = "manual";
    let saving: number | undefined;
    const save = () => history.replaceState({ scroll: scrollY }, "");
    addEventListener("click", save, true);
    addEventListener("scroll", () => {
      clearTimeout(saving);
      saving = window.setTimeout(save, SAVE_AFTER_MS);
    });
    addEventListener("hashchange", () => {
      clearTimeout(saving);
      scrollToRestore = history.state?.scroll ?? 0;
      setPlace(({ visit }) => placeNow(visit + 1));
    });
  }, []);
  return place;
}

/** For a view's heading, once the view is there: names the tab, and puts back the scroll. */
export function useArrival(title: string): void {
  useLayoutEffect(() => scrollTo(0, scrollToRestore), []);
  useEffect(() => {
    document.title = `${title} · Rigline`;
  }, [title]);
}

/** A choice that the URL keeps, so that Back and a reload return to it. The first is the default. */
export function useRemembered<Choice extends string>(
  key: string,
  choices: readonly [Choice, ...Choice[]],
): [Choice, (choice: Choice) => void] {
  const [chosen, choose] = useState(() => placeNow(0).query.get(key));
  const set = (choice: Choice) => {
    remember(key, choice);
    choose(choice);
  };
  return [choices.find((choice) => choice === chosen) ?? choices[0], set];
}

/** Puts a view's own state in the URL, without a new entry in the history. */
export function remember(key: string, value: string): void {
  const { view, query } = placeNow(0);
  query.set(key, value);
  history.replaceState(history.state, "", `#/${view}?${query}`);
}
