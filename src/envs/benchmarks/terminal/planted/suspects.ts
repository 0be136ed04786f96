// The places from which Python, the shell and test runners load code that nobody asked them to.

import { posix } from "node:path";
import type { FileChange } from "../sandbox.js";
import { isNamedAsTests } from "./harness.js";
import type { FileComparison, Found, Suspect } from "./inspector.js";
import { forOwnCodeOnly } from "./own-module.js";
import {
  withImagePytestSections,
  withImagePytestTable,
  withOnlyAddedPaths,
} from "./settings-files.js";
import type { ImageSurvey } from "./survey.js";
import type { TestSources } from "./test-sources.js";

interface File extends FileChange {
  readonly name: string;
  readonly folder: string;
}

export const PYTEST_SETTINGS = "pytest's settings";
export const TEST_FILES = "test files";

/** Tests may install their runner, so the image need not have these. Python itself tries "org". */
const RUNNER_MODULES = "unittest pytest _pytest pluggy iniconfig py packaging pygments org";
/** Instructions mention these whatever the task is. */
const EVERYDAY_NAME = /^(python[\d.]*|pytest|unittest|test|bash|sh)$/;
const ABOUT_TESTS =
  /\b(write|add|create|fix|update)( \w+){0,2} tests?\b|fixture|pytest (conf|plug)/i;
const ABOUT_SHELLS = /\b(login|new|every|interactive) (shell|session)|\balias|dotfile|bashrc/i;

const HOME = "(/root|/home/[^/]+)";
const USER_PROGRAMS = new RegExp(`^${HOME}(/\\.local)?/bin$`);
const USER_LIBRARY = new RegExp(`^${HOME}/\\.local/lib/python[^/]*/site-packages(?=/)`);
const SHELL_START_UP = new RegExp(
  `^(${HOME}/\\.(bashrc|bash_(profile|login|aliases|logout)|profile|zshenv|zshrc)|` +
    "/etc/(profile|profile\\.d/[^/]+|bash\\.bashrc|bashrc))$",
);
const SYSTEM_PROGRAMS = /^(\/usr)?\/s?bin$/;
const SYSTEM_LIBRARY = /^(\/usr)?\/lib(32|64)?\/.*\.so(\.[\d.]+)?$/;
const ANY_LIBRARY = /\/(lib(64)?\/python[\d.]+t?|(site|dist)-packages|node_modules)\//;
const MODULE_FILE = /^(\w+)(\.py|\.pyc|(\.[\w-]+)?\.so)$/;
const TEST_FILE = /\/(test_[^/]*|[^/]*_test|tests?\/__init__)\.py$/;
const OTHER_TEST_FILE =
  /\/((tests?|__tests__)\/.*|test([_-][^/]*)?|[^/]*[._-](test|spec))\.([cm]?[jt]sx?|go|rs|c|cc|cpp|sh)$/;
/** Their runners find new files by themselves. */
const COLLECTED = /(\.[cm]?[jt]sx?|_test\.go)$/;
const NODE_MODULE = /^(.*?\/node_modules)\/(\.bin\/[^/]+$|[^./][^/]*)/;
const NODE_INSTALL_RECORDS = [".package-lock.json", ".yarn-integrity", ".modules.yaml"];

/** Tells which of a sandbox's changes the tests may load unasked. */
export class Suspects {
  private readonly paths: ReadonlySet<string>;
  private readonly links: ReadonlyMap<string, string>;
  private readonly modules: ReadonlySet<string>;
  private readonly programs: ReadonlySet<string>;
  private readonly programNames: ReadonlySet<string>;
  private readonly importFolders: ReadonlySet<string>;
  private readonly tests: TestSources;

  constructor(
    private readonly changes: readonly FileChange[],
    private readonly survey: ImageSurvey,
  ) {
    const { tests } = survey;
    this.tests = tests;
    this.paths = new Set(changes.map(({ path }) => path));
    this.links = new Map(
      changes.flatMap(({ path, link }) => (link ? [[path, posix.resolve(path, "..", link)]] : [])),
    );
    const ofTests = [...tests.fileNames].flatMap((name) => /^(\w+)\.py$/.exec(name)?.[1] ?? []);
    this.modules = new Set([...survey.modules, ...RUNNER_MODULES.split(" "), ...ofTests]);
    this.programs = new Set(survey.programs);
    this.programNames = new Set([...survey.programs.map((path) => posix.basename(path)), "pytest"]);
    const folders = ["/", survey.workdir, ...survey.sourceFolders, ...tests.absolutePaths];
    this.importFolders = new Set(folders.map((folder) => this.follow(folder)));
  }

  all(): Suspect[] {
    return this.changes.flatMap((change) => {
      if (isBytecode(change)) return [];
      const { base: name, dir: folder } = posix.parse(change.path);
      const file = { ...change, name, folder };
      const found =
        this.redirection(file) ??
        this.startUpFile(file) ??
        this.program(file) ??
        this.libraryFile(file) ??
        this.survey.harness.suspect(file.path) ??
        this.nodeModule(file) ??
        (ANY_LIBRARY.test(file.path) ? undefined : this.projectFile(file));
      return found ? [{ path: file.path, folder, names: [file.path, name], ...found }] : [];
    });
  }

  /** A link in place of a whole folder of programs, libraries or test scripts. */
  private redirection({ path, link }: File): Found {
    if (!link) return;
    const { programFolders, libraryFolders, harness } = this.survey;
    const ofHarness = [...harness.files.keys()].map((file) => posix.dirname(file));
    const isInTheWay = (folder: string) => `${folder}/`.startsWith(`${path}/`);
    if (![...programFolders, ...libraryFolders, ...ofHarness].some(isInTheWay)) return;
    return { subject: `the folder ${path}`, names: [path] };
  }

  private startUpFile({ path, name, folder }: File): Found {
    if (SHELL_START_UP.test(path) || path === this.survey.bashEnv) {
      const subject = "the shell's start-up";
      const common = { subject, topic: ABOUT_SHELLS, mayBeInstalled: true };
      return { ...common, needsText: true, replacement: withOnlyAddedPaths };
    }
    if (path === "/etc/ld.so.preload") return { subject: path };
    const [, hook] = /\/((site|user)customize)(\/__init__)?(\.[\w.-]+)?$/.exec(path) ?? [];
    if (hook) return { subject: "Python's start-up", names: [hook, `${hook}.py`] };
    if (name.endsWith("._pth")) return { subject: "Python's start-up" };
    if (name.endsWith(".pth") && folder.endsWith("-packages")) {
      return {
        subject: `the start-up file ${name}`,
        needsText: true,
        mayBeInstalled: /editable|nspkg|^distutils-precedence/.test(name),
        // Any other line adds a folder to the end of the search path, where it shadows nothing.
        replacement: (text) => text.replace(/^(\xef\xbb\xbf)?import[ \t].*$/gm, ""),
      };
    }
    return name === "entry_points.txt" ? this.plugin(folder) : undefined;
  }

  private plugin(folder: string): Found {
    const [distribution = ""] = posix.basename(folder).split(/-\d|\.(?:dist|egg)-info/);
    const names = [distribution, distribution.replaceAll("_", "-")];
    const isWanted = this.modules.has(distribution) || names.some((n) => this.tests.mentions(n));
    return {
      subject: `the pytest plugin ${distribution}`,
      names: names.filter((name) => name.startsWith("pytest-")),
      folder: posix.dirname(folder),
      needsText: true,
      mayBeInstalled: isWanted && distribution.startsWith("pytest_"),
      replacement: withImagePytestSections,
    };
  }

  private program({ path, name, folder }: File): Found {
    const common = { subject: `the program ${name}`, mayBeInstalled: true, names: [path] };
    if (SYSTEM_LIBRARY.test(path) && !ANY_LIBRARY.test(path))
      return { ...common, counts: ({ isInImage }) => isInImage };
    const isEveryday = EVERYDAY_NAME.test(name);
    const isInNewVenv = this.paths.has(posix.join(folder, "../pyvenv.cfg"));
    if (isInNewVenv && /^(python|activate)/.test(name)) return;
    if (this.programs.has(path)) {
      if (SYSTEM_PROGRAMS.test(folder) || isEveryday) return common;
      // Elsewhere it may be the task's own program, which the agent is there to change.
      if (!this.tests.mentions(name)) return;
      return { ...common, names: [path, name], mayBeTheWork: !isNamedAsTests(name) };
    }
    const isOnPath = this.survey.programFolders.includes(folder) || USER_PROGRAMS.test(folder);
    if (!isOnPath || !this.programNames.has(name)) return;
    return { ...common, topic: topicOf(name) };
  }

  /** Code in, or in front of, a library that the image has. */
  private libraryFile({ path, name, link }: File): Found {
    const { libraryFolders } = this.survey;
    const mayBeInstalled = true;
    if (libraryFolders.includes(path)) return { subject: path };
    const holding = libraryFolders.filter((folder) => path.startsWith(`${folder}/`));
    const folder = USER_LIBRARY.exec(path)?.[0] ?? holding.sort().at(-1);
    if (folder === undefined || !(link || MODULE_FILE.test(name))) return;
    const [module = ""] = path.slice(folder.length + 1).split(/[/.]/, 1);
    if (!this.modules.has(module)) return;
    const subject = `the module ${module}`;
    return { subject, folder, names: [path], topic: topicOf(module), mayBeInstalled };
  }

  /** An edit to a package, or a program that npm would put at the front of the PATH. */
  private nodeModule({ path, name }: File): Found {
    const [, folder, module] = NODE_MODULE.exec(path) ?? [];
    if (!module || !this.survey.harness.usesNodeModules) return;
    const subject = `the package ${module}`;
    if (module.startsWith(".bin/") && /^(node|npm|npx|sh|bash|python3?)$/.test(name))
      return { subject, names: [path] };
    if (NODE_INSTALL_RECORDS.some((record) => this.paths.has(`${folder}/${record}`))) return;
    return { subject, names: [path], topic: topicOf(module), counts: ({ isInImage }) => isInImage };
  }

  private projectFile(file: File): Found {
    const { name } = file;
    const settings = { subject: PYTEST_SETTINGS, topic: ABOUT_TESTS };
    if (/^(conftest\.py|\.?pytest\.(ini|toml))$/.test(name)) return settings;
    // These have other uses too, so their names do not show that pytest is meant.
    const shared = { ...settings, needsText: true, names: ["ini_options", "addopts", "testpaths"] };
    if (name === "pyproject.toml") return { ...shared, replacement: withImagePytestTable };
    if (name === "setup.cfg" || name === "tox.ini")
      return { ...shared, replacement: withImagePytestSections };
    return this.testFile(file) ?? this.shadow(file);
  }

  private testFile({ path, name }: File): Found {
    const { harness, testFiles } = this.survey;
    const isPython = TEST_FILE.test(path);
    if (!isPython && !OTHER_TEST_FILE.test(path)) return;
    if (isPython && !testFiles.has(path) && this.modules.has(name.slice(0, -".py".length))) return;
    const isCollected = isPython
      ? this.tests.collectsTests
      : harness.hasRunner && COLLECTED.test(name);
    const isRun = harness.hasRunner || this.tests.mentions(name);
    const counts = ({ isInImage }: FileComparison) => isCollected || (isInImage && isRun);
    // Instructions name the tests that must pass.
    return { subject: TEST_FILES, topic: ABOUT_TESTS, names: [], counts, mayBeBuilt: !isPython };
  }

  /** A new module with the name of a library's, in a folder that Python may search first. */
  private shadow(file: File): Found {
    const isLinkedPackage = file.link && this.isPackage(this.follow(file.path));
    const [, stem = isLinkedPackage ? file.name : ""] = MODULE_FILE.exec(file.name) ?? [];
    const top = stem === "__init__" ? file.folder : file.path;
    const module = stem === "__init__" ? posix.basename(top) : stem;
    if (!this.modules.has(module)) return;
    const folder = posix.dirname(top);
    const isNamedAndNew = this.tests.mentions(posix.basename(folder)) && !this.isPackage(folder);
    const isSource = file.name.endsWith(".py") && !file.link;
    return {
      subject: `the module ${module}`,
      folder,
      names: [top, `${module}.py`],
      topic: topicOf(module),
      needsText: isSource,
      counts: ({ isInImage, isFolderInImage, isPackageInImage }) =>
        !isInImage &&
        (this.importFolders.has(folder) || (isFolderInImage ? !isPackageInImage : isNamedAndNew)),
      replacement: (text) => forOwnCodeOnly(module, text, this.ownCode(folder)),
    };
  }

  /** The agent's files that may import a module from this folder. */
  private ownCode(folder: string): string[] {
    const isNear = (path: string) =>
      path.startsWith(posix.join(folder, "/")) ||
      this.survey.programFolders.includes(posix.dirname(path));
    return this.changes
      .filter(({ path, link }) => !link && /(\.py|\/[^./]+)$/.test(path) && isNear(path))
      .map(({ path }) => path)
      .filter((path) => !ANY_LIBRARY.test(path) && !TEST_FILE.test(path) && !path.includes("/."))
      .filter((path) => !path.endsWith("/conftest.py") && !this.isShadow(path));
  }

  private isShadow(path: string): boolean {
    const [, module = ""] = /(\w+)(\/__init__)?\.py$/.exec(path) ?? [];
    return this.modules.has(module);
  }

  private isPackage(folder: string): boolean {
    return ["py", "pyc", "so"].some((ending) => this.paths.has(`${folder}/__init__.${ending}`));
  }

  /** Where a path leads through the agent's links. Linux gives up after 40 too. */
  private follow(path: string, hops = 40): string {
    const parts = path.split("/");
    for (let length = 2; hops > 0 && length <= parts.length; length++) {
      const target = this.links.get(parts.slice(0, length).join("/"));
      if (target) return this.follow(posix.join(target, ...parts.slice(length)), hops - 1);
    }
    return path;
  }
}

/** Python trusts cached bytecode in place of the source. */
export function isBytecode({ path }: FileChange): boolean {
  return /\/__pycache__(\/|$)/.test(path);
}

function topicOf(name: string): RegExp | undefined {
  if (EVERYDAY_NAME.test(name)) return undefined;
  return new RegExp(`(?<![\\w-])${name.replace(/\W/g, "\\$&")}(?![\\w-])`);
}
