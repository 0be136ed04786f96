import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { packTar, type TarEntry } from "modern-tar";
import { invalid } from "../../../core/errors.js";
import { quote, runOrThrow, type Sandbox } from "./sandbox.js";

export interface PackOptions {
  /** Links are followed, and must stay within this folder. Without it, they stay links. */
  readonly followWithin?: string;
  /** What a skipped folder holds is still asked about. */
  readonly skips?: (path: string) => boolean;
  /** What an omitted folder holds is omitted with it. */
  readonly omits?: (path: string) => boolean;
  readonly edit?: (path: string, bytes: Buffer) => Uint8Array;
}

export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}

/** Unpacks the archive on stdin. */
export function unpackingInto(folder: string): string {
  return `mkdir -p ${quote(folder)} && tar -xof - -C ${quote(folder)}`;
}

/** Unpacks an archive in the sandbox's work folder. `what` names the work in an error. */
export function unpack(sandbox: Sandbox, what: string, archive: Uint8Array): Promise<Buffer> {
  return runOrThrow(sandbox, what, unpackingInto("."), { input: archive });
}

/** A tar archive of folders' contents, and of files. A later one's files replace an earlier one's. */
export function pack(paths: readonly string[], options: PackOptions = {}): Promise<Uint8Array> {
  return packTar(
    paths.flatMap((path) =>
      lstatSync(realpathSync(path)).isDirectory()
        ? childrenOf(path, "", options)
        : entriesOf(realpathSync(path), path.slice(path.lastIndexOf(sep) + 1), options),
    ),
  );
}

function childrenOf(folder: string, prefix: string, options: PackOptions): TarEntry[] {
  return readdirSync(folder)
    .sort()
    .flatMap((name) => entriesOf(join(folder, name), prefix + name, options));
}

function entriesOf(path: string, name: string, options: PackOptions): TarEntry[] {
  const { followWithin, skips, omits, edit } = options;
  if (omits?.(path)) return [];
  const real = followWithin === undefined ? path : realpathSync(path);
  if (followWithin !== undefined && !isWithin(realpathSync(followWithin), real))
    throw invalid(`${path}: this link leads out of the task's folder.`);
  const stats = lstatSync(real);
  const header = { name, size: 0, mode: stats.mode & 0o777, mtime: stats.mtime };
  if (stats.isDirectory()) {
    const own = skips?.(path) ? [] : [{ header: { ...header, type: "directory" as const } }];
    return [...own, ...childrenOf(path, `${name}/`, options)];
  }
  if (skips?.(path)) return [];
  if (stats.isSymbolicLink())
    return [{ header: { ...header, type: "symlink", linkname: readlinkSync(path) } }];
  if (!stats.isFile()) return [];
  const bytes = readFileSync(real);
  const body = edit?.(path, bytes) ?? bytes;
  return [{ header: { ...header, type: "file", size: body.length }, body }];
}
