import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { isWithin } from "../archive.js";

/** The host's programs and libraries, which every sandbox sees read-only. */
const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/** The parts of /etc without which those programs fail. They hold nothing about the site. */
const SYSTEM_SETTINGS = /^(alternatives|fonts|perl|java(-.*)?|python3.*)$/;
/** Where sites and Dockerfiles put their own things. Each sandbox has its own, empty at first. */
export const OWN_FOLDERS = ["/usr/local", "/usr/src"];

/** For the whole process, since one environment's sandboxes must not see another's tasks. */
const secrets = new Set<string>();

/** Covers a file or folder, should it lie in a part of the host that sandboxes see. */
export function hideFromSandboxes(path: string): void {
  secrets.add(resolve(path));
}

export function systemFolders(): string[] {
  const settings = readdirSync("/etc").filter((name) => SYSTEM_SETTINGS.test(name));
  return [...SYSTEM, ...settings.map((name) => join("/etc", name))].filter(isFolder);
}

export function ownFolders(): string[] {
  return OWN_FOLDERS.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
}

/** Bubblewrap's arguments that show these folders of the host, less its secrets. */
export function showing(folders: readonly string[]): string[] {
  const hidden = [homedir(), tmpdir(), ...secrets]
    .filter((path) => existsSync(path))
    .map((path) => realpathSync(path))
    // One that lies in another must be covered while it can still be reached.
    .sort((a, b) => b.length - a.length);
  return folders.flatMap((folder) => {
    const real = realpathSync(folder);
    const covers = hidden
      .filter((path) => isWithin(real, path))
      .flatMap((path) => {
        const place = join(folder, relative(real, path));
        return isFolder(path)
          ? ["--tmpfs", place, "--remount-ro", place]
          : ["--ro-bind", "/dev/null", place];
      });
    return ["--ro-bind", real, folder, ...covers];
  });
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}
