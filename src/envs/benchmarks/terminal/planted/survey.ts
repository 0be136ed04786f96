import { quote, type Sandbox } from "../sandbox.js";
import { TestHarness } from "./harness.js";
import { ask } from "./inspector.js";
import { TestSources } from "./test-sources.js";

/** Where an image's programs look for code, and what they find there. */
export interface ImageSurvey {
  readonly workdir: string;
  /** The file that BASH_ENV names. */
  readonly bashEnv: string | undefined;
  readonly programFolders: readonly string[];
  /** Their paths, and those of the files that they are links to. */
  readonly programs: readonly string[];
  /** Python's standard library and installed packages. */
  readonly libraryFolders: readonly string[];
  /** The rest of Python's search path. */
  readonly sourceFolders: readonly string[];
  readonly modules: readonly string[];
  readonly harness: TestHarness;
  /** With the image's scripts that they run. */
  readonly tests: TestSources;
  /** The files that may be tests, in the folders where the tests run. */
  readonly testFiles: ReadonlySet<string>;
}

const SURVEY_PYTHON = `
import pkgutil, re, site, sys
folders = [each for each in sys.path if each]
if hasattr(site, "getsitepackages"):
    folders += site.getsitepackages() + [site.getusersitepackages()]
libraries = [each for each in folders if re.search("/lib(64)?/python|-packages$", each)]
for folder in folders:
    print(("library " if folder in libraries else "source ") + folder)
for name in getattr(sys, "stdlib_module_names", sys.builtin_module_names):
    print("module " + name)
for found in pkgutil.iter_modules(libraries):
    print("module " + found[1])`;

const SURVEY = `exec 2>/dev/null
echo "bashEnv $BASH_ENV"
{ tr : '\\n' <<<"$PATH"; cat; } | xargs -d '\\n' realpath -m -- | sort -u | while IFS= read -r bin; do
  echo "programs $bin"
  find -L "$bin" -maxdepth 1 -type f \\( -executable -o -name activate \\) -printf 'program %p\\n'
  find "$bin" -maxdepth 1 -type l -xtype f -exec realpath -- {} + | sed 's/^/program /'
  for python in "$bin"/python{3,}; do
    (cd / && "$python" -B -c ${quote(SURVEY_PYTHON)} </dev/null)
    [ "$bin/python3" -ef "$bin/python" ] && break
  done
done; :`;

const MAX_SCRIPT_BYTES = 2 ** 18;
const MAX_TEST_FILES = 20_000;

const READ = `IFS= read -r path; [ -f "$path" ] && printf + && head -c ${MAX_SCRIPT_BYTES} -- "$path"; :`;

const LIST_TESTS = `while IFS= read -r folder; do
  find "$folder" -xdev \\( -path /usr -o -name '.?*' -o -name node_modules -o -name '*-packages' \\
    -o -name __pycache__ \\) -prune -o -type f \\( -path '*test*' -o -name '*.spec.*' \\) -print
done 2>/dev/null | sed -n 1,${MAX_TEST_FILES}p`;

/** Needs a fresh sandbox. */
export async function surveyImage(sandbox: Sandbox, { files }: TestSources): Promise<ImageSurvey> {
  const run = (script: string, input: Iterable<string> = []) =>
    ask(sandbox, "Surveying the image", script, [...input].map((line) => `${line}\n`).join(""));
  const workdir = (await run("pwd -P")).trimEnd();
  const harness = await TestHarness.of(files, workdir, async (path) => {
    const found = await run(READ, [path]);
    if (!found.startsWith("+")) return undefined;
    // A compiled program has no commands to read.
    return found.includes("\0") ? "" : found.slice(1);
  });
  const tests = new TestSources(files, [...harness.scripts.values()]);
  const testFiles = new Set((await run(LIST_TESTS, harness.folders)).match(/.+/g));
  const lines = (await run(SURVEY, tests.programFolders)).split("\n");
  const all = (kind: string) => {
    const those = lines.filter((line) => line.startsWith(`${kind} `));
    return [...new Set(those.map((line) => line.slice(kind.length + 1)))];
  };
  return {
    workdir,
    harness,
    tests,
    testFiles,
    bashEnv: all("bashEnv")[0] || undefined,
    programFolders: all("programs"),
    programs: all("program"),
    libraryFolders: all("library"),
    sourceFolders: all("source"),
    modules: all("module"),
  };
}
