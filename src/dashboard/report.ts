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
import type { EpisodeView } from "../reporting/views/episode.js";
import type { EpisodesView, IndexView } from "../reporting/views/reader.js";
import type { RoundView } from "../reporting/views/round.js";
import { counted } from "../util/text.js";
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
  const kept = await keepViews(source, {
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
/** Rounds stop at this share of the bytes, so that there is room for episodes. */
const ROUNDS_SHARE = 0.6;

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
  const ids = (await spreadOfEpisodes(source, index, newestRounds)).slice(0, limits.episodes);
  const episodes = await keepEpisodes(source, included, ids);
  if (episodes.length < index.episodes) {
    const missing = (index.episodes - episodes.length).toLocaleString("en-US");
    leftOut.push(
      `${missing} of ${counted(index.episodes, "stored episode")}. It holds recent ones, of several sources and outcomes.`,
    );
  }
  if (!limits.hasFrames) leftOut.push("Every frame, because of --no-frames.");
  const undrawn = limits.hasFrames ? await keepFrames(source, included, episodes, limits) : 0;
  if (undrawn > 0)
    leftOut.push(`The frames of ${counted(undrawn, "episode")}, to stay within --max-size.`);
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

/** Drawing is slow, so it stops at the first episode that finds no room. Returns how many are left. */
async function keepFrames(
  source: ViewSource,
  included: SizedViews,
  episodes: readonly EpisodeSummary[],
  { onProgress }: ReportLimits,
): Promise<number> {
  for (const [done, { id }] of episodes.entries()) {
    onProgress?.(done, episodes.length);
    const frames = await unlessGone<FramesView>(source, ROUTES.frames(id));
    if (frames && !included.keep(ROUTES.frames(id), frames)) return episodes.length - done;
  }
  return 0;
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
