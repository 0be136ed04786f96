import { type FSWatcher, lstatSync, readlinkSync, watch } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { tryOrUndefined } from "../../../../core/errors.js";
import type { FileChange } from "../sandbox.js";
import { placeIn } from "./box.js";
import { ownFolders } from "./mounts.js";

/** The kernel limits a user's watches. Folders near the root are watched first. */
const MAX_FOLDERS = 2000;
/** Events are read on the server's thread, which a process must not be able to keep busy. */
const MAX_EVENTS = 100_000;

/** Notes each path that changes in a box, however briefly, until the result is called. */
export async function watchBox(box: string): Promise<() => FileChange[]> {
  const changes = new Map<string, FileChange>();
  const watchers: FSWatcher[] = [];
  let events = 0;
  let isStopped = false;

  const placeOf = (path: string) => {
    const { base, rest } = placeIn(box, path);
    return join(base, rest);
  };
  const stop = () => {
    isStopped = true;
    for (const watcher of watchers) watcher.close();
    return [...changes.values()];
  };
  const note = (path: string) => {
    const place = placeOf(path);
    const stats = tryOrUndefined(() => lstatSync(place));
    const link = stats?.isSymbolicLink() ? tryOrUndefined(() => readlinkSync(place)) : undefined;
    changes.set(path, { path, link: link ?? changes.get(path)?.link });
    return stats?.isDirectory();
  };
  const hear = (path: string, event: string) => {
    if (++events > MAX_EVENTS) return void stop();
    if (event === "change" && changes.has(path)) return;
    if (note(path) && event === "rename") void watchFolders([path], true);
  };
  const watchFolders = async (waiting: string[], areNew: boolean) => {
    for (const folder of waiting) {
      if (isStopped || watchers.length >= MAX_FOLDERS) return;
      try {
        const watcher = watch(placeOf(folder), (event, name) => {
          if (name) hear(join(folder, name), event);
        });
        watchers.push(watcher.on("error", () => {}));
        for (const entry of await readdir(placeOf(folder), { withFileTypes: true })) {
          if (entry.isDirectory()) waiting.push(join(folder, entry.name));
          else if (areNew) hear(join(folder, entry.name), "rename");
        }
      } catch {
        // It is gone already, or closed to us. What stays in it is found after the tests.
      }
    }
  };
  await watchFolders(["/", ...ownFolders()], false);
  return stop;
}
