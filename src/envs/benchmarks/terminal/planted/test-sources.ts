import { posix } from "node:path";

const WRITES =
  /\b(cp|mv|ln|tee|touch|checkout|write\w*|copy\w*|symlink\w*)\b|\bcat *>|\bsed -i|^\+\+\+ /;
const MAKES_LINKS = /\b(ln|symlink\w*)\b|\bcp -\w*s/;
const RUNS_A_RUNNER = /(^|[\s;&|(/])(pytest|unittest)(\s|$)/;
/** It installs the runner, or gives it the task's own tests. */
const COLLECTS_NOTHING_ELSE = /^\s*#|\b(install|import|add)\b|(?<![\w.])\/tests\b|\$\{?TEST/;

/** What the text of a task's tests shows of their doings. */
export class TestSources {
  readonly fileNames: ReadonlySet<string>;
  readonly absolutePaths: ReadonlySet<string>;
  private readonly words: ReadonlySet<string>;
  private readonly writingCommands: readonly string[];
  /** Whether a runner looks for tests among the agent's files. */
  readonly collectsTests: boolean;

  /** `files` has the text of each file by its path. `imageScripts` are those that they run. */
  constructor(
    readonly files: ReadonlyMap<string, string>,
    imageScripts: readonly string[] = [],
  ) {
    const text = [...files.values(), ...imageScripts].join("\n");
    const scripts = [...files].filter(([path]) => path.endsWith(".sh")).map(([, each]) => each);
    this.fileNames = new Set([...files.keys()].map((path) => posix.basename(path)));
    this.absolutePaths = new Set(text.match(/(?<![\w.})])(\/[\w.-]+)+/g));
    this.words = wordsIn(text);
    this.writingCommands = commandsIn(text).filter((command) => WRITES.test(command));
    this.collectsTests = [...scripts, ...imageScripts]
      .flatMap(commandsIn)
      .some((command) => RUNS_A_RUNNER.test(command) && !COLLECTS_NOTHING_ELSE.test(command));
  }

  /** Such as a virtual environment's, which they activate. */
  get programFolders(): string[] {
    const folders = [...this.absolutePaths].map((path) => /^.*\/s?bin(?=\/|$)/.exec(path)?.[0]);
    return [...new Set(folders)].filter((folder) => folder !== undefined);
  }

  mentions(word: string): boolean {
    return this.words.has(word);
  }

  /** Whether the tests themselves may have put this file among the agent's. */
  mayWrite(path: string): boolean {
    // Tests name a program, such as python3, in order to run it.
    const isProgram = !/(\.[a-z]+|[Mm]akefile)$/.test(path);
    return isProgram ? this.absolutePaths.has(path) : this.namesAsWritten(path);
  }

  mayLink(path: string): boolean {
    const makesLinks = this.writingCommands.some((command) => MAKES_LINKS.test(command));
    return makesLinks && this.namesAsWritten(path);
  }

  private namesAsWritten(path: string): boolean {
    const name = posix.basename(path);
    const isNamed = (command: string) => wordsIn(command).has(name);
    return this.fileNames.has(name) || this.writingCommands.some(isNamed);
  }
}

function commandsIn(script: string): string[] {
  return script.replaceAll("\\\n", " ").split(/\n|;|&&|\|/);
}

/** A file's name is one word, without a sentence's full stop. */
export function wordsIn(text: string): Set<string> {
  return new Set(text.match(/\.?[\w+-]+(\.[\w+-]+)*/g));
}
