import { existsSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { z } from "zod";
import type { EnvironmentSource } from "../../core/environment.js";
import { notAllowed, notFound } from "../../core/errors.js";
import { MEGABYTE } from "../../core/input/limits.js";
import { parseWith } from "../../core/input/located.js";
import { type Json, show } from "../../core/json.js";
import type { Trace } from "../../lanes/traces/trace.js";
import { STORE_FILE } from "../../store/data-folder.js";
import {
  EPISODE_SOURCES,
  type EpisodeQuery,
  OUTCOMES,
  type StoredEpisode,
} from "../../store/episodes.js";
import { Store } from "../../store/store.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { VERSION } from "../../wire/definitions.js";
import type { FramesView } from "./api.js";
import { comparisonOf } from "./comparison.js";
import { CurriculumViews } from "./curricula.js";
import { episodeView, summaryOf } from "./episode.js";
import { Experiments } from "./experiments.js";
import { CANNOT_DRAW, drawEpisode, type FrameSource, inOneLine } from "./frames.js";
import { FrontierViews } from "./frontier.js";
import { roundView } from "./round.js";

export type EpisodesView = ReturnType<ViewReader["episodes"]>;
export type IndexView = ReturnType<ViewReader["index"]>;

export interface ReaderOptions {
  readonly store: Store;
  /** Where to look for experiments. */
  readonly folder: string | undefined;
  readonly isLive: boolean;
  /** What draws an episode of this curriculum, or of none. Without it there are no frames. */
  readonly frameSourceFor?: ((curriculum: string | null) => FrameSource) | undefined;
}

/** Given for a caller who may not see held-out tasks. It throws if the trace holds one. */
export type Screen = (trace: Trace) => Promise<void>;

const PAGE = 50;
const MAX_TRACE_BYTES = 16 * MEGABYTE;
const CACHED_RECORDINGS = 8;
const MAX_WAITING = 8;

const whole = z
  .string()
  .regex(/^-?\d{1,15}$/, "expected a whole number")
  .transform(Number);
const named = z.strictObject({ name: z.string() });
const identified = z.strictObject({ id: z.string() });
const filterSchema = z
  .strictObject({
    curriculum: z.string(),
    epoch: whole,
    task: z.string(),
    wrapperSet: z.string(),
    source: z.enum(EPISODE_SOURCES),
    outcome: z.enum(OUTCOMES),
    before: whole,
  })
  .partial();

/** Answers the dashboard's routes from a store and a folder. It changes nothing. */
export class ViewReader {
  readonly experiments: Experiments;
  readonly curricula: CurriculumViews;
  private readonly frontiers: FrontierViews;
  private readonly recordings = lruCache<Promise<FramesView>>(CACHED_RECORDINGS);
  private readonly oneAtATime = pLimit(1);

  constructor(private readonly options: ReaderOptions) {
    this.curricula = new CurriculumViews(options.store);
    this.frontiers = new FrontierViews(options.store, this.curricula);
    this.experiments = new Experiments(options.folder);
  }

  async get(view: string, search: URLSearchParams, screen?: Screen) {
    const { store } = this.options;
    const query = <Schema extends z.ZodType>(schema: Schema) =>
      parseWith(schema, Object.fromEntries(search) as Json, "invalid_argument");
    const visible = { notSource: screen && ("held_out" as const) };
    switch (view) {
      case "index":
        return this.index(visible);
      case "comparison":
        return comparisonOf(await this.curricula.runs());
      case "curriculum":
        return this.curricula.view(query(named).name);
      case "frontier":
        return this.frontiers.view(query(named).name);
      case "round": {
        const { name, epoch } = query(named.extend({ epoch: whole }));
        return roundView(store, this.curricula, name, epoch);
      }
      case "episodes":
        return this.episodes({ ...query(filterSchema), ...visible });
      case "episode":
        return episodeView(...(await this.read(query(identified).id, screen)));
      case "frames":
        return this.frames(...(await this.read(query(identified).id, screen)));
      case "experiment":
        return this.experiments.view(query(named).name);
      default:
        throw notFound(`There is no view ${show(view)} here.`);
    }
  }

  /** `visible` chooses the episodes that the caller may look at. */
  index(visible: EpisodeQuery) {
    const { store, isLive } = this.options;
    return {
      version: VERSION,
      /** False in a report, which has no `server` or `live` view. */
      isLive,
      curricula: this.curricula.list(),
      experiments: this.experiments.list().map(({ name, runs, waiting }) => ({
        name,
        runs: [...runs.map((run) => run.name), ...waiting],
      })),
      episodes: store.episodes.count(visible),
    };
  }

  /** One page, newest first. `total` counts all the pages. */
  episodes(query: EpisodeQuery) {
    const { episodes } = this.options.store;
    const found = episodes.list(query, PAGE + 1);
    if (found.length === 0 && query.curriculum !== undefined) this.curricula.find(query.curriculum);
    return {
      episodes: found.slice(0, PAGE).map(summaryOf),
      total: episodes.count({ ...query, before: undefined }),
      next: found.length > PAGE ? (found[PAGE - 1]?.number ?? null) : null,
    };
  }

  private async read(
    id: string,
    screen: Screen | undefined,
  ): Promise<[StoredEpisode, Trace | undefined]> {
    const { episodes } = this.options.store;
    const stored = episodes.get(id);
    if (screen && stored.source === "held_out") {
      throw notAllowed("This episode is held out, so it needs the role evaluator.");
    }
    const trace = episodes.trace(id, MAX_TRACE_BYTES) as Trace | undefined;
    if (trace) await screen?.(trace);
    return [stored, trace];
  }

  /** One episode is drawn at a time, so that looking never takes more than one worker. */
  private async frames(
    { id, curriculum }: StoredEpisode,
    trace: Trace | undefined,
  ): Promise<FramesView> {
    const frameSource = this.options.frameSourceFor?.(curriculum);
    if (!frameSource || !trace) return { frames: [], note: null };
    const { oneAtATime } = this;
    const draw = async () => {
      if (oneAtATime.activeCount + oneAtATime.pendingCount >= MAX_WAITING)
        throw new Error("Too many other episodes are being drawn. Try again soon.");
      return oneAtATime(() => drawEpisode(trace, frameSource));
    };
    return loadOnce(this.recordings, id, draw).catch((error) => ({
      frames: [],
      note: `${CANNOT_DRAW} ${inOneLine(error)}`,
    }));
  }
}

/**
 * The dashboard's views with no server: of a data folder, even one in use, or of an experiment's or a
 * run's. `environments` draws the frames, and should allow only what a stored trace may load.
 */
export async function openFolder(
  folder: string,
  { environments }: { readonly environments?: EnvironmentSource | undefined } = {},
) {
  const hasStore = existsSync(join(folder, STORE_FILE));
  const store = hasStore ? Store.read(folder) : Store.open();
  const frameSourceFor = environments && (() => ({ environments }));
  const reader = new ViewReader({ store, folder, isLive: false, frameSourceFor });
  if (!hasStore && reader.experiments.list().length === 0) {
    store.close();
    const problem = `${folder} holds no ${STORE_FILE} and no experiment's records.`;
    throw notFound(`${problem} Name a data folder, or an experiment's.`);
  }
  return {
    /** Takes one of `ROUTES`, and gives what a server would. */
    async get<View>(route: string) {
      const [path = "", search] = route.split("?");
      return (await reader.get(path.replace(/^api\//, ""), new URLSearchParams(search))) as View;
    },
    hasEpisode: (id: string) => store.episodes.count({ id }) > 0,
    runs: () => reader.curricula.runs(),
    close: () => store.close(),
  };
}
