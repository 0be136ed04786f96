// Shows a fork the files of a sandbox whose processes are still running. Those processes may swap
// any path for a link to the host, so each file is reached through its parent's descriptor.
import { constants } from "node:fs";
import { type FileHandle, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../archive.js";
import { placeIn } from "./box.js";
import { ownFolders } from "./mounts.js";

export interface LiveFile {
  readonly path: string;
  readonly isFolder: boolean;
  readonly handle: FileHandle;
}

/** Linux's flag to open a path without reading it, as a socket must be opened. Node lacks it. */
const O_PATH = 0o10000000;
/** Each one costs the server a descriptor. Folders are taken first. */
const MAX_ENTRIES_PER_FOLDER = 100;
/** Programs and their loader stay as they were when the fork was made. */
const NEVER_LIVE = [
  ...["/etc/ld.so.cache", "/etc/ld.so.preload"],
  ...["/usr/local/bin", "/usr/local/sbin", "/usr/local/lib"],
];

/**
 * Opens the largest parts of a box that hold none of the fork's own mount points. A mount below a
 * shared folder would be no protection, since whoever removes its mount point detaches it.
 */
export async function openLiveFiles(
  box: string,
  mountPoints: readonly string[],
): Promise<LiveFile[]> {
  const reserved = [...mountPoints, ...NEVER_LIVE];
  const opened: LiveFile[] = [];
  const visit = async (path: string, place: string) => {
    if (reserved.includes(path)) return;
    const handle = await open(place, O_PATH | constants.O_NOFOLLOW).catch(() => undefined);
    if (!handle) return;
    const stats = await handle.stat();
    const isFolder = stats.isDirectory();
    if (!stats.isSymbolicLink() && !reserved.some((each) => isWithin(path, each))) {
      opened.push({ path, isFolder, handle });
      return;
    }
    const folder = `/proc/self/fd/${handle.fd}`;
    for (const name of isFolder ? await namesIn(folder) : [])
      await visit(join(path, name), join(folder, name));
    await handle.close();
  };
  for (const path of ["/", ...ownFolders()]) await visit(path, placeIn(box, path).base);
  return opened;
}

async function namesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return entries
    .sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()))
    .slice(0, MAX_ENTRIES_PER_FOLDER)
    .map(({ name }) => name);
}
