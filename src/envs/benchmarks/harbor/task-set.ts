import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf, RiglineError } from "../../../core/errors.js";
import { isFolder } from "../terminal/bubblewrap/mounts.js";
import type { HarborHost } from "./settings.js";
import { broken, type HarborTask, loadTask } from "./task.js";

const SIGNS_OF_A_TASK = ["task.toml", "instruction.md"];
/** Harbor's downloads put each task in a folder of its own, under the data set's. */
const MAX_FOLDER_DEPTH = 3;
const MAX_REASONS_SHOWN = 3;

/** The tasks in a folder, which may itself be one, and why each broken one is left out. */
export function loadTasks(folder: string, site: HarborHost) {
  if (!isFolder(folder)) throw new RiglineError("not_found", `There is no folder ${folder}.`);
  const tasks = new Map<string, HarborTask>();
  const skipped: string[] = [];
  for (const path of taskFolders(folder, MAX_FOLDER_DEPTH)) {
    try {
      const task = loadTask(path, site);
      const first = tasks.get(task.id);
      if (first) throw broken(path, `${first.folder} has the same name.`);
      tasks.set(task.id, task);
    } catch (error) {
      const isUnreadable = error instanceof Error && "syscall" in error;
      if (!(error instanceof RiglineError) && !isUnreadable) throw error;
      skipped.push(isUnreadable ? `${path}: ${messageOf(error)}.` : messageOf(error));
    }
  }
  if (tasks.size > 0) return { tasks, skipped };
  const reasons = skipped.slice(0, MAX_REASONS_SHOWN).join("\n");
  throw new RiglineError(
    "invalid_argument",
    reasons
      ? `No task in ${folder} can be used.\n${reasons}`
      : `${folder} holds no Harbor task: no folder in it has a task.toml.`,
  );
}

function taskFolders(folder: string, depth: number): string[] {
  if (SIGNS_OF_A_TASK.some((name) => existsSync(join(folder, name)))) return [folder];
  if (depth === 0) return [];
  return readdirSync(folder)
    .filter((name) => !name.startsWith("."))
    .sort()
    .map((name) => join(folder, name))
    .filter(isFolder)
    .flatMap((path) => taskFolders(path, depth - 1));
}
