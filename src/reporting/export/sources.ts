import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { invalid, notFound } from "../../core/errors.js";
import { show } from "../../core/json.js";
import { storedDefinition } from "../../curriculum/export-file.js";
import { RECORDS_FILE } from "../../experiments/records/read.js";
import { STORE_FILE } from "../../store/data-folder.js";
import { Store } from "../../store/store.js";
import { Experiments } from "../views/experiments.js";
import { readEpisodes } from "./trace-files.js";

export type RunRecords = { readonly name: string; readonly records: string };

/** What the command's paths hold. */
export type ExportSource =
  | { readonly kind: "store"; readonly folder: string; readonly store: Store }
  | { readonly kind: "runs"; readonly runs: readonly RunRecords[] }
  | { readonly kind: "traces"; readonly paths: readonly string[] };

export type StoreSource = Extract<ExportSource, { kind: "store" }>;

/** A store is only read, so its server may be running. `prefersFiles` puts trace files before a store beside them. */
export async function withSource<T>(
  paths: readonly string[],
  prefersFiles: boolean,
  work: (source: ExportSource) => Promise<T>,
): Promise<T> {
  const source: ExportSource =
    prefersFiles && holdEpisodes(paths) ? { kind: "traces", paths } : sourceOf(paths);
  try {
    return await work(source);
  } finally {
    if (source.kind === "store") source.store.close();
  }
}

function holdEpisodes(paths: readonly string[]): boolean {
  const folders = paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  return !readEpisodes(folders, () => {}).next().done;
}

function sourceOf(paths: readonly string[]): ExportSource {
  const absent = paths.find((path) => !existsSync(path));
  if (absent !== undefined) {
    throw notFound(`Cannot read ${absent}: there is no such file.`);
  }
  const folder = paths
    .map((path) => (basename(path) === STORE_FILE ? dirname(path) : path))
    .find((path) => existsSync(join(path, STORE_FILE)));
  if (folder !== undefined) {
    if (paths.length > 1) throw invalid(`${folder} is a data folder, so name no other path.`);
    return { kind: "store", folder, store: Store.read(folder) };
  }
  const found = paths.map(runsIn);
  const other = paths.find((_, index) => found[index]?.length === 0);
  if (other === undefined) return { kind: "runs", runs: found.flat() };
  if (found.flat().length === 0) return { kind: "traces", paths };
  throw invalid(`${other} holds no experiment, but the other paths do. Export it separately.`);
}

function runsIn(path: string): RunRecords[] {
  if (statSync(path).isDirectory()) return new Experiments(path).list().flatMap(({ runs }) => runs);
  if (basename(path) !== RECORDS_FILE) return [];
  const folder = resolve(dirname(path));
  return [
    { name: basename(basename(folder) === "records" ? dirname(folder) : folder), records: path },
  ];
}

export function requireStore(source: ExportSource, format: string): StoreSource {
  if (source.kind === "store") return source;
  throw invalid(`--format ${format} reads a data folder, which has a ${STORE_FILE}.`);
}

/** The one that was asked for, or else all. */
export function curriculaIn({ store, folder }: StoreSource, name: string | undefined): string[] {
  if (name !== undefined) {
    storedDefinition(store, name);
    return [name];
  }
  const names = store.curricula().map((each) => each.name);
  if (names.length > 0) return names;
  const next = 'Make one with "rigline rig", or with rig.curriculum(...) in Python.';
  throw notFound(`${folder} holds no curriculum yet. ${next}`);
}

export function oneCurriculumIn(source: StoreSource, name: string | undefined): string {
  const names = curriculaIn(source, name);
  if (names[0] !== undefined && names.length === 1) return names[0];
  throw invalid(
    `${source.folder} holds several curricula, so give --curriculum: ${names.map(show).join(", ")}.`,
  );
}
