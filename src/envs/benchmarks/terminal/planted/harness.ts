// The files outside the tests' own folder that decide how the tests run: the image's scripts, and
// the settings of runners such as make and npm.
import { posix } from "node:path";
import { isObject, tryParseJson } from "../../../../core/json.js";
import {
  commandsOf,
  optionIn,
  type ShellCommand,
  subprocessesOf,
  withNoLastCommand,
} from "./commands.js";
import type { Found } from "./inspector.js";
import { includesOf, onlyExtendsBuild, recipesFor } from "./makefile.js";
import { withImageTestScripts, withOnlyInstallSettings } from "./settings-files.js";

/** Gives the text of one of the image's files, if there is such a file. */
export type ImageFileReader = (path: string) => Promise<string | undefined>;

/** Files that a runner reads unasked, by a pattern for the command that starts it. */
const RUNNER_SETTINGS: readonly [runner: RegExp, files: RegExp][] = [
  [/^(npm|pnpm|yarn)\b/, /\/(\.yarnrc(\.yml)?|\.pnpmfile\.cjs)$/],
  [/^jest\b/, /\/jest\.config\.\w+$/],
  [/^vitest\b/, /\/vitest\.(config|workspace)\.\w+$/],
  [/^mocha\b/, /\/\.mocharc\.\w+$/],
  [/^cargo test\b/, /\/\.cargo\/config(\.toml)?$/],
  [/^go test\b/, /\/\.config\/go\/env$/],
  [/^(python\S* -m )?tox\b/, /\/tox\.(ini|toml)$/],
];
const JAVASCRIPT_RUNNER = /^(jest|vitest|mocha|node .*--test)\b/;
const INTERPRETER = /^(source|\.|(ba|da|z)?sh|python[\d.]*|node|ruby|perl)$/;
const NAMED_AS_TESTS = /(^|[\W_]|run)tests?([\W_]|$)|^(check|verify|grader?|judge)(\.\w+)?$/;
const RUNS_TESTS = /\b(pytest|unittest|(make|npm|cargo|go) test)\b|(?<![\w.])\/tests\b/;
const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];

export function isNamedAsTests(name: string): boolean {
  return NAMED_AS_TESTS.test(name);
}

export class TestHarness {
  /** The shell scripts that the tests run from the image, among them make's and npm's. */
  readonly scripts = new Map<string, string>();
  readonly files = new Map<string, NonNullable<Found>>();
  /** Where the tests' commands run. */
  readonly folders = new Set<string>();
  /** Whether the tests start a runner other than Python's, and whether one is for JavaScript. */
  hasRunner = false;
  usesNodeModules = false;
  private readonly settings = new Map<RegExp, string>();
  private readonly packageScripts = new Set<string>();

  /** `sources` are the tests' own files. */
  static async of(sources: ReadonlyMap<string, string>, workdir: string, read: ImageFileReader) {
    const harness = new TestHarness(read);
    for (const [path, text] of sources) {
      if (/\.(patch|diff)$/.test(path)) continue;
      const shell = path.endsWith(".py") ? subprocessesOf(text) : text;
      const script = path.endsWith("/test.sh") ? shell : withNoLastCommand(shell);
      for (const command of commandsOf(script, "/tests/test.sh", workdir))
        await harness.add(command);
    }
    return harness;
  }

  private constructor(private readonly read: ImageFileReader) {}

  suspect(path: string): Found {
    if (this.files.has(path)) return this.files.get(path);
    if (this.usesNodeModules && /\/\.?npmrc$/.test(path))
      return { subject: "npm's settings", needsText: true, replacement: withOnlyInstallSettings };
    const [, subject] = [...this.settings].find(([files]) => files.test(path)) ?? [];
    return subject === undefined ? undefined : { subject };
  }

  private async add(command: ShellCommand): Promise<void> {
    const { name, args, folder } = command;
    const line = [name, ...args].join(" ");
    this.folders.add(folder);
    if (/^g?make$/.test(name)) return this.addMake(command);
    if (/^(npm|pnpm|yarn)$/.test(name) && !(await this.addPackageScript(command))) return;
    if (JAVASCRIPT_RUNNER.test(line)) this.addPackage(folder, false);
    for (const [runner, files] of RUNNER_SETTINGS) {
      if (!runner.test(line)) continue;
      this.settings.set(files, `the settings of ${name}`);
      this.hasRunner = true;
    }
    await this.addScript(command);
  }

  private async follow(key: string, script: string, file: string, folder: string): Promise<void> {
    if (this.scripts.has(key)) return;
    this.scripts.set(key, script);
    for (const command of commandsOf(script, file, folder)) await this.add(command);
  }

  /** A program whose output the tests go on to check is the agent's to change. */
  private async addScript({ name, program, args, folder, isLast }: ShellCommand): Promise<void> {
    const isInterpreted = INTERPRETER.test(name);
    const file = isInterpreted ? args.find((arg) => /^(?!-)|^-[cm]$/.test(arg)) : program;
    if (!file || !(isInterpreted || file.includes("/"))) return;
    const path = posix.resolve(folder, file);
    const text = await this.read(path);
    if (text === undefined) return;
    const isSourced = name === "source" || name === ".";
    const isCertain = isSourced || isNamedAsTests(posix.basename(path)) || RUNS_TESTS.test(text);
    if (!isCertain && !isLast) return;
    if (isCertain || !this.files.has(path))
      this.files.set(path, { subject: path, ...doubt(!isCertain) });
    const isShell = isSourced || /sh$/.test(name) || /^#!.*sh\b/.test(text);
    // A file that is sourced from elsewhere, such as conda's, says nothing about the tests.
    if (isCertain && (!isSourced || RUNS_TESTS.test(text) || path.startsWith(folder)))
      await this.follow(path, isShell ? text : subprocessesOf(text), path, folder);
  }

  private async addMake(command: ShellCommand): Promise<void> {
    const directory = optionIn(command.args, /^(-C|--directory)$/);
    const { value: file, rest } = optionIn(directory.rest, /^(-f|--file)$/);
    const folder = posix.resolve(command.folder, directory.value ?? ".");
    const inFolder = (name: string) => posix.resolve(folder, name);
    const paths = (file ? [file] : MAKEFILES).map(inFolder);
    let text: string | undefined;
    for (const path of paths) text ??= await this.read(path);
    const included = includesOf(text ?? "").map(inFolder);
    for (const path of included) text += `\n${(await this.read(path)) ?? ""}`;
    const goals = rest.filter((arg) => /^[a-z_][\w./-]*$/i.test(arg));
    const recipes = recipesFor(text ?? "", goals);
    const isCertain = [...recipes].some(
      ([target, recipe]) => isNamedAsTests(target) || RUNS_TESTS.test(recipe),
    );
    if (!isCertain && !command.isLast) return;
    this.hasRunner ||= isCertain;
    const subject = `the Makefile in ${folder}`;
    const common = { subject, needsText: true, isHarmless: onlyExtendsBuild };
    for (const path of [...paths, ...included.filter((each) => !each.endsWith(".d"))])
      this.files.set(path, { ...common, ...doubt(!isCertain || text === undefined) });
    for (const [target, recipe] of recipes) {
      const path = inFolder(target);
      // Make skips a target that is already there, and builds one that was set aside.
      if (!/[.$%]/.test(target) && !this.files.has(path)) {
        const writes = new RegExp(`\\$@|(-o|>|touch|mkdir|-p) *${target.replace(/\W/g, ".")}\\b`);
        const mayBeBuilt = !isNamedAsTests(target) || recipe.trim() === "" || writes.test(recipe);
        this.files.set(path, { subject: path, counts: ({ isInImage }) => !isInImage, mayBeBuilt });
      }
      // Each line has a shell of its own.
      const lines = recipe.replace(/^(?=.)/gm, () => `cd ${folder}; `);
      const script = isNamedAsTests(target) ? lines : withNoLastCommand(lines);
      if (isCertain) await this.follow(`${path}:`, script, path, folder);
    }
  }

  /** Gives false for a command that is no part of the tests, such as `npm install`. */
  private async addPackageScript(command: ShellCommand): Promise<boolean> {
    const { value = ".", rest } = optionIn(command.args, /^(--prefix|--cwd|-C)$/);
    const folder = posix.resolve(command.folder, value);
    const [word = ""] = rest.filter((arg) => !/^(-|run(-script)?$)/.test(arg));
    const name = word === "t" ? "test" : word;
    const path = posix.join(folder, "package.json");
    const manifest = tryParseJson((await this.read(path)) ?? "");
    const scripts = isObject(manifest) && isObject(manifest.scripts) ? manifest.scripts : {};
    const isKnown = typeof scripts[name] === "string";
    const isCertain = isNamedAsTests(name) || RUNS_TESTS.test(String(scripts[name]));
    if (!isCertain && !(isKnown && command.isLast)) return false;
    this.addPackage(folder, !isCertain || !isKnown);
    for (const each of [`pre${name}`, name, `post${name}`]) {
      this.packageScripts.add(each);
      const script = scripts[each];
      if (typeof script !== "string") continue;
      const text = each === name ? script : withNoLastCommand(script);
      await this.follow(`${path}:${each}`, text, path, folder);
    }
    return true;
  }

  private addPackage(folder: string, isInDoubt: boolean): void {
    const path = posix.join(folder, "package.json");
    this.hasRunner = this.usesNodeModules = true;
    if (this.files.has(path)) return;
    this.files.set(path, {
      subject: `the tests' part of ${path}`,
      needsText: true,
      replacement: (text, imageText) => withImageTestScripts(text, imageText, this.packageScripts),
      ...doubt(isInDoubt),
    });
  }
}

/** For a file that may be the program under test. With no solution to tell, it is left alone. */
function doubt(mayBeTheWork: boolean) {
  return mayBeTheWork ? { mayBeTheWork, topic: /^/ } : {};
}
