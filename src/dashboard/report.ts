// The dashboard's page and its views, as one file.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { invalid, RiglineError } from "../core/errors.js";
import { hasRunsToCompare } from "../reporting/learning-curves.js";
import {
  type EpisodeFilter,
  type EpisodeOutcome,
  type EpisodeSource,
  type EpisodeSummary,
  type FramesView,
  ROUTES,
} from "../reporting/views/api.js";
import type { ComparisonView } from "../reporting/views/comparison.js";
import type { CurriculumView } from "../reporting/views/curricula.js";
import type { EpisodeView } from "../reporting/views/episode.js";
import type { EpisodesView, IndexView } from "../reporting/views/reader.js";
import type { RoundView } from "../reporting/views/round.js";
import { withoutPaths } from "../reporting/without-paths.js";
import { at, groupBy } from "../util/arrays.js";
import { counted, shorten } from "../util/text.js";
import { KEPT_VIEWS_ID, type KeptViews } from "./kept-views.js";

const built = (name: string) =>
  readFileSync(new URL(`../../dist/dashboard/page/${name}`, import.meta.url), "utf8");
const allowing = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** It runs its own script and no other, and can load nothing. `limits.bytes` bounds the whole file. */
export async function reportOn(source: ViewSource, limits: ReportLimits) {
  const [script, style] = [built("page.js"), built("page.css")];
  const policy = `default-src 'none'; img-src data:; script-src ${allowing(script)}; style-src ${allowing(style)}`;
  const page = (json: string) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>Rigline</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(built("icon.svg"))}">
<style>${style}</style>
<noscript>This report needs JavaScript.</noscript>
<div id="page"></div>
<script type="application/json" id="${KEPT_VIEWS_ID}">${json}</script>
<script>${script}</script>
</html>
`;
  const kept = await keepViews(await shareable(source), {
    ...limits,
    bytes: limits.bytes - Buffer.byteLength(page("")),
  });
  const comparison = kept.opensOn && (kept.views[kept.opensOn] as ComparisonView);
  return {
    html: page(embeddedJson(kept)),
    leftOut: kept.leftOut,
    comparison: comparison || undefined,
  };
}

async function shareable(source: ViewSource): Promise<ViewSource> {
  const { curricula, experiments } = (await source.get(ROUTES.index())) as IndexView;
  const names = new Set([...curricula, ...experiments].map(({ name }) => name));
  return { get: async (route) => withoutPaths(await source.get(route), names) };
}

// Chooses the views that a report holds.

export interface ReportLimits {
  /** For the views' JSON. */
  readonly bytes: number;
  readonly episodes: number;
  readonly hasFrames: boolean;
  /** Opens on the comparison even if no two runs share an environment. */
  readonly compares?: boolean | undefined;
  readonly level?: number | undefined;
  /** Called before each episode is drawn, which is the slow part. */
  readonly onProgress?: (done: number, total: number) => void;
}

export interface ViewSource {
  get(route: string): unknown;
}

const SOURCES: readonly EpisodeSource[] = [
  "recorded",
  "training",
  "validate",
  "observe",
  "held_out",
];
const OUTCOMES: readonly EpisodeOutcome[] = ["success", "failure", "fault", "unknown"];
/** Of the bytes, what is held back from the views for the sentences on what was left out. */
const RESERVED_BYTES = 4096;
/** Why frames are missing must fit in those bytes. */
const MAX_REASONS = 4;
const MAX_SENTENCE_LENGTH = 400;
/** Rounds stop at this share of the bytes, so that there is room for episodes. */
const ROUNDS_SHARE = 0.6;
const FRONTIERS_SHARE = 0.4;
/** How far the search for an episode with a Stage goes. */
const MAX_STAGED_EPOCHS = 8;

/** JSON that is safe inside a script element. */
function embeddedJson(value: unknown): string {
  return JSON.stringify(value).replaceAll("<", "\\u003c");
}

/** Views by route, up to a number of bytes. */
class SizedViews {
  readonly views: Record<string, unknown> = {};
  private used = RESERVED_BYTES;

  constructor(private readonly bytes: number) {}

  /** `beside` is stored elsewhere, and paid for here. */
  keep(
    route: string,
    view: unknown,
    { share = 1, beside }: { share?: number; beside?: unknown } = {},
  ): boolean {
    const size = Buffer.byteLength(embeddedJson([route, view, beside]));
    if (this.used + size > this.bytes * share) return false;
    this.used += size;
    this.views[route] = view;
    return true;
  }
}

/** The first of each list, then the second of each, and so on. */
function inTurn<T>(lists: readonly (readonly T[])[]): T[] {
  const places = lists.flatMap((list) => list.map((item, place) => ({ item, place })));
  return places.sort((a, b) => a.place - b.place).map(({ item }) => item);
}

/** Overviews first, then the newest rounds, then a spread of episodes, then their frames. */
async function keepViews(source: ViewSource, limits: ReportLimits): Promise<KeptViews> {
  const included = new SizedViews(limits.bytes);
  const index = (await source.get(ROUTES.index())) as IndexView;
  if (!included.keep(ROUTES.index(), index)) {
    throw invalid("The report's size limit leaves no room for its first page. Raise --max-size.");
  }
  const leftOut: string[] = [];
  const keepAll = async (routes: readonly string[], noun: string, share = 1) => {
    let kept = 0;
    for (const route of routes) {
      if (!included.keep(route, await source.get(route), { share })) break;
      kept++;
    }
    if (kept < routes.length)
      leftOut.push(
        `${routes.length - kept} of ${counted(routes.length, noun)}, to stay within --max-size.`,
      );
  };
  if (index.curricula.length > 1) await keepAll([ROUTES.comparison()], "comparison");
  const comparison = included.views[ROUTES.comparison()] as ComparisonView | undefined;
  await keepAll(
    index.curricula.map(({ name }) => ROUTES.curriculum(name)),
    "curriculum view",
  );
  await keepAll(
    index.curricula.map(({ name }) => ROUTES.frontier(name)),
    "frontier view",
    FRONTIERS_SHARE,
  );
  await keepAll(
    index.experiments.map(({ name }) => ROUTES.experiment(name)),
    "experiment",
  );
  const rounds = inTurn(
    index.curricula.map(({ name, epoch }) =>
      Array.from({ length: epoch }, (_, age) => ROUTES.round(name, epoch - age)),
    ),
  );
  await keepAll(rounds, "round", ROUNDS_SHARE);

  const newestRounds = rounds
    .slice(0, index.curricula.length)
    .flatMap((route) => (included.views[route] as RoundView | undefined) ?? []);
  const staged: string[] = [];
  for (const { name } of index.curricula) staged.push(...(await stagedEpisodeOf(source, name)));
  const spread = await spreadOfEpisodes(source, index, newestRounds);
  if (staged.length === 0) staged.push(...(await firstStaged(source, { source: "recorded" })));
  const ids = [...new Set([...staged, ...spread])].slice(0, limits.episodes);
  const episodes = await keepEpisodes(source, included, ids);
  if (episodes.length < index.episodes) {
    const missing = (index.episodes - episodes.length).toLocaleString("en-US");
    leftOut.push(
      `${missing} of ${counted(index.episodes, "stored episode")}. It holds ${episodes.length < ids.length ? "as many as fit within --max-size" : "a sample, of at most --episodes"}.`,
    );
  }
  if (limits.hasFrames) leftOut.push(...(await keepFrames(source, included, episodes, limits)));
  else leftOut.push("Every frame, because of --no-frames.");
  leftOut.push(
    "The server's streams, throughput, latency and faults, which only a running server has.",
  );
  const compares = comparison && (limits.compares || hasRunsToCompare(comparison.methods));
  return {
    writtenAt: new Date().toISOString(),
    views: included.views,
    opensOn: compares ? ROUTES.comparison() : undefined,
    level: limits.level,
    leftOut,
  };
}

/** One from the epochs that had the most Stages, since a run's newest episodes often have none. */
async function stagedEpisodeOf(source: ViewSource, curriculum: string): Promise<string[]> {
  const { epochs } = (await source.get(ROUTES.curriculum(curriculum))) as CurriculumView;
  const likely = epochs
    .map(({ epoch, mix }) => ({ epoch, share: mix.stage + mix.mixed }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share);
  for (const { epoch } of likely.slice(0, MAX_STAGED_EPOCHS)) {
    const found = await firstStaged(source, { curriculum, epoch });
    if (found.length > 0) return found;
  }
  return firstStaged(source, { curriculum });
}

/** Of one page of episodes, the first in which a Stage replayed something. */
async function firstStaged(source: ViewSource, filter: EpisodeFilter): Promise<string[]> {
  const { episodes } = (await source.get(ROUTES.episodes(filter))) as EpisodesView;
  for (const alike of groupBy(episodes, ({ wrapperSet }) => wrapperSet).values()) {
    const { id } = at(alike, 0);
    const view = await unlessGone<EpisodeView>(source, ROUTES.episode(id));
    if (view?.moments.some(({ kind }) => kind === "stage")) return [id];
  }
  return [];
}

/** In turn: one that somebody recorded, a sample, and one that validated a candidate of the newest rounds. */
async function spreadOfEpisodes(
  source: ViewSource,
  index: IndexView,
  rounds: readonly RoundView[],
): Promise<string[]> {
  const filters: EpisodeFilter[] = [...index.curricula.map(({ name }) => name), undefined].flatMap(
    (curriculum) =>
      SOURCES.flatMap((from) => OUTCOMES.map((outcome) => ({ curriculum, source: from, outcome }))),
  );
  const validated = rounds.flatMap(({ report }) =>
    inTurn(report?.candidates.map(({ episodes }) => episodes) ?? []),
  );
  const recorded: string[][] = [];
  const sampled: string[][] = [];
  for (const filter of filters) {
    const { episodes } = (await source.get(ROUTES.episodes(filter))) as EpisodesView;
    (filter.source === "recorded" ? recorded : sampled).push(episodes.map(({ id }) => id));
  }
  return [...new Set(inTurn([inTurn(recorded), inTurn(sampled), validated]))];
}

async function keepEpisodes(
  source: ViewSource,
  included: SizedViews,
  ids: readonly string[],
): Promise<EpisodeSummary[]> {
  const episodes: EpisodeSummary[] = [];
  for (const id of ids) {
    const view = await unlessGone<EpisodeView>(source, ROUTES.episode(id));
    if (!view) continue;
    const { seed, wrappers, score, legs, moments, notes, ...summary } = view;
    if (included.keep(ROUTES.episode(id), view, { beside: summary })) episodes.push(summary);
  }
  const newestFirst = episodes.toSorted((a, b) => b.recordedAt.localeCompare(a.recordedAt));
  included.views[ROUTES.episodes()] = {
    episodes: newestFirst,
    total: episodes.length,
    next: null,
  } satisfies EpisodesView;
  return episodes;
}

/** Drawing is slow, so it stops at the first episode that finds no room. Returns what is left out, and why. */
async function keepFrames(
  source: ViewSource,
  included: SizedViews,
  episodes: readonly EpisodeSummary[],
  { onProgress }: ReportLimits,
): Promise<string[]> {
  const missing: { readonly part: string; readonly why: string }[] = [];
  let undrawn = 0;
  for (const [done, { id }] of episodes.entries()) {
    onProgress?.(done, episodes.length);
    const view = await unlessGone<FramesView>(source, ROUTES.frames(id));
    if (view && !included.keep(ROUTES.frames(id), view)) {
      undrawn = episodes.length - done;
      break;
    }
    if (view?.note) missing.push({ part: view.frames.length > 0 ? "Some" : "The", why: view.note });
  }
  const sentences = [...groupBy(missing, ({ why }) => why)].map(([why, same]) =>
    shorten(
      `${at(same, 0).part} frames of ${counted(same.length, "episode")}. ${why}`,
      MAX_SENTENCE_LENGTH,
    ),
  );
  const others = sentences.splice(MAX_REASONS).length;
  return [
    ...sentences,
    ...(others > 0
      ? [`More frames, for ${counted(others, "reason")} that their episodes give.`]
      : []),
    ...(undrawn > 0
      ? [`The frames of ${counted(undrawn, "episode")}, to stay within --max-size.`]
      : []),
  ];
}

/** A server that is using the folder may drop an old episode at any time. */
async function unlessGone<View>(source: ViewSource, route: string): Promise<View | undefined> {
  try {
    return (await source.get(route)) as View;
  } catch (error) {
    if (error instanceof RiglineError && error.code === "not_found") return undefined;
    throw error;
  }
}
