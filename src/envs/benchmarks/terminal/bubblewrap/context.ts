import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { invalidArgument } from "../../../../core/errors.js";
import { decode } from "../../tables/decode.js";
import { isWithin } from "../archive.js";
import { isFolder } from "./mounts.js";

const WILDCARDS: Readonly<Record<string, string>> = {
  "**/": "(?:.*/)?",
  "**": ".*",
  "*": "[^/]*",
  "?": "[^/]",
};

/** The files that a Dockerfile may copy: those in its folder that .dockerignore leaves. */
export class BuildContext {
  private readonly folder: string;
  private readonly rules: readonly { pattern: RegExp; ignores: boolean }[];

  constructor(folder: string) {
    this.folder = realpathSync(folder);
    const file = join(folder, ".dockerignore");
    const lines = existsSync(file) ? decode(readFileSync(file)).split("\n") : [];
    this.rules = lines
      .map((line) => line.trim())
      .filter((line) => line !== "" && !line.startsWith("#"))
      .map((line) => ({
        pattern: new RegExp(`^${expressionOf(partsOf(line.replace(/^!/, "")).join("/"))}(/|$)`),
        ignores: !line.startsWith("!"),
      }));
  }

  readonly ignores = (path: string): boolean => {
    const name = relative(this.folder, path);
    return (
      name !== "" && this.rules.findLast(({ pattern }) => pattern.test(name))?.ignores === true
    );
  };

  /** What a source of COPY stands for. As in Docker, ".." cannot leave the folder. */
  find(source: string): string[] {
    let paths = [this.folder];
    for (const part of partsOf(source)) {
      const pattern = new RegExp(`^${expressionOf(part)}$`);
      paths = paths.filter(isFolder).flatMap((folder) =>
        readdirSync(folder)
          .filter((name) => pattern.test(name))
          .sort()
          .map((name) => join(folder, name)),
      );
    }
    const found = paths.filter(
      (path) =>
        existsSync(path) &&
        isWithin(this.folder, realpathSync(path)) &&
        (isFolder(path) || !this.ignores(path)),
    );
    if (found.length > 0) return found;
    throw invalidArgument(
      `copies ${source}, which is not in its folder, or is excluded by .dockerignore.`,
    );
  }
}

function partsOf(path: string): string[] {
  return posix.resolve("/", path).split("/").filter(Boolean);
}

function expressionOf(glob: string): string {
  return glob.replace(
    /\*\*\/?|\[\^?\w[\w-]*\]|[^\w/]/g,
    (token) => WILDCARDS[token] ?? (token.length > 1 ? token : `\\${token}`),
  );
}
