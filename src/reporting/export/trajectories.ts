import { Subject } from "rxjs";
import { RiglineError } from "../../core/errors.js";
import { Curricula } from "../../curriculum/curricula.js";
import { storedDefinition } from "../../curriculum/export-file.js";
import { Catalog } from "../../envs/catalog.js";
import type { PoolOptions } from "../../envs/python/pool.js";
import { RigLedger } from "../../rig-run/ledger.js";
import { type Exported, exportRun } from "../../rigger/export/run.js";
import { addRecordedWins } from "../../rigger/wins/policy-wins.js";
import { WinStore } from "../../rigger/wins/win-store.js";
import type { Monitor } from "../../util/progress.js";
import type { StoreSource } from "./sources.js";

export interface TrajectoryOptions {
  readonly python?: string;
  readonly supervision?: PoolOptions;
  readonly env?: string[];
  readonly assisted?: boolean;
}

/** What `rigline rig --export` writes, with the wins that a trainer recorded too. */
export async function exportTrajectories(
  { store, folder }: StoreSource,
  name: string,
  out: string,
  { env = [], python, supervision, assisted }: TrajectoryOptions,
  { show, warn }: Monitor,
): Promise<Exported> {
  if (storedDefinition(store, name).env.id.startsWith("callable:")) {
    const problem =
      "Exporting replays each win, but this curriculum's environment is a Python callable, which is not stored.";
    throw new RiglineError(
      "unknown_environment",
      `${problem} Use curriculum.demonstrations() in Python.`,
    );
  }
  // A folder may come from anyone, so it does not get to choose a module to run.
  const allowed = ["gym:*", ...env];
  // Whoever names a question file may read all of its columns.
  const allowedKwargs = { "qa:*": { columns: ["*"] } };
  const catalog = new Catalog({ ...supervision, allowed, allowedKwargs, python, log: { warn } });
  try {
    const curriculum = await new Curricula(catalog, store, new Subject()).get(name, {
      onlyReads: true,
    });
    const played = new RigLedger(folder, name).wins(curriculum);
    const wins = new WinStore(curriculum, played);
    await addRecordedWins(wins, curriculum, store);
    return await exportRun(curriculum, out, {
      wins,
      voice: played.findLast(({ voice }) => voice)?.voice ?? {},
      assisted,
      warn,
      onProgress: (done, total) => show({ name: "export", done, total, unit: "replay" }),
    });
  } finally {
    await catalog.close();
  }
}
