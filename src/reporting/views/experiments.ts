import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { Worker } from "node:worker_threads";
import { notFound, RiglineError } from "../../core/errors.js";
import { contentHash, show } from "../../core/json.js";
import { RECORDS_FILE } from "../../experiments/records/read.js";
import { folderName } from "../../store/files.js";
import { loadOnce, lruCache } from "../../util/cache.js";
import { suggest } from "../../util/text.js";
import type { ExperimentView, FoundExperiment } from "./experiment.js";

const CACHED_VIEWS = 8;

/** The experiments in a folder: its own, if it is an experiment's or a run's, and those that a server kept. */
export class Experiments {
  private readonly views = lruCache<Promise<ExperimentView>>(CACHED_VIEWS);

  constructor(private readonly folder: string | undefined) {}

  list(): FoundExperiment[] {
    if (this.folder === undefined) return [];
    const folders = [resolve(this.folder), ...foldersIn(join(this.folder, "experiments"))];
    return folders
      .map(experimentIn)
      .filter(({ runs, waiting }) => runs.length + waiting.length > 0);
  }

  async view(name: string): Promise<ExperimentView> {
    const all = this.list();
    const found = all.findLast((each) => each.name === name || each.name === folderName(name));
    if (!found) {
      const names = all.map((each) => each.name);
      throw notFound(`There is no experiment ${show(name)}.${suggest(name, names)}`);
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
  const folders = foldersIn(folder);
  const runs = [folder, ...folders].flatMap((run) => {
    const records = join(run, "records", RECORDS_FILE);
    try {
      const { size, mtimeMs } = statSync(records);
      return [{ name: basename(run), records, size, mtimeMs }];
    } catch {
      return [];
    }
  });
  const waiting = folders
    .filter((run) => existsSync(join(run, "inputs", "batch_plan.json")))
    .map((run) => basename(run))
    .filter((name) => runs.every((run) => run.name !== name));
  const name = basename(folder);
  return { name, stamp: contentHash([name, runs, waiting]), runs, waiting };
}

// An experiment's statistics can take seconds, which no stream should wait for.

/** A thread cannot load TypeScript. This path leads to the build from both src/ and dist/. */
const THREAD_FILE = new URL("../../../dist/reporting/views/experiment-thread.js", import.meta.url);
const KEPT_MS = 60_000;

/** An idle thread is kept, because starting one takes longer than computing most views. */
let spare: { readonly thread: Worker; readonly expiry: NodeJS.Timeout } | undefined;

async function viewOnThread(found: FoundExperiment): Promise<ExperimentView> {
  const thread = takeSpare() ?? startThread();
  thread.ref();
  thread.postMessage(found);
  const [{ view, code, message }] = await once(thread, "message");
  keep(thread);
  if (view) return view;
  throw new RiglineError(code, message);
}

/** A thread ends only with an error, which `once` passes to a view that is waiting. */
function startThread(): Worker {
  const thread = new Worker(THREAD_FILE, { execArgv: [] });
  return thread.on("error", () => spare?.thread === thread && takeSpare());
}

function takeSpare(): Worker | undefined {
  const taken = spare;
  spare = undefined;
  clearTimeout(taken?.expiry);
  return taken?.thread;
}

function keep(thread: Worker): void {
  const dismiss = () => void takeSpare()?.terminate();
  dismiss();
  thread.unref();
  spare = { thread, expiry: setTimeout(dismiss, KEPT_MS).unref() };
}
