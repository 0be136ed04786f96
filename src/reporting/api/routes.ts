// The dashboard's routes. The page imports this folder too, so its code may not need Node.

import type { ExperimentView } from "../views/experiment.js";
import type {
  CurriculumView,
  EpisodeFilter,
  EpisodesView,
  EpisodeView,
  FramesView,
  LiveView,
  Rate,
  RoundView,
  ServerView,
} from "./views.js";

/** Relative to the page. A name goes in the query, where `..` and `/` mean nothing. */
export const ROUTES = {
  index: () => "api/index",
  curriculum: (name: string) => route("curriculum", { name }),
  /** The round that started this epoch. */
  round: (name: string, epoch: number) => route("round", { name, epoch }),
  episodes: (filter: EpisodeFilter = {}) => route("episodes", filter),
  episode: (id: string) => route("episode", { id }),
  frames: (id: string) => route("frames", { id }),
  experiment: (name: string) => route("experiment", { name }),
  server: () => "api/server",
  live: () => "api/live",
};

/** Its keys are sorted, so that one view has one route. */
function route(view: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  search.sort();
  return given.length > 0 ? `api/${view}?${search}` : `api/${view}`;
}

export type ApiViews = {
  index: IndexView;
  curriculum: CurriculumView;
  round: RoundView;
  episodes: EpisodesView;
  episode: EpisodeView;
  frames: FramesView;
  experiment: ExperimentView;
  server: ServerView;
  live: LiveView;
};

/** The body of any answer but 200. `code` is `not_found` for an unknown name or id. */
export type ApiError = { readonly code: string; readonly message: string };

export type IndexView = {
  readonly version: string;
  /** False in a report, which has no `server` or `live` view. */
  readonly isLive: boolean;
  readonly curricula: readonly {
    readonly name: string;
    readonly environment: string;
    readonly epoch: number;
    readonly startedAt: string;
    readonly lessons: number;
    /** In the latest epoch that was trained on, and from the latest round. */
    readonly training: Rate | null;
    readonly heldOut: Rate | null;
  }[];
  readonly experiments: readonly { readonly name: string; readonly runs: readonly string[] }[];
  /** How many can be looked at. */
  readonly episodes: number;
};
