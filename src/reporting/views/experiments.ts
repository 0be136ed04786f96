import { readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { notFound } from "../../core/errors.js";
import { contentHash, show } from "../../core/json.js";
import { RECORDS_FILE } from "../../experiments/records/read.js";
import { folderName } from "../../store/files.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { suggest } from "../../util/text.js";
import type { ExperimentView } from "../api/experiment.js";
import { type FoundExperiment, viewOnThread } from "./experiment-worker.js";

const CACHED_VIEWS = 8;

/** The experiments in a folder: its own, if it is an experiment's or a run's, and those that a server kept. */
export class Experiments {
  private readonly views = lruCache<Promise<ExperimentView>>(CACHED_VIEWS);

  constructor(private readonly folder: string | undefined) {}

  list(): FoundExperiment[] {
    if (this.folder === undefined) return [];
    const folders = [resolve(this.folder), ...foldersIn(join(this.folder, "experiments"))];
    return folders.map(experimentIn).filter(({ runs }) => runs.length > 0);
  }

  async view(name: string): Promise<ExperimentView> {
    const all = this.list();
    const found = all.findLast((each) => each.name === name || each.name === folderName(name));
    if (!found) {
      const hint = suggest(
        name,
        all.map((each) => each.name),
      );
      throw notFound(`There is no experiment ${show(name)}.${hint}`);
    }
    return loadOnce(this.views, found.stamp, () => viewOnThread(found));
  }
}

function foldersIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function experimentIn(folder: string): FoundExperiment {
  const runs = [folder, ...foldersIn(folder)].flatMap((run) => {
    const records = join(run, "records", RECORDS_FILE);
    try {
      const { size, mtimeMs } = statSync(records);
      return [{ name: basename(run), records, size, mtimeMs }];
    } catch {
      return [];
    }
  });
  return { name: basename(folder), stamp: contentHash(runs), runs };
}
