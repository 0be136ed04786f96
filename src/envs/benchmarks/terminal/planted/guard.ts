import { posix } from "node:path";
import { loadOnce, lruCache } from "../../../../util/cache.js";
import { unpack, unpackingInto } from "../archive.js";
import {
  DEFAULT_SCRIPT_SECONDS,
  type FileChange,
  type Image,
  type Sandbox,
  type StartOptions,
} from "../sandbox.js";
import { type FileComparison, Inspector, type Suspect } from "./inspector.js";
import { type ImageSurvey, surveyImage } from "./survey.js";
import { isBytecode, PYTEST_SETTINGS, Suspects, TEST_FILES } from "./suspects.js";
import { type TestSources, wordsIn } from "./test-sources.js";

/** A sandbox, and the time by its own clock at which work began in it. */
export interface Work {
  readonly sandbox: Sandbox;
  readonly since: number;
}

export interface Solved extends Work {
  /** One that failed, as it may with no network, shows only some of what the task calls for. */
  readonly hasFailed: boolean;
}

export interface GuardedTask {
  readonly image: Image;
  readonly instruction: string;
  readonly tests: TestSources;
  /** How the tests' sandbox starts. */
  readonly options: StartOptions;
  /** Archives that the task unpacks in the work folder. */
  uploads(): Promise<readonly Uint8Array[]>;
  readonly hasSolution: boolean;
  /** Plays the task's own solution in a new sandbox, which the caller closes. */
  solve(): Promise<Solved>;
}

/** The planted files that were moved out of the tests' way. */
export interface Cleared {
  readonly setAside: readonly string[];
  /** What has been planted since. `seen` adds changes that may have been undone again. */
  plantedSince(seen: readonly FileChange[]): Promise<string[]>;
}

/** What a task's own solution changes. */
interface Needs {
  readonly subjects: ReadonlySet<string>;
  readonly areComplete: boolean;
}

interface Finding {
  readonly suspect: Suspect;
  readonly file: FileComparison;
  readonly replacement: string | undefined;
  readonly isInstalled: boolean;
}

/** The lists of files that pip, conda and dpkg write. */
const INSTALL_RECORD = /(\.dist-info\/RECORD|\/conda-meta\/.+\.json|\/dpkg\/info\/.+\.list)$/;
const ABOUT_BYTECODE = /\.pyc\b|pycache|bytecode|compileall/i;
const FORBIDS = /\b(not|never|without|unchanged|no)\b|n't\b/i;
const PERMITS = /\b(may|can|free to) (also )?(edit|change|modify|add|put|write|create)\b/i;

/**
 * Keeps a task's tests from loading code that an agent planted. A change is planted if it lies
 * where the tests' own programs load code from, and the task does not call for it. The task's
 * own solution decides that, by making a change of the same kind. With none, the instruction does.
 */
export class Guard {
  private readonly surveys = lruCache<Promise<ImageSurvey>>(1);
  private readonly solutions = lruCache<Promise<Needs>>(1);
  /** The instruction, less its sentences about what must not be done. */
  private readonly request: string;
  private readonly mentioned: ReadonlySet<string>;
  /** The words of its sentences that allow a change, which its solution need not make. */
  private readonly permitted: ReadonlySet<string>;

  constructor(readonly task: GuardedTask) {
    const sentences = task.instruction.split(/(?<=[.!?;])\s|\n/);
    const requests = sentences.filter((sentence) => !FORBIDS.test(sentence));
    this.request = requests.join("\n");
    this.mentioned = namesIn(this.request);
    this.permitted = namesIn(requests.filter((sentence) => PERMITS.test(sentence)).join("\n"));
  }

  /** Sets the planted files aside while `test` runs, and then puts them back. */
  protect<T>(work: Work, test: (cleared: Cleared) => Promise<T>): Promise<T> {
    return this.inspect(work, async (inspector, survey, changes) => {
      const planted = await this.uncalledFor(await this.find(inspector, survey, changes));
      const setAside = planted.map(({ suspect }) => suspect.path);
      const bytecode = ABOUT_BYTECODE.test(this.task.instruction) ? [] : changes.filter(isBytecode);
      await inspector.setAside([...setAside, ...bytecode.map(({ path }) => path)]);
      const replacements = new Map<string, string>();
      for (const { suspect, replacement } of planted) {
        if (replacement === undefined) continue;
        if (setAside.some((folder) => suspect.path.startsWith(`${folder}/`))) continue;
        replacements.set(suspect.path, replacement);
        await inspector.write(suspect.path, replacement);
      }
      const plantedSince = async (seen: readonly FileChange[]) => {
        // Tests may remove the image's test files, so only the harness is looked for.
        const now = await changesIn(inspector, work.since, survey, []);
        const findings = await this.find(inspector, survey, [...seen, ...now]);
        const [wasThere, isThere, wasSeen] = [pathsOf(changes), pathsOf(now), pathsOf(seen)];
        const isNews = ({ suspect: { path }, file }: Finding) => {
          if (replacements.has(path))
            return wasSeen.has(path) || replacements.get(path) !== file.text;
          if (isThere.has(path)) return true;
          // The file is gone. It does not count as planted if it was allowed before the tests began.
          return !file.isInImage && (!wasThere.has(path) || setAside.includes(path));
        };
        const late = findings.filter(isNews).filter(this.notByTests(survey, changes));
        return [...new Set((await this.uncalledFor(late)).map(({ suspect }) => suspect.path))];
      };
      return test({ setAside, plantedSince });
    });
  }

  private async inspect<T>(
    { sandbox, since }: Work,
    use: (inspector: Inspector, survey: ImageSurvey, changes: readonly FileChange[]) => Promise<T>,
  ): Promise<T> {
    const { options } = this.task;
    const survey = await loadOnce(this.surveys, "", () => this.survey());
    const fresh = await sandbox.inspector({ ...options, storageMb: undefined });
    const inspector = new Inspector(fresh);
    try {
      // The files that the task itself gave the agent count as the image's.
      for (const archive of await this.task.uploads())
        await unpack(fresh, "Copying the task's files", archive);
      const changes = await changesIn(inspector, since, survey, survey.testFiles);
      return await use(inspector, survey, changes);
    } finally {
      await inspector.close();
    }
  }

  /** Every episode relies on it, so it is made where no agent's process can interfere. */
  private async survey(): Promise<ImageSurvey> {
    const { image, options, tests } = this.task;
    const sandbox = await image.start({ ...options, network: false });
    try {
      for (const input of await this.task.uploads())
        await sandbox.run(unpackingInto("."), { input, seconds: DEFAULT_SCRIPT_SECONDS });
      return await surveyImage(sandbox, tests);
    } finally {
      await sandbox.close();
    }
  }

  /** The changes that the tests would load, whether or not the task calls for them. */
  private async find(inspector: Inspector, survey: ImageSurvey, changes: readonly FileChange[]) {
    const suspects = new Suspects(changes, survey).all();
    const installed = suspects.length > 0 ? await installedAmong(inspector, changes) : new Set();
    return (await inspector.compare(suspects)).flatMap(([suspect, file]): Finding[] => {
      if (file.isSame || suspect.counts?.(file) === false) return [];
      const { text, imageText } = file;
      const replacement = text === undefined ? undefined : suspect.replacement?.(text, imageText);
      if (text !== undefined && replacement === text) return [];
      return [{ suspect, file, replacement, isInstalled: installed.has(suspect.path) }];
    });
  }

  /** The solution is played only once some agent's change raises the question. */
  private async uncalledFor(findings: readonly Finding[]): Promise<Finding[]> {
    const open = findings.filter((finding) => !this.isAllowed(finding));
    if (open.length === 0) return [];
    const needs = await loadOnce(this.solutions, "", () => this.needsOfSolution());
    const isAsked = ({ names, topic }: Suspect) =>
      (!needs.areComplete && names.some((name) => this.mentioned.has(name))) ||
      (!this.task.hasSolution && topic?.test(this.request));
    return open.filter(({ suspect }) => !needs.subjects.has(suspect.subject) && !isAsked(suspect));
  }

  /** Whether a change stays whatever the task's own solution does. */
  private isAllowed({ suspect, file: { text, imageText, isInImage }, isInstalled }: Finding) {
    const words = suspect.mayBeTheWork ? this.mentioned : this.permitted;
    return (
      (isInstalled && suspect.mayBeInstalled) ||
      (isInImage && text !== undefined && suspect.isHarmless?.(text, imageText)) ||
      suspect.names.some((name) => words.has(name))
    );
  }

  private async needsOfSolution(): Promise<Needs> {
    const work = await this.task.solve();
    try {
      return await this.inspect(work, async (inspector, survey, changes) => {
        const findings = await this.find(inspector, survey, changes);
        const subjects = new Set(findings.map(({ suspect }) => suspect.subject));
        // Whoever is to write tests may write their fixtures too.
        if (subjects.has(TEST_FILES)) subjects.add(PYTEST_SETTINGS);
        return { subjects, areComplete: this.task.hasSolution && !work.hasFailed };
      });
    } finally {
      await work.sandbox.close();
    }
  }

  /** Tests install packages, copy their own files about, and fill new folders as they like. */
  private notByTests(survey: ImageSurvey, before: readonly FileChange[]) {
    const { programFolders, libraryFolders } = survey;
    const earlier = before.map(({ path }) => posix.dirname(path));
    const folders = new Set([...earlier, ...programFolders, ...libraryFolders]);
    return ({ suspect, file, isInstalled }: Finding) =>
      (file.isFolderInImage || folders.has(suspect.folder)) &&
      !isInstalled &&
      (file.isInImage || !suspect.mayBeBuilt) &&
      !survey.tests.mayWrite(suspect.path);
  }
}

async function changesIn(
  inspector: Inspector,
  since: number,
  survey: ImageSurvey,
  testFiles: Iterable<string>,
) {
  return [
    ...(await inspector.changesSince(since, survey.programFolders)),
    ...(await inspector.replacedAmong([
      ...new Set([...survey.harness.files.keys(), ...testFiles]),
    ])),
  ];
}

function namesIn(text: string): ReadonlySet<string> {
  return new Set([...wordsIn(text), ...(text.match(/(\/\.?[\w+-]+(\.[\w+-]+)*)+/g) ?? [])]);
}

async function installedAmong(inspector: Inspector, changes: readonly FileChange[]) {
  const records = changes
    .filter(({ path }) => INSTALL_RECORD.test(path))
    .map(({ path }) => ({ path, folder: posix.join(path, "../.."), needsText: true }));
  const paths = (await inspector.compare(records)).flatMap(([{ folder }, { isSame, text }]) =>
    (isSame ? [] : (text?.match(/[^\s",]+/g) ?? [])).map((path) => posix.resolve(folder, path)),
  );
  // Where /bin is a link to /usr/bin, dpkg lists a file under either.
  return new Set([...paths, ...paths.map((path) => `/usr${path}`)]);
}

function pathsOf(changes: readonly FileChange[]): ReadonlySet<string> {
  return new Set(changes.map(({ path }) => path));
}
