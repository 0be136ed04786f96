import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { conflict, messageOf, notFound, unavailable } from "../../core/errors.js";
import { checkState, hashState, type State } from "../state.js";

const EMPTY = hashState(new Map());

/** States on disk: a folder of read-only files for each, named by its hash. */
export class Snapshots {
  private readonly folder: string;

  constructor(data: string) {
    this.folder = join(data, "snapshots");
  }

  put(state: State): string {
    const hash = hashState(state);
    const [home, draft] = [join(this.folder, hash), join(this.folder, "draft")];
    if (existsSync(home)) return hash;
    try {
      rmSync(draft, { recursive: true, force: true });
      mkdirSync(draft, { recursive: true, mode: 0o700 });
      for (const [name, content] of state) {
        mkdirSync(dirname(join(draft, name)), { recursive: true });
        writeFileSync(join(draft, name), content, { mode: 0o444, flag: "wx", flush: true });
      }
      renameSync(draft, home);
    } catch (error) {
      throw unavailable(`Cannot write ${home}: ${messageOf(error)}`);
    }
    return hash;
  }

  /** The empty state has no file, so a copy of the folder may lack it. */
  refuseMissing(hash: string): void {
    if (hash === EMPTY || existsSync(join(this.folder, hash))) return;
    throw notFound(`The snapshot ${hash} is missing from ${this.folder}.`);
  }

  /** A copy of the caller's own, checked against its name. */
  get(hash: string): State {
    this.refuseMissing(hash);
    const home = join(this.folder, hash);
    const state = hash === EMPTY ? new Map() : readState(home);
    if (hashState(state) === hash) return state;
    throw conflict(`${home} has been changed since it was written.`);
  }
}

/** The files under a folder, or one file. */
export function readState(path: string): State {
  const state = new Map<string, Uint8Array>();
  const add = (place: string, name: string) => {
    if (!statSync(place).isDirectory()) state.set(name || basename(place), readFileSync(place));
    else
      for (const each of readdirSync(place).sort())
        add(join(place, each), name ? `${name}/${each}` : each);
  };
  try {
    add(path, "");
  } catch (error) {
    const why = existsSync(path) ? messageOf(error) : "there is no such file or folder";
    throw notFound(`Cannot read ${path}: ${why}.`);
  }
  checkState(state);
  return state;
}
