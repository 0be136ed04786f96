// The views of several folders as one. A curriculum's or an experiment's name gains its folder's.

import { realpathSync } from "node:fs";
import { sep } from "node:path";
import { invalid, notFound } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { at, sum } from "../../util/arrays.js";
import { ROUTES } from "./api.js";
import { comparisonOf, nameIn } from "./comparison.js";
import { type EpisodesView, type IndexView, openFolder } from "./reader.js";

type Folder = Awaited<ReturnType<typeof openFolder>> & { readonly label: string };
type Named = Record<string, unknown>;

/** As `openFolder`, for one folder or more. */
export async function openFolders(
  paths: readonly string[],
  options: Parameters<typeof openFolder>[1] = {},
): Promise<{ get<View>(route: string): Promise<View>; close(): void }> {
  if (paths.length === 1) return openFolder(at(paths, 0), options);
  const opened: Omit<Folder, "label">[] = [];
  const close = () => {
    for (const folder of opened) folder.close();
  };
  try {
    for (const path of paths) opened.push(await openFolder(path, options));
    const labels = labelsOf(paths);
    const folders = opened.map((folder, index) => ({ ...folder, label: at(labels, index) }));
    return { get: (await JoinedViews.of(folders)).get, close };
  } catch (error) {
    close();
    throw error;
  }
}

/** As much of the paths' ends as tells them apart, since a report is shared. */
function labelsOf(paths: readonly string[]): string[] {
  const real = paths.map((path) => realpathSync(path));
  const twice = paths.find((_, index) => real.indexOf(at(real, index)) < index);
  if (twice !== undefined) throw invalid(`The folder ${twice} is named twice. Name each once.`);
  for (let depth = 1; ; depth++) {
    const ends = real.map((path) => path.split(sep).filter(Boolean).slice(-depth).join("/"));
    if (new Set(ends).size === ends.length) return ends;
  }
}

class JoinedViews {
  private constructor(
    private readonly folders: readonly Folder[],
    private readonly indexes: readonly IndexView[],
  ) {}

  static async of(folders: readonly Folder[]): Promise<JoinedViews> {
    const indexes = await Promise.all(folders.map((each) => each.get<IndexView>(ROUTES.index())));
    return new JoinedViews(folders, indexes);
  }

  readonly get = async <View>(route: string) => (await this.view(route)) as View;

  private async view(route: string): Promise<unknown> {
    if (route === ROUTES.index()) return this.index();
    if (route === ROUTES.comparison()) return this.comparison();
    const [path = "", search] = route.split("?");
    const query = new URLSearchParams(search);
    const id = query.get("id");
    if (id !== null) return this.episodeView(route, id);
    const key = query.has("name") ? "name" : "curriculum";
    const name = query.get(key);
    if (name === null) return this.episodes(this.folders, route);
    const [folder, own] = this.find(
      name,
      route === ROUTES.experiment(name) ? "experiments" : "curricula",
    );
    query.set(key, own);
    return path === ROUTES.episodes()
      ? this.episodes([folder], `${path}?${query}`)
      : renamed(folder, await folder.get<Named>(`${path}?${query}`));
  }

  private index(): IndexView {
    const { folders, indexes } = this;
    const all = <Key extends "curricula" | "experiments">(key: Key) =>
      indexes.flatMap((index, place) => index[key].map((row) => renamed(at(folders, place), row)));
    return {
      ...at(indexes, 0),
      curricula: all("curricula") as IndexView["curricula"],
      experiments: all("experiments") as IndexView["experiments"],
      episodes: sum(indexes.map(({ episodes }) => episodes)),
    };
  }

  private async comparison() {
    const runs = [];
    for (const { label, runs: read } of this.folders)
      runs.push(...(await read()).map((run) => ({ ...run, folder: label })));
    return comparisonOf(runs);
  }

  private find(name: string, list: "curricula" | "experiments"): [Folder, string] {
    for (const [place, folder] of this.folders.entries()) {
      const rows = at(this.indexes, place)[list];
      const own = rows.find((row) => nameIn(folder.label, row.name) === name);
      if (own) return [folder, own.name];
    }
    throw notFound(`No folder holds ${show(name)}.`);
  }

  /** The first page of each folder. */
  private async episodes(folders: readonly Folder[], route: string): Promise<EpisodesView> {
    const joined: EpisodesView = { episodes: [], total: 0, next: null };
    for (const folder of folders) {
      const { episodes, total } = await folder.get<EpisodesView>(route);
      joined.episodes.push(...episodes.map((episode) => renamed(folder, episode)));
      joined.total += total;
    }
    return joined;
  }

  /** An id is a hash of the episode, so any folder that has it will do. */
  private async episodeView(route: string, id: string): Promise<unknown> {
    const folder = this.folders.find((each) => each.hasEpisode(id));
    if (!folder) throw notFound(`No stored episode has the id ${show(id)}.`);
    return renamed(folder, await folder.get<Named>(route));
  }
}

/** A view says whose it is in `name` or in `curriculum`. */
function renamed<View extends Named>({ label }: Folder, view: View): View {
  const key = "curriculum" in view ? "curriculum" : "name";
  const name = view[key];
  return typeof name === "string" ? { ...view, [key]: nameIn(label, name) } : view;
}
