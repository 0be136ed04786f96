// The dashboard's routes, and the types that its views share. The page imports this file too, so it
// may not need Node. In every view, rates are from 0 to 1, intervals are 95%, times are ISO 8601, and
// seeds are decimal text. Null means "not measured", never 0.

import type { Interval } from "../../stats/intervals.js";
import type { EpisodeQuery, StoredEpisode } from "../../store/episodes.js";

// In every view, rates are from 0 to 1, intervals are 95%, times are ISO 8601, and seeds are
// decimal text. Null means "not measured", never 0.

export type PlainValue =
  null | boolean | number | string | readonly PlainValue[] | { [key: string]: PlainValue };

/** A faulted episode is among `episodes`, as a loss. The interval clusters the repeats of a task. */
export type Rate = {
  readonly episodes: number;
  readonly successes: number;
  /** Null for one task of a round's evidence, whose faults are counted only with the others'. */
  readonly faults: number | null;
  readonly rate: number;
  readonly interval: Interval;
};

/** What training has cost. The steps are all that the trainer and the rounds simulated, and the tokens are the rounds'. */
export type TrainingCost = Readonly<Record<"steps" | "tokens" | "seconds", number>>;

/** Success on held-out tasks, and what training had cost by then. */
export type HeldOutScore = Rate &
  TrainingCost & {
    readonly epoch: number;
    /** The round that started the epoch, or a call of `curriculum.evaluate` during it. */
    readonly source: "round" | "evaluate";
  };

export type LessonKind =
  "plain" | "parameters" | "stage" | "prefix" | "contract" | "chain" | "mixed";

/** `task` is a `label` of the task map, and `before` is the `next` of the page before. */
export type EpisodeFilter = Omit<EpisodeQuery, "id" | "notSource">;

export type EpisodeOutcome = StoredEpisode["outcome"];

/** `recorded` was asked for with `record`. The others are samples, of a trainer's episodes or a round's. */
export type EpisodeSource = StoredEpisode["source"];

/** A round's episodes belong to the epoch that it started. */
export type EpisodeSummary = Omit<StoredEpisode, "number">;

/** The episode is played again to draw it, which can take seconds, so show the episode first. */
export type FramesView = {
  /** `image` is a data: URL of a PNG. It may end before the moments do, or be empty. */
  readonly frames: readonly ({ readonly image: string } | { readonly text: string } | null)[];
  /** Why frames are missing. */
  readonly note: string | null;
};

/** Relative to the page. A name goes in the query, where `..` and `/` mean nothing. */
export const ROUTES = {
  index: () => "api/index",
  comparison: () => "api/comparison",
  curriculum: (name: string) => route("curriculum", { name }),
  frontier: (name: string) => route("frontier", { name }),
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

/** The header of every view that names the opening of the store that it came from. */
export const SOURCE_HEADER = "rigline-source";

/** The body of any answer but 200. `code` is `not_found` for an unknown name or id. */
export type ApiError = { readonly code: string; readonly message: string };
