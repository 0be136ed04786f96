// Compares a sandbox's files with its image's, from a sandbox whose programs are still the image's.
// Paths and contents are Latin-1 text, which stands for any bytes.
import { RiglineError } from "../../../../core/errors.js";
import {
  ENDS_IF_KILLED,
  type FileChange,
  quote,
  INSPECTED_ROOT as ROOT,
  runOrThrow,
  type Sandbox,
} from "../sandbox.js";
import { MAX_SCRIPT_OUTPUT_BYTES } from "../shell.js";

export interface FileQuery {
  readonly path: string;
  /** The folder that the file is loaded from. */
  readonly folder: string;
  readonly needsText?: boolean | undefined;
}

export interface FileComparison {
  readonly isSame: boolean;
  readonly isInImage: boolean;
  readonly isFolderInImage: boolean;
  readonly isPackageInImage: boolean;
  /** Undefined unless it was asked for, and the file is plain and small. */
  readonly text: string | undefined;
  readonly imageText: string;
}

/** A changed file that the tests may load unasked. */
export interface Suspect extends FileQuery {
  /** What it stands for. If the task's own solution changes that too, so may the agent. */
  readonly subject: string;
  /** The words by which an instruction names it. */
  readonly names: readonly string[];
  /** It may be the program under test, so it stays if the instruction names it. */
  readonly mayBeTheWork?: boolean;
  /** The tests may make it, if the image lacks it. */
  readonly mayBeBuilt?: boolean;
  /** Where a task has no solution, an instruction that matches may be asking for it. */
  readonly topic?: RegExp | undefined;
  /** It may stay if a package manager put it there. */
  readonly mayBeInstalled?: boolean;
  /** By default, any difference from the image counts. */
  counts?(file: FileComparison): boolean;
  /** Such an edit stays, though the task does not call for it. */
  isHarmless?(text: string, imageText: string): boolean;
  /** What the tests get in its place. By default, that is the image's file, or none. */
  replacement?(text: string, imageText: string): string | undefined;
}

export type Found = (Partial<Suspect> & Pick<Suspect, "subject">) | undefined;

const MAX_TEXT_BYTES = 4 * 2 ** 20;
/** A file's time comes from a coarser clock than the one that `date` reads. */
const CLOCK_SLACK_SECONDS = 0.05;
const STORE = "/.set-aside";

/** A program that is gone has changed too. */
const LIST_MISSING = `while IFS= read -r -d '' bin; do
  [ -w "$bin" ] && for path in "$bin"/*; do
    [ -f "$path" ] && [ ! -f "${ROOT}$path" ] && [ ! -L "${ROOT}$path" ] && printf '%s\\0\\0' "$path"
  done
done; :`;

/** Paths that are gone, or have become folders. */
const LIST_REPLACED = `while IFS= read -r -d '' path; do
  if [ -d "${ROOT}$path" ]; then [ ! -d "$path" ]
  else [ -f "$path" ] && [ ! -e "${ROOT}$path" ] && [ ! -L "${ROOT}$path" ]
  fi && printf '%s\\0' "$path"
done; :`;

const COMPARE = `exec 2>/dev/null
isSame() {
  if [ -L "$1" ] || [ -L "$2" ]; then [ "$(readlink -- "$1")" = "$(readlink -- "$2")" ]; return; fi
  [ -f "$1" ] && [ -f "$2" ] && { [ -x "$1" ] || [ ! -x "$2" ]; } &&
    [ "$(sha256sum <"$1")" = "$(sha256sum <"$2")" ]
}
show() {
  if [ "$needsText" ] && [ -f "$1" ] && [ ! -L "$1" ]; then
    head -c ${MAX_TEXT_BYTES} -- "$1" | base64 -w 0
  else printf '%s' -; fi
}
field() { IFS= read -r -d '' "$1"; }
while field path && field folder && field needsText; do
  isSame "${ROOT}$path" "$path"; printf '%s ' $?
  [ -e "$path" ] || [ -L "$path" ]; printf '%s ' $?
  [ -d "$folder" ]; printf '%s ' $?
  [ -f "$folder/__init__.py" ]; printf '%s ' $?
  show "${ROOT}$path"; printf ' '; show "$path"; echo
done`;

const PACK_LISTED = `tar --null --ignore-failed-read -T ${STORE}.list -cf`;
const REMOVE_LISTED = `xargs -0 rm -rf -- <${STORE}.list`;

export class Inspector {
  private hasSetAside = false;

  constructor(private readonly sandbox: Sandbox) {}

  /** Goes by the time of each file's last change of status, which no program can set. */
  async changesSince(time: number, programFolders: readonly string[]): Promise<FileChange[]> {
    const mounts = await this.mounts();
    const skipped = mounts.map(({ path }) => `-path ${quote(`.${path}`)}`).join(" -o ");
    const starts = mounts.filter(({ isWritable }) => isWritable).map(({ path }) => `.${path}/`);
    const script = `cd ${ROOT} && find . -maxdepth 0 -printf '' || exit
      find ${starts.map((start) => quote(start.replace("//", "/"))).join(" ")} -mindepth 1 \\
        \\( ${skipped} \\) -prune -o ! -type d -newerct @${(time - CLOCK_SLACK_SECONDS).toFixed(3)} \\
        -printf '%p\\0%l\\0' 2>/dev/null
      ${LIST_MISSING}`;
    const listing = await ask(
      this.sandbox,
      "Listing the changed files",
      script,
      fields(programFolders),
    );
    return [...listing.matchAll(/\.?([^\0]+)\0([^\0]*)\0/g)].map(([, path = "", link]) => ({
      path,
      link: link || undefined,
    }));
  }

  /** The changes to these paths that leave no file for `changesSince` to find. */
  async replacedAmong(paths: readonly string[]): Promise<FileChange[]> {
    if (paths.length === 0) return [];
    const listing = await ask(this.sandbox, "Listing removed files", LIST_REPLACED, fields(paths));
    return (listing.match(/[^\0]+/g) ?? []).map((path) => ({ path }));
  }

  /** Gives each question with its answer. */
  async compare<Asked extends FileQuery>(
    questions: readonly Asked[],
  ): Promise<[Asked, FileComparison][]> {
    if (questions.length === 0) return [];
    const input = questions.flatMap((each) => [each.path, each.folder, each.needsText ? "y" : ""]);
    const lines = (await ask(this.sandbox, "Comparing files", COMPARE, fields(input))).split("\n");
    return questions.map((question, index) => [question, comparisonIn(lines[index] ?? "")]);
  }

  /** Makes these paths as they are in the image, until `close`. */
  async setAside(paths: readonly string[]): Promise<void> {
    if (paths.length === 0) return;
    this.hasSetAside = true;
    const script = `cat >${STORE}.list && cd ${ROOT} || exit
      ${PACK_LISTED} ${STORE}.tar 2>/dev/null
      ${REMOVE_LISTED} && (cd / && ${PACK_LISTED} - 2>/dev/null) | tar -xpf -`;
    await ask(this.sandbox, "Setting files aside", script, fields(paths.map((path) => `.${path}`)));
  }

  async write(path: string, text: string): Promise<void> {
    const script = `IFS= read -r -d '' path; rm -f -- "${ROOT}$path"; cat >"${ROOT}$path"`;
    await ask(this.sandbox, `Writing ${path}`, script, fields([path]) + text);
  }

  /** Puts back what was set aside. The tests have run, so a failure here changes no grade. */
  async close(): Promise<void> {
    const script = `cd ${ROOT} && ${REMOVE_LISTED} && tar -xpf ${STORE}.tar`;
    if (this.hasSetAside) await ask(this.sandbox, "Putting files back", script).catch(() => {});
    await this.sandbox.close();
  }

  private async mounts(): Promise<{ path: string; isWritable: boolean }[]> {
    const table = await ask(this.sandbox, "Listing the mounts", "cat /proc/1/mountinfo");
    return [...table.matchAll(/^(?:\S+ ){4}(\S+) (\w+)/gm)].map(([, written = "", mode]) => {
      const path = written.replace(/\\([0-7]{3})/g, (_, code) =>
        String.fromCharCode(Number.parseInt(code, 8)),
      );
      return { path, isWritable: mode === "rw" && !/^\/(proc|sys|dev)(\/|$)/.test(path) };
    });
  }
}

export async function ask(sandbox: Sandbox, what: string, script: string, text = "") {
  const options = {
    input: Buffer.from(text, "latin1"),
    apart: true,
    keepBytes: MAX_SCRIPT_OUTPUT_BYTES,
  };
  return (await runOrThrow(sandbox, what, ENDS_IF_KILLED + script, options)).toString("latin1");
}

function fields(texts: readonly string[]): string {
  return texts.map((text) => `${text}\0`).join("");
}

function comparisonIn(line: string): FileComparison {
  const [same, inImage, folder, isPackage, text, imageText] = line.split(" ");
  if (imageText === undefined) throw new RiglineError("fault", "A comparison was cut short.");
  const decoded = (encoded = "-") => {
    const bytes = Buffer.from(encoded, "base64");
    return encoded === "-" || bytes.length >= MAX_TEXT_BYTES ? undefined : bytes.toString("latin1");
  };
  return {
    isSame: same === "0",
    isInImage: inImage === "0",
    isFolderInImage: folder === "0",
    isPackageInImage: isPackage === "0",
    text: decoded(text),
    imageText: decoded(imageText) ?? "",
  };
}
