import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { MEGABYTE } from "../../core/input/limits.js";
import { runInThread } from "../../envs/processes/threads.js";
import { STORE_FILE } from "../../store/data-folder.js";
import { sum } from "../../util/arrays.js";
import { type JsonFlag, printResult, withProgress } from "../output.js";

const MEASURE_MS = 200;

export function define(command: Command): void {
  command
    .description(
      "back up a data folder's database, experiments and runs, even while a server is using it",
    )
    .argument("<data>", "the data folder")
    .argument("<destination>", "a new folder, which `rigline serve --data` can use as it is")
    .action(backup);
}

async function backup(data: string, destination: string, flags: JsonFlag): Promise<void> {
  await withProgress((show) => {
    const total = megabytesIn(data);
    const timer = setInterval(() => {
      const done = Math.min(total, megabytesIn(destination));
      show({ name: "backup", done, total, unit: "megabyte" });
    }, MEASURE_MS);
    return runInThread("cli/backup-thread.js", [data, destination]).finally(() =>
      clearInterval(timer),
    );
  });
  printResult(flags, { data, destination }, `Backed up ${data} to ${destination}`);
}

/** Of the store, its log and its drafts. */
function megabytesIn(folder: string): number {
  try {
    const names = readdirSync(folder).filter((name) => name.startsWith(STORE_FILE));
    return Math.ceil(sum(names.map((name) => statSync(join(folder, name)).size)) / MEGABYTE);
  } catch {
    // The copy itself says what is wrong with a folder.
    return 0;
  }
}
