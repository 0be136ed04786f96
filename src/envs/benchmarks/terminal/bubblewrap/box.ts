import {
  chmod,
  chown,
  lstat,
  mkdir,
  mkdtemp,
  readFile,
  rm,
  unlink,
  writeFile,
} from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { isWithin } from "../archive.js";
import { OWN_FOLDERS } from "./mounts.js";

const NOBODY = 65534;

/**
 * Who runs the sandboxes. A sandbox's root is this user on the host, so it must not be the real
 * root, who owns the devices that it is given.
 */
export const RUNNER = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

const FOLDERS = ["etc", "home", "mnt", "opt", "root", "run", "srv", "tmp", "var/log", "var/tmp"];
const WRITTEN = {
  passwd: "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n",
  group: "root:x:0:\nnogroup:x:65534:\n",
  hostname: "sandbox\n",
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
};
const COPIED = ["ld.so.cache", "os-release", "protocols", "services", "mime.types"];

/** A folder that only the runner can enter. */
export async function privateFolder(prefix: string): Promise<string> {
  const folder = await mkdtemp(prefix);
  await giveToRunner(folder);
  return folder;
}

/** A box holds all that a sandbox can write: its root, and beside that its own parts of /usr. */
export function placeIn(box: string, path: string): { base: string; rest: string } {
  const own = OWN_FOLDERS.find((folder) => isWithin(folder, path));
  return { base: join(box, own ? basename(own) : "root"), rest: relative(own ?? "/", path) };
}

export async function createBaseFiles(box: string): Promise<void> {
  const folders = [...FOLDERS.map((name) => `/${name}`), "/usr/local/bin", "/usr/src"];
  for (const folder of folders) await makeRealFolder(box, folder);
  const copied = await Promise.all(
    COPIED.map(async (name) => [name, await readFile(join("/etc", name)).catch(() => "")] as const),
  );
  for (const [name, content] of [...Object.entries(WRITTEN), ...copied]) {
    const path = join(placeIn(box, "/").base, "etc", name);
    await writeFile(path, content);
    await giveToRunner(path);
  }
}

/**
 * Makes each part of a path a plain folder, in place of whatever is there. A link at a mount point
 * would send the mount elsewhere. Nothing may be running in the box.
 */
export async function makeRealFolder(box: string, path: string): Promise<void> {
  const { base, rest } = placeIn(box, path);
  let folder = base;
  for (const part of ["", ...rest.split("/").filter(Boolean)]) {
    folder = join(folder, part);
    const found = await lstat(folder).catch(() => undefined);
    if (found?.isDirectory()) {
      if ((found.mode & 0o700) !== 0o700) await chmod(folder, found.mode | 0o700);
      continue;
    }
    if (found) await unlink(folder);
    await mkdir(folder);
    await giveToRunner(folder);
  }
}

/** Likewise makes a mount point for a file. */
export async function makeRealFile(box: string, path: string): Promise<void> {
  await makeRealFolder(box, dirname(path));
  const { base, rest } = placeIn(box, path);
  await rm(join(base, rest), { recursive: true, force: true });
  await writeFile(join(base, rest), "");
}

async function giveToRunner(path: string): Promise<void> {
  if (RUNNER) await chown(path, RUNNER.uid, RUNNER.gid);
}
