import { RiglineError } from "../../../core/errors.js";
import { runProgram } from "../terminal/programs.js";
import {
  type Backend,
  DEFAULT_SCRIPT_SECONDS,
  howItEnded,
  type Image,
  runOrThrow,
  type Sandbox,
  type ScriptOptions,
} from "../terminal/sandbox.js";
import { type Instance, WORKDIR } from "./instances.js";

/** The image that both the agent and the tests start from, and the hash of its files. */
export interface Testbed extends Image {
  readonly tree: string;
}

export const START = { user: "root", workdir: WORKDIR };
export const BUILD_SECONDS = 3600;

const MAX_PATCH_BYTES = 16 * 2 ** 20;
const BYTECODE = "':(exclude,glob)**/__pycache__/**'";
/** The agent's settings must not change the patch's form. */
const DIFF = `git diff --cached --binary --no-renames --no-color --no-ext-diff --no-textconv \\
  --src-prefix=a/ --dst-prefix=b/`;
const OWN_INDEX = "export GIT_INDEX_FILE=/dev/shm/.index; rm -rf $GIT_INDEX_FILE";

/** Leaves only what HEAD descends from, since a later commit may be the fix. */
const REMOVE_LATER_COMMITS = `
for remote in $(git remote); do git remote remove "$remote"; done
git for-each-ref --no-merged HEAD --format='delete %(refname)' | git update-ref --no-deref --stdin
rm -f .git/ORIG_HEAD .git/FETCH_HEAD
git reflog expire --expire=now --all
git gc --quiet --prune=now`;

export async function prepareTestbed(instance: Instance, backend: Backend): Promise<Testbed> {
  const { id, baseCommit, repository } = instance;
  const base = await backend.build({ image: instance.image, seconds: BUILD_SECONDS });
  const sandbox = await base.start({ ...START, network: false });
  const run = async (script: string, input?: Buffer) => {
    const options = { input, seconds: BUILD_SECONDS, apart: true };
    return runOrThrow(sandbox, `Preparing the repository of ${id}`, `set -e\n${script}`, options);
  };
  try {
    const hasOwn = (await run("if [ -e .git ]; then echo yes; fi")).length > 0;
    if (!hasOwn && repository !== undefined) {
      const unpacking = `git -c init.defaultBranch=main init --quiet; git index-pack --stdin
        git reset --quiet --hard ${baseCommit}
        git config user.name agent; git config user.email agent@localhost`;
      await run(unpacking, await historyOf(repository, baseCommit));
    } else {
      await run(`git merge-base --is-ancestor ${baseCommit} HEAD ||
        { echo "${WORKDIR} does not hold base_commit."; exit 1; }\n${REMOVE_LATER_COMMITS}`);
    }
    // An image may differ from its commit. The reference keeps that tree from being collected.
    const noting = `${OWN_INDEX}; git read-tree HEAD; git add --all -- . ${BYTECODE} 2>/dev/null
      git update-ref refs/rigline/start "$(git write-tree)"; git rev-parse refs/rigline/start`;
    const tree = (await run(noting)).toString().trim().split("\n").at(-1) ?? "";
    return { ...(await sandbox.keep()), tree };
  } finally {
    await sandbox.close();
  }
}

/** A pack of one commit and its ancestors, and of nothing else. */
function historyOf(repository: string, commit: string): Promise<Buffer> {
  const packing = ["git", "-C", repository, "pack-objects", "--revs", "--stdout", "--quiet"];
  const options = { input: `${commit}\n`, seconds: BUILD_SECONDS };
  return runProgram(`Reading base_commit ${commit} from ${repository}`, packing, options);
}

/** All that the agent changed, committed or not, or else why that cannot be had. */
export async function changesIn(sandbox: Sandbox, tree: string): Promise<Buffer | string> {
  const script = `set -e; exec 2>/dev/null; ${OWN_INDEX}; objects=$(mktemp -d)
    trap 'rm -rf "$objects" $GIT_INDEX_FILE' EXIT
    export GIT_ALTERNATE_OBJECT_DIRECTORIES=${WORKDIR}/.git/objects GIT_OBJECT_DIRECTORY=$objects
    git read-tree ${tree}; git add --all --ignore-errors -- . ${BYTECODE} || :; ${DIFF} ${tree}`;
  const read = () => sandbox.run(script, { seconds: 300, apart: true, keepBytes: MAX_PATCH_BYTES });
  const first = await read();
  // A stop ends whatever the agent had left running, which may have been its cause.
  const { status, isCut, output } = first.stop ? await read() : first;
  if (isCut) return `The changes are larger than ${MAX_PATCH_BYTES / 2 ** 20} MiB.`;
  return status === 0 ? output : `Git can no longer read the repository at ${WORKDIR}.`;
}

/** In a fresh sandbox, applies the changes less those to tests, and gives the patch that is left. */
export async function applyWithoutTests(
  sandbox: Sandbox,
  tree: string,
  changes: Buffer,
  isTest: (path: string) => boolean,
): Promise<string> {
  const options = { apart: true, keepBytes: 2 * MAX_PATCH_BYTES };
  const listing = `set -e; exec 2>/dev/null; ${OWN_INDEX}; git read-tree ${tree}
    git apply --cached --whitespace=nowarn -; git diff --cached --name-only --no-renames -z ${tree}`;
  const listed = await gitApply(sandbox, listing, { ...options, input: changes });
  if (listed.status !== 0) return "";
  const tests = listed.output
    .toString("latin1")
    .split("\0")
    .filter((name) => name !== "" && isTest(Buffer.from(name, "latin1").toString()));
  const input = Buffer.from(tests.map((name) => `${name}\0`).join(""), "latin1");
  const filtering = `set -e; export GIT_INDEX_FILE=/dev/shm/.index
    xargs -0 -r git --literal-pathspecs reset --quiet ${tree} -- >&2; ${DIFF} ${tree}`;
  const patch = await runOrThrow(sandbox, "Removing changes to tests from the patch", filtering, {
    ...options,
    input,
  });
  if (patch.length === 0) return "";
  const applied = await gitApply(sandbox, "git apply --whitespace=nowarn -", { input: patch });
  return applied.status === 0 ? patch.toString() : "";
}

/** Git may refuse a patch. But none of the agent's code has run here, so a stop is not its doing. */
async function gitApply(sandbox: Sandbox, script: string, options: Partial<ScriptOptions>) {
  const ran = await sandbox.run(script, { ...options, seconds: DEFAULT_SCRIPT_SECONDS });
  if (!ran.stop) return ran;
  throw new RiglineError("fault", `Applying the patch ${howItEnded(ran, DEFAULT_SCRIPT_SECONDS)}.`);
}
