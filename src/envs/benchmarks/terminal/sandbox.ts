import { OUTPUT_FOLLOWS, RiglineError } from "../../../core/errors.js";

export type Variables = Readonly<Record<string, string>>;

/** Where sandboxes come from. Closing it ends them all, and removes what they left. */
export interface Backend {
  readonly name: "docker" | "bubblewrap";
  /** Throws if the recipe needs something that this back end lacks. It runs nothing. */
  checkRecipe(recipe: ImageRecipe): void;
  build(recipe: ImageRecipe): Promise<Image>;
  close(): Promise<void>;
}

/** A Docker back end prefers `image`. With neither, bubblewrap gives its bare system. */
export interface ImageRecipe {
  readonly image?: string | undefined;
  /** Its folder is the build context. */
  readonly dockerfile?: string | undefined;
  readonly seconds: number;
}

/** Files to start from. Each sandbox gets its own copy. */
export interface Image {
  start(options: StartOptions): Promise<Sandbox>;
}

/** Bubblewrap has one user, no network and no limits but `storageMb`, which it puts on each file. */
export interface StartOptions {
  readonly network: boolean;
  readonly user?: string | undefined;
  readonly workdir?: string | undefined;
  readonly variables?: Variables | undefined;
  readonly cpus?: number | undefined;
  readonly memoryMb?: number | undefined;
  readonly storageMb?: number | undefined;
  /** Docker must know from the start that a live fork may be asked for. */
  readonly allowsLiveForks?: boolean | undefined;
}

export interface ForkOptions extends StartOptions {
  /** Folders that start empty, whatever the original has there. */
  readonly empty: readonly string[];
  /** Shares the original's processes, and the folders that those are likely to write in. */
  readonly isLive: boolean;
}

/** A path that was written, made or removed, with its target if it was a link. */
export interface FileChange {
  readonly path: string;
  readonly link?: string | undefined;
}

/** Where an inspector finds the root of the sandbox that it inspects. */
export const INSPECTED_ROOT = "/proc/1/root";

export interface Sandbox {
  /** Runs a bash script in the work folder. What it leaves in the background goes on. */
  run(script: string, options: ScriptOptions): Promise<ScriptResult>;
  /**
   * A sandbox on a copy of the files, which can call this one's servers on loopback. This one's
   * processes can neither trace the fork's nor reach its `empty` folders, even if it is live.
   */
  fork(options: ForkOptions): Promise<Sandbox>;
  /**
   * A fresh sandbox of the image that this one started from, so with none of its changes to
   * programs. It can read and write this one's files under `INSPECTED_ROOT`.
   */
  inspector(options: StartOptions): Promise<Sandbox>;
  /** Notes each change to the files, however brief, until the result is called. Docker cannot. */
  watch?(): Promise<() => FileChange[]>;
  /** Closes the sandbox, and keeps its files. */
  keep(): Promise<Image>;
  close(): Promise<void>;
}

export interface ScriptOptions {
  readonly seconds: number;
  readonly input?: Uint8Array | string | undefined;
  /** Of longer output, the start and the end are kept. */
  readonly keepBytes?: number | undefined;
  /** Keeps the output clear of what earlier runs' background processes print. */
  readonly apart?: boolean | undefined;
}

/** Time ran out, the output had no end, or the shell was killed. Every process ends; files stay. */
export type Stop = "time" | "flood" | "ended";

export interface ScriptResult {
  /** Stdout and stderr together, with a note in place of any part that was left out. */
  readonly output: Buffer;
  readonly isCut: boolean;
  /** One of these two is set. */
  readonly status?: number | undefined;
  readonly stop?: Stop | undefined;
}

/** The time limit for Rigline's own scripts, which are short. */
export const DEFAULT_SCRIPT_SECONDS = 300;
export const MAX_PROCESSES = 4096;
/** Linux lets no process look into one with a capability that it lacks. This one is harmless. */
export const FORK_CAPABILITY = "CAP_LEASE";
export const INSPECTOR_CAPABILITY = "CAP_SYS_PTRACE";

const SHOWN_CHARACTERS = 1500;

/** Runs a script that must succeed, and gives its output. */
export async function runOrThrow(
  sandbox: Pick<Sandbox, "run">,
  what: string,
  script: string,
  options: Partial<ScriptOptions> = {},
): Promise<Buffer> {
  const { seconds = DEFAULT_SCRIPT_SECONDS } = options;
  const ran = await sandbox.run(script, { ...options, seconds });
  if (ran.status === 0) return ran.output;
  throw new RiglineError("fault", `${what} ${howItEnded(ran, seconds)}.${outputTail(ran.output)}`);
}

/** The sandbox's own clock, in seconds. */
export async function timeIn(sandbox: Sandbox): Promise<number> {
  return Number(await runOrThrow(sandbox, "Reading the time", "date +%s.%N", { apart: true }));
}

export function howItEnded({ status, stop }: ScriptResult, seconds: number): string {
  if (stop === "time") return `did not end within ${Number(seconds.toFixed(1))} s`;
  if (stop === "flood") return "printed without end";
  return stop === "ended" ? "ended its shell" : `exited with status ${status}`;
}

export function outputTail(output: Buffer | string): string {
  const text = output.toString().trim().slice(-SHOWN_CHARACTERS);
  return text === "" ? "" : `${OUTPUT_FOLLOWS}\n${text}`;
}

/** One shell word. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export function exporting(variables: Variables = {}): string {
  return Object.entries(variables)
    .map(([name, value]) => `export ${quote(`${name}=${value}`)} 2>/dev/null\n`)
    .join("");
}

/**
 * Goes before a script that runs beside an agent's processes. If one of these programs is killed,
 * the script's shell is too, so that a part of an answer cannot pass for the whole.
 */
export const ENDS_IF_KILLED = ["base64", "find", "head", "readlink", "rm", "sha256sum", "tar"]
  .map(
    (name) =>
      `${name}() { command ${name} "$@"; set $?; (($1 < 128)) || kill -9 $$; return $1; }\n`,
  )
  .join("");

/** What comes before each script. The agent may have removed the work folder. */
export function preambleOf({ variables, workdir }: Partial<StartOptions>): string {
  const folder = workdir === undefined ? undefined : quote(workdir);
  const entering = folder ? `{ cd ${folder} || { mkdir -p ${folder} && cd ${folder}; }; }` : ":";
  return `${entering} 2>/dev/null\n${exporting(variables)}`;
}
