import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, posix, relative } from "node:path";
import { DockerfileParser, type Flag, ModifiableInstruction } from "dockerfile-ast";
import { invalid, RiglineError } from "../../../../core/errors.js";
import { isList, tryParseJson } from "../../../../core/json.js";
import { shorten } from "../../../../util/text.js";
import { decode } from "../../tables/decode.js";
import { isWithin } from "../archive.js";
import { quote, type Variables } from "../sandbox.js";
import { BASE_VARIABLES } from "./launcher.js";
import { isFolder } from "./mounts.js";

interface Copying {
  /** Paths on the host. */
  readonly sources: readonly string[];
  /** It ends in "/" where it must be a folder. */
  readonly target: string;
  readonly mode: string | undefined;
}

type BuildStep = {
  /** The file, the line and its text. */
  readonly place: string;
  readonly workdir: string;
  readonly variables: Variables;
} & ({ readonly script: string } | Copying);

export interface BuildPlan {
  readonly context: BuildContext;
  readonly steps: readonly BuildStep[];
  readonly workdir: string;
  readonly variables: Variables;
}

/** Harbor replaces CMD, and the others only describe the image. */
const IGNORED = ["CMD", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "VOLUME"];
const INSTALLS = /(^|[\s;&|(])(apt|apt-get|apk|dnf|yum)\s[^;&|]*\b(install|add|update)\b/;
const FETCHED_OR_UNPACKED = /^\w+:\/\/|^git@|\.(tar(\.\w+)?|tgz|tbz2?|txz)$/;
const WORD = /(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'\\])+|\S/g;
const WORD_PART = /\\(.)|"((?:\\.|[^"\\])*)"|'([^']*)'|\$\{[^}]*\}|\$\w+/g;
const QUOTED_PART = /\\(["\\$])|\$\{[^}]*\}|\$\w+/g;

/** Plans a Dockerfile that needs no base image and no network, or throws at the first line that does. */
export function readDockerfile(path: string): BuildPlan {
  const planner = new BuildPlanner(new BuildContext(dirname(path)));
  const text = decode(readFileSync(path), path);
  for (const instruction of DockerfileParser.parse(text).getInstructions()) {
    const flags = instruction instanceof ModifiableInstruction ? instruction.getFlags() : [];
    const rest = instruction.getArgumentsContent() ?? "";
    const text = [instruction.getInstruction(), ...flags, rest].join(" ").trim();
    const place = `${path}, line ${instruction.getRange().start.line + 1}: "${shorten(text, 80)}"`;
    try {
      // Only a here-document makes the parser join lines with their line ends kept.
      if (rest.includes("\n")) throw needsDocker("there are no here-documents");
      planner.take(instruction.getKeyword(), flags, rest, place);
    } catch (error) {
      if (!(error instanceof RiglineError)) throw error;
      throw invalid(`${place} ${error.message}`);
    }
  }
  if (!planner.hasBase) throw invalid(`${path}: it has no FROM line.`);
  return planner;
}

function needsDocker(why: string): RiglineError {
  return invalid(`needs Docker: under bubblewrap, ${why}. Start a Docker engine to use this task.`);
}

function malformed(why: string): RiglineError {
  return invalid(`is malformed: ${why}.`);
}

class BuildPlanner implements BuildPlan {
  readonly steps: BuildStep[] = [];
  workdir = "/";
  variables: Variables = {};
  hasBase = false;
  private args: Variables = {};

  constructor(readonly context: BuildContext) {}

  take(keyword: string, flags: readonly Flag[], rest: string, place: string): void {
    const add = (work: { script: string } | Copying) => {
      const variables = { ...this.args, ...this.variables };
      this.steps.push({ place, workdir: this.workdir, variables, ...work });
    };
    if (keyword === "FROM") {
      if (this.hasBase) throw needsDocker("a build can have only one stage");
      this.hasBase = true;
    } else if (keyword === "ARG") this.args = { ...this.args, ...this.assignments(rest, true) };
    else if (keyword === "ENV") this.variables = { ...this.variables, ...this.assignments(rest) };
    else if (keyword === "WORKDIR") {
      this.workdir = posix.resolve(this.workdir, this.expand(rest));
      add({ script: `mkdir -p ${quote(this.workdir)}` });
    } else if (keyword === "RUN") add({ script: scriptOf(flags, rest) });
    else if (keyword === "COPY" || keyword === "ADD") add(this.copying(keyword, flags, rest));
    else if (keyword === "USER") {
      if (!isRoot(this.expand(rest))) throw needsDocker("the only user is root");
    } else if (["ENTRYPOINT", "ONBUILD", "SHELL"].includes(keyword)) {
      throw needsDocker(`there is no ${keyword}`);
    } else if (!IGNORED.includes(keyword)) throw malformed("it starts with no known instruction");
  }

  private assignments(text: string, isArg = false): Variables {
    const words: string[] = text.match(WORD) ?? [];
    const [first = ""] = words;
    if (!isArg && !first.includes("=") && words.length > 1)
      return { [first]: this.expand(text.slice(first.length).trim()) };
    return Object.fromEntries(
      words.flatMap((word) => {
        const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
        if (name !== undefined) return [[name, this.expand(value)]];
        if (isArg) return [];
        throw malformed("expected NAME=VALUE");
      }),
    );
  }

  private copying(keyword: string, flags: readonly Flag[], rest: string): Copying {
    let mode: string | undefined;
    for (const flag of flags) {
      const [name, value] = [flag.getName(), flag.getValue() ?? ""];
      if (name === "chmod") mode = value;
      else if (name !== "link" && !(name === "chown" && isRoot(value)))
        throw needsDocker(`there is no --${name}`);
    }
    if (rest.startsWith("<<")) throw needsDocker("there are no here-documents");
    const names = (listIn(rest) ?? rest.match(WORD) ?? []).map((word) => this.expand(word));
    const last = names.pop();
    if (last === undefined || names.length === 0) throw malformed("expected sources and a target");
    if (keyword === "ADD" && names.some((name) => FETCHED_OR_UNPACKED.test(name)))
      throw needsDocker("ADD cannot download or unpack files");
    const sources = names.flatMap((name) => this.context.find(name));
    const isFolder = /(^|\/)\.?$/.test(last) || sources.length > 1;
    return { sources, target: posix.resolve(this.workdir, last) + (isFolder ? "/" : ""), mode };
  }

  /** Removes quotes and escapes, and fills in variables. The parser leaves that to the builder. */
  private expand(word: string): string {
    return word.replace(WORD_PART, (part, escaped, doubled?: string, single?: string) => {
      const inside = doubled?.replace(QUOTED_PART, (each, kept) => kept ?? this.valueOf(each));
      return escaped ?? inside ?? single ?? this.valueOf(part);
    });
  }

  private valueOf(reference: string): string {
    const [, name, sign, other = ""] = /^\$\{?(\w+)(?::([-+])([^}]*))?\}?$/.exec(reference) ?? [];
    if (name === undefined) throw needsDocker(`${reference} cannot be expanded`);
    const known = new Map(Object.entries({ ...BASE_VARIABLES, ...this.args, ...this.variables }));
    const value = known.get(name) ?? "";
    if (sign === "+") return value && this.expand(other);
    return value || this.expand(other);
  }
}

export function isRoot(user: string): boolean {
  return /^(root|0)(:(root|0))?$/.test(user);
}

function scriptOf(flags: readonly Flag[], text: string): string {
  if (flags.length > 0) throw needsDocker("RUN takes no options");
  if (/(^|[^<])<<-?["']?[A-Za-z_]/.test(text)) throw needsDocker("there are no here-documents");
  if (INSTALLS.test(text)) throw needsDocker("system packages cannot be installed");
  return `${(listIn(text) ?? ["/bin/sh", "-c", text]).map(quote).join(" ")} </dev/null`;
}

/** The words of the form ["a", "b"]. */
function listIn(text: string): string[] | undefined {
  const list = tryParseJson(text);
  return isList(list) ? list.map(String) : undefined;
}

const WILDCARDS: Readonly<Record<string, string>> = {
  "**/": "(?:.*/)?",
  "**": ".*",
  "*": "[^/]*",
  "?": "[^/]",
};

/** The files that a Dockerfile may copy: those in its folder that .dockerignore leaves. */
class BuildContext {
  private readonly folder: string;
  private readonly rules: readonly { pattern: RegExp; ignores: boolean }[];

  constructor(folder: string) {
    this.folder = realpathSync(folder);
    const file = join(folder, ".dockerignore");
    const lines = existsSync(file) ? decode(readFileSync(file), file).split("\n") : [];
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
    throw invalid(`copies ${source}, which is not in its folder, or is excluded by .dockerignore.`);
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
